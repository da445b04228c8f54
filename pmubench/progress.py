"""Progress bars on standard error. They are silent unless a command turns them on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@contextmanager
def shown() -> Iterator[None]:
    """Draw every `bar` opened inside this block."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        redirect_stdout=False,
        speed_estimate_period=300,
        refresh_per_second=2,
        transient=True,
        disable=not console.is_terminal,  # a log gets one line for each bar instead
    )
    token = _display.set(display)
    try:
        with display:
            yield
    finally:
        _display.reset(token)


@contextmanager
def bar(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`, which any thread may call."""
    display = _display.get()
    if display is None:
        yield lambda amount: None
        return
    if not display.console.is_terminal:
        display.console.print(f"{description} ...", markup=False, highlight=False)
    task = display.add_task(description, total=total)
    try:
        yield lambda amount: display.advance(task, amount)
    finally:
        display.remove_task(task)
