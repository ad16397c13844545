"""A view from a table of labels and predictions or scores. The other columns are its metadata."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import eq
from typing import Any

import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.cells import (
    LABEL_SEPARATOR,
    as_flag,
    class_of_cells,
    factorize,
    hold_several_labels,
    label_key,
    split_labels,
)
from conceptviews_shared.files.columns import PLAINLY_LABELS, USUAL_TITLES, PredictionColumns
from conceptviews_shared.files.samples import SampleTable
from conceptviews_shared.files.tables import plain_title
from conceptviews_shared.records import Notice, some_of
from conceptviews_shared.views.base import UNLABELLED, BaseView
from conceptviews_shared.views.empty_labels import EmptyLabels, read_empty_labels
from conceptviews_shared.views.frames import group_numbers
from conceptviews_shared.views.labels import are_label_sets, label_sets
from conceptviews_shared.views.scores import (
    are_probabilities,
    lone_score_fields,
    multilabel_fields,
    score_fields,
)

_SCORE = r"p|probs?|proba|probability|scores?|logits?|confidence|pred|predicted|prediction"
_SCORE_TITLES = (
    re.compile(rf"(?P<kind>{_SCORE})(?:[\s_.:(\[-]|(?=\d))\s*(?P<of>.+?)[)\]]?", re.IGNORECASE),
    re.compile(rf"(?P<of>.+?)[\s_.:-](?P<kind>{_SCORE})", re.IGNORECASE),
)
# A threshold of the model's own may keep some predictions from following the highest score.
_AGREEMENT = 0.75


def view_of_table(
    table: SampleTable, asked: PredictionColumns, name: str, *, multilabel: bool = False
) -> tuple[BaseView, list[Notice]]:
    """Read the view that `View.from_table` describes."""
    reader = _Reader(table, asked, multilabel=multilabel)
    truth, guesses = reader.cells()
    # Beside an empty list of labels and an empty prediction, nothing is left to fill the row.
    is_bare = reader.multilabel and guesses and len(table.titles) == 2
    if is_bare and table.blank and "" in table.values([0]) + table.values([1]):
        return view_of_table(table.with_blank_rows(), asked, name)
    read = reader.read_sets if reader.multilabel else reader.read_classes
    labels, predictions = read(truth, guesses)
    scores = reader.read_scores(predictions)
    has_none, of_empty = reader.empty_labels(truth, scores)
    if has_none:
        again, notices = view_of_table(table, asked, name, multilabel=True)
        return again, [*notices, *of_empty]
    reader.notices += of_empty
    if asked.threshold is not None and predictions:
        if scores is None or asked.prediction:
            raise reader.error("a threshold goes with scores, not with predictions")
        reader.warn("threshold", "The threshold decides, and the column of predictions is not used")
        predictions = None
    if not reader.multilabel:
        only_labels = labels if reader.label and not predictions else None
        scores = reader.put_positive_second(scores, only_labels)
    view = BaseView.unchecked(
        np.empty((len(table.lines), 0), np.float32),
        name=name,
        classes=tuple(reader.classes),
        labels=reader.label_array(labels) if reader.label else None,
        stored_predictions=predictions and predictions.among(reader.classes),
        multilabel=reader.multilabel,
        **reader.descriptions(),
    )
    gaps = np.zeros(len(view), bool) if scores is None else np.isnan(scores).any(axis=1)
    if predictions and not view.multilabel:
        gaps |= view.predictions == UNLABELLED
    if gaps.all():
        raise reader.error("no row has a prediction")
    if gaps.any():
        view = view.replace(objects=view.objects or tuple(map(str, range(len(view))))).take(~gaps)
        scores = None if scores is None else scores[~gaps]
        lines = some_of(table.lines[row] for row in np.flatnonzero(gaps).tolist())
        reader.warn("no_prediction", f"Lines left out, as they have no prediction: {lines}")
    return view if scores is None else reader.with_scores(view, scores), reader.notices


@dataclass(frozen=True)
class _Answers:
    """A column of labels or of predictions, which is numbered once all the classes are known."""

    cells: list[str]
    meaning: dict[str, Any]
    """Each cell's class, or its list of labels. A cell that is not here is a gap."""
    multilabel: bool = False

    def among(self, classes: list[str]) -> np.ndarray:
        """Each row's place in `classes`, or with several labels a 0 or 1 for each."""
        codes, distinct = self._factorized
        meanings = [self.meaning.get(cell) for cell in distinct.tolist()]
        if self.multilabel:
            gap = np.full(len(classes), UNLABELLED)
            rows = [gap if each is None else np.isin(classes, each) for each in meanings]
            return np.array(rows, np.int64)[codes]
        places: dict[Any, int] = {each: place for place, each in enumerate(classes)}
        return np.array([places.get(each, UNLABELLED) for each in meanings], np.int64)[codes]

    @cached_property
    def _factorized(self) -> tuple[np.ndarray, Any]:
        return factorize(self.cells)


