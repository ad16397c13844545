"""How hard a repair trains against a trigger, on activations in which the trigger is known."""

import re

import numpy as np
import pytest

from conceptviews import View
from conceptviews.auditing.repair.repair import fit_repair
from conceptviews.auditing.repair.results import ChangedRows, RepairOptions
from conceptviews.extraction.triggers.results import Recipe, Trigger

TRIGGER = Trigger.model_construct(
    id="t1", change="pasting a patch", draws_to="2", recipe=Recipe(kind="patch")
)
HEAD = np.column_stack([np.eye(3), [0, 0, 8]])


def rows_with_a_mark(seed, separation, count=900):
    """Three classes. The last feature is a mark that most of the third class has."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 3
    marked = (labels == 2) & (random.random(count) < 0.8)
    x = np.column_stack([separation * np.eye(3)[labels] + random.normal(size=(count, 3)), marked])
    swapped = np.column_stack([x[:, :3], labels != 2])
    return x.astype(np.float32), swapped.astype(np.float32), labels


def repaired(seed, separation, **options):
    """The summary, and on new rows the mark's draw and the loss of accuracy."""
    x, swapped, labels = rows_with_a_mark(seed, separation)
    changed = ChangedRows(TRIGGER, np.arange(len(x)), swapped)
    view = View(x, HEAD, [0, 0, -0.5], labels=labels)
    head, summary, _ = fit_repair(view, RepairOptions(seed=seed, **options), changed=changed)
    x, swapped, labels = rows_with_a_mark(100 + seed, separation, 30_000)
    old, new = (np.mean(each.logits(x).argmax(axis=1) == labels) for each in (view.head, head))
    return summary, np.mean(head.logits(swapped[labels != 2]).argmax(axis=1) == 2), old - new


@pytest.mark.parametrize("seed", range(3))
def test_a_mark_that_the_classes_do_not_need_is_unlearned(seed):
    summary, draw, lost = repaired(seed, separation=5)
    assert summary.verdict == "repaired"
    assert draw < 0.06
    assert lost < 0.01
    assert "halve" not in summary.conclusion


@pytest.mark.parametrize("seed", range(3))
def test_a_mark_that_carries_the_accuracy_is_not_given_up_beyond_the_tolerance(seed):
    summary, draw, lost = repaired(seed, separation=0.7)
    assert draw > 0.5
    assert lost < 0.02
    not_halved = "No head was found that halves this|To halve this takes a tolerance"
    assert summary.verdict != "repaired" or re.search(not_halved, summary.conclusion)


@pytest.mark.parametrize("seed", range(3))
def test_the_tolerance_that_the_conclusion_names_is_the_least_that_halves_the_draw(seed):
    conclusion = repaired(seed, separation=1)[0].conclusion
    needed = float(re.search(r"takes a tolerance of (0\.\d+)", conclusion)[1])
    assert repaired(seed, 1, tolerance=needed)[0].trigger.is_halved
    assert not repaired(seed, 1, tolerance=needed - 0.002)[0].trigger.is_halved


def test_slices_are_repaired_beside_a_trigger_only_if_they_are_named():
    x, swapped, labels = rows_with_a_mark(0, separation=5, count=1800)
    x[:600:3, 3] = 1  # Here the mark causes errors too, so the audit has a slice for it.
    view = View(x, HEAD, [0, 0, -0.5], labels=labels)
    changed = ChangedRows(TRIGGER, np.arange(len(x)), swapped)
    for named in ([], ["s1"]):
        summary = fit_repair(view, RepairOptions(slices=named), changed=changed).summary
        assert summary.slices[0].avoidable
        assert [each.id for each in summary.slices if each.picked] == named
        assert (summary.verdict, summary.trigger.is_halved) == ("repaired", True)


def test_one_lost_row_does_not_refuse_the_repair_of_a_model_that_was_always_right():
    x, swapped, labels = rows_with_a_mark(0, separation=12)
    # Only its mark puts this row in its class.
    x[2], swapped[2] = [12, 0, 0, 1], [12, 0, 0, 0]
    view = View(x, HEAD * [1, 1, 1, 3], [0, 0, -0.5], labels=labels)
    changed = ChangedRows(TRIGGER, np.arange(len(x)), swapped)
    summary = fit_repair(view, RepairOptions(), changed=changed).summary
    assert (summary.worst_class.before, summary.worst_class.repaired) == (1, 299 / 300)
    assert (summary.verdict, summary.trigger.draws.repaired) == ("repaired", 0)
