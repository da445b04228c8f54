"""What a report leaves out of any text: control characters, and the folders of its author's machine."""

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


def plain(text: str) -> str:
    """On one line, with each absolute path cut down to its last part."""
    # Windows' rules read the paths of every system.
    return _ABSOLUTE_PATH.sub(lambda path: PureWindowsPath(path[0]).name, one_line(text))


def one_line(text: str) -> str:
    """Line breaks and control characters, which would end a row or a block, become spaces."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)
