"""Tries a user's script in a child process, because bad values can crash or hang the native engine."""

import atexit
import faulthandler
import os
import pickle
import sys
import tempfile
from collections.abc import Sequence
from threading import Lock, Timer
from typing import Any

from pmubench.errors import InputError
from pmubench.feeder.opendss.child_process import ChildProcess, answer_requests
from pmubench.feeder.opendss.options import FeederOptions
from pmubench.feeder.opendss.statements import PlacedError, Statement
from pmubench.feeder.record import Feeder

SECONDS = 60.0  # that the engine may take, plus the following for each statement
SECONDS_PER_STATEMENT = 0.002
_IDLE_SECONDS = 10


class _Child(ChildProcess):
    """Stays for a moment after each script, so that loading many feeders starts one process."""

    def __init__(self) -> None:
        self.parent = os.getpid()
        self.trail = tempfile.TemporaryFile()  # noqa: SIM115 - the number of each statement as it starts
        super().__init__(__name__, stderr=self.trail)

    def ask(self, request: tuple[Any, ...]) -> Any:
        """The child's answer, or None if it died."""
        self.trail.seek(0)
        self.trail.truncate()
        try:
            self.send(*request)
            return self.receive()
        except (EOFError, OSError, pickle.UnpicklingError):
            return None

    def last_words(self) -> list[str]:
        self.trail.seek(0)
        return self.trail.read().decode(errors="replace").splitlines()

    def stop(self) -> None:
        if self.parent == os.getpid():
            super().stop()
            self.trail.close()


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
    """What the child runs. It does without pandas, which opendssdirect would import slowly, for nothing."""
    sys.modules["pandas"] = None  # type: ignore[assignment]
    from pmubench.feeder.opendss.first_solve import try_script

    def tried(seconds: float, statements: Sequence[Statement], options: FeederOptions) -> list[object]:
        # This watchdog is a C thread, so it fires even while the engine holds the interpreter.
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            return [try_script(statements, options, lambda n: os.write(2, b"\n%d\n" % n))]
        finally:
            faulthandler.cancel_dump_traceback_later()

    answer_requests(tried)