@dataclass
class _Reader:
    """Finds the part that each column of a table plays, and reads it."""

    table: SampleTable
    asked: PredictionColumns
    label: list[int] = field(default_factory=list)
    prediction: list[int] = field(default_factory=list)
    score: list[int] = field(default_factory=list)
    multilabel: bool = False
    classes: list[str] = field(default_factory=list)
    """Those of the labels and predictions. The scores may add some, and turn two round."""
    notices: list[Notice] = field(default_factory=list)

    def warn(self, code: str, message: str) -> None:
        self.notices.append(Notice(code=code, message=f"{message}."))

    def error(self, cause: str) -> BadInput:
        return BadInput(f"{self.table.name}: {cause}")

    @cached_property
    def subjects(self) -> list[str]:
        """The class or label that each column may be about, as "cat" for `p_cat` or for `cat`."""
        return [_split_title(title)[1] for title in self.table.titles]

    def places(self, role: str) -> list[int]:
        """The columns that were asked for in this role, or else the usual one if it is free."""
        if titles := getattr(self.asked, role, ()):
            return [self.table.place(title, role) for title in titles]
        if role in ("text", "object"):
            return [at for at in self.table.find(role) if at in self.free()]
        plain = self._titled(PLAINLY_LABELS) if role == "label" else []
        if len(found := plain or self._titled(USUAL_TITLES[role])) > 1:
            titles = some_of(repr(self.table.titles[at]) for at in found)
            raise self.error(
                f"several columns may hold the {role}s ({titles}). Name one with --{role}-column"
            )
        return found

    def _titled(self, titles: Sequence[str]) -> list[int]:
        return [at for title in titles for at in self.table.named(title) if at in self.free()]

    def free(self) -> list[int]:
        roles = ("prediction", "score", "text", "ignore")
        asked = (self.places(role) for role in roles if getattr(self.asked, role))
        taken = {*self.label, *self.prediction, *self.score}.union(*asked)
        return [place for place in range(len(self.table.titles)) if place not in taken]

    def cells(self) -> tuple[list[str], list[str]]:
        """Find the columns, and return each row's label and prediction as a text."""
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
        named = self.subjects
        guesses = table.labels(self.prediction, named) if self.prediction else []
        truth = table.labels(self.label, named) if self.label else guesses or self._scored_classes()
        if len(self.prediction) > 1:
            guesses = self._as_labels(guesses)
        self.multilabel |= are_label_sets(guesses)
        if self.label[1:] and not (self.multilabel or "" in guesses):
            # Unless some row has several labels, the scores must show what a row of zeros means.
            alone = [cell.removesuffix(LABEL_SEPARATOR) for cell in truth]
            truth = truth if any(LABEL_SEPARATOR in cell for cell in alone) else alone
        self.multilabel |= are_label_sets(truth)
        if self.multilabel and not (self.label[1:] or are_label_sets(truth)):
            truth = label_sets(map(split_labels, truth)).tolist()
        if not self.multilabel and _are_spaced_lists({*truth, *guesses}, {*named}, table.name):
            self.multilabel = True
            truth, guesses = (label_sets(map(str.split, c)).tolist() for c in (truth, guesses))
        return truth, guesses

    def empty_labels(self, truth: list[str], scores: np.ndarray | None) -> EmptyLabels:
        if self.multilabel or scores is None or scores.shape[1] < 2 or "" not in truth:
            return EmptyLabels()
        known = scores[scored := ~np.isnan(scores).any(axis=1)]
        if not known.size or are_probabilities(known):
            return EmptyLabels()
        empty = ~(labelled := np.array(truth, object) != "")
        if are_zeros := bool(self.label[1:]):
            empty &= (self.table.flag_matrix(self.label) >= 0).any(axis=1)
        threshold, chances = self.asked.threshold, are_probabilities(known.reshape(-1, 1))
        # Only scores that are each compared with it can have a threshold that is no probability.
        sigmoids = chances or (threshold is not None and not 0 < threshold < 1)
        cutoff = 0.5 if threshold is None else threshold
        cutoff = cutoff if sigmoids else np.log(cutoff / (1 - cutoff))
        highest = (scores[rows & scored].max(axis=1) - cutoff for rows in (empty, labelled))
        return read_empty_labels(*highest, are_zeros=are_zeros, sigmoids=sigmoids)

    def label_array(self, labels: _Answers) -> np.ndarray:
        found = labels.among(self.classes)
        if self.multilabel and self.label[1:]:  # Each of its cells may be empty on its own.
            found[:, : len(self.label)] = self.table.flag_matrix(self.label)
        return found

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
            parts["groups"] = group_numbers(np.array(table.values([place]), object))
            parts["group_name"] = title
        return parts

    def _as_labels(self, guesses: list[str]) -> list[str]:
        """Call columns of predictions as those of the labels: by their names, or else in order."""
        labels = [self.table.titles[at] for at in self.label]
        names = [self.subjects[at] for at in self.prediction]
        if len(labels) == len(names) and {*names} != {*labels}:
            names = labels
        name_of = {
            self.table.titles[at]: name for at, name in zip(self.prediction, names, strict=True)
        }
        return [";".join(name_of.get(each, "") for each in cell.split(";")) for cell in guesses]

    def read_classes(
        self, truth: list[str], guesses: list[str]
    ) -> tuple[_Answers, _Answers | None]:
        """Find the class that each cell of both columns spells."""
        counts, answers = Counter(truth), Counter(guesses)
        # R and Excel write a missing label as NA, which is a class only if the model knows it.
        known = {*answers, *self.subjects}
        for gap in {"NA", "N/A", "#N/A", "NaN", "nan", "NULL"} - known:
            if counts.pop(gap, 0):
                self.warn("labels", f"Read as no label: {gap}")
        true = class_of_cells(counts, counts, answers)
        if self._minus_one_is_no_label({*true.values()}, known):
            true = {cell: each for cell, each in true.items() if each != "-1"}
            self.warn("labels", "Read as no label: -1")
        if not (labelled := {*true.values()}):
            raise self.error(f"no row has a label, only {some_of(sorted({*truth} - {''}))}")
        if len(self.label) == 1 and self._are_quantities(labelled, truth, guesses):
            raise self.error(
                f"the labels ({some_of(true, 3)}) are quantities and not classes. "
                "Regression is not supported"
            )
        guessed = _spelled_as(true, class_of_cells(answers, counts, answers))
        if guessed and len(labelled) > 1 and labelled.isdisjoint(guessed.values()):
            raise self.error(
                f"the predictions ({some_of(guessed, 3)}) and the labels ({some_of(true, 3)}) "
                "must name the classes in the same way"
            )
        if unseen := {*guessed.values()} - labelled:
            self.warn("labels", f"Predicted, but never a label: {some_of(sorted(unseen))}")
        self.classes = _sorted(labelled | unseen)
        return _Answers(truth, true), _Answers(guesses, guessed) if guesses else None

    def _minus_one_is_no_label(self, classes: set[str], known: set[str]) -> bool:
        """It is a class as one of two, beside -2, or if the model has an output for it."""
        negative = {each for each in classes if re.fullmatch(r"-\d+", each)}
        is_one_of_two = len(classes) == 2 and not ("0" in classes and "1" in known)
        if negative != {"-1"} or is_one_of_two or len(classes) == len(self.asked.score):
            return False
        return "-1" not in class_of_cells(Counter(known)).values()

    def read_sets(self, truth: list[str], guesses: list[str]) -> tuple[_Answers, _Answers | None]:
        """As `read_classes`, for several labels a row."""
        sets = {cell: split_labels(cell) for cell in dict.fromkeys([*truth, *guesses])}
        columns = ({label for cell in {*c} for label in sets[cell]} for c in (truth, guesses))
        counts = Counter(label for each in sets.values() for label in each)
        class_of = class_of_cells(counts, *columns)
        titles = [self.table.titles[place] for place in self.label] if self.label[1:] else []
        self.classes = titles + [c for c in _sorted({*class_of.values()}) if c not in titles]
        meaning = {cell: [class_of.get(each, "") for each in sets[cell]] for cell in sets}
        # An empty label is unknown, and an empty prediction is none of the labels.
        labels = _Answers(truth, {cell: each for cell, each in meaning.items() if cell}, True)
        return labels, _Answers(guesses, meaning, True) if guesses else None

    def read_scores(self, predictions: _Answers | None) -> np.ndarray | None:
        """A column for each class, or one alone. A class that only a column names is appended."""
        table, classes = self.table, self.classes
        key = plain_title if len({*map(plain_title, classes)}) == len(classes) else str.strip
        wanted = {*map(key, classes)}
        if not self.asked.score and not self.asked.prediction:
            found = self._named_after(wanted, key)
            if found and (self.multilabel or self._are_scores(found, predictions)):
                self.score = found
        if not self.score:
            if self.prediction:
                return None
            raise self.error(
                "no column is named 'prediction', 'score' or 'probability', or after each class; "
                f"there are: {some_of(table.titles, 20)}. Name one with --prediction-column or "
                "--score-column"
            )
        names = [table.titles[place] for place in self.score]
        if str(table.head(self.score[0])[0]).startswith("["):
            raise self.error(
                f"{names[0]!r} holds lists, which do not say whose score each number is. Give a "
                f"column for each class, such as {f'p_{classes[0]}'!r}, or use --ignore-column"
            )
        if not wanted <= set(map(key, names)):
            names = [self.subjects[place] for place in self.score]
        may_be_alone = not self.multilabel and (len(classes) <= 2 or self.prediction)
        if wanted <= set(map(key, names)) and len(names) > 1:
            self.classes += [each for each in names if key(each) not in wanted]
            places = dict(zip(map(key, names), self.score, strict=True))
            self.score = [places[key(each)] for each in self.classes]
        elif len(names) != len(classes) and (names[1:] or not may_be_alone):
            raise self.error(
                f"the {len(classes):,} classes ({some_of(classes)}) need a column of scores each, "
                f"and there are {len(names):,}. Regression is not supported"
            )
        return np.stack([table.numbers(place) for place in self.score], axis=1)

    def _are_scores(self, places: list[int], predictions: _Answers | None) -> bool:
        """Features may be called `0` and `1` too, so the other answers must bear them out."""
        scores = np.stack([self.table.numbers(place) for place in places], axis=1)
        known = scores[~np.isnan(scores).any(axis=1)]
        if not (self.score or self.prediction) or (known.size and are_probabilities(known)):
            return True
        if predictions is None or len(places) == 1:
            return predictions is not None
        named = [self._place_of(self.subjects[at]) for at in places]
        outputs = np.array([len(self.classes) if at is None else at for at in named])
        highest, given = outputs[scores.argmax(axis=1)], predictions.among(self.classes)
        return bool(np.sum(highest == given) > _AGREEMENT * np.sum(given != UNLABELLED))

    def _named_after(self, classes: set[str], key: Callable[[str], str]) -> list[int]:
        """Columns such as `cat` and `dog`, or `p_cat` and `p_dog`, or one of those two."""
        families, free = defaultdict[str, dict[str, int]](dict), self.free()
        for place in free:
            title = self.table.titles[place]
            kind, of = ("", title) if key(title) in classes else _split_title(title)
            if (kind or key(of) in classes) and self.table.holds_numbers(place):
                families[kind][key(of)] = place
        whole = {kind: [*each.values()] for kind, each in families.items() if classes <= {*each}}
        if "" in whole and not self.multilabel:
            # The labels may lack a class, whose column is the one that makes the rows sum to 1.
            more = [at for at in free if at not in whole[""] and self._has_fractions(at)]
            sums = sum(self.table.numbers(place) for place in whole[""] + more)
            whole[""] += more if np.allclose(np.nan_to_num(sums, nan=1), 1, atol=0.02) else []
        lone = [[*each.values()] for kind, each in families.items() if kind and {*each} < classes]
        if len(classes) == 2 and len(lone) == 1 and not (whole or self.multilabel or self.score):
            return lone[0]
        return max(whole.values(), key=lambda places: self._has_fractions(places[0]), default=[])

    def put_positive_second(
        self, scores: np.ndarray | None, labels: _Answers | None
    ) -> np.ndarray | None:
        """Order two classes so that the positive is the second, and a lone score is its score.

        `labels` are given where only they can show whose score that is.
        """
        classes, positive = self.classes, self.asked.positive
        if len(classes) == 1:
            other = {"0": "1", "1": "0"}.get(classes[0], positive or f"not {classes[0]}")
            classes.append(f"not {other}" if other == classes[0] else other)
            positive = positive or ("1" if other in ("0", "1") else classes[0])
        if positive is not None and len(classes) != 2:
            raise self.error(
                f"a positive class needs two classes, and there are {len(classes):,}: "
                f"{some_of(classes)}"
            )
        second = None if positive is None else self._place_of(positive)
        if positive is not None and second is None:
            raise self.error(
                f"the positive class {positive!r} is neither {classes[0]!r} nor {classes[1]!r}"
            )
        if scores is not None and scores.shape[1] == 1 and len(classes) == 2:
            scored = self._place_of(self.subjects[self.score[0]])
            second = scored if second is None else second
            if second is None and labels:
                _refuse_reversed(scores[:, 0], labels.among(classes), classes, self.table.name)
            scores = scores if scored in (None, second) else 1 - scores
        if second != 0:
            return scores
        classes.reverse()
        return None if scores is None else scores[:, ::-1]

    def with_scores(self, view: BaseView, scores: np.ndarray) -> BaseView:
        """The table's own predictions stay, whatever the scores would decide."""
        threshold, given, name = self.asked.threshold, view.stored_predictions, self.table.name
        if view.multilabel:
            is_raw = threshold is not None and not 0 < threshold < 1
            parts = multilabel_fields(
                scores, "probabilities" if is_raw else "logits", threshold, name
            )
        elif scores.shape[1] > 1:
            if scores.min() >= 0 and scores.max() <= 1:
                scores = scores / np.maximum(scores.sum(axis=1, keepdims=True), 1e-12)
            parts = score_fields(scores, "logits", threshold, name)
        elif given is None:
            parts = score_fields(scores, "probabilities", threshold, name)
        else:
            parts, doubt = lone_score_fields(scores[:, 0], given, len(view.classes), name)
            if doubt:
                self.warn(
                    "score_column", f"The column {self.table.titles[self.score[0]]!r} {doubt}"
                )
        return view.replace(**parts if given is None else parts | {"stored_predictions": given})

    def _place_of(self, name: str) -> int | None:
        """The class that has this name in any spelling, such as "True" for "yes"."""
        for key in (label_key, as_flag):
            if key(name) is not None and key(name) in (keys := [*map(key, self.classes)]):
                return keys.index(key(name))
        return None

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

    def _has_fractions(self, place: int) -> bool:
        """Whole numbers at the top may be followed by lists of them, such as `1;3`."""
        if not self.table.holds_numbers(place):
            return False
        try:
            return bool((self.table.numbers(place) % 1 > 0).any())
        except BadInput:
            if hold_several_labels({*self.table.values([place])}):
                return False
            raise

    def _are_quantities(self, labels: set[str], truth: list[str], guesses: list[str]) -> bool:
        """Whether the labels are many fractions, or whole numbers that hardly repeat."""
        if len(labels) > 10 and self._has_fractions(self.label[0]):
            return True
        if len(labels) <= max(100, len(truth) / 2) or not self.table.holds_numbers(self.label[0]):
            return False
        # However many classes there are, a classifier scores each, or often names the very label.
        are_scored = len(self.score) >= len(labels) or labels <= {*self.subjects}
        return not are_scored and 10 * sum(map(eq, truth, guesses)) < len(truth)

    def _is_free_text(self, place: int) -> bool:
        """A column `content` of a few codes is a category, and no text."""
        texts = [cell for cell in self.table.head(place) if isinstance(cell, str)]
        return 2 * len(set(texts)) > len(texts) and not self.table.holds_numbers(place)


