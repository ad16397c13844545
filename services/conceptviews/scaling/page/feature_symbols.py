"""The fidelity of the learned features' symbols, which each section on them also states."""

from conceptviews_shared.pages.presentation import Figure, Presentation, Subject
from conceptviews_shared.views.assessment import SymbolicAssessment


def present(_subject: Subject, symbols: SymbolicAssessment) -> Presentation:
    fields = symbols.model_dump(include={"scale", "fidelity", "held_out", "class_separation"})
    figure = Figure("Fidelity of the features' symbols", symbols.fidelity)
    return Presentation([], {"feature_symbols": fields}, [figure])
