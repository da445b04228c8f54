"""Keeping the folders of an author's machine out of the files that they share."""

import re
from pathlib import PureWindowsPath

_ROOT = r"""
    (?<! [\w./\\<~)\]] )     # not inside a word, a relative path or a closing tag
    (?: file:/+
      | [A-Za-z]:[\\/]       # a Windows drive
      | \\\\                 # a Windows server
      | (?! (?<=:)// ) /+    # but not a web address
    )
"""
_ABSOLUTE_PATH = re.compile(
    rf"""
      (?<=['"]) {_ROOT} [^\s'"] [^'"]* (?=['"])  # between quotes, it may hold spaces
    | {_ROOT} [^\s'",;)/]  [^\s'",;)]*
    """,
    re.VERBOSE,
)


def without_folders(text: str) -> str:
    """With each absolute path cut down to its last part."""
    # Windows' rules read the paths of every system.
    return _ABSOLUTE_PATH.sub(lambda path: PureWindowsPath(path[0]).name, text)
