"""New Python processes, for work that users start from a shell."""

import json
import os
import subprocess
import sys


def python(*arguments, cwd=None, **variables):
    """The standard output of a new Python process, which gets these further environment variables."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, cwd=cwd, env=os.environ | variables, text=True)


def pmubench(*arguments, cwd=None, **variables):
    """What a command prints with --json."""
    return json.loads(python("-m", "pmubench", *arguments, "--json", cwd=cwd, **variables))
