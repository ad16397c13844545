"""The `conceptviews` command. Commands import what they need when run, so `--help` is instant."""

import atexit
import gc
import warnings
from typing import Any

import typer
from typer.core import TyperGroup

from conceptviews.cli import analyze, demo, documents, lattice, serve, training
from conceptviews_shared.errors import BadInput, JobFailed

EXIT_FAILED = 1
EXIT_BAD_INPUT = 2


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    typer.echo(f"conceptviews: {message}", err=True)


class _Commands(TyperGroup):
    """Turns our errors into a message and an exit status."""

    def invoke(self, ctx: Any) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except BrokenPipeError:  # As after `| head`, which Typer ends in silence.
            raise
        except (JobFailed, OSError) as error:
            message, status = str(error), EXIT_FAILED
        except KeyboardInterrupt:
            message, status = "stopped; run the same command again to resume", EXIT_FAILED
        except BadInput as error:
            message, status = str(error), EXIT_BAD_INPUT
        except ValueError as error:
            message, status = _explain_settings(error), EXIT_BAD_INPUT
        typer.echo(f"conceptviews: {message}", err=True)
        raise typer.Exit(status)


def _explain_settings(error: ValueError) -> str:
    """Name the variables of invalid settings. Any other error is a bug, and is raised again."""
    from pydantic import ValidationError

    from conceptviews_shared.validation import field_errors

    if not isinstance(error, ValidationError) or error.title != "Settings":
        raise error
    found = field_errors(error.errors())
    return "; ".join(f"CONCEPTVIEWS_{str(field[0]).upper()}: {cause}" for field, cause in found)


app = typer.Typer(
    cls=_Commands,
    help="See what a classifier has learned: conceptual views, concept lattices and rules.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (demo, analyze, lattice, training, documents, serve):
    app.add_typer(module.commands)


def main() -> None:
    gc.set_threshold(10_000, 10, 10)  # Imports make many lasting objects, and few cycles.
    atexit.register(gc.freeze)  # Or Python takes every module apart, only to exit.
    app(prog_name="conceptviews")
