"""A view from a table of labels and predictions or scores. The other columns are its metadata."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.cells import (
    LABEL_SEPARATOR,
    as_flag,
    class_of_cells,
    label_key,
    split_labels,
)
from conceptviews_shared.files.columns import PLAINLY_LABELS, USUAL_TITLES, PredictionColumns
from conceptviews_shared.files.samples import SampleTable
from conceptviews_shared.files.tables import plain_title
from conceptviews_shared.records import Notice, notice_of, some_of
from conceptviews_shared.views.base import UNLABELLED, BaseView
from conceptviews_shared.views.frames import group_codes
from conceptviews_shared.views.scores import (
    are_probabilities,
    multilabel_fields,
    score_fields,
    with_answers,
)

_SCORE = r"p|probs?|proba|probability|scores?|logits?|confidence|pred|predicted|prediction"
_SCORE_TITLES = (
    re.compile(rf"(?P<kind>{_SCORE})(?:[\s_.:(\[-]|(?=\d))\s*(?P<of>.+?)[)\]]?", re.IGNORECASE),
    re.compile(rf"(?P<of>.+?)[\s_.:-](?P<kind>{_SCORE})", re.IGNORECASE),
)
# A threshold of the model's own may keep some predictions from following the highest score.
_AGREEMENT = 0.75


def view_of_table(
    table: SampleTable, asked: PredictionColumns, name: str
) -> tuple[BaseView, list[Notice]]:
    """Read the view that `View.from_table` describes."""
    reader = _Reader(table, asked)
    classes, labels, predictions, scores = reader.answers()
    # Beside an empty list of labels and an empty prediction, nothing is left to fill the row.
    is_bare = labels.ndim == 2 and predictions is not None and len(table.titles) == 2
    if is_bare and table.blank and "" in table.values([0]) + table.values([1]):
        return view_of_table(table.with_blank_rows(), asked, name)
    rows, notices = len(labels), reader.notices
    view = BaseView.unchecked(
        np.empty((rows, 0), np.float32),
        name=name,
        classes=tuple(classes),
        labels=labels if reader.label else None,
        multilabel=labels.ndim == 2,
        **reader.descriptions(),
    )
    gaps = np.zeros(rows, bool) if scores is None else np.isnan(scores).any(axis=1)
    if predictions is not None and not view.multilabel:
        gaps |= predictions == UNLABELLED
    if gaps.all():
        raise BadInput(f"{table.name}: no row has a prediction")
    if gaps.any():
        view = view.replace(objects=view.objects or tuple(map(str, range(rows)))).take(~gaps)
        lines = (table.lines[row] for row in np.flatnonzero(gaps).tolist())
        notices += notice_of("no_prediction", "Lines left out, as they have no prediction", lines)
        predictions, scores = (
            each if each is None else each[~gaps] for each in (predictions, scores)
        )
    if scores is None:
        return view.replace(stored_predictions=predictions), notices
    if view.multilabel:
        is_raw = asked.threshold is not None and not 0 < asked.threshold < 1
        kind = "probabilities" if is_raw else "logits"
        parts = multilabel_fields(scores, kind, asked.threshold, table.name)
        given = {} if predictions is None else {"stored_predictions": predictions}
        return view.replace(**parts | given), notices
    if scores.shape[1] > 1 and scores.min() >= 0 and scores.max() <= 1:
        scores = scores / np.maximum(scores.sum(axis=1, keepdims=True), 1e-12)
    kind = "logits" if scores.shape[1] > 1 else "probabilities"
    if predictions is None:
        return view.replace(**score_fields(scores, kind, asked.threshold, table.name)), notices
    parts, doubt = with_answers(scores, predictions, len(classes), table.name)
    if doubt:
        message = f"The column {table.titles[reader.score[0]]!r} {doubt}."
        notices.append(Notice(code="score_column", message=message))
    return view.replace(**parts), notices


_Answers = tuple[list[str], np.ndarray, np.ndarray | None, np.ndarray | None]
"""The classes, and each row's label, prediction and scores."""


