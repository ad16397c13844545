"""The document classifier as a scikit-learn estimator."""

import os
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from conceptviews.client.outputs import write_files
from conceptviews.documents.corpus import Corpus, check_classes
from conceptviews.documents.explanations import explain
from conceptviews.documents.model import UNDECIDED, Model, Scored, score
from conceptviews.documents.model_file import model_bytes, read_model
from conceptviews.documents.results import NO_EVIDENCE, Prediction, Recipe
from conceptviews.documents.training import train, training_notices
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import validated, warned


class DocumentClassifier(ClassifierMixin, BaseEstimator):
    """Classifies texts by a sum over readable concepts. `X` is always a sequence of strings.

    A class's score is the sum of weight(c) · presence(c) over its concepts c, which are words,
    negated words, phrases and pairs of words.

    Args:
        classifier: "default", or the published "lazy" or "edge", or "containment".
        keywords: How those three choose keywords: "yake" unless told, or "chi2".
        keywords_per_class: Unless told, all for "default", 10 by YAKE and 25 by chi².
        min_support: The fewest documents of its class that a concept may have.
        max_counterexamples: The lazy score leaves out concepts that have more.
        seed: Seeds the folds that calibrate the probabilities, and the edge network.
        abstain: Whether a text with no evidence gets a label outside `classes_`. With False it gets
            the commonest class, as scikit-learn's scorers and meta-estimators expect.

    >>> texts = ["The cat purrs", "A cat sleeps", "The dog barks", "A dog sleeps"]
    >>> model = DocumentClassifier().fit(texts, ["cats", "cats", "dogs", "dogs"])
    >>> model.predict(["Who barks?", "Hello"]).tolist()
    ['dogs', 'no evidence']
    >>> model.set_params(abstain=False).predict(["Hello"]).tolist()
    ['cats']
    >>> model.explain(["Who barks?"])[0].concepts[0].keywords
    ['barks']
    """

    def __init__(
        self,
        classifier: str = "default",
        *,
        keywords: str | None = None,
        keywords_per_class: int | None = None,
        min_support: int = 0,
        max_counterexamples: int = 20,
        seed: int = 0,
        abstain: bool = True,
    ) -> None:
        self.classifier = classifier
        self.keywords = keywords
        self.keywords_per_class = keywords_per_class
        self.min_support = min_support
        self.max_counterexamples = max_counterexamples
        self.seed = seed
        self.abstain = abstain

    def fit(self, X: Iterable[str], y: ArrayLike, *, names: Iterable[str] | None = None) -> Self:
        """Explanations call the training documents by their `names`, or else by position."""
        recipe = validated(Recipe, **self.get_params())
        texts, targets = _texts(X), column_or_1d(y, warn=True)
        named = _names(names, texts)
        check_consistent_length(texts, targets)
        check_classification_targets(targets)
        classes, labels = np.unique(targets, return_inverse=True)
        class_names = [str(label) for label in classes]
        check_classes(class_names, "y")
        self._model = train(Corpus.of(named, texts, labels, class_names), recipe)
        self.classes_ = classes
        notices = training_notices([self._model.training], class_names, recipe.min_support)
        return warned(self, notices)

    def predict(self, X: Iterable[str]) -> NDArray[Any]:
        """A class for each text. One with no evidence gets the commonest, unless it abstains.

        Then it gets "no evidence", or -1 if the classes are numbers, or one less than the lowest
        if that is negative. Among Booleans it gets False.
        """
        predicted = np.concatenate([run.predicted for run in self._scored(X)])
        if UNDECIDED not in predicted:
            return self.classes_[predicted]
        lowest = self.classes_[0]
        neither = NO_EVIDENCE if isinstance(lowest, str) else min(int(lowest), 0) - 1
        neither = False if self.classes_.dtype == bool else neither
        return np.append(self.classes_, neither)[predicted]

    def decision_function(self, X: Iterable[str]) -> NDArray[np.float64]:
        """Texts x classes. For two classes, the second one's score less the first one's.

        Where it must answer with no evidence, the scores are the classes' shares of the training
        documents, so that the highest is still the prediction.
        """
        scores = np.concatenate(
            [
                np.where(run.grounded[:, None] | self.abstain, run.scores, run.model.shares)
                for run in self._scored(X)
            ]
        )
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _is_calibrated(self) -> bool:
        """The published scores are no logits, and a model saved in format 1 has no temperature."""
        if hasattr(self, "_model"):
            return self._model.temperature is not None
        return self.classifier == "default"

    @available_if(_is_calibrated)
    def predict_proba(self, X: Iterable[str]) -> NDArray[np.float64]:
        """Texts x classes: softmax(scores / T), with T fitted to held-out training documents.

        A text with no evidence gets the classes' shares of the training documents.
        """
        return np.concatenate([run.probabilities for run in self._scored(X)])

    def explain(
        self, X: Iterable[str], *, names: Iterable[str] | None = None, top: int | None = None
    ) -> list[Prediction]:
        """Each decision, with the fields of `documents predict --json`. `class` is `class_`.

        `top` lists only so many concepts, of the thousands that a long document can have.
        """
        if top is not None and top < 0:
            raise BadInput(f"top must be 0 or more, not {top}")
        model, texts = self._fitted(), _texts(X)
        return list(explain(model, _names(names, texts), texts, top))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file that `load` and `conceptviews documents predict` read."""
        content = model_bytes(self._fitted())
        write_files({Path(path): lambda: BytesIO(content)})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A fitted classifier. A file names its classes, so `classes_` holds strings."""
        model = read_model(Path(path), os.fspath(path))
        loaded = cls(**dict(model.recipe))
        loaded._model, loaded.classes_ = model, np.array(model.classes)
        return loaded

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _scored(self, X: Iterable[str]) -> Iterator[Scored]:
        model = self._fitted()
        return score(model, model.count(_texts(X)))

    def _fitted(self) -> Model:
        """Whether to abstain may be set after fitting or loading."""
        check_is_fitted(self)
        return self._model.abstaining(self.abstain)


def _texts(X: Iterable[str]) -> list[str]:
    # Iterating a string gives its letters, and a data frame its columns' names.
    if isinstance(X, str) or getattr(X, "ndim", 1) != 1:
        raise BadInput("X must be a sequence of texts, such as a list or one column of a table")
    texts = list(X)
    if not texts:
        raise BadInput("X has no text")
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise BadInput(f"X[{position}] is {type(text).__name__}, not text")
    return texts


def _names(names: Iterable[str] | None, texts: list[str]) -> list[str]:
    named = [str(name) for name in (range(len(texts)) if names is None else names)]
    check_consistent_length(named, texts)
    return named
