"""Where a neural network runs, at what precision, and how it uses several cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from pmubench.errors import InputError, known
from pmubench.workers import cores

DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Processor:
    device: torch.device
    precision: torch.dtype
    each: Callable[..., Iterator[Any]]  # like `map`, and in parallel on a CPU

    def autocast(self) -> AbstractContextManager[Any]:
        """To be entered in the thread that computes."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16)


def find_device(name: str) -> torch.device:
    name = known("device", name, DEVICES)
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device here. Choose device auto or cpu.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def processor(device: torch.device, bfloat16: bool = False) -> Iterator[Processor]:
    """torch's own threads split a sum by their number, which would tie the result to it.

    So each operation runs on one thread, and `each` spreads fixed pieces of work over the cores.
    """
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            yield Processor(device, torch.bfloat16 if bfloat16 and native else torch.float32, map)
        return
    native = torch.cpu._is_avx512_bf16_supported()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(cores(), initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield Processor(device, torch.bfloat16 if bfloat16 and native else torch.float32, pool.map)
    finally:
        torch.set_num_threads(threads)