@dataclass
class _Reader:
    """Finds the part that each column of a table plays, and reads it."""

    table: SampleTable
    asked: PredictionColumns
    label: list[int] = field(default_factory=list)
    prediction: list[int] = field(default_factory=list)
    score: list[int] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    def places(self, role: str) -> list[int]:
        """The columns that were asked for in this role, or else the usual one if it is free."""
        if titles := getattr(self.asked, role, ()):
            return [self.table.place(title, role) for title in titles]
        if role in ("text", "object"):
            return [at for at in self.table.find(role) if at in self.free()]
        plain = self._titled(PLAINLY_LABELS) if role == "label" else []
        if len(found := plain or self._titled(USUAL_TITLES[role])) > 1:
            titles = some_of(repr(self.table.titles[at]) for at in found)
            raise BadInput(
                f"{self.table.name}: several columns may hold the {role}s ({titles}). "
                f"Name one with --{role}-column"
            )
        return found

    def _titled(self, titles: Sequence[str]) -> list[int]:
        return [at for title in titles for at in self.table.named(title) if at in self.free()]

    def free(self) -> list[int]:
        asked = (
            self.places(r)
            for r in ("prediction", "score", "text", "ignore")
            if getattr(self.asked, r)
        )
        taken = {*self.label, *self.prediction, *self.score}.union(*asked)
        return [place for place in range(len(self.table.titles)) if place not in taken]

    def answers(self) -> _Answers:
        table, asked = self.table, self.asked
        if asked.needs_labels:
            self.label = table.require_labels(self.places("label") or self._flags_with_scores())
        else:
            self.label = [at for at in self.places("label") if not table.is_empty(at)]
        # A usual column may be another model's than the one that was asked for.
        self.prediction = self.places("prediction") if asked.prediction or not asked.score else []
        self.score = self.places("score") if asked.score or not asked.prediction else []
        if self.label[1:] and not (self.prediction or asked.score):
            self.prediction = self._predicted_flags()
        if not self.score and len(self.prediction) == 1 and self._has_fractions(self.prediction[0]):
            self.score, self.prediction = self.prediction, []
        named = [_split_title(title)[1] for title in table.titles]
        guesses = table.labels(self.prediction, named) if self.prediction else []
        truth = table.labels(self.label, named) if self.label else guesses or self._scored_classes()
        if len(self.prediction) > 1:
            guesses = self._as_labels(guesses)
        if self.label[1:] and "" in truth:  # With one class a row, no row would be all zeros.
            truth = [cell + LABEL_SEPARATOR for cell in truth]
        several = any(_are_sets(each) for each in (truth, guesses))
        if not several and _are_spaced_lists({*truth, *guesses}, {*named}, table.name):
            several, end = True, LABEL_SEPARATOR
            truth, guesses = ([end.join(c.split()) + end for c in e] for e in (truth, guesses))
        classes, labels, predictions = (self._sets if several else self._classes)(truth, guesses)
        if not (self.label or several):
            labels = np.full(len(table.lines), UNLABELLED)
        scores = self._scores(classes, several, predictions)
        if asked.threshold is not None and predictions is not None:
            if scores is None or asked.prediction:
                raise BadInput(f"{table.name}: a threshold goes with scores, not with predictions")
            message = "The threshold decides, and the column of predictions is not used."
            self.notices.append(Notice(code="threshold", message=message))
            predictions = None
        if several:
            unseen = ((0, 0), (0, len(classes) - labels.shape[1]))
            labels = np.pad(labels, unseen) | np.where(labels[:, :1] < 0, UNLABELLED, 0)
            return (
                classes,
                labels,
                None if predictions is None else np.pad(predictions, unseen),
                scores,
            )
        return self._positive_second(classes, labels, predictions, scores)

    def _scored_classes(self) -> list[str]:
        """The classes of a table that has only scores, as their titles name them."""
        titles = [_split_title(self.table.titles[at]) for at in self.score or self.free()]
        names = [name for kind, name in titles if kind or self.score[1:]]
        return names or [self.asked.positive or "1"]

    def descriptions(self) -> dict[str, Any]:
        """The view's names, texts, metadata and groups."""
        table, free = self.table, self.free()
        text = [at for at in self.places("text") if self.asked.text or self._is_free_text(at)]
        objects = table.values(naming := self.places("object"))
        named = all(objects) and len(set(objects)) == len(objects)
        used = {*range(len(table.titles))}.difference(free).union(text, naming if named else ())
        columns = {title: table.column(at) for title, at in table.others(list(used)).items()}
        parts: dict[str, Any] = {
            "objects": tuple(objects) if named else None,
            "texts": np.array(table.values(text), object) if text else None,
            "columns": columns or None,
        }
        if self.asked.group:
            title = table.titles[place := table.place(self.asked.group, "group")]
            column = {title: np.array(table.values([place]), object)}
            parts["groups"], parts["group_name"] = group_codes(
                title, column, len(objects), table.name
            )
        return parts

    def _as_labels(self, guesses: list[str]) -> list[str]:
        """Call columns of predictions as those of the labels: by their names, or else in order."""
        titles, labels = (
            [self.table.titles[at] for at in c] for c in (self.prediction, self.label)
        )
        names = [_split_title(title)[1] for title in titles]
        if len(labels) == len(names) and {*names} != {*labels}:
            names = labels
        name_of = dict(zip(titles, names, strict=True))
        return [";".join(name_of.get(each, "") for each in cell.split(";")) for cell in guesses]

    def _classes(
        self, truth: list[str], guesses: list[str]
    ) -> tuple[list[str], np.ndarray, np.ndarray | None]:
        """The classes of both columns, in sorted order, and each row's place among them in each."""
        name, counts = self.table.name, Counter(truth)
        # R and Excel write a missing label as NA, which is a class only if the model knows it.
        answers = Counter(guesses)
        known = {*answers, *(_split_title(title)[1] for title in self.table.titles)}
        for gap in {"NA", "N/A", "#N/A", "NaN", "nan", "NULL"} - known:
            if counts.pop(gap, 0):
                self.notices += notice_of("labels", "Read as no label", [gap])
        true = class_of_cells(counts, counts, answers)
        if self._minus_one_is_no_label({*true.values()}, known):
            true = {cell: each for cell, each in true.items() if each != "-1"}
            self.notices += notice_of("labels", "Read as no label", ["-1"])
        if not true:
            raise BadInput(f"{name}: no row has a label, only {some_of(sorted({*truth} - {''}))}")
        if len(self.label) == 1 and self._has_fractions(self.label[0], len(true)):
            raise BadInput(
                f"{name}: the labels ({some_of(true, 3)}) are quantities and not classes. "
                "Regression is not supported"
            )
        spelled = {label_key(each): each for each in true.values()} | true
        flags = {as_flag(each): each for each in true.values()}
        guessed = {
            cell: spelled.get(each)
            or spelled.get(
                label_key(each), each if None in flags else flags.get(as_flag(each), each)
            )
            for cell, each in class_of_cells(answers, counts, answers).items()
        }
        if guessed and len({*true.values()}) > 1 and not {*true.values()} & {*guessed.values()}:
            raise BadInput(
                f"{name}: the predictions ({some_of(guessed, 3)}) and the labels "
                f"({some_of(true, 3)}) must name the classes in the same way"
            )
        self.notices += notice_of(
            "labels", "Predicted, but never a label", sorted({*guessed.values()} - {*true.values()})
        )
        classes = _sorted({*true.values(), *guessed.values()})
        places = {each: place for place, each in enumerate(classes)}

        def numbered(cells: list[str], class_of: dict[str, str]) -> np.ndarray:
            known = {cell: places[each] for cell, each in class_of.items()}
            return np.fromiter((known.get(cell, UNLABELLED) for cell in cells), np.int64)

        return classes, numbered(truth, true), numbered(guesses, guessed) if guesses else None

    def _minus_one_is_no_label(self, classes: set[str], known: set[str]) -> bool:
        """It is a class as one of two, beside -2, or if the model has an output for it."""
        negative = {each for each in classes if re.fullmatch(r"-\d+", each)}
        is_one_of_two = len(classes) == 2 and not ("0" in classes and "1" in known)
        if negative != {"-1"} or is_one_of_two or len(classes) == len(self.asked.score):
            return False
        return "-1" not in class_of_cells(Counter(known)).values()

    def _sets(
        self, truth: list[str], guesses: list[str]
    ) -> tuple[list[str], np.ndarray, np.ndarray | None]:
        """As `_classes` for several labels a row, with a column of 0 and 1 for each label."""
        sets = {cell: split_labels(cell) for cell in dict.fromkeys([*truth, *guesses])}
        columns = ({label for cell in {*c} for label in sets[cell]} for c in (truth, guesses))
        counts = Counter(label for each in sets.values() for label in each)
        class_of = class_of_cells(counts, *columns)
        classes = _sorted({*class_of.values()})
        if len(self.label) > 1:
            titles = [self.table.titles[place] for place in self.label]
            classes = titles + [each for each in classes if each not in titles]
        rows = {
            cell: np.isin(classes, [class_of.get(each, "") for each in sets[cell]]) for cell in sets
        }
        labels, predictions = (
            np.array([rows[c] for c in cells], np.int64) for cells in (truth, guesses)
        )
        labels[[not cell for cell in truth]] = UNLABELLED
        return classes, labels, predictions if guesses else None

    def _scores(
        self, classes: list[str], several: bool, predictions: np.ndarray | None
    ) -> np.ndarray | None:
        """A column for each class, or one alone. A class that only a column names is appended."""
        table = self.table
        key = plain_title if len({*map(plain_title, classes)}) == len(classes) else str.strip
        wanted = {*map(key, classes)}
        if not self.asked.score and not self.asked.prediction:
            found = self._named_after(wanted, several, key)
            if found and (several or self._are_scores(found, classes, predictions)):
                self.score = found
        if not self.score:
            if self.prediction:
                return None
            raise BadInput(
                f"{table.name}: no column is named 'prediction', 'score' or 'probability', or "
                f"after each class; there are: {some_of(table.titles, 20)}. Name one with "
                "--prediction-column or --score-column"
            )
        names = [table.titles[place] for place in self.score]
        if not wanted <= set(map(key, names)):
            names = [_split_title(title)[1] for title in names]
        if wanted <= set(map(key, names)) and len(names) > 1:
            classes += [each for each in names if key(each) not in wanted]
            places = dict(zip(map(key, names), self.score, strict=True))
            self.score = [places[key(each)] for each in classes]
        elif len(names) != len(classes) and (
            several or names[1:] or (classes[2:] and not self.prediction)
        ):
            raise BadInput(
                f"{table.name}: the {len(classes):,} classes ({some_of(classes)}) need a column of "
                f"scores each, and there are {len(names):,}. Regression is not supported"
            )
        return np.stack([table.numbers(place) for place in self.score], axis=1)

    def _are_scores(
        self, places: list[int], classes: list[str], predictions: np.ndarray | None
    ) -> bool:
        """Features may be called `0` and `1` too, so the other answers must bear them out."""
        scores = np.stack([self.table.numbers(place) for place in places], axis=1)
        known = scores[~np.isnan(scores).any(axis=1)]
        if not (self.score or self.prediction) or (known.size and are_probabilities(known)):
            return True
        if predictions is None:
            return False
        named = [_find(_split_title(self.table.titles[at])[1], classes) for at in places]
        highest = np.array([each[0] if each else UNLABELLED for each in named])[
            scores.argmax(axis=1)
        ]
        return len(places) == 1 or bool(np.mean(highest == predictions) > _AGREEMENT)

    def _named_after(
        self, classes: set[str], several: bool, key: Callable[[str], str]
    ) -> list[int]:
        """Columns such as `cat` and `dog`, or `p_cat` and `p_dog`, or one of those two."""
        families, free = defaultdict[str, dict[str, int]](dict), self.free()
        for place in free:
            title = self.table.titles[place]
            kind, of = ("", title) if key(title) in classes else _split_title(title)
            if (kind or key(of) in classes) and self.table.holds_numbers(place):
                families[kind][key(of)] = place
        whole = {kind: [*each.values()] for kind, each in families.items() if classes <= {*each}}
        if "" in whole and not several:
            # The labels may lack a class, whose column is the one that makes the rows sum to 1.
            more = [at for at in free if at not in whole[""] and self._has_fractions(at)]
            sums = sum(self.table.numbers(place) for place in whole[""] + more)
            whole[""] += more if np.allclose(np.nan_to_num(sums, nan=1), 1, atol=0.02) else []
        lone = [[*each.values()] for kind, each in families.items() if kind and {*each} < classes]
        if not whole and len(classes) == 2 and not several and not self.score and len(lone) == 1:
            return lone[0]
        return max(whole.values(), key=lambda places: self._has_fractions(places[0]), default=[])

    def _positive_second(
        self,
        classes: list[str],
        labels: np.ndarray,
        predictions: np.ndarray | None,
        scores: np.ndarray | None,
    ) -> _Answers:
        """Order two classes so that the positive is the second, and a lone score is its score."""
        positive, alone = self.asked.positive, scores is not None and scores.shape[1] == 1
        if len(classes) == 1:
            other = {"0": "1", "1": "0"}.get(classes[0], positive or f"not {classes[0]}")
            classes.append(f"not {other}" if other == classes[0] else other)
            positive = positive or ("1" if other in ("0", "1") else classes[0])
        if len(classes) != 2:
            if positive is not None:
                raise BadInput(
                    f"{self.table.name}: a positive class needs two classes, and there are "
                    f"{len(classes):,}: {some_of(classes)}"
                )
            return classes, labels, predictions, scores
        titles = [self.table.titles[self.score[0]]] if alone else []
        scored = next(
            (at for title in titles for at in _find(_split_title(title)[1], classes)), None
        )
        if positive is not None and not _find(positive, classes):
            raise BadInput(
                f"{self.table.name}: the positive class {positive!r} is neither "
                f"{classes[0]!r} nor {classes[1]!r}"
            )
        if (
            scores is not None
            and alone
            and predictions is None
            and (positive, scored) == (None, None)
        ):
            _refuse_reversed(scores[:, 0], labels, classes, self.table.name)
        second = _find(positive, classes)[0] if positive is not None else scored != 0
        if scores is not None and scored not in (None, second):
            scores = 1 - scores
        if second:
            return classes, labels, predictions, scores
        turned = np.array([1, 0, UNLABELLED])
        return (
            classes[::-1],
            turned[labels],
            None if predictions is None else turned[predictions],
            None if scores is None else scores[:, ::-1],
        )

    def _flags_with_scores(self) -> list[int]:
        """The columns of 0 and 1, such as `toxic`, that have a column such as `toxic_score`."""
        split = [_split_title(title) for title in self.table.titles]
        scored = {of for kind, of in split if kind}
        places = [at for at in self.free() if self.table.titles[at] in scored]
        return [place for place in places if self.table.flags(place) is not None]

    def _predicted_flags(self) -> list[int]:
        """A column of 0 and 1 such as `toxic_pred` for each column of labels, or else none."""
        split = {at: _split_title(self.table.titles[at]) for at in self.free()}
        found = {of: at for at, (kind, of) in split.items() if kind.startswith("pred")}
        places = [found.get(self.table.titles[place], -1) for place in self.label]
        return places if all(at >= 0 and self.table.flags(at) is not None for at in places) else []

    def _has_fractions(self, place: int, distinct: int = 0) -> bool:
        """Whether this is a column of fractions, or its `distinct` numbers hardly repeat."""
        if not self.table.holds_numbers(place):
            return False
        values = self.table.numbers(place)
        fractions = bool((values % 1 > 0).any())
        if not distinct:
            return fractions
        return distinct > (10 if fractions else max(100, len(values) / 2))

    def _is_free_text(self, place: int) -> bool:
        """A column `content` of a few codes is a category, and no text."""
        texts = [cell for cell in self.table.head(place) if isinstance(cell, str)]
        return 2 * len(set(texts)) > len(texts) and not self.table.holds_numbers(place)


