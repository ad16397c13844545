"""`serve`, `worker` and `gc`: the commands that run and maintain a server."""

import secrets
import signal
from contextlib import ExitStack, suppress
from datetime import timedelta
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def serve(
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free port.")
    ] = 8000,
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Any but loopback needs CONCEPTVIEWS_API_TOKEN."),
    ] = "127.0.0.1",
) -> None:
    """Serve the web page and the HTTP API. Jobs run here, unless CONCEPTVIEWS_REDIS_URL is set."""
    from pydantic import SecretStr

    from conceptviews import wiring
    from conceptviews.gateway.app import listen, server_of, url_of
    from conceptviews_shared.runtime.logs import start_logging
    from conceptviews_shared.server_tokens import published_token
    from conceptviews_shared.settings import Settings

    start_logging()
    settings = Settings()
    token = settings.api_token.get_secret_value().strip() if settings.api_token else ""
    # The port comes first, so that a server which cannot listen takes on no job.
    with listen(host, port, has_token=bool(token)) as listener, ExitStack() as stack:
        greeting = f"conceptviews is at {url_of(listener)}"
        if not token:
            settings.api_token = SecretStr(token := secrets.token_hex(24))
            address, port = listener.getsockname()[:2]
            stack.enter_context(published_token(address, port, token))
            greeting += f"\nThis link signs you in: {url_of(listener)}/?token={token}"
        server = server_of(wiring.gateway_app(settings))
        typer.echo(greeting, err=True)
        # uvicorn stops gracefully and then raises the signal again.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            server.run([listener])


@commands.command()
def gc(
    grace_days: Annotated[
        int,
        typer.Option(metavar="N", min=0, max=36500, help="Keep what was used in the last N days."),
    ] = 7,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Free uploads and cached steps that no job has used lately. It is safe while jobs run."""
    from rich.filesize import decimal

    from conceptviews import wiring
    from conceptviews_shared.settings import Settings
    from conceptviews_shared.storage.garbage import collect_garbage

    freed = collect_garbage(wiring.store(Settings()), timedelta(days=grace_days), dry_run=dry_run)
    verb = "Would free" if dry_run else "Freed"
    typer.echo(f"{verb} {decimal(freed.size)} in {freed.files:,} file{'s' * (freed.files != 1)}.")
    if freed.held_since:
        since = f"{freed.held_since.astimezone():%Y-%m-%d %H:%M}"
        typer.echo(f"Kept all that was used since {since}, when an unfinished job began.")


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
