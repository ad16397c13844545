"""What the report of `diff` says first."""

import numpy as np
import pytest

from conceptviews import View, diff
from conceptviews.auditing.diff.results import FeatureMatches
from conceptviews.auditing.page.changes import chapter
from conceptviews_shared.pages.page import opening_findings
from conceptviews_shared.pages.presentation import Subject

LABELS = np.arange(600) // 200


def wrong_on(rows):
    logits = np.eye(3)[(LABELS + np.isin(np.arange(600), rows)) % 3]
    objects = [f"{row}.png" for row in range(600)]
    return View(np.ones((600, 1)), logits=logits, labels=LABELS, objects=objects)


@pytest.mark.parametrize(
    ("fixed", "broken", "verdict"),
    [
        (3, 2, "Nothing that was tested is worse"),
        (90, 2, "It is more accurate overall, and nothing that was tested is worse"),
        (90, 30, "It is more accurate overall, but worse where class is 2"),
        (30, 30, "It is worse where class is 2"),
    ],
)
def test_the_verdict_tells_of_a_gain_too_and_each_finding_has_a_next_step(fixed, broken, verdict):
    old, new = wrong_on(range(fixed)), wrong_on(range(400, 400 + broken))
    shown = chapter(Subject(new, 0, 1), diff(old, new).summary, FeatureMatches(features=[]), [])
    findings = [each.finding for each in opening_findings([shown])]
    assert verdict in findings[0].text
    assert len(findings) == 1 + (broken == 30)
    assert all(each.sureness and each.advice for each in findings)
