"""Each class's lattice, cut down to the keywords of its top concepts so that it can be drawn."""

import numpy as np

from conceptviews.documents.corpus import Corpus
from conceptviews.documents.results import ClassifierResult, TopConcept
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.diagram import line_diagram
from conceptviews_shared.fca.drawing import Diagram, Node

DRAWN_KEYWORDS = 4
DRAWN_CLASSES = 30


def class_diagrams(corpus: Corpus, result: ClassifierResult) -> dict[str, Diagram]:
    diagrams = {}
    for label, of_class in enumerate(result.classes[:DRAWN_CLASSES]):
        ranked = (keyword for concept in of_class.top_concepts for keyword in _telling(concept))
        if keywords := list(dict.fromkeys(ranked))[:DRAWN_KEYWORDS]:
            rows = np.flatnonzero(corpus.labels == label).tolist()
            incidence = corpus.keywords(result.training[0].classifier).of(keywords)[rows].toarray()
            context = FormalContext([corpus.names[row] for row in rows], keywords, incidence)
            diagram = line_diagram(context, min_support=1)
            nodes = [_counted(node) for node in diagram.nodes]
            diagrams[of_class.class_] = diagram.model_copy(update={"nodes": nodes})
    return diagrams


def _telling(concept: TopConcept) -> list[str]:
    """Keywords of which any will do have the same documents, so one stands for all."""
    return concept.keywords[:1] if concept.match == "any" else concept.keywords


def _counted(node: Node) -> Node:
    """How many documents a concept has says more than a few of their names."""
    extent = node.extent.model_copy(update={"label": [f"{node.extent.size:,}"]})
    return node.model_copy(update={"extent": extent})