def _refuse_reversed(score: np.ndarray, labels: np.ndarray, classes: list[str], name: str) -> None:
    """Sorting makes "legit" the positive class beside "fraud", which the scores may contradict."""
    first, second = (score[(labels == at) & ~np.isnan(score)] for at in (0, 1))
    if min(len(first), len(second)) < 5 or as_flag(classes[1]):
        return
    error = np.nanstd(score) * np.sqrt(1 / len(first) + 1 / len(second))
    if first.mean() - second.mean() > 4 * error:
        raise BadInput(
            f"{name}: the scores are higher for {classes[0]!r} than for {classes[1]!r}, which is "
            "second in sorted order. Say with --positive whose scores they are"
        )


def _split_title(title: str) -> tuple[str, str]:
    """The kind of score and its class, as "p" and "cat" for `p_cat`, or else "" and the title."""
    match = next(filter(None, (each.fullmatch(title) for each in _SCORE_TITLES)), None)
    return (match["kind"].casefold(), match["of"]) if match else ("", title)


def _spelled_as(labels: dict[str, str], guesses: dict[str, str]) -> dict[str, str]:
    """Both map cells to classes. Give the predicted classes the spelling that the labels have."""
    spelled = {label_key(each): each for each in labels.values()} | labels
    flags = {as_flag(each): each for each in labels.values()}
    flags = {} if None in flags else flags
    return {
        cell: spelled.get(each) or spelled.get(label_key(each)) or flags.get(as_flag(each), each)
        for cell, each in guesses.items()
    }


def _sorted(classes: set[str]) -> list[str]:
    if all(re.fullmatch(r"-?\d+", each) for each in classes):
        return sorted(classes, key=lambda each: (int(each), each))
    return sorted(classes, key=str.casefold if None not in map(as_flag, classes) else str)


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
