"""Reading the text that users write: any text file, and TOML settings into a pydantic model."""

import re
import tomllib
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from charset_normalizer import from_bytes
from pydantic import TypeAdapter, ValidationError

from pmubench.errors import InputError, known

Settings = TypeVar("Settings")
Schema = dict[str, Any]

_MOST_SETTINGS_BYTES = 2**22
_EXAMPLE = "such as [lowest, highest] for a range"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]  # UTF-16 and UTF-32 with a byte-order mark


def encoding_of(data: bytes, *rivals: str) -> str:
    """The name under which `bytes.decode` and `open` read a user's text: the first that decodes it.

    `rivals` are further encodings, which decode the same bytes and so need the library's scores. Those are
    otherwise off (`chunk_size=0`): they are made for prose, and take symbols in UTF-8 for mojibake.
    """
    scored = 512 if rivals else 0
    match = from_bytes(
        data, cp_isolation=[*_ENCODINGS, *rivals], threshold=10, steps=1, chunk_size=scored
    ).best()
    assert match is not None  # Latin-1 decodes any bytes
    return match.encoding.replace("utf_8", "utf_8_sig")


def read_text(path: str | PathLike[str], most_bytes: int = 2**28) -> str:
    """A text file's contents, whatever its encoding, with every line ending as a newline."""
    file = Path(path)
    try:
        if not file.is_file():
            raise InputError(f"{path} is not a file." if file.exists() else f"There is no file {path}.")
        if file.stat().st_size > most_bytes:
            raise InputError(f"{path} is larger than the limit of {most_bytes // 2**20} MB.")
        data = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    text = data.decode(encoding_of(data))
    if "\0" * 4 in text.rstrip("\0"):
        raise InputError(f"{path} is not a text file. Save it as plain text, in UTF-8 if you can choose.")
    # Published feeders do hold a stray NUL here and there.
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def read_settings(path: str | PathLike[str], model: type[Settings]) -> Settings:
    """The TOML file as a `model`. Keys and choices may be in any letter case; unknown keys are errors."""
    adapter = TypeAdapter(model)
    schema = adapter.json_schema()
    text = read_text(path, _MOST_SETTINGS_BYTES)
    try:
        return adapter.validate_python(_spelled_as(schema, _parsed(text), schema.get("$defs", {})))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except ValidationError as error:
        raise InputError(f"{path}: {objections(error)}") from None


def objections(error: ValidationError) -> str:
    """What pydantic refused, as a sentence for each key."""
    return " ".join(map(_sentence, error.errors()))


def _sentence(problem: Any) -> str:
    key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    if problem["type"] == "missing" and isinstance(problem["loc"][-1], int):
        return f"{key.rpartition('.')[0]} = {problem['input']!r:.80}: it needs more values, {_EXAMPLE}."
    if problem["type"] == "tuple_type":
        return f"{key} = {problem['input']!r:.80}: it takes a list in square brackets, {_EXAMPLE}."
    if problem["type"] == "missing":
        return f"{key} is missing."
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{key} = {problem['input']!r:.80}: {message}." if key else f"{message}."


def _parsed(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        lines, place = text.rstrip().split("\n"), re.search(r"at line (\d+)", str(error))
        number = min(int(place[1]), len(lines)) if place else len(lines)
        raise InputError(
            f"line {number}, {lines[number - 1].strip()[:80]!r}, is not TOML: {error}. "
            'Write each name once, as in name = 0.5, name = "text" or name = [1, 2], with a decimal point '
            "and straight quotes. Start a title or a remark with #."
        ) from None
    except (RecursionError, ValueError):
        raise InputError("it holds a value that is too long, or nested too deeply.") from None


def _spelled_as(schema: Schema, value: Any, definitions: dict[str, Schema]) -> Any:
    """`value` with its keys and choices in the letter case of the model's JSON schema."""
    for form in (schema, *schema.get("anyOf", ())):
        if "$ref" in form:
            form = definitions[form["$ref"].rpartition("/")[2]]
        if isinstance(value, dict) and "properties" in form:
            return _spelled_table(form["properties"], value, definitions)
        if isinstance(value, dict) and isinstance(each := form.get("additionalProperties"), dict):
            return {key: _spelled_as(each, item, definitions) for key, item in value.items()}
        if isinstance(value, list) and "items" in form:
            return [_spelled_as(form["items"], item, definitions) for item in value]
        if isinstance(value, str) and "enum" in form:
            return {str(choice).lower(): choice for choice in form["enum"]}.get(value.strip().lower(), value)
    return value


def _spelled_table(fields: dict[str, Schema], table: Schema, definitions: dict[str, Schema]) -> Schema:
    names = {name.lower(): name for name in fields}
    spelled = {}
    for key, value in table.items():
        name = names.get(key.lower().replace("-", "_")) or names[known("setting", key, names)]
        if name in spelled:
            raise InputError(f"{name} is set twice. Keep one of the two.")
        spelled[name] = _spelled_as(fields[name], value, definitions)
    return spelled
