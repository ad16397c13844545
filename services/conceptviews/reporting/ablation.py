"""The results of `train` and `ablate`: each network's figures, and a grid's means."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean, stdev
from typing import Literal, Self

from conceptviews_shared.messages.base import Message, Notice
from conceptviews_shared.messages.comparison import Assessment
from conceptviews_shared.messages.training import Architecture, Schedule, Split, Training


@dataclass(frozen=True)
class Run:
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


class Setting(Message):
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
    def of(cls, run: Run, split: Split, notices: Sequence[Notice] = (), **own: object) -> Self:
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


class Spread(Message):
    mean: float
    deviation: float | None
    """The sample standard deviation, which one run does not have."""
    runs: list[float]

    @classmethod
    def of(cls, runs: list[float]) -> Self:
        return cls(mean=fmean(runs), deviation=stdev(runs) if runs[1:] else None, runs=runs)


class Cell(Message):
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


def train_result(run: Run, split: Split) -> TrainResult:
    training = run.training
    return TrainResult.of(
        run,
        split,
        _unlearned([run]),
        dense_layers=training.dense_layers,
        activation=training.design.activation,
        faithful=training.design.faithful,
        losses=training.losses,
        **run.figures,
    )


def by_cell(runs: Sequence[Run]) -> list[list[Run]]:
    return [list(cell) for _, cell in groupby(runs, lambda run: run.training.design)]


def ablate_result(runs: Sequence[Run], split: Split) -> AblateResult:
    cells = [
        Cell(
            activation=cell[0].training.design.activation,
            neurons=cell[0].training.design.neurons,
            **{name: Spread.of([run.figures[name] for run in cell]) for name in cell[0].figures},
        )
        for cell in by_cell(runs)
    ]
    return AblateResult.of(
        runs[0], split, _unlearned(runs), runs=len(runs) // len(cells), cells=cells
    )


def _unlearned(runs: Sequence[Run]) -> list[Notice]:
    """A network that gives one answer is easy to be faithful to."""
    designs = dict.fromkeys(
        run.training.design
        for run in runs
        if run.figures["accuracy"] < min(0.6, 1.5 / run.assessment.classes)
    )
    return [
        Notice(
            code="collapsed",
            message=f"With {design.neurons} {design.activation} neurons, accuracy is near chance, "
            "so fidelity means little. Try more --epochs or another --learning-rate.",
        )
        for design in designs
    ]