def _refuse_reversed(score: np.ndarray, labels: np.ndarray, classes: list[str], name: str) -> None:
    """Sorting makes "legit" the positive class beside "fraud", which the scores may contradict."""
    first, second = (score[(labels == at) & ~np.isnan(score)] for at in (0, 1))
    if min(len(first), len(second)) < 5 or as_flag(classes[1]):
        return
    if first.mean() - second.mean() > 4 * np.nanstd(score) * np.sqrt(
        1 / len(first) + 1 / len(second)
    ):
        raise BadInput(
            f"{name}: the scores are higher for {classes[0]!r} than for {classes[1]!r}, which is "
            "second in sorted order. Say with --positive whose scores they are"
        )


def _split_title(title: str) -> tuple[str, str]:
    """The kind of score and its class, as "p" and "cat" for `p_cat`, or else "" and the title."""
    match = next(filter(None, (each.fullmatch(title) for each in _SCORE_TITLES)), None)
    return (match["kind"].casefold(), match["of"]) if match else ("", title)


def _find(name: str, classes: Sequence[str]) -> list[int]:
    alike = [at for at, each in enumerate(classes) if label_key(each) == label_key(name)]
    flag = as_flag(name)
    return alike or [
        at for at, each in enumerate(classes) if flag is not None and as_flag(each) == flag
    ]


