"""The plans of the document classifier's jobs. Each fold of each classifier is a step."""

from collections.abc import Sequence
from typing import get_args

from conceptviews.documents.job import messages
from conceptviews.documents.job.messages import Fold, ReadCorpus
from conceptviews.documents.options import ClassifierOptions, Recipe
from conceptviews.documents.results import Contender, Imitation
from conceptviews_shared.errors import BadInput, require_extra
from conceptviews_shared.messages.base import Artifact, Outputs, Part
from conceptviews_shared.messages.sources import Upload, uploaded
from conceptviews_shared.records import Notice
from conceptviews_shared.runtime.analyses import Analyser, Case
from conceptviews_shared.runtime.plan import Plan, each, together

REPORT_FOLDS = 10


async def train_job(job: messages.TrainDocumentsJob, plan: Plan) -> Outputs:
    source = uploaded(job.documents)
    read = await plan.run(messages.ReadDocuments(source=source, columns=job.columns))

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
        messages.ClassifyDocuments(
            model=model,
            files=sources,
            names=names,
            columns=job.columns,
            top=job.top,
            abstain=job.abstain,
        )
    )
    files = {"result.json": classified.result}
    if job.report:
        step = messages.ReportPredictions(name=model.filename, classified=classified)
        files |= (await plan.run(step)).files
    return Outputs(files=files)


async def evaluate_job(job: messages.EvaluateDocumentsJob, plan: Plan) -> Outputs:
    source = uploaded(job.documents)
    read = await plan.run(messages.ReadDocuments(source=source, columns=job.columns))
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

    tried = await each(each(try_fold(name, i) for i in range(count)) for name in contenders)
    results = dict(zip(contenders, tried, strict=True))
    audited: list[Contender] = [name for name in contenders if name != "tfidf"]
    audits = await each(
        _audit(plan.about(name), read, results[name], options.seed) for name in audited
    )
    evaluation = await plan.stored(
        messages.SummariseFolds(
            corpus=read.corpus,
            folds=count,
            results=results,
            audits=dict(zip(audited, audits, strict=True)),
            min_support=options.min_support,
            notices=read.notices + notices,
        )
    )
    diagrams = await plan.stored(messages.DrawClasses(corpus=read.corpus, evaluation=evaluation))
    report = await plan.run(
        messages.ReportEvaluation(
            name=source.filename, corpus=read.corpus, evaluation=evaluation, diagrams=diagrams
        )
    )
    return {"result.json": evaluation} | report.files


async def _audit(plan: Plan, read: ReadCorpus, folds: list[Artifact], seed: int) -> Part:
    answers = await plan.run(messages.ViewFolds(corpus=read.corpus, folds=folds))
    return await plan.ask("audit", answers.view, seed, answers.texts)


async def _yake(plan: Plan, read: ReadCorpus, recipe: Recipe, fold: Fold | None) -> Artifact | None:
    if recipe.keyword_source(recipe.classifier) != "yake":
        return None
    count = recipe.keyword_count()
    return await plan.stored(
        messages.ExtractKeywords(corpus=read.corpus, without=fold, count=count)
    )


async def text_concepts(case: Case) -> Part:
    assert case.extracted.texts is not None
    step = messages.ImitateModel(view=case.view, texts=case.extracted.texts, seed=case.job.seed)
    return await case.plan.run(step)


TEXT_CONCEPTS = Analyser(
    "text concepts",
    "the words behind a text model's answers",
    text_concepts,
    Imitation,
    page="surrogate",
    needs=["texts"],
    absent={"text_concepts": None},
)
