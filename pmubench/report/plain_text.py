"""What a report leaves out of any text: control characters, and the folders of its author's machine."""

from pmubench.errors import one_line
from pmubench.study.absolute_paths import without_folders


def plain_text(text: str) -> str:
    return without_folders(one_line(text))
