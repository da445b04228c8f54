"""How many cores a computation may use. The hot loops release the GIL, so threads suffice."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from pmubench.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("cores", default=None)


def cores() -> int:
    from joblib import cpu_count

    return _limit.get() or cpu_count()


@contextmanager
def using_cores(count: int | None) -> Iterator[None]:
    """Limit the block to `count` cores; None means all."""
    if count is not None and count < 1:
        raise InputError(f"The number of jobs must be at least 1, not {count}.")
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` applied to each item, in order, on all allowed cores. An error or Ctrl-C cancels the rest."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, items))
