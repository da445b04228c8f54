"""Where cells run: in this process, on local workers, or on a Dask cluster. All go through `attempt`."""

import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import cloudpickle
from threadpoolctl import threadpool_limits

from pmubench.cache import SOURCE_DIGEST
from pmubench.errors import Declined, InputError
from pmubench.evaluation.records import Failure, Run
from pmubench.study.cells import Cell
from pmubench.workers import using_cores

_IDLE_SECONDS = 60  # after which a local worker ends, so that a killed run leaves none behind
_NOT_USERS = (sysconfig.get_path("stdlib"), f"{Path(__file__).parents[1]}{os.sep}")

# Cells that run together and share one placement. Those that also share a training come in a row.
CellBatch = Sequence[Cell]
_Outcomes = Iterator[tuple[int, Sequence[Run | Failure]]]


def outcomes(batches: Mapping[int, CellBatch], jobs: int | None, scheduler: str | None) -> _Outcomes:
    """Each batch's key and its cells' outcomes, as it finishes."""
    workers = min(jobs or 1, len(batches))
    if scheduler is not None:
        with _cluster(scheduler) as executor:
            yield from _submitted(executor, batches, jobs)
    elif jobs and workers > 1:
        yield from _on_local_workers(batches, workers, jobs // workers)
    else:
        yield from ((index, attempt(batch, jobs)) for index, batch in batches.items())


def attempt(batch: CellBatch, cores: int | None) -> list[Run | Failure]:
    """A cell that raises fails its own row, not the study."""
    done: list[Run | Failure] = []
    placement = evaluator = None
    for index, cell in enumerate(batch):
        if not cell.shares_training_with(batch[index - 1]):
            evaluator = None
        try:
            with using_cores(cores), threadpool_limits(cores):
                placement = placement or cell.place()
                evaluator = evaluator or cell.evaluator(placement)
                done.append(cell.run(placement, evaluator))
        except (Exception, SystemExit) as error:
            done.append(cell.failure(explained(error), declined=isinstance(error, Declined)))
    return done


def explained(error: BaseException) -> str:
    """Our own messages as they are; any other error with the line that raised it."""
    if isinstance(error, InputError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((frame for frame in reversed(frames) if _is_users(frame.filename)), frames[-1])
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"


def _on_local_workers(batches: Mapping[int, CellBatch], workers: int, cores: int) -> _Outcomes:
    """A worker's death breaks its whole pool, so the batches that were left are tried again, each alone."""
    from joblib.externals.loky import ProcessPoolExecutor

    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(cores))
    waiting, deaths = dict(batches), 0
    while waiting:
        alone = deaths >= 2
        sent = dict([next(iter(waiting.items()))]) if alone else dict(waiting)
        pool = ProcessPoolExecutor(
            min(workers, len(sent)), timeout=_IDLE_SECONDS, initializer=_print_to_stderr, env=limits
        )
        try:
            for index, outcome in _submitted(pool, sent, cores):
                del waiting[index]
                yield index, outcome
        except BrokenExecutor:
            deaths += 1
            for index in sent if alone else ():
                yield index, _failed(waiting.pop(index), "Its worker died: it crashed, or ran out of memory.")
        finally:
            pool.shutdown(kill_workers=True)


def _print_to_stderr() -> None:
    sys.stdout = sys.stderr


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "--scheduler needs Dask. Install it with: pip install 'pmubench[cluster]'"
        ) from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}: {error}. Give the address that `dask scheduler` prints."
        ) from error
    with client:
        yield client.get_executor(pure=False)


def _submitted(executor: Executor, batches: Mapping[int, CellBatch], cores: int | None) -> _Outcomes:
    futures = {}
    for index, batch in batches.items():
        try:
            futures[executor.submit(_on_worker, _packed(batch), cores, SOURCE_DIGEST)] = index
        except (TypeError, cloudpickle.pickle.PicklingError) as error:
            yield index, _failed(batch, f"It cannot be sent to a worker ({error}). Run it in one process.")
    for future in as_completed(futures):
        index = futures[future]
        try:
            yield index, future.result()
        except BrokenExecutor:
            raise
        except Exception as error:  # the worker could not load the cell, or the cell killed several workers
            yield index, _failed(batches[index], f"{type(error).__name__}: {error}")


def _failed(batch: CellBatch, message: str) -> list[Failure]:
    return [cell.failure(message) for cell in batch]


def _on_worker(packed: bytes, cores: int | None, source_digest: str) -> list[Run | Failure]:
    if source_digest != SOURCE_DIGEST:
        raise InputError("A worker runs other pmubench code than this machine. Install one version on all.")
    return attempt(cloudpickle.loads(packed), cores)


def _packed(batch: CellBatch) -> bytes:
    """The user's own modules travel by value: a worker may lack their files, or hold older ones."""
    travelling = []
    if any(algorithm.outside is not None for cell in batch for algorithm in cell.algorithms):
        for name, module in list(sys.modules.items()):
            about = vars(module) if type(module) is ModuleType else {}
            if about.get("__name__") == name and _is_users(about.get("__file__") or ""):
                travelling.append(module)
    for module in travelling:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(batch)
    finally:
        for module in travelling:
            cloudpickle.unregister_pickle_by_value(module)


def _is_users(file: str) -> bool:
    """Neither installed, nor Python's, nor ours."""
    installed = "site-packages" in file or "dist-packages" in file
    return file.endswith(".py") and not installed and not file.startswith(_NOT_USERS)
