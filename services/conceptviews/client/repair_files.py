"""Running a `repair` job, and saving its model where the user wants it."""

from pathlib import Path, PurePosixPath

from conceptviews.auditing.repair.results import RepairSummary
from conceptviews.client.outputs import check_targets
from conceptviews.client.running import local_inputs, run_job
from conceptviews.extraction.models.onnx_file import weights_beside
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Job
from conceptviews_shared.records import some_of, warned

_REPORT = ("report.html", "result.json", "predictions.csv")
# The suffixes that promise a format.
_FORMATS = {each: each for each in (".npz", ".keras", ".h5", ".onnx", ".pt2", ".safetensors")}
_FORMATS |= {".hdf5": ".h5", ".pt": ".pt", ".pth": ".pt", ".ckpt": ".pt"}


def repair_to_files(
    job: Job, out: Path, report: Path | None, *, server: str | None
) -> tuple[str, RepairSummary]:
    """Gives the text of `result.json`, and the summary in it."""
    inputs = [file for each in local_inputs(job) for file in _files_of(each)]
    beside = {name: report / name for name in _REPORT} if report else {}
    # Whether the model will be a file or a folder is known only once it is written.
    check_targets([*beside.values(), *(_files_of(out) if out.is_dir() else [out])], inputs)
    files = run_job(job, server=server)
    targets = _model_targets([name for name in files.names if name not in _REPORT], out) | beside
    check_targets(targets.values(), inputs)
    files.save_as(targets)
    summary = RepairSummary.model_validate(files.result(), extra="ignore")
    return warned((files.read("result.json").decode().strip(), summary), summary.warnings)


def _files_of(path: Path) -> list[Path]:
    if path.is_dir():
        return [each for each in path.rglob("*") if each.is_file()]
    return [path, *weights_beside(path)] if path.suffix.lower() == ".onnx" else [path]


def _model_targets(names: list[str], out: Path) -> dict[str, Path]:
    """The job's model is `repaired.SUFFIX`, or the files of the folder `repaired/`."""
    own = PurePosixPath(names[0].partition("/")[0]).suffix.lower()
    is_folder, promised = "/" in names[0], _FORMATS.get(out.suffix.lower())
    if promised and (is_folder or promised != _FORMATS.get(own, promised)):
        raise BadInput(
            f"{out}: the model keeps the form that it came in, which is "
            f"{'a folder' if is_folder else f'a {own} file'}. Name it so; the work done is kept"
        )
    if is_folder and out.is_dir():
        # A loader could take another model's weights in place of these.
        known = {name.split("/")[1] for name in names}
        if others := sorted(each.name for each in out.glob("[!.]*") if each.name not in known):
            raise BadInput(f"{out}: this folder holds other files: {some_of(others)}")
    return {name: out.joinpath(*name.split("/")[1:]) for name in names}
