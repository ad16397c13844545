"""The saved model: one JSON file with a format version, checked in full when it is read."""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator
from pydantic_core import from_json

from conceptviews.documents.concepts import KeywordConcepts, as_lists, as_matrix
from conceptviews.documents.corpus import MAX_CLASSES
from conceptviews.documents.edge_network import EdgeNetwork, Layer
from conceptviews.documents.model import Model, TokeniserName
from conceptviews.documents.results import ClassifierSummary, Recipe
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Record
from conceptviews_shared.validation import explain_invalid

KIND = "conceptviews document classifier"
FORMAT = 2
MAX_MODEL_BYTES = 2**30
_SAVED_AS_THEY_ARE = ("recipe", "training", "classes", "keywords", "tokeniser", "temperature")

Index = Annotated[int, Field(ge=0, lt=2**31)]
Weight = Annotated[float, Field(ge=0, le=1e30)]


class _Document(Record):
    name: str
    label: Index
    keywords: list[Index]


class _Concept(Record):
    owner: Index
    cues: list[Index]
    needed: Index
    weight: Weight


class _Layer(Record):
    kernel: list[list[float]]
    bias: list[float]


class _SavedModel(Record):
    kind: str = KIND
    format: Literal[1, 2]
    recipe: Recipe
    training: ClassifierSummary
    classes: list[str] = Field(min_length=2, max_length=MAX_CLASSES)
    keywords: list[str]
    documents: list[_Document]
    concepts: list[_Concept]
    network: list[_Layer]
    tokeniser: TokeniserName = "format 1 words"
    temperature: float | None = Field(None, ge=1e-6)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        labels = [each.label for each in self.documents] + [each.owner for each in self.concepts]
        sets = [each.keywords for each in self.documents] + [each.cues for each in self.concepts]
        if max(labels, default=0) >= len(self.classes):
            raise ValueError("a document or concept is of an unknown class")
        if any(columns and max(columns) >= len(self.keywords) for columns in sets):
            raise ValueError("a document or concept has an unknown keyword")
        if self.recipe.classifier == "edge" and not self._layers_fit():
            raise ValueError("the edge network's layers do not fit together")
        return self

    def _layers_fit(self) -> bool:
        width = 2 * len(self.keywords)
        for layer in self.network:
            if len(layer.kernel) != width or {*map(len, layer.kernel)} != {len(layer.bias)}:
                return False
            width = len(layer.bias)
        return width == 1


def model_bytes(model: Model) -> bytes:
    concepts = model.concepts
    documents = zip(model.documents, model.labels.tolist(), as_lists(model.incidence), strict=True)
    saved = _SavedModel(
        format=FORMAT,
        **{name: getattr(model, name) for name in _SAVED_AS_THEY_ARE},
        documents=[
            _Document(name=name, label=label, keywords=has) for name, label, has in documents
        ],
        concepts=[
            _Concept(owner=owner, cues=cues, needed=needed, weight=weight)
            for owner, cues, needed, weight in zip(
                concepts.owner, as_lists(concepts.cues), concepts.needed, model.weights, strict=True
            )
        ],
        network=[
            _Layer(kernel=layer.kernel.tolist(), bias=layer.bias.tolist())
            for layer in (model.network.layers if model.network else ())
        ],
    )
    return saved.model_dump_json().encode()


def read_model(path: Path, name: str) -> Model:
    saved = _parse(path, name)
    width = len(saved.keywords)
    layers = [
        Layer(np.array(layer.kernel, np.float32), np.array(layer.bias, np.float32))
        for layer in saved.network
        if saved.recipe.classifier == "edge"
    ]
    return Model(
        **{name: getattr(saved, name) for name in _SAVED_AS_THEY_ARE},
        documents=[document.name for document in saved.documents],
        labels=np.array([document.label for document in saved.documents], np.intp),
        incidence=as_matrix([document.keywords for document in saved.documents], width),
        concepts=KeywordConcepts(
            np.array([concept.owner for concept in saved.concepts], np.intp),
            as_matrix([concept.cues for concept in saved.concepts], width),
            np.array([concept.needed for concept in saved.concepts], np.intp),
        ),
        weights=np.array([concept.weight for concept in saved.concepts]),
        network=EdgeNetwork(layers) if layers else None,
    )


def _parse(path: Path, name: str) -> _SavedModel:
    other = f"{name}: this is not a whole model from `conceptviews documents train`"
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise BadInput(f"{other}, which has at most {MAX_MODEL_BYTES >> 20:,} MB")
    try:
        fields = from_json(path.read_bytes())
    except ValueError as error:
        raise BadInput(other) from error
    if not isinstance(fields, dict) or fields.get("kind") != KIND:
        raise BadInput(other)
    if isinstance(version := fields.get("format"), int) and version > FORMAT:
        raise BadInput(
            f"{name}: the model has format {version}, and this release reads up to {FORMAT}; "
            "upgrade conceptviews"
        )
    try:
        return _SavedModel.model_validate(fields)
    except ValidationError as error:
        raise BadInput(f"{name}: the model is damaged ({explain_invalid(error)})") from error
