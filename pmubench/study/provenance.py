"""The command, commit, versions and hardware behind a results file."""

import filecmp
import json
import os
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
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


def provenance(algorithms: Iterable[str | None] = ()) -> Provenance:
    """`algorithms` name the methods and locators that were run, which leads to the user's own code."""
    program = Path(sys.argv[0])
    name = program.parent.name if program.name == "__main__.py" else program.name
    return Provenance(
        command=shlex.join([name, *map(_portable, sys.argv[1:])]),
        commit=_commit(),
        user_commit=_user_commit(algorithms),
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
                return _described(checkout)
    return origin.get("vcs_info", {}).get("commit_id")


def _user_commit(algorithms: Iterable[str | None]) -> str | None:
    """Of the checkout that holds the user's method or locator, or else of the working folder's."""
    for file in _files_of(algorithms):
        with suppress(OSError, subprocess.CalledProcessError):
            commit = _described(file.parent)
            tracked = _git(file.parent, "ls-files", "--", file.name)
            return commit if tracked else f"{commit.removesuffix('-dirty')}-dirty"
    with suppress(OSError, subprocess.CalledProcessError):
        if Path(_git(Path.cwd(), "rev-parse", "--show-toplevel")) != Path(__file__).resolve().parents[2]:
            return _described(Path.cwd())
    return None


def _files_of(algorithms: Iterable[str | None]) -> list[Path]:
    """The source of each that is written as `module:name`, unless it is an installed copy."""
    modules = dict.fromkeys(name.partition(":")[0] for name in algorithms if name and ":" in name)
    files = [Path(file) for name in modules if (file := getattr(sys.modules.get(name), "__file__", None))]
    return [file for file in files if not {"site-packages", "dist-packages"} & set(file.parts)]


def _described(folder: Path) -> str:
    return _git(folder, "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*")


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True, stderr=subprocess.DEVNULL).strip()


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
