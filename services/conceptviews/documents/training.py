"""From labelled documents to any of the classifiers."""

from collections.abc import Sequence

from conceptviews.documents.corpus import Corpus
from conceptviews.documents.default import train_default
from conceptviews.documents.keywords import chi2_keywords, yake_keywords
from conceptviews.documents.model import Model
from conceptviews.documents.published import train_on_lattices
from conceptviews.documents.results import ClassifierSummary, Recipe
from conceptviews_shared.records import Notice, notice_of


def train(corpus: Corpus, recipe: Recipe, keywords: Sequence[Sequence[str]] | None = None) -> Model:
    """`keywords` are each class's, if they have been extracted already."""
    if recipe.classifier == "default":
        return train_default(corpus, recipe)
    if keywords is None:
        choose = chi2_keywords if recipe.keywords == "chi2" else yake_keywords
        keywords = choose(corpus, recipe.keyword_count)
    return train_on_lattices(corpus, recipe, keywords)


def training_notices(
    trainings: Sequence[ClassifierSummary], classes: Sequence[str], min_support: int
) -> list[Notice]:
    """What to know of one classifier's lattices, in one training or in each fold."""
    classifier, held, bare = trainings[0].classifier, [], []
    for label, name in enumerate(classes):
        sizes = [training.lattices[label] for training in trainings]
        built = [size.min_support for size in sizes if size.covers is not None and size.concepts]
        if max(built, default=0) > min_support:
            held.append(f"{name} ({max(built)})")
        if not any(size.concepts for size in sizes):
            bare.append(name)
    large = f"The {classifier} classifier's lattices were too large, and have a minimum support"
    never = f"The {classifier} classifier has no concept for, and so never predicts"
    return notice_of("minimum-support", large, held) + notice_of("no-concepts", never, bare)
