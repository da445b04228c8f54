"""Runs work that uses OpenDSS only on threads where that is safe.

The engine's Pascal runtime notes the address of the environment when it is loaded, and reads it at each
thread's first call. Adding a variable, as importing scikit-learn does, can free that memory, and the next new
thread then crashes. So when pmubench is the first to load the engine, it starts its threads at that moment
and keeps them. When another module was first, only the main thread is safe, and other work goes to a child
process. No other thread loads the engine, because the main thread would make its first call at exit.
"""

import atexit
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from threading import Barrier, Lock, current_thread, main_thread

from pmubench.feeder.opendss.child_process import ChildProcess, answer_requests
from pmubench.workers import Item, Result, cores, using_cores

_threads: list[ThreadPoolExecutor] = []  # one pool, or none
_idle_children: list[ChildProcess] = []


def on_engine_threads(
    work: Callable[[Item], Result], items: Sequence[Item], worth_a_process: bool
) -> Iterator[Result]:
    """`work` applied to each item on all allowed cores, in the order of finishing.

    `work` must be picklable, and import the engine only when it is called. `worth_a_process` says whether
    the work is long enough to pay for starting one.
    """
    on_main_thread, alone = ready_on_this_thread(), min(cores(), len(items)) <= 1
    if on_main_thread and alone:
        return map(work, items)
    if _threads:
        return _in_pool(_threads[0], work, items)
    if on_main_thread and not (worth_a_process or _idle_children):
        return map(work, items)
    return _in_child(work, items)


def ready_on_this_thread() -> bool:
    """Whether the caller may import the engine and use it. Ask first, so that its threads start in time."""
    on_main_thread = current_thread() is main_thread()
    if on_main_thread and "dss_python_backend" not in sys.modules:
        _threads.append(_load_engine())
    return on_main_thread


def _load_engine() -> ThreadPoolExecutor:
    """Load the engine, and let a thread for each core make its first call before anything else happens."""
    with using_cores(None):
        count = cores()
    pool, one_at_a_time, all_started = ThreadPoolExecutor(count, "opendss"), Lock(), Barrier(count)
    from dss_python_backend import lib

    def first_call(_: int) -> None:
        with one_at_a_time:  # the answer goes to a buffer that the threads share
            lib.DSS_Get_Version()
        all_started.wait()  # or one thread might take two turns

    list(pool.map(first_call, range(count)))
    return pool


def _in_pool(
    pool: ThreadPoolExecutor, work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    running: set[Future[Result]] = set()
    for item in items:
        if len(running) == cores():
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
        running.add(pool.submit(work, item))
    yield from (future.result() for future in as_completed(running))


def _in_child(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """The child stays for later work."""
    try:
        child = _idle_children.pop()
    except IndexError:
        child = ChildProcess(__name__)
    try:
        child.send(work, items, cores())
        for _ in items:
            if isinstance(answer := child.receive(), Exception):
                raise answer
            yield answer
    except BaseException as error:
        child.stop()
        if isinstance(error, EOFError | BrokenPipeError):
            raise RuntimeError("The process that runs OpenDSS died; memory may have run out.") from None
        raise
    _idle_children.append(child)


def serve() -> None:
    """What the child runs."""

    def results(work: Callable[[Item], Result], items: Sequence[Item], count: int) -> Iterator[Result]:
        with using_cores(count):
            yield from on_engine_threads(work, items, worth_a_process=False)

    answer_requests(results)


@atexit.register
def _stop_idle_children() -> None:
    while _idle_children:
        _idle_children.pop().stop()


if hasattr(os, "register_at_fork"):  # a forked process has neither its parent's threads nor its children
    os.register_at_fork(after_in_child=_threads.clear)
    os.register_at_fork(after_in_child=_idle_children.clear)
