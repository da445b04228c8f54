"""What a report leaves out of any text: control characters, and the folders of its author's machine."""

from pmubench.study.absolute_paths import without_folders


def plain_text(text: str) -> str:
    return without_folders(one_line(text))


def one_line(text: str) -> str:
    """Line breaks and control characters, which would end a row or a block, become spaces."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)
