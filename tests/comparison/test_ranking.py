"""The ranking of models by accuracy."""

import numpy as np
import pytest

from conceptviews import View
from conceptviews.comparison.page.ranking import ranking_sections
from conceptviews_shared.pages.presentation import Subject

PATIENTS = np.arange(2000) // 20


@pytest.mark.parametrize(
    ("given", "verdict", "unit"),
    [
        ({}, "a is the most accurate", "each row"),
        ({"groups": PATIENTS}, "No model is clearly", "the 100 values"),
        ({"metadata": {"patient": PATIENTS}}, "No model is clearly", "“patient”"),
    ],
)
def test_a_lead_of_a_few_patients_is_no_lead_of_many_rows(given, verdict, unit):
    labels, wrong = np.arange(2000) % 2, {"a": PATIENTS < 4, "b": PATIENTS >= 92}
    views = [View(predictions=labels ^ wrong[n], labels=labels, name=n, **given) for n in wrong]
    (section,) = ranking_sections([Subject(view, at, 2) for at, view in enumerate(views)])
    assert section.findings[0].text.startswith(verdict)
    assert unit in section.body


def test_a_model_that_never_finds_the_rare_class_is_not_preferred():
    labels = 1 * (np.arange(2000) < 40)
    answers = {"never": 0 * labels, "wary": 1 * (np.arange(2000) < 240)}
    views = [View(predictions=each, labels=labels, name=name) for name, each in answers.items()]
    (section,) = ranking_sections([Subject(view, at, 2) for at, view in enumerate(views)])
    assert section.findings[0].text.startswith("never is the most accurate")
    assert "wary gets 94.9% right and never 50%" in section.findings[0].advice
    assert "Prefer" not in section.findings[0].advice
