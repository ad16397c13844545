"""The jobs that train, apply and evaluate a document classifier, and their plans."""

from collections.abc import Sequence
from typing import Annotated, Literal, get_args

from pydantic import Field

from conceptviews.auditing.steps import audit_view
from conceptviews.documents import steps
from conceptviews.documents.results import ClassifierOptions, Contender, Recipe
from conceptviews.documents.steps import Fold, ReadCorpus
from conceptviews_shared.errors import BadInput, require_extra
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.messages.base import Artifact, Job, Outputs, Part
from conceptviews_shared.messages.sources import File, Upload, uploaded
from conceptviews_shared.records import Notice
from conceptviews_shared.runtime.plan import about, each, together

REPORT_FOLDS = 10
Folds = Annotated[int, Field(ge=2, le=100)]
Top = Annotated[int, Field(ge=1, le=1_000_000)]


class TrainDocumentsJob(Recipe, Job):
    """Train a document classifier on class folders, an archive of them, or a table."""

    kind: Literal["documents-train"] = "documents-train"
    documents: File
    columns: Columns = Columns()
    report: bool = False
    """Whether to cross-validate it as well, for `report.html`."""


class PredictDocumentsJob(Job):
    """Classify documents with a saved model, and explain each decision."""

    kind: Literal["documents-predict"] = "documents-predict"
    model: File
    files: list[File] = Field(min_length=1, max_length=100_000)
    columns: Columns = Columns()
    top: Top | None = None
    """How many concepts to list for each document. All that count, unless told."""
    report: bool = False
    abstain: bool | None = None
    """Whether a text with no evidence gets no class. As the model was saved, unless told."""


class EvaluateDocumentsJob(ClassifierOptions, Job):
    """Cross-validate the document classifiers, with TF-IDF and a linear SVM beside them."""

    kind: Literal["documents-evaluate"] = "documents-evaluate"
    documents: File
    columns: Columns = Columns()
    classifiers: list[Contender] | None = Field(None, min_length=1, max_length=20)
    """All that are installed, unless told."""
    folds: Folds = 10


async def train_job(job: TrainDocumentsJob) -> Outputs:
    source, recipe = uploaded(job.documents), job.recipe(job.classifier)
    read = await steps.read_documents(source, job.columns)

    async def train() -> Outputs:
        keywords = await _yake(read, recipe, None)
        return await steps.train_classifier(read.corpus, recipe, keywords, read.notices)

    if not job.report:
        return await train()
    folds = max(2, min(REPORT_FOLDS, read.distinct))
    evaluating = _evaluate(source, read, job, [job.classifier, "tfidf"], folds, [])
    trained, evaluated = await together(train(), evaluating)
    return Outputs(files=trained.files | {"report.html": evaluated.files["report.html"]})


async def predict_job(job: PredictDocumentsJob) -> Outputs:
    model, sources = uploaded(job.model), [uploaded(file) for file in job.files]
    names = [source.name for source in sources]
    return await steps.classify(
        model, sources, names, job.columns, job.top, job.abstain, job.report
    )


async def evaluate_job(job: EvaluateDocumentsJob) -> Outputs:
    source = uploaded(job.documents)
    read = await steps.read_documents(source, job.columns)
    contenders = [name for name in get_args(Contender) if name in (job.classifiers or [name])]
    notices = []
    if job.classifiers is None and job.keywords is None:
        try:
            require_extra("yake", "yake", "Evaluating the lazy, edge and containment classifiers")
        except BadInput as missing:
            contenders = [name for name in contenders if job.keyword_source(name) != "yake"]
            notices.append(Notice(code="missing-extra", message=str(missing)))
    return await _evaluate(source, read, job, contenders, job.folds, notices)


async def _evaluate(
    source: Upload,
    read: ReadCorpus,
    options: TrainDocumentsJob | EvaluateDocumentsJob,
    contenders: Sequence[Contender],
    count: int,
    notices: list[Notice],
) -> Outputs:
    if read.distinct < count:
        raise BadInput(
            f"{source.name}: {count} folds need as many different texts, but it has {read.distinct}"
        )

    # Unless the user has named them, a classifier that these documents do not suit is left out.
    required = isinstance(options, TrainDocumentsJob) or options.classifiers is not None

    async def try_fold(name: Contender, index: int) -> Artifact:
        fold, label = Fold(index=index, count=count, seed=options.seed), f"fold {index + 1}"
        recipe = None if name == "tfidf" else options.recipe(name)
        keywords = await about(label, _yake(read, recipe, fold)) if recipe else None
        tried = steps.try_fold.stored(read.corpus, fold, recipe, keywords, required)
        return await about(f"{name}, {label}", tried)

    async def audit(name: Contender) -> Part | None:
        answers = await steps.collect_answers(read.corpus, results[name])
        return await audit_view(*answers, options.seed) if answers else None

    tried = await each(each(try_fold(name, i) for i in range(count)) for name in contenders)
    results = dict(zip(contenders, tried, strict=True))
    audited: list[Contender] = [name for name in contenders if name != "tfidf"]
    audits = dict(zip(audited, await each(about(n, audit(n)) for n in audited), strict=True))
    return await steps.report_evaluation(
        source.filename, read.corpus, results, audits, options.min_support, read.notices + notices
    )


async def _yake(read: ReadCorpus, recipe: Recipe, fold: Fold | None) -> Artifact | None:
    if recipe.keyword_source(recipe.classifier) != "yake":
        return None
    return await steps.extract_keywords.stored(read.corpus, fold, recipe.keyword_count)