def _sorted(classes: set[str]) -> list[str]:
    if all(re.fullmatch(r"-?\d+", each) for each in classes):
        return sorted(classes, key=lambda each: (int(each), each))
    return sorted(classes, key=str.casefold if None not in map(as_flag, classes) else str)


def _are_sets(cells: list[str]) -> bool:
    held = set(cells) - {""}
    return bool(held) and all(cell.endswith(LABEL_SEPARATOR) for cell in held)


def _are_spaced_lists(cells: set[str], titles: set[str], name: str) -> bool:
    """Whether cells such as "joy love" are several labels, and no classes such as "very good"."""
    lists = {cell: cell.split() for cell in sorted(cells) if cell}
    spaced = {cell: words for cell, words in lists.items() if words[1:]}
    if not spaced or titles & {*spaced}:
        return False
    words, lengths = set().union(*spaced.values()), {*map(len, lists.values())}
    combine_freely = len(lengths) > 2 and len(spaced) > 2 * len(words)
    if words <= titles or all(map(str.isdecimal, words)) or combine_freely:
        return True
    if not words <= cells:
        return False
    if max(lengths) > 2 or len({*map(frozenset, spaced.values())}) < len(spaced):
        return True
    cell, parts = next(iter(spaced.items()))
    raise BadInput(
        f"{name}: {cell!r} may be one class or several labels, since its words also stand alone. "
        f"Write such cells as {'_'.join(parts)!r} or as {LABEL_SEPARATOR.join(parts)!r}"
    )
