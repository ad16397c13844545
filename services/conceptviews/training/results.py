"""The results of `train` and `ablate`: each network's figures, and a grid's means."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean, stdev
from typing import Literal, Self

from conceptviews.training.designs import Architecture, Holdout, Schedule, Training
from conceptviews_shared.records import Notice, Record
from conceptviews_shared.views.assessment import Assessment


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


class Setting(Record):
    """What the networks of one job have in common."""

    format: Literal[1] = 1
    architecture: Architecture
    schedule: Schedule
    classes: int
    training_objects: int
    test_objects: int
    held_out: str
    warnings: list[Notice]

    @classmethod
    def of(
        cls, run: TrainingRun, split: Holdout, notices: Sequence[Notice] = (), **own: object
    ) -> Self:
        training, warnings = run.training, [*split.notices, *notices]
        if training.unreadable:
            message = f"Images that cannot be read are left out: {training.unreadable:,}."
            warnings.append(Notice(code="skipped", message=message))
        return cls.model_validate(
            {
                "architecture": training.design.architecture,
                "schedule": training.schedule,
                "classes": len(split.classes),
                "training_objects": training.objects,
                "test_objects": run.assessment.objects,
                "held_out": split.held_out,
                "warnings": warnings,
                **own,
            }
        )


class TrainResult(Setting):
    dense_layers: list[int]
    activation: str
    faithful: bool
    losses: list[float]
    accuracy: float
    fidelity: float
    symbolic_fidelity: float
    class_separation: float
    object_split: float
    class_split: float


class Spread(Record):
    mean: float
    deviation: float | None
    """The sample standard deviation, which one run does not have."""
    runs: list[float]

    @classmethod
    def of(cls, runs: list[float]) -> Self:
        return cls(mean=fmean(runs), deviation=stdev(runs) if runs[1:] else None, runs=runs)


class Cell(Record):
    activation: str
    neurons: int
    accuracy: Spread
    fidelity: Spread
    symbolic_fidelity: Spread
    class_separation: Spread
    object_split: Spread
    class_split: Spread


class AblateResult(Setting):
    runs: int
    cells: list[Cell]


def train_result(run: TrainingRun, split: Holdout) -> TrainResult:
    training = run.training
    return TrainResult.of(
        run,
        split,
        _unlearned([run], split),
        dense_layers=training.dense_layers,
        activation=training.design.activation,
        faithful=training.design.faithful,
        losses=training.losses,
        **run.figures,
    )


def by_cell(runs: Sequence[TrainingRun]) -> list[list[TrainingRun]]:
    return [list(cell) for _, cell in groupby(runs, lambda run: run.training.design)]


def ablate_result(runs: Sequence[TrainingRun], split: Holdout) -> AblateResult:
    cells = [
        Cell(
            activation=cell[0].training.design.activation,
            neurons=cell[0].training.design.neurons,
            **{name: Spread.of([run.figures[name] for run in cell]) for name in cell[0].figures},
        )
        for cell in by_cell(runs)
    ]
    return AblateResult.of(
        runs[0], split, _unlearned(runs, split), runs=len(runs) // len(cells), cells=cells
    )


def _unlearned(runs: Sequence[TrainingRun], split: Holdout) -> list[Notice]:
    """A network that gives one answer is easy to be faithful to."""
    chance = split.largest_share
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
