"""How a document classifier is trained."""

from typing import Self

from pydantic import Field, model_validator

from conceptviews.documents.results import Classifier, Contender, KeywordSource
from conceptviews_shared.records import Record, Seed


class ClassifierOptions(Record):
    keywords: KeywordSource | None = None
    """For all but the default classifier, which ranks by chi². YAKE unless told."""
    keywords_per_class: int | None = Field(None, ge=1, le=2000)
    """Unless told, 10 by YAKE and 25 by chi², and all for the default classifier."""
    min_support: int = Field(0, ge=0, le=1_000_000)
    """The fewest documents of its class that a concept may have."""
    max_counterexamples: int = Field(20, ge=0, le=1_000_000)
    """The lazy score's k."""
    seed: Seed = 0
    abstain: bool = True
    """Whether a text with no evidence gets no class, or else the commonest one."""

    def recipe(self, classifier: Classifier) -> "Recipe":
        options = {name: getattr(self, name) for name in ClassifierOptions.model_fields}
        if classifier == "default":
            options["keywords"] = None
        return Recipe(classifier=classifier, **options)

    def keyword_source(self, classifier: Contender) -> KeywordSource:
        return "chi2" if classifier in ("default", "tfidf") else self.keywords or "yake"

    def keyword_count(self) -> int:
        return self.keywords_per_class or (25 if self.keywords == "chi2" else 10)


class Recipe(ClassifierOptions):
    """One classifier, and how to train it."""

    classifier: Classifier = "default"

    @model_validator(mode="after")
    def _takes_its_keywords(self) -> Self:
        if self.classifier == "default" and self.keywords == "yake":
            raise ValueError("YAKE's keywords are for the lazy, edge and containment classifiers")
        return self
