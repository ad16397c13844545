"""The `conceptviews` command. Commands import what they need when run, so `--help` is instant."""

import atexit
import gc
import warnings
from typing import Any

import typer
from typer.core import TyperGroup

from conceptviews.cli import (
    analyze,
    demo,
    diff,
    documents,
    lattice,
    repair,
    serve,
    training,
    worker,
)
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
        except ValueError as error:
            message, status = self._explain(error, ctx), EXIT_BAD_INPUT
        typer.echo(f"conceptviews: {message}", err=True)
        raise typer.Exit(status)

    def _explain(self, error: ValueError, ctx: Any) -> str:
        from pydantic import ValidationError

        from conceptviews.cli.invalid_options import explain_options

        cause = error.__cause__ if isinstance(error, BadInput) else error
        if isinstance(cause, ValidationError):
            return explain_options(cause, self.commands[ctx.invoked_subcommand])
        if isinstance(error, BadInput):
            return str(error)
        raise error


app = typer.Typer(
    cls=_Commands,
    help="See what a classifier has learned: conceptual views, concept lattices and rules.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (demo, analyze, repair, diff, lattice, training, documents, serve, worker):
    app.add_typer(module.commands)


def main() -> None:
    gc.set_threshold(10_000, 10, 10)  # Imports make many lasting objects, and few cycles.
    atexit.register(gc.freeze)  # Or Python takes every module apart, only to exit.
    app(prog_name="conceptviews")
