"""Local processes that run steps.

They are plain subprocesses that speak JSON lines. Unlike `multiprocessing`, they never import the
user's script again, never fork under TensorFlow, and can be killed one at a time.
"""

import atexit
import gc
import os
import queue
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import TypeAdapter

from conceptviews_shared.errors import BadInput, DiskFull, JobFailed, causes
from conceptviews_shared.messages.base import Artifact, Call, Failure, Progress
from conceptviews_shared.runtime.steps import StepRunner
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import Damaged

Reply = Progress | Artifact | Failure
_REPLY: TypeAdapter[Reply] = TypeAdapter(Reply)
_LOG_TAIL_BYTES = 2000


def step_environment(settings: Settings) -> dict[str, str]:
    """The environment of a step process: its parent's store, and its share of the threads."""
    names = [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")]
    names += ["TF_NUM_INTRAOP_THREADS", "CONCEPTVIEWS_THREADS"]
    return {
        **os.environ,
        **dict.fromkeys(names, str(max(1, settings.threads // settings.processes))),
        "CONCEPTVIEWS_HOME": str(settings.home.absolute()),
        "CONCEPTVIEWS_S3_ENDPOINT": settings.s3_endpoint or "",
        "KERAS_BACKEND": "tensorflow",  # Whichever one the user works with.
    }


class StepProcess:
    """The parent's end of a process that runs `module`, which calls `answer_calls`."""

    def __init__(self, module: str, environment: dict[str, str]) -> None:
        self.setup = module, _settings_of(environment)
        # TensorFlow's chatter would tear the progress bars. It is shown if the process dies.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the parent to act on.
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, call: Call, report: Callable[[Progress], None]) -> Artifact | Failure:
        assert self._process.stdin and self._process.stdout  # noqa: PT018
        with suppress(BrokenPipeError):
            self._process.stdin.write(call.model_dump_json().encode() + b"\n")
            self._process.stdin.flush()
        for line in self._process.stdout:
            if not isinstance(reply := _REPLY.validate_json(line), Progress):
                return reply
            report(reply)
        status = self._process.wait()
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        log = self._log.read().decode(errors="replace")
        cause = "was killed, perhaps for lack of memory" if status == -9 else f"ended with {status}"
        return Failure(message=f"{call.label}: its process {cause}\n{log}", bad_input=False)

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(BrokenPipeError), self._process, self._log:
            pass


# Starting TensorFlow or Numba takes seconds, so a notebook's next job reuses these.
_idle: queue.LifoQueue[StepProcess] = queue.LifoQueue()


@contextmanager
def step_process(module: str, environment: dict[str, str]) -> Iterator[StepProcess]:
    """Borrow an idle process with this environment, or start one."""
    process = None
    with suppress(queue.Empty):
        while process is None:
            idle = _idle.get_nowait()
            if idle.alive and idle.setup == (module, _settings_of(environment)):
                process = idle
            else:
                idle.close()
    process = process or StepProcess(module, environment)
    try:
        yield process
    except BaseException:
        process.close()
        raise
    _idle.put(process)


def _settings_of(environment: dict[str, str]) -> dict[str, str]:
    prefixes = ("CONCEPTVIEWS_", "HF_", "KERAS_", "CUDA_")
    return {name: value for name, value in environment.items() if name.startswith(prefixes)}


@atexit.register
def _close_idle() -> None:
    while not _idle.empty():
        _idle.get().close()


def answer_calls(runner: StepRunner) -> None:
    """Run each call on standard input, until the parent closes it or dies."""
    # Importing the science makes half a million lasting objects. At the usual rate, looking for
    # cycles among them again and again is an eighth of a small job.
    gc.set_threshold(10_000, 10, 10)
    # TensorFlow leaves it off on some AMD processors, where it halves a convolution's time.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not pass for a reply.
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[calls], daemon=True).start()

    def reply(message: Reply) -> None:
        replies.write(message.model_dump_json().encode() + b"\n")
        replies.flush()

    while True:
        reply(attempt(runner, Call.model_validate_json(calls.get()), reply))


def _listen(calls: queue.SimpleQueue[bytes]) -> None:
    with Path(os.devnull).open("rb") as nothing, os.fdopen(os.dup(0), "rb") as lines:
        os.dup2(nothing.fileno(), 0)
        for line in lines:
            calls.put(line)
    os._exit(0)  # At once, mid-step too: every write to the store is atomic.


def attempt(
    runner: StepRunner, call: Call, report: Callable[[Progress], None]
) -> Artifact | Failure:
    try:
        return runner.run(call, report)
    except Exception as error:
        for cause in causes(error):  # A reader may have blamed the user's file.
            if isinstance(cause, Damaged):
                return Failure(message=str(cause), bad_input=False, damaged=cause.artifact)
        if isinstance(error, BadInput | DiskFull | JobFailed):
            return Failure(message=str(error), bad_input=isinstance(error, BadInput))
        return Failure(message=f"{call.label}: {traceback.format_exc()}", bad_input=False)
