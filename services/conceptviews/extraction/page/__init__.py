"""What a view holds, and where it came from."""

from conceptviews.extraction.results import ExtractionSummary
from conceptviews_shared.pages.html import PageFolder, count
from conceptviews_shared.pages.presentation import Figure, Presentation, Section, Subject

here = PageFolder(__name__)

MOST_SKIPPED_SHOWN = 200


def present(subject: Subject, extraction: ExtractionSummary) -> Presentation:
    view = subject.view
    body = here.render(
        "view.html",
        view=view,
        noun=subject.noun,
        shown=bool(subject.pictures or subject.texts),
        extraction=extraction,
        skipped=extraction.skipped[:MOST_SKIPPED_SHOWN],
        predicted_classes=int(view.predictions.any(axis=0).sum())
        if view.multilabel
        else len(set(view.predictions.tolist())),
    )
    sizes = {"objects": len(view), "neurons": view.neurons, "classes": len(view.classes)}
    return Presentation(
        [Section(subject.anchor("view"), "Model and data", body, topic="inputs")],
        sizes
        | {"accuracy": view.accuracy, "extraction": extraction.model_dump(exclude={"notices"})},
        [
            *(Figure(n.title(), count(size)) for n, size in sizes.items()),
            Figure("Accuracy", view.accuracy),
        ],
        extraction.notices,
    )
