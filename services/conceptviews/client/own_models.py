"""A job on a server whose models are in the caller's memory: the caller runs what needs them."""

from functools import partial
from typing import Any

from conceptviews import wiring
from conceptviews.client.remote import Remote
from conceptviews.client.staging import stage
from conceptviews.coordinator.embedded import Watcher
from conceptviews.extraction.steps.examples import heat_maps
from conceptviews.extraction.steps.views import named_inputs, view_of
from conceptviews.extraction.triggers.steps import triggers_of
from conceptviews_shared.messages.base import Artifact, Job
from conceptviews_shared.messages.sources import Batches, Upload
from conceptviews_shared.messages.views import RUNNABLE, CallersView, Extracted
from conceptviews_shared.runtime.plan import about, each
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.garbage import reachable


def after_own_steps(job: Any, remote: Remote, watch: Watcher) -> Job:
    """Run an analysis's models here, and return the job that is left for the server.

    Heat maps are of the rows that the report shows, which only the analyses can tell. So the server
    first runs those alone, and finds them in its cache when it gets the whole job.
    """
    runner = wiring.embedded_runner(Settings())

    def send(name: str, *artifacts: Artifact | None) -> None:
        for artifact in reachable(runner.store, filter(None, artifacts)):
            remote.upload(runner.store.path(artifact), watch, name)

    own = stage(job.model_copy(update={"views": [], "predictions": []}))
    extracted = runner.run(partial(_extract, own), watch)
    views = []
    for name, one in extracted.items():
        found = None
        if job.triggers and RUNNABLE in one.traits:
            found = runner.run(partial(triggers_of, one, job.triggers, job.seed), watch)
        send(f"the view of {name}", one.view, one.summary, one.dataset, found)
        file = Upload(name=name, artifact=one.view)
        views.append(
            CallersView(
                name=name, view=file, summary=one.summary, dataset=one.dataset, triggers=found
            )
        )
    shares_data = (job.views or job.predictions) and not isinstance(job.data, Batches)
    data = job.data if shares_data else None
    rest = job.model_copy(update={"models": [], "data": data, "extracted": views})
    if not (job.heat_maps and any(one.can_be_shown for one in extracted.values())):
        return rest

    asking = remote.submit(rest.model_copy(update={"only_examples": True}), watch)
    lists = remote.wait(asking, watch)
    for position, (name, one) in enumerate(extracted.items()):
        files = sorted(file for file in lists.names if file.startswith(f"{position}/"))
        wanted = [runner.store.put_bytes(lists.read(file)) for file in files]
        plan = partial(heat_maps, one, wanted, job.heat_maps_of_each)
        send(f"the heat maps of {name}", maps := runner.run(plan, watch))
        views[position] = views[position].model_copy(update={"heat_maps": maps})
    remote.delete(asking)
    return rest.model_copy(update={"extracted": views})


async def _extract(job: Any) -> dict[str, Extracted]:
    models = await named_inputs(job.models)
    views = await each(about(name, view_of(models[name], name, job.data, job)) for name in models)
    return dict(zip(models, views, strict=True))
