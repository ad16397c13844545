"""TF-IDF and a linear SVM: what a classifier with no concepts reaches."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from conceptviews.documents.corpus import Corpus


def svm_pipeline(seed: int = 0, *, word_pairs: bool = False) -> Pipeline:
    tfidf = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2 if word_pairs else 1))
    return make_pipeline(tfidf, LinearSVC(random_state=seed))


def predict_by_svm(
    training: Corpus, texts: Sequence[str], seed: int, *, word_pairs: bool = False
) -> NDArray[np.intp]:
    pipeline = svm_pipeline(seed, word_pairs=word_pairs)
    words_of = pipeline[0].build_analyzer()
    # A fold of a tiny corpus may have nothing to tell apart, which scikit-learn refuses.
    if len(set(training.labels)) == 1 or not any(map(words_of, training.texts)):
        return np.full(len(texts), np.bincount(training.labels).argmax())
    return pipeline.fit(training.texts, training.labels).predict(texts)
