"""A Python process that runs the engine for this one, and the pickles that pass between the two."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import IO, Any


class ChildProcess:
    """Runs the `serve()` of a module. It is a plain subprocess, which even a daemonic worker may start."""

    def __init__(self, module: str, stderr: IO[bytes] | None = None) -> None:
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {module} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )

    def send(self, *request: object) -> None:
        _write(request, self.process.stdin)

    def receive(self) -> Any:
        """The next answer, or the exception that took its place."""
        return pickle.load(self.process.stdout)

    def stop(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


def answer_requests(answers_to: Callable[..., Iterable[object]]) -> None:
    """The child's loop. It ends when the parent closes the pipe."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the engine prints must not mix with the answers
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        request = pickle.load(sys.stdin.buffer)
        try:
            for answer in answers_to(*request):
                _write(answer, pipe)
        except Exception as error:
            _write(error, pipe)


def _write(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()
