"""The command, commit, versions and hardware behind a results file."""

import filecmp
import json
import os
import platform
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

from pmubench import __version__
from pmubench.cache import library_versions
from pmubench.study.absolute_paths import without_folders
from pmubench.study.results import Provenance
from pmubench.workers import cores


def provenance() -> Provenance:
    program = Path(sys.argv[0])
    name = program.parent.name if program.name == "__main__.py" else program.name
    return Provenance(
        command=shlex.join([name, *map(_portable, sys.argv[1:])]),
        commit=_commit(),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions={"pmubench": __version__, "python": platform.python_version(), **library_versions()},
        hardware=_hardware(),
    )


def _portable(argument: str) -> str:
    """With an absolute path made relative to the working folder, or else cut down to its last part."""
    value = re.sub(r"^(--[\w-]+=)?@?", "", argument)
    if not (path := Path(value)).is_absolute():
        return without_folders(argument)
    inside = path.is_relative_to(Path.cwd()) and Path.cwd() != Path.cwd().parent
    return argument.removesuffix(value) + (path.relative_to(Path.cwd()).as_posix() if inside else path.name)


def _commit() -> str | None:
    """Of the checkout that holds this code, or of the one that it was installed from."""
    package = Path(__file__).parents[1]
    origin: dict[str, Any] = {}
    with suppress(metadata.PackageNotFoundError):
        origin = json.loads(metadata.distribution("pmubench").read_text("direct_url.json") or "{}")
    for checkout in (package.parent, Path(url2pathname(urlparse(origin.get("url", "")).path))):
        with suppress(OSError, subprocess.CalledProcessError):
            copies = ((file, checkout / file.relative_to(package.parent)) for file in package.rglob("*.py"))
            if (checkout / ".git").exists() and all(filecmp.cmp(*pair) for pair in copies):
                command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
                return subprocess.check_output(
                    command, cwd=checkout, text=True, stderr=subprocess.DEVNULL
                ).strip()
    return origin.get("vcs_info", {}).get("commit_id")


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
