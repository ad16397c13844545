"""`conceptviews worker`."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def worker(
    services: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SERVICE]...",
            help="coordinator, extraction, scaling, comparison, lattice, explanation, training, "
            "documents or reporting. With none, all of them.",
        ),
    ] = None,
) -> None:
    """Run the steps that a server queues on CONCEPTVIEWS_REDIS_URL."""
    from conceptviews import wiring
    from conceptviews_shared.settings import Settings

    wiring.work(services or [], Settings())
