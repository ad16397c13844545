"""The plans of the document classifier's jobs. Each fold of each classifier is a step."""

from collections.abc import Sequence
from typing import get_args

from conceptviews.coordinator.plan import Plan, each, together
from conceptviews_shared.errors import BadInput, require_extra
from conceptviews_shared.messages import documents as messages
from conceptviews_shared.messages.base import Artifact, Notice, Outputs
from conceptviews_shared.messages.document_results import Contender
from conceptviews_shared.messages.documents import ClassifierOptions, Fold, ReadCorpus, Recipe
from conceptviews_shared.messages.sources import Upload, uploaded

REPORT_FOLDS = 10


async def train_job(job: messages.TrainDocumentsJob, plan: Plan) -> Outputs:
    source = uploaded(job.documents)
    read = await plan.run(messages.ReadDocuments(source=source))

    async def train() -> dict[str, Artifact]:
        step = messages.TrainClassifier(
            corpus=read.corpus,
            recipe=job.recipe(job.classifier),
            yake=await _yake(plan, read, job.recipe(job.classifier), None),
            notices=read.notices,
        )
        return (await plan.run(step)).files

    async def report() -> dict[str, Artifact]:
        if not job.report:
            return {}
        folds = max(2, min(REPORT_FOLDS, read.distinct))
        files = await _evaluate(plan, source, read, job, [job.classifier, "tfidf"], folds, [])
        return {"report.html": files["report.html"]}

    trained, reported = await together(train(), report())
    return Outputs(files=trained | reported)


async def predict_job(job: messages.PredictDocumentsJob, plan: Plan) -> Outputs:
    model, sources = uploaded(job.model), [uploaded(file) for file in job.files]
    names = [source.name for source in sources]
    classified = await plan.run(
        messages.ClassifyDocuments(model=model, files=sources, names=names, top=job.top)
    )
    files = {"result.json": classified.result}
    if job.report:
        step = messages.ReportPredictions(name=model.filename, classified=classified)
        files |= (await plan.run(step)).files
    return Outputs(files=files)


async def evaluate_job(job: messages.EvaluateDocumentsJob, plan: Plan) -> Outputs:
    source = uploaded(job.documents)
    read = await plan.run(messages.ReadDocuments(source=source))
    contenders = [name for name in get_args(Contender) if name in (job.classifiers or [name])]
    notices = []
    if job.classifiers is None and job.keywords is None:
        try:
            require_extra("yake", "yake", "Evaluating the lazy, edge and containment classifiers")
        except BadInput as missing:
            contenders = [name for name in contenders if job.keyword_source(name) != "yake"]
            notices.append(Notice(code="missing-extra", message=str(missing)))
    return Outputs(files=await _evaluate(plan, source, read, job, contenders, job.folds, notices))


async def _evaluate(
    plan: Plan,
    source: Upload,
    read: ReadCorpus,
    options: ClassifierOptions,
    contenders: Sequence[Contender],
    count: int,
    notices: list[Notice],
) -> dict[str, Artifact]:
    if read.distinct < count:
        raise BadInput(
            f"{source.name}: {count} folds need as many different texts, but it has {read.distinct}"
        )

    async def try_fold(contender: Contender, index: int) -> Artifact:
        fold = Fold(index=index, count=count, seed=options.seed)
        recipe = None if contender == "tfidf" else options.recipe(contender)
        yake = await _yake(plan.about(f"fold {index + 1}"), read, recipe, fold) if recipe else None
        step = messages.TryFold(corpus=read.corpus, fold=fold, recipe=recipe, yake=yake)
        return await plan.about(f"{contender}, fold {index + 1}").stored(step)

    results = await each(each(try_fold(name, i) for i in range(count)) for name in contenders)
    evaluation = await plan.stored(
        messages.SummariseFolds(
            corpus=read.corpus,
            folds=count,
            results=dict(zip(contenders, results, strict=True)),
            min_support=options.min_support,
            notices=read.notices + notices,
        )
    )
    diagrams = await plan.stored(messages.DrawClasses(corpus=read.corpus, evaluation=evaluation))
    report = await plan.run(
        messages.ReportEvaluation(name=source.filename, evaluation=evaluation, diagrams=diagrams)
    )
    return {"result.json": evaluation} | report.files


async def _yake(plan: Plan, read: ReadCorpus, recipe: Recipe, fold: Fold | None) -> Artifact | None:
    if recipe.keyword_source(recipe.classifier) != "yake":
        return None
    count = recipe.keyword_count()
    return await plan.stored(
        messages.ExtractKeywords(corpus=read.corpus, without=fold, count=count)
    )
