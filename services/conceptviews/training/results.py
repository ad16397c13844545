"""The results of `train` and `ablate`: each network's figures, and a grid's means."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np

from conceptviews.training.designs import Design, Schedule
from conceptviews.training.splitting import Split
from conceptviews_shared.records import Notice, Record
from conceptviews_shared.stats.arrays import commonest_share
from conceptviews_shared.views.assessment import Assessment

FORMAT = 1


class Training(Record):
    """How a network was made."""

    design: Design
    schedule: Schedule
    objects: int
    losses: list[float]
    """Each epoch's mean."""


@dataclass(frozen=True)
class TrainingRun:
    training: Training
    assessment: Assessment

    @property
    def figures(self) -> dict[str, float]:
        assessment = self.assessment
        assert assessment.accuracy is not None, "held-out examples have labels"
        return {
            "accuracy": assessment.accuracy,
            "fidelity": assessment.many_valued.euclidean.fidelity,
            "symbolic_fidelity": assessment.dichotomic.fidelity,
            "class_separation": assessment.dichotomic.class_separation,
            "object_split": assessment.object_split,
            "class_split": assessment.class_split,
        }


class Spread(NamedTuple):
    mean: float
    deviation: float | None
    """The sample standard deviation, which one run does not have."""
    runs: list[float]

    @classmethod
    def of(cls, runs: list[float]) -> "Spread":
        return cls(fmean(runs), stdev(runs) if runs[1:] else None, runs)


@dataclass(frozen=True)
class Cell:
    """The runs of one activation and width."""

    design: Design
    runs: list[TrainingRun]

    @property
    def figures(self) -> dict[str, Spread]:
        figures = [run.figures for run in self.runs]
        return {name: Spread.of([each[name] for each in figures]) for name in figures[0]}


def cells_of(runs: Sequence[TrainingRun]) -> list[Cell]:
    by_design = groupby(runs, lambda run: run.training.design)
    return [Cell(design, list(alike)) for design, alike in by_design]


def train_result(run: TrainingRun, split: Split) -> dict[str, Any]:
    """Return the content of `result.json` for one network."""
    design = run.training.design
    return _common_fields([run], split) | {
        "dense_layers": design.dense_layers,
        "activation": design.activation,
        "faithful": design.faithful,
        "losses": run.training.losses,
        **run.figures,
    }


def ablate_result(runs: Sequence[TrainingRun], split: Split) -> dict[str, Any]:
    """Return the content of `result.json` for a grid of networks."""
    cells = [
        {"activation": cell.design.activation, "neurons": cell.design.neurons}
        | {name: spread._asdict() for name, spread in cell.figures.items()}
        for cell in cells_of(runs)
    ]
    return _common_fields(runs, split) | {"runs": len(runs) // len(cells), "cells": cells}


def _common_fields(runs: Sequence[TrainingRun], split: Split) -> dict[str, Any]:
    training, tested = runs[0].training, runs[0].assessment.objects
    warnings = [*split.notices, *_unlearned(runs, split)]
    listed = len(split.training.labels) + len(split.test.labels)
    if unreadable := listed - training.objects - tested:
        message = f"Images that cannot be read are left out: {unreadable:,}."
        warnings.append(Notice(code="skipped", message=message))
    return {
        "format": FORMAT,
        "architecture": training.design.architecture,
        "schedule": training.schedule,
        "classes": len(split.classes),
        "training_objects": training.objects,
        "test_objects": tested,
        "held_out": split.held_out,
        "warnings": warnings,
    }


def _unlearned(runs: Sequence[TrainingRun], split: Split) -> list[Notice]:
    """A network that gives one answer is easy to be faithful to."""
    chance = commonest_share(np.array(split.test.labels))
    # Test examples of a single class cannot show that a network always gives that answer.
    least = min(chance + 0.2 * (1 - chance), 1.5 * chance) if chance < 1 else 1 / len(split.classes)
    designs = dict.fromkeys(run.training.design for run in runs if run.figures["accuracy"] < least)
    return [
        Notice(
            code="collapsed",
            message=f"With {design.neurons} {design.activation} neurons, accuracy is near chance "
            f"(the largest class holds {chance:.0%} of the test examples), "
            "so fidelity means little. Try more --epochs or another --learning-rate.",
        )
        for design in designs
    ]
