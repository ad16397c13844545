"""`result.json` of an analysis. Scripts read it, so a field may be added but never changed."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from conceptviews.reporting.summaries import Summaries
from conceptviews_shared.messages.comparison import (
    Comparison,
    Figures,
    Surrogates,
    SymbolicAssessment,
    Values,
)

FORMAT = 1
Json = dict[str, Any]


def analysis_result(models: Sequence[Summaries], comparison: Comparison | None, seed: int) -> bytes:
    result = {
        "format": FORMAT,
        "seed": seed,
        "models": [_model(model) for model in models],
        "comparison": _comparison(comparison) if comparison else None,
    }
    text = json.dumps(to_jsonable_python(result), indent=1, ensure_ascii=False, allow_nan=False)
    return f"{text}\n".encode()


def _model(model: Summaries) -> Json:
    assessment, scaling, study = model.assessment, model.scaling, model.explanation.knowledge
    return {
        "name": model.view.name,
        "objects": assessment.objects,
        "neurons": assessment.neurons,
        "classes": assessment.classes,
        "accuracy": assessment.accuracy,
        "fidelity": _fidelities(assessment.many_valued),
        "surrogates": assessment.many_valued,
        "symbolic": _symbolic(assessment.symbolic)
        | {"setting": scaling.setting, "attributes": scaling.attributes},
        "dichotomic": _symbolic(assessment.dichotomic)
        | {
            "object_threshold": scaling.object_threshold,
            "class_threshold": scaling.class_threshold,
            "object_split": assessment.object_split,
            "class_split": assessment.class_split,
        },
        "scales": scaling.trials,
        "statistics": {
            "activations": _moments(assessment.activations),
            "weights": _moments(assessment.weights),
            "bias": _moments(assessment.bias),
        },
        "lattice": model.lattice.figures(),
        "rules": model.explanation.rules,
        "knowledge": study.tables if study else [],
        "extraction": model.extraction.model_dump(exclude={"notices"}),
        "warnings": model.warnings,
    }


def _fidelities(surrogates: Surrogates) -> Json:
    return {name: surrogate.fidelity if surrogate else None for name, surrogate in surrogates}


def _symbolic(symbolic: SymbolicAssessment) -> Json:
    return {
        "scale": symbolic.scale,
        "fidelity": symbolic.fidelity,
        "held_out": symbolic.held_out,
        "class_separation": symbolic.class_separation,
        "tree_fidelity": _fidelities(symbolic.surrogates)["tree"],
        "surrogates": symbolic.surrogates,
        "inseparable": symbolic.inseparable,
    }


def _moments(values: Values) -> Json:
    return {"mean": values.mean, "deviation": values.deviation}


def _comparison(comparison: Comparison) -> Json:
    measures = {name: getattr(comparison, name) for name in Figures.model_fields}
    return {
        "names": comparison.names,
        **{name: measure.values for name, measure in measures.items()},
        "unrelated": {name: measure.unrelated for name, measure in measures.items()},
        "warnings": comparison.notices,
    }
