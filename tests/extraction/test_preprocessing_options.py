import pytest
from pydantic import ValidationError

from conceptviews_shared.preprocessing import Preprocessing


@pytest.mark.parametrize(
    ("option", "spellings", "value"),
    [
        ("size", ["224x192", "224 × 192", "224X192", "(224, 192)", [224, 192]], (224, 192)),
        ("size", ["96", 96], (96, 96)),
        ("pixel_range", ["0-255", "0..255", "0,255", "[0, 255]", "0 to 255"], (0, 255)),
        ("pixel_range", ["-1..1", "-1-1", "-1, 1"], (-1, 1)),
        ("mean", ["0.4,0.5,-0.6", "0.4 0.5 -0.6", "[0.4, 0.5, -0.6]"], (0.4, 0.5, -0.6)),
    ],
)
def test_an_option_may_be_typed_in_the_usual_ways(option, spellings, value):
    assert {getattr(Preprocessing(**{option: each}), option) for each in spellings} == {value}


@pytest.mark.parametrize(
    "options",
    [
        {"size": "0"},
        {"size": "99999"},
        {"crop": 0},
        {"std": "0"},
        {"mean": "nan"},
        {"pixel_range": "1..1"},
    ],
)
def test_an_option_out_of_bounds_is_refused(options):
    with pytest.raises(ValidationError):
        Preprocessing(**options)
