from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conceptviews_shared.texts.phrases import PHRASES
from conceptviews_shared.texts.words import WORDS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The CAT's cat-flap, a 3D cat", {"the": 1, "cat": 3, "flap": 1, "3d": 1}),
        ("Caf\u00e9 cafe\u0301 ﬁne", {"café": 2, "fine": 1}),
        ("हिन्दी भाषा", {"हिन्दी": 1, "भाषा": 1}),
        ("用GPU学习", {"用": 1, "gpu": 1, "学": 1, "习": 1}),
        ("วันนี้ မြန်မာ ខ្មែរ བོད", {"วันนี้": 1, "မြန်မာ": 1, "ខ្មែរ": 1, "བོད": 1}),
        ("می\u200cروم", {"می\u200cروم": 1}),
        ("", {}),
    ],
)
def test_words_are_counted_in_any_case_and_script(text, expected):
    counted = WORDS.count([text])
    assert dict(zip(counted.columns, counted.counts.toarray()[0], strict=True)) == expected


@given(st.characters(categories=["M"]).filter(lambda sign: ord(sign) < 0x20000))
def test_no_combining_sign_breaks_a_word(sign):
    ((_, start, end),) = WORDS.places(text := f"ab{sign}cd", WORDS.count([text]).columns)
    assert (start, end) == (0, 5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Fun, good film", "fun|good|film|good film"),
        ("not good, fun", "not|good (negated)|not good|fun"),
        ("Isn\u2019t new but fun", "isn't|new (negated)|but|fun|isn't new|new but|but fun"),
        ("no a b c d", "no|a (negated)|b (negated)|c (negated)|d|no a|a b|b c|c d"),
        ("วันนี้", "วันนี้"),
    ],
)
def test_phrases_and_negations_end_at_punctuation(text, expected):
    assert set(PHRASES.count([text]).columns) == set(expected.split("|"))


def test_clauses_without_spaces_share_the_pieces_of_their_common_word():
    counted = PHRASES.count(["ร้านนี้อาหารอร่อยมากจริง", "ขนมของเขาอร่อยทุกอย่าง"])
    shared = np.array(list(counted.columns))[counted.counts.sum(axis=0) == 2]
    assert set(shared) == {"…อร่อ…", "…ร่อย…"}


PARTS = ["not", "but", "N'T", " ", " ", ".", "ab", "วันนี้อากาศดีมาก", "学", "é"]


@pytest.mark.parametrize("tokeniser", [WORDS, PHRASES])
@given(text=st.text() | st.lists(st.sampled_from(PARTS)).map("".join))
def test_marks_stand_exactly_where_keywords_were_counted(tokeniser, text):
    counted = tokeniser.count([text])
    places = tokeniser.places(text, counted.columns)
    expected = dict(zip(counted.columns, counted.counts.toarray()[0], strict=True))
    assert Counter(keyword for keyword, _, _ in places) == expected
    for keyword, start, end in places:
        alone = tokeniser.count([text[start:end]]).columns
        assert keyword.removesuffix(" (negated)") in alone or keyword[0] == "…"
