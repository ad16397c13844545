"""What a job shows on standard error: its progress, and then its findings and warnings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from conceptviews_shared.messages.status import DOWNLOADING, StepStatus
from conceptviews_shared.records import printable


@contextmanager
def progress_bars(
    shown: bool, *, with_times: bool = True
) -> Iterator[Callable[[Sequence[StepStatus]], None]]:
    """A watcher that draws one bar for each running title, and prints its time when it is done."""
    console = Console(stderr=True, quiet=not shown, markup=False, highlight=False)
    bars: dict[str, TaskID] = {}
    printed: set[str] = set()
    announced: set[str] = set()
    latest: Sequence[StepStatus] = ()

    def watch(steps: Sequence[StepStatus]) -> None:
        nonlocal latest
        latest = steps
        groups: dict[str, list[StepStatus]] = {}
        for step in steps:
            if not step.cached and step.key not in printed:
                groups.setdefault(step.label, []).append(step)
        for label, group in groups.items():
            if DOWNLOADING in label and label not in announced:
                announced.add(label)
                console.print(label, soft_wrap=True)
            if all(step.state == "succeeded" for step in group):
                printed.update(step.key for step in group)
                seconds = sum(step.seconds or 0 for step in group)
                if with_times:
                    console.print(f"{seconds:7.1f} s  {label}", style="dim", soft_wrap=True)
                if label in bars:
                    progress.remove_task(bars.pop(label))
            elif any(step.state != "queued" for step in group):
                if label not in bars:
                    bars[label] = progress.add_task(label, total=None)
                if done := sum(map(_share_done, group)):
                    progress.update(bars[label], completed=done, total=len(group))

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    live = shown and (console.is_terminal or console.is_jupyter)
    with Progress(*columns, console=console, transient=True, disable=not live) as progress:
        yield watch
    if with_times and (cached := sum(step.cached for step in latest)):
        console.print(f"{cached} of {len(latest)} steps came from the cache", style="dim")


def _share_done(step: StepStatus) -> float:
    if step.state == "succeeded":
        return 1.0
    if step.progress and step.progress.total:
        return min(1.0, step.progress.done / step.progress.total)
    return 0.0


def print_closing(result: Mapping[str, Any]) -> None:
    """`result` is the content of any job's `result.json`. Warnings come last, to be seen."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    models = result.get("models", [])

    def say(text: str, style: str = "") -> None:
        console.print(printable(text), style=style)

    def about(name: str | None) -> str:
        return f"{name}: " if name and models[1:] else ""

    first_said: dict[str, int] = {}
    for place, finding in enumerate(result.get("findings", []), start=1):
        say("")
        is_named = finding["text"].startswith(f"{finding['model']} ")
        say(f"{place}. {'' if is_named else about(finding['model'])}{finding['text']}", "bold")
        for key, same in ("sureness", "As sure as"), ("advice", "The same advice as for"):
            if line := finding[key]:
                first = first_said.setdefault(line, place)
                say(f"   {line}" if first == place else f"   {same} finding {first}.")
    if result.get("findings"):
        say("")
    warnings = (
        about(part.get("name")) + warning["message"]
        for part in (*models, result.get("comparison") or {}, result)
        for warning in part.get("warnings", [])
    )
    for warning in dict.fromkeys(warnings):
        say(f"warning: {warning}", "yellow")
