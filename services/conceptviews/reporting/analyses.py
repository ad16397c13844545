"""Every analysis of `analyze`, in the order of the report."""

from conceptviews.auditing.diff.steps import changes
from conceptviews.auditing.features.steps import features
from conceptviews.auditing.naming.steps import names
from conceptviews.auditing.steps import audit, explorer
from conceptviews.comparison.steps import comparison, margins
from conceptviews.documents.steps import text_concepts
from conceptviews.explanation.steps import explanation, feature_confusions, feature_rules
from conceptviews.extraction.steps.views import view
from conceptviews.extraction.triggers.steps import triggers
from conceptviews.lattice.steps import feature_lattice, lattice
from conceptviews.scaling.steps import feature_symbols, fidelity, symbols

ANALYSES = (
    view,
    text_concepts,
    audit,
    triggers,
    features,
    names,
    symbols,
    fidelity,
    feature_symbols,
    feature_confusions,
    feature_rules,
    feature_lattice,
    explanation,
    lattice,
    explorer,
    margins,
    changes,
    comparison,
)
