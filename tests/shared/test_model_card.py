import zipfile

import pytest

from conceptviews_shared.errors import BadInput
from conceptviews_shared.model_card import read_card


def model_with(folder, member, content):
    with zipfile.ZipFile(folder / "model.keras", "w") as archive:
        archive.writestr(member, content)
    return folder / "model.keras"


def test_a_card_of_the_first_format_stays_readable(tmp_path):
    text = '{"format": 1, "classes": ["a", "b"], "backbone": {"source": {"model": "keras:VGG16"}}}'
    card = read_card(model_with(tmp_path, "conceptviews.json", text), "model.keras")
    assert (card.classes, card.backbone.source.model) == (["a", "b"], "keras:VGG16")


def test_other_models_have_no_card(tmp_path):
    assert read_card(model_with(tmp_path, "config.json", "{}"), "model.keras") is None


def test_a_card_that_was_damaged_on_disk_is_refused(tmp_path):
    model = model_with(tmp_path, "conceptviews.json", '{"classes": ["fig", "kiwi"]}')
    model.write_bytes(model.read_bytes().replace(b"kiwi", b"kiwo"))
    with pytest.raises(BadInput, match=r"model\.keras: .* cannot be unpacked"):
        read_card(model, "model.keras")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 2, "novelty": true}', "comes from a newer conceptviews"),
        ('{"format": 1, "classes": ["a", ', "is damaged"),
        ('{"classes": [], "backbone": {"source": {"filename": "a"}, "trust": true}}', "is damaged"),
    ],
)
def test_a_card_that_cannot_be_followed_is_refused(tmp_path, text, cause):
    with pytest.raises(BadInput, match=f"model.keras: .* {cause}"):
        read_card(model_with(tmp_path, "conceptviews.json", text), "model.keras")
