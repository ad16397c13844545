"""See what a classifier has learned: conceptual views, concept lattices and rules.

These names are the public API. Each is imported on first use, so importing the package is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from conceptviews.api.analysis import Analysis as Analysis
    from conceptviews.api.analysis import analyze as analyze
    from conceptviews.api.client import Client as Client
    from conceptviews.api.contexts import Concept as Concept
    from conceptviews.api.contexts import Context as Context
    from conceptviews.api.contexts import Implication as Implication
    from conceptviews.api.contexts import Lattice as Lattice
    from conceptviews.api.documents import DocumentClassifier as DocumentClassifier
    from conceptviews.api.extraction import extract as extract
    from conceptviews.api.naming import name_features as name_features
    from conceptviews.api.repairing import repair as repair
    from conceptviews.api.rules import find_rules as find_rules
    from conceptviews.api.symbols import scale as scale
    from conceptviews.api.triggers import find_triggers as find_triggers
    from conceptviews.auditing.audit import audit as audit
    from conceptviews.auditing.diff.diff import diff as diff
    from conceptviews.auditing.features.features import learn_features as learn_features
    from conceptviews.comparison.measures import compare as compare
    from conceptviews.comparison.measures import gromov_wasserstein as gromov_wasserstein
    from conceptviews.explanation.pysubgroup_search import BitsetSearch as BitsetSearch
    from conceptviews_shared.errors import BadInput as BadInput
    from conceptviews_shared.errors import JobFailed as JobFailed
    from conceptviews_shared.views.view import View as View

_HOMES = {
    "Analysis": "conceptviews.api.analysis",
    "BadInput": "conceptviews_shared.errors",
    "BitsetSearch": "conceptviews.explanation.pysubgroup_search",
    "Client": "conceptviews.api.client",
    "Concept": "conceptviews.api.contexts",
    "Context": "conceptviews.api.contexts",
    "DocumentClassifier": "conceptviews.api.documents",
    "Implication": "conceptviews.api.contexts",
    "JobFailed": "conceptviews_shared.errors",
    "Lattice": "conceptviews.api.contexts",
    "View": "conceptviews_shared.views.view",
    "analyze": "conceptviews.api.analysis",
    "audit": "conceptviews.auditing.audit",
    "compare": "conceptviews.comparison.measures",
    "diff": "conceptviews.auditing.diff.diff",
    "extract": "conceptviews.api.extraction",
    "find_rules": "conceptviews.api.rules",
    "find_triggers": "conceptviews.api.triggers",
    "gromov_wasserstein": "conceptviews.comparison.measures",
    "learn_features": "conceptviews.auditing.features.features",
    "repair": "conceptviews.api.repairing",
    "name_features": "conceptviews.api.naming",
    "scale": "conceptviews.api.symbols",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'conceptviews' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
