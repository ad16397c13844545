"""Running `conceptviews` as a user does."""

import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

EXECUTABLE = Path(sys.executable).with_name("conceptviews")


def conceptviews(*arguments):
    """Run a command in this process, where step processes stay warm from one test to the next.

    The result has `exit_code`, `stdout` and `stderr`.
    """
    from conceptviews.cli.main import app

    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


def start(*arguments, **options):
    """Start a command as a process of its own."""
    return subprocess.Popen([EXECUTABLE, *map(str, arguments)], text=True, **options)
