"""Reads the examples out of a page of the manual, and follows them as a reader would."""

import contextlib
import io
import re
import shlex
import subprocess
import sys

# A reader has these three on the path.
PROGRAMS = f"""
python() {{ {shlex.quote(sys.executable)} "$@"; }}
pmubench() {{ python -P -m pmubench "$@"; }}
pytest() {{ python -P -m pytest -p pmubench.suite.plugin "$@"; }}
"""
# These install pmubench, or would start the very tests that are running.
SETTING_UP = ("python3 -m venv ", "pip ", "source ", "tox")


def blocks(text):
    """The language and the code of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(code):
    """A shell block's commands, one at a time."""
    lines = code.replace("\\\n", " ").splitlines()
    return [part.strip().removeprefix(".venv/bin/") for line in lines for part in line.split(" && ")]


def follow(text, folder, shell=True):
    """Goes through a page's blocks in `folder`, and returns what they print.

    A block that starts with a file's name, as in `# mine.py`, is saved as that file. Other `python` blocks
    are executed, and so are `sh` blocks if `shell` is true. A `console` block never is.
    """
    names, printed = {}, io.StringIO()
    with contextlib.chdir(folder), contextlib.redirect_stdout(printed):
        for language, code in blocks(text):
            if file := re.match(r"# ([\w-]+\.(py|toml))\n", code):
                (folder / file[1]).write_text(code)
            elif language == "python":
                exec(code, names)
            elif language == "sh" and shell:
                for command in commands(code):
                    if not command.startswith(SETTING_UP):
                        print(_run(command))
    return printed.getvalue()


def _run(command):
    done = subprocess.run(["bash", "-c", PROGRAMS + command], capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout
