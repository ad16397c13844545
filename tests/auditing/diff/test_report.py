"""What the report of `diff` says first."""

import re

import numpy as np
import pytest

from conceptviews import View, diff
from conceptviews.auditing.diff.page.pull_request import markdown_summary
from conceptviews.auditing.diff.page.report import chapter
from conceptviews.auditing.diff.results import FeatureMatches
from conceptviews_shared.pages.page import opening_findings
from conceptviews_shared.pages.presentation import Subject

LABELS = np.arange(600) // 200


def wrong_on(rows, labels=LABELS, **more):
    predictions = (labels + np.isin(np.arange(600), rows)) % 3
    return View(predictions=predictions, labels=labels, objects=range(1, 601), **more)


def findings_of(old, new):
    shown = chapter(Subject(new, 0, 1), diff(old, new).summary, FeatureMatches(features=[]), [])
    return [each.finding for each in opening_findings([shown])]


@pytest.mark.parametrize(
    ("fixed", "broken", "verdict"),
    [
        (3, 2, "Nothing that was tested is worse"),
        (90, 2, "It is more accurate overall, and nothing that was tested is worse"),
        (90, 30, "It is more accurate overall, but worse in the recall of “2”"),
        (30, 30, "It is worse in the recall of “2”"),
    ],
)
def test_the_verdict_tells_of_a_gain_too_and_each_finding_has_a_next_step(fixed, broken, verdict):
    findings = findings_of(wrong_on(range(fixed)), wrong_on(range(400, 400 + broken)))
    assert verdict in findings[0].text
    assert len(findings) == 1 + (broken == 30)
    assert all(each.sureness and each.advice for each in findings)
    assert any(each.stake for each in findings) == (broken == 30)


def test_a_pass_names_the_large_drops_and_the_values_that_it_could_not_test():
    labels = np.where(np.arange(600) < 4, 2, np.arange(600) % 2)
    site = {"site": np.where(np.arange(600) < 4, "pier", "town")}
    old, new = wrong_on([], labels, metadata=site), wrong_on(range(4), labels)
    found = diff(old, new)
    summary = markdown_summary(found.summary, Subject(new, 0, 1), [])
    assert not found.regressed
    assert "class is 2: 100.0% to 0.0%" in repr(found)
    assert re.search(r"Recall of `2` \(4 \w+\): from 100% to 0%", summary)
    assert re.search(r"1 value of `site` .*`pier` \(4 \w+, from 100% to 0%\)", summary)
    assert "from 100% to 0%" in findings_of(old, new)[1].text


def test_a_column_that_restates_the_label_is_named_and_not_tested_again():
    metadata = {"kind": np.array(["a", "b", "c"])[LABELS], "site": np.arange(600) % 2}
    found = diff(wrong_on(range(9), metadata=metadata), wrong_on(range(400, 460)))
    assert {each.column for each in found.summary.metadata} == {"site"}
    assert found.like_labels == ["kind"]


def test_the_verdict_names_every_kind_of_check_that_failed():
    metadata = {"site": np.arange(600) % 4}
    broken = [*range(400, 600, 4), *range(401, 600, 40)]
    verdict = findings_of(wrong_on(range(3), metadata=metadata), wrong_on(broken))[0].text
    assert "in the recall of “2”, in the precision of “0” and where site is 0" in verdict


def test_two_lost_rows_of_a_small_value_do_not_open_the_report():
    metadata = {"shop": (np.arange(600) % 50).astype(str)}
    assert len(findings_of(wrong_on([1, 2], metadata=metadata), wrong_on([0, 50]))) == 1
