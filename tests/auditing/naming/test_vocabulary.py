import pytest

from conceptviews import BadInput
from conceptviews.auditing.naming.vocabulary import built_in_vocabulary, vocabulary_of_file


def read(tmp_path, content):
    (tmp_path / "words.txt").write_bytes(content)
    return vocabulary_of_file(tmp_path / "words.txt", "words.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_file_gives_the_same_phrases_however_it_was_saved(tmp_path, encoding, end):
    lines = ["# Places", " a  café ", "", "#hashtag", "a café", "day|night|"]
    phrases = read(tmp_path, end.join(lines).encode(encoding))
    assert phrases.names == ["a café", "#hashtag", "day", "night"]
    assert phrases.questions == [["day", "night"]]


def test_a_vocabulary_without_questions_keeps_the_built_in_ones(tmp_path):
    assert read(tmp_path, b"a drain").questions == built_in_vocabulary().questions


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"\n# Nothing\n", "this has 0"), (b"a drain, " * 40, "one phrase a line")],
)
def test_what_is_no_vocabulary_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(BadInput, match=f"words.txt: .*{cause}"):
        read(tmp_path, content)
