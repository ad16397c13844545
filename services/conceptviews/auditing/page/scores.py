"""The standard figures: by class and by metadata value, the confusion matrix, and curves."""

from conceptviews.auditing.page import here
from conceptviews.auditing.results import Metrics
from conceptviews_shared.pages.charts.axes import Axis
from conceptviews_shared.pages.page import Section
from conceptviews_shared.pages.presentation import Subject

LARGEST_MATRIX = 20
LISTED_CLASSES = 200
_SIDE = 240


def scores_section(subject: Subject, metrics: Metrics) -> Section:
    curves = [
        ("Calibration", "confidence", "accuracy", metrics.calibration, True),
        ("ROC curve", "false positive rate", "recall", metrics.roc, True),
        ("Precision and recall", "recall", "precision", metrics.precision_recall, False),
    ]
    present = [each for each in metrics.classes if each.objects]
    body = here.render(
        "scores.html",
        subject=subject,
        metrics=metrics,
        classes=sorted(present, key=lambda each: each.recall or 0)[:LISTED_CLASSES],
        total=len(present),
        as_matrix=len(metrics.classes) <= LARGEST_MATRIX,
        curves=[each for each in curves if each[3]],
        x=Axis(0, 1, 44, _SIDE + 44),
        y=Axis(0, 1, _SIDE + 8, 8),
    )
    return Section(
        subject.anchor("scores"), "Scores by class", body, (), here.assets("audit.css"), "failures"
    )
