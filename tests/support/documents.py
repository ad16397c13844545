"""Small corpora for the document classifier's tests."""

import numpy as np

from conceptviews.documents.corpus import Corpus

TOPICS = {
    "cooking": ["oven", "flour", "butter", "simmer", "garlic", "recipe"],
    "football": ["goal", "striker", "referee", "league", "penalty", "coach"],
    "space": ["orbit", "rocket", "lunar", "shuttle", "launch", "planet"],
}
COMMON = ["today", "people", "report", "week", "good", "long"]


def topical(per_class=12, seed=0):
    """Texts and labels. A text has four words of its topic, three common ones and a number."""
    rng = np.random.default_rng(seed)
    texts, labels = [], []
    for label, words in TOPICS.items():
        for _ in range(per_class):
            chosen = [*rng.choice(words, 4, replace=False), *rng.choice(COMMON, 3)]
            texts.append(f"The {' '.join(rng.permutation(chosen))}, {len(texts)}.")
            labels.append(label)
    return texts, labels


def corpus_of(texts, labels):
    classes, numbers = np.unique(labels, return_inverse=True)
    return Corpus.of([f"d{row + 1}" for row in range(len(texts))], texts, numbers, classes.tolist())


def write_folders(folder, texts, labels):
    for number, (text, label) in enumerate(zip(texts, labels, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        (folder / label / f"{number:02}.txt").write_text(text, encoding="utf-8")
    return folder
