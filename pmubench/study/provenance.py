"""The command, commit, versions and hardware behind a results file."""

import os
import platform
import shlex
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pmubench import __version__
from pmubench.study.cache import library_versions
from pmubench.study.results import Provenance
from pmubench.workers import cores


def provenance() -> Provenance:
    program = Path(sys.argv[0])
    name = program.parent.name if program.name == "__main__.py" else program.name
    return Provenance(
        command=shlex.join([name, *sys.argv[1:]]),
        commit=_commit(),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions={"pmubench": __version__, "python": platform.python_version(), **library_versions()},
        hardware=_hardware(),
    )


def _commit() -> str | None:
    checkout = Path(__file__).parents[2]
    if (checkout / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
            return subprocess.check_output(
                command, cwd=checkout, text=True, stderr=subprocess.DEVNULL
            ).strip()
    return None


def _hardware() -> dict[str, str | int | float]:
    hardware: dict[str, str | int | float] = {
        "processor": platform.processor() or platform.machine(),
        "cores": cores(),
        "system": f"{platform.system()} {platform.machine()}",
    }
    with suppress(OSError, IndexError):  # only Linux has this file
        hardware["processor"] = (
            Path("/proc/cpuinfo").read_text().split("model name\t: ")[1].partition("\n")[0]
        )
    with suppress(AttributeError, ValueError):  # Windows has no sysconf
        hardware["memory_gb"] = round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30, 1)
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        hardware["gpu"] = torch.cuda.get_device_name()
    return hardware
