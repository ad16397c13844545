"""The whole reports of `documents evaluate` and `documents predict`."""

from conceptviews.documents.corpus import Corpus
from conceptviews.documents.diagrams import class_diagrams
from conceptviews.documents.excerpts import EXPLAINED_DOCUMENTS, excerpt
from conceptviews.documents.page.classifiers import (
    NAMES,
    accuracy_section,
    best_of,
    classifier_sections,
)
from conceptviews.documents.page.groups import group_sections
from conceptviews.documents.page.predictions import mistake_sections, prediction_sections
from conceptviews.documents.results import Evaluation, Excerpts, Predictions
from conceptviews_shared.pages.html import counted, percent
from conceptviews_shared.pages.page import Chapter, page


def evaluation_report(subject: str, corpus: Corpus, evaluation: Evaluation) -> bytes:
    chapters, best = [Chapter(None, [accuracy_section(evaluation)])], best_of(evaluation)
    for name, result in evaluation.classifiers.items():
        sections = group_sections(name, result, corpus.texts)
        sections += classifier_sections(name, result, class_diagrams(corpus, result))
        if explained := result.mistakes[:EXPLAINED_DOCUMENTS]:
            excerpts = [excerpt(corpus.texts[mistake.document], mistake) for mistake in explained]
            sections += mistake_sections(name, result.mistakes, excerpts)
        chapters.append(Chapter(NAMES[name], sections, leading=name == best))
    subtitle = (
        f"{counted(evaluation.documents, 'document')} in {len(evaluation.classes)} classes, "
        f"cross-validated over {evaluation.folds} folds"
    )
    if best:
        subtitle += (
            f". The {NAMES[best].lower()} gets {percent(evaluation.accuracy[best] or 0)} right."
        )
    return page(f"Classifying {subject}", subtitle, chapters)


def prediction_report(subject: str, result: Predictions, excerpts: Excerpts) -> bytes:
    return page(
        f"Decisions of {subject}",
        f"{counted(len(result.predictions), 'document')}, by the {result.classifier} classifier",
        [Chapter(None, prediction_sections(result, excerpts))],
    )
