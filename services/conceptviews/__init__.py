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
    from conceptviews.explanation.pysubgroup_search import BitsetSearch as BitsetSearch
    from conceptviews_shared.errors import BadInput as BadInput
    from conceptviews_shared.errors import JobFailed as JobFailed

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
    "analyze": "conceptviews.api.analysis",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'conceptviews' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
