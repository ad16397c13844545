"""The document classifier as a scikit-learn estimator."""

import os
import warnings
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from conceptviews.api.job_files import JobFiles
from conceptviews.documents.corpus import Corpus, check_classes
from conceptviews.documents.explanations import explain
from conceptviews.documents.model import UNDECIDED, Scored, score
from conceptviews.documents.model_file import model_bytes, read_model
from conceptviews.documents.training import train, training_notices
from conceptviews.documents.words import count_words
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.document_results import NO_EVIDENCE, Prediction
from conceptviews_shared.messages.documents import Recipe
from conceptviews_shared.messages.jobs import explain_invalid


class DocumentClassifier(ClassifierMixin, BaseEstimator):
    """Classifies texts by a sum over readable concepts. `X` is always a sequence of strings.

    The parameters are the options of `conceptviews documents train`.

    >>> texts = ["The cat purrs", "A cat sleeps", "The dog barks", "A dog sleeps"]
    >>> model = DocumentClassifier().fit(texts, ["cats", "cats", "dogs", "dogs"])
    >>> model.predict(["Who barks?", "Hello"]).tolist()
    ['dogs', 'no evidence']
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
    ) -> None:
        self.classifier = classifier
        self.keywords = keywords
        self.keywords_per_class = keywords_per_class
        self.min_support = min_support
        self.max_counterexamples = max_counterexamples
        self.seed = seed

    def fit(self, X: Iterable[str], y: ArrayLike, *, names: Iterable[str] | None = None) -> Self:
        """Explanations call the training documents by their `names`, or else by position."""
        try:
            recipe = Recipe(**self.get_params())
        except ValidationError as error:
            raise BadInput(explain_invalid(error)) from error
        texts, targets = _texts(X), column_or_1d(y)
        named = _names(names, texts)
        check_consistent_length(texts, targets)
        check_classification_targets(targets)
        classes, labels = np.unique(targets, return_inverse=True)
        class_names = [str(label) for label in classes]
        check_classes(class_names, "y")
        self._model = train(Corpus.of(named, texts, labels, class_names), recipe)
        self.classes_ = classes
        for notice in training_notices([self._model.training], class_names, recipe.min_support):
            warnings.warn(notice.message, stacklevel=2)
        return self

    def predict(self, X: Iterable[str]) -> NDArray[Any]:
        """Where no concept counts it gives "no evidence", or -1 if the classes are numbers.

        If a class is negative, it gives one less than the lowest.
        """
        predicted = np.concatenate([run.predicted for run in self._scored(X)])
        if UNDECIDED not in predicted:
            return self.classes_[predicted]
        lowest = self.classes_[0]
        neither = NO_EVIDENCE if isinstance(lowest, str) else min(int(lowest), 0) - 1
        return np.append(self.classes_, neither)[predicted]

    def decision_function(self, X: Iterable[str]) -> NDArray[np.float64]:
        """Texts x classes. For two classes, the second one's score less the first one's."""
        scores = np.concatenate([run.scores for run in self._scored(X)])
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def explain(self, X: Iterable[str], *, names: Iterable[str] | None = None) -> list[Prediction]:
        """Each decision, with the fields of `documents predict --json`. `class` is `class_`."""
        check_is_fitted(self)
        texts = _texts(X)
        return list(explain(self._model, _names(names, texts), texts))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file that `load` and `conceptviews documents predict` read."""
        check_is_fitted(self)
        content = model_bytes(self._model)
        JobFiles(["model"], lambda _: BytesIO(content)).save_as({"model": Path(path)})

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
        check_is_fitted(self)
        return score(self._model, count_words(_texts(X)).of(self._model.keywords))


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
