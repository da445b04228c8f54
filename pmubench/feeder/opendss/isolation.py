"""Tries a user's script in a child process, because bad values can crash or hang the native engine."""

import atexit
import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from threading import Lock, Timer
from typing import Any

from pmubench.errors import InputError
from pmubench.feeder.opendss.options import FeederOptions
from pmubench.feeder.opendss.statements import PlacedError, Statement
from pmubench.feeder.record import Feeder

SECONDS = 60.0  # that the engine may take, plus the following for each statement
SECONDS_PER_STATEMENT = 0.002
_IDLE_SECONDS = 10


class _Child:
    """Stays for a moment after each script, so that loading many feeders starts one process."""

    def __init__(self) -> None:
        self.parent = os.getpid()
        self.trail = tempfile.TemporaryFile()  # noqa: SIM115 - the number of each statement as it starts
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.trail,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )

    def ask(self, request: tuple[Any, ...]) -> Any:
        """The child's answer, or None if it died."""
        assert self.process.stdin
        assert self.process.stdout
        self.trail.seek(0)
        self.trail.truncate()
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            return None

    def last_words(self) -> list[str]:
        self.trail.seek(0)
        return self.trail.read().decode(errors="replace").splitlines()

    def stop(self) -> None:
        if self.parent == os.getpid():
            with suppress(OSError), self.trail, self.process:
                self.process.kill()


_turn = Lock()
_waiting: list[tuple[_Child, Timer]] = []


def try_in_child(statements: Sequence[Statement], options: FeederOptions) -> tuple[Feeder, str | None]:
    """`first_solve.try_script`, with a crash or a hang turned into an `InputError`."""
    request = (SECONDS + SECONDS_PER_STATEMENT * len(statements), statements, options)
    used = _take_waiting()
    child = used or _Child()
    try:
        answer = child.ask(request)
        if answer is None and used and not _timed_out(child.last_words()):
            # An earlier script may have done the damage.
            child.stop()
            child = _Child()
            answer = child.ask(request)
        if answer is None:
            raise _death(child.last_words(), statements)
    except BaseException:
        child.stop()
        raise
    _keep_waiting(child)
    if isinstance(answer, Exception):
        raise answer
    return answer


def _take_waiting() -> _Child | None:
    with _turn:
        if not _waiting:
            return None
        child, timer = _waiting.pop()
    timer.cancel()
    return child if child.parent == os.getpid() else None


def _keep_waiting(child: _Child) -> None:
    timer = Timer(_IDLE_SECONDS, _stop_waiting)
    timer.daemon = True
    with _turn:
        _waiting.append((child, timer))
    timer.start()


@atexit.register
def _stop_waiting() -> None:
    while child := _take_waiting():
        child.stop()


def _timed_out(words: list[str]) -> bool:
    return any(line.startswith("Timeout") for line in words)


def _death(words: list[str], statements: Sequence[Statement]) -> Exception:
    started = [int(line) for line in words if line.isdecimal()]
    if not started:
        return RuntimeError("The process that runs OpenDSS did not start:\n" + "\n".join(words[-20:]))
    what = "did not finish in time" if _timed_out(words) else "crashed"
    if started[-1] == len(statements) or statements[started[-1]].kind in ("calcvoltagebases", "solve"):
        return InputError(f"OpenDSS {what} while solving the circuit. Check its nodes, ratings and controls.")
    statement = statements[started[-1]]
    return PlacedError(f"{statement.place}: OpenDSS {what} on `{statement.text[:100]}`. Check its values.")


def serve() -> None:
    """The child's loop. It ends when the parent closes the pipe."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the engine prints must not mix with the answers
    sys.modules["pandas"] = None  # type: ignore[assignment]  # opendssdirect would import it, slowly, for nothing
    from pmubench.feeder.opendss.first_solve import try_script

    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        seconds, statements, options = pickle.load(sys.stdin.buffer)
        # This watchdog is a C thread, so it fires even while the engine holds the interpreter.
        faulthandler.dump_traceback_later(seconds, exit=True)
        answer: object
        try:
            answer = try_script(statements, options, lambda n: os.write(2, b"\n%d\n" % n))
        except Exception as error:
            answer = error
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer, answers)
        answers.flush()
