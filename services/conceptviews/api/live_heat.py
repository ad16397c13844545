"""The heat maps of models that ran in the caller's process, where no step can reach them."""

from dataclasses import replace
from io import BytesIO
from math import ceil

from conceptviews.api.in_place import InPlace
from conceptviews.client.outputs import JobFiles
from conceptviews.reporting.job import SHOWN_FOLDER
from conceptviews_shared.heat import HeatMaps
from conceptviews_shared.messages.views import ObjectList, features_in
from conceptviews_shared.pages.heat import with_heat_maps


def with_live_heat_maps(files: JobFiles, here: InPlace, objects: int) -> JobFiles:
    """The job's first views came from `here`. It has left lists of what it shows of them."""
    lists = [name for name in files.names if name.startswith(f"{SHOWN_FOLDER}/")]
    share = ceil(objects / len(files.result()["models"]))
    maps: dict[int, HeatMaps] = {}
    for position in range(len(here.extracted)):
        own = sorted(name for name in lists if name.startswith(f"{SHOWN_FOLDER}/{position}/"))
        if shown := features_in([ObjectList.model_validate_json(files.read(n)) for n in own]):
            maps[position] = here.heat_maps(position, shown, share)
    report = with_heat_maps(files.read("report.html"), maps)
    return replace(
        files,
        names=[name for name in files.names if name not in lists],
        open=lambda name: BytesIO(report) if name == "report.html" else files.open(name),
    )
