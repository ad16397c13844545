"""The `conceptviews` command. Commands import what they need when run, so `--help` is instant."""

from typing import Any

import typer
from typer.core import TyperGroup

from conceptviews.cli import analyze, demo, documents, lattice, run, serve, training, worker
from conceptviews_shared.errors import BadInput, JobFailed

EXIT_FAILED = 1
EXIT_BAD_INPUT = 2


class _Commands(TyperGroup):
    """Turns our errors into a message and an exit status."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BadInput as error:
            message, status = str(error), EXIT_BAD_INPUT
        except (JobFailed, OSError) as error:
            message, status = str(error), EXIT_FAILED
        except KeyboardInterrupt:
            message, status = "stopped; run the same command again to resume", EXIT_FAILED
        except ValueError as error:
            message, status = _invalid_option(error), EXIT_BAD_INPUT
        typer.echo(f"conceptviews: {message}", err=True)
        raise typer.Exit(status)


def _invalid_option(error: ValueError) -> str:
    """Options and settings are checked by the messages that they become."""
    from pydantic import ValidationError

    from conceptviews_shared.messages.jobs import explain_invalid

    if not isinstance(error, ValidationError):
        raise error
    return explain_invalid(error)


app = typer.Typer(
    cls=_Commands,
    help="See what a classifier has learned: conceptual views, concept lattices and rules.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (demo, analyze, lattice, training, documents, run, serve, worker):
    app.add_typer(module.commands)


def main() -> None:
    app(prog_name="conceptviews")
