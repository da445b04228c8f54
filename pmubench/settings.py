"""Reading the text that users write: any text file, and TOML settings into a pydantic model."""

import re
import tomllib
from math import isnan
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from charset_normalizer import from_bytes
from pydantic import TypeAdapter, ValidationError

from pmubench.errors import InputError, known

Model = TypeVar("Model")
Schema = dict[str, Any]

_MOST_SETTINGS_BYTES = 2**22
# A few accents in a file of ASCII are too little to tell single-byte code pages apart, so only one competes.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "latin_1"]

_WORD_PROCESSOR = str.maketrans("\u201c\u201d\u2018\u2019\u2212\u00a0", "\"\"''- ")
_STRING_OR_COMMENT = re.compile(r"""("(?:[^"\\]|\\.)*"|'[^']*'|#.*)""")
_SCALAR_COMMA = re.compile(r"(=\s*[-+]?\d+),(\d+(?:[eE][-+]?\d+)?\s*)$")
_THOUSANDS = re.compile(r"=\s*[-+]?[1-9]\d{0,2},\d{3}\s*$")
_TIGHT_COMMA = re.compile(r"(?<![\w.])(\d+),(\d+)(?![\d.])")


def read_text(path: str | PathLike[str], most_bytes: int = 2**28) -> str:
    """A text file's contents, whatever its encoding, with every line ending as a newline."""
    file = Path(path)
    try:
        if not file.is_file():
            raise InputError(f"{path} is not a file." if file.exists() else f"There is no file {path}.")
        if file.stat().st_size > most_bytes:
            raise InputError(f"{path} is larger than the limit of {most_bytes // 2**20} MB.")
        match = from_bytes(file.read_bytes(), cp_isolation=_ENCODINGS, threshold=10, steps=1).best()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    text = str(match)
    # Published feeders do hold a stray NUL here and there.
    if match is None or text.rstrip("\0").count("\0") > 2 + len(text) // 100:
        raise InputError(f"{path} is not a text file. Save it as plain text, in UTF-8 if you can choose.")
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def read_settings(path: str | PathLike[str], model: type[Model]) -> Model:
    """The TOML file as a `model`. Keys and choices may be in any letter case; unknown keys are errors."""
    adapter = TypeAdapter(model)
    schema = adapter.json_schema()
    lines = read_text(path, _MOST_SETTINGS_BYTES).translate(_WORD_PROCESSOR).split("\n")
    try:
        table = tomllib.loads("\n".join(_as_toml(lines, schema)))
        return adapter.validate_python(_spelled_as(schema, table, schema.get("$defs", {})))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (tomllib.TOMLDecodeError, RecursionError, OverflowError) as error:
        place = re.search(r"line (\d+)", str(error))
        shown = f" The line is {lines[int(place[1]) - 1].strip()[:80]!r}." if place else ""
        raise InputError(
            f"{path}: {error}.{shown} "
            'Write TOML: each name once, as in name = 0.5, name = "text" or name = [1, 2].'
        ) from None
    except ValidationError as error:
        raise InputError(f"{path}: " + " ".join(map(_sentence, error.errors()))) from None


def _sentence(problem: Any) -> str:
    key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    if problem["type"] == "missing":
        return f"{key} is missing."
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{key} = {problem['input']!r:.80}: {message}." if key else f"{message}."


def _as_toml(lines: list[str], schema: Schema) -> list[str]:
    """The same number of lines, with a title blanked and unambiguous slips of notation put right."""
    mended, in_title = [], True
    for number, line in enumerate(lines, start=1):
        in_title = in_title and _could_be_title(line, schema)
        pieces = _STRING_OR_COMMENT.split("" if in_title else line)
        pieces[::2] = [_mend_values(piece, number) for piece in pieces[::2]]
        mended.append("".join(pieces))
    if in_title and any(line.partition("#")[0].strip() for line in lines):
        raise InputError("it holds no setting. Write one a line, as in name = 0.5.")
    return mended


def _could_be_title(line: str, schema: Schema) -> bool:
    """Prose. `noise: 0.1` is a setting gone wrong, and must not be skipped."""
    text = line.partition("#")[0].strip()
    words = re.split(r"[\s:;,]+", text.lower())
    if len(words) <= 3 and words[0] in map(str.lower, schema.get("properties", ())) and words[1:]:
        return False
    return not re.match(r"\[|.*=|[\w.-]+[\s:;,]+[-+.\d\[\"][^a-zA-Z]*$|[\w.-]+:\s*\S*$", text)


def _mend_values(text: str, number: int) -> str:
    """`text` is outside strings and comments."""
    mixed_commas = "[" in text and _TIGHT_COMMA.search(text) and re.search(r"\d, +[-+\d]", text)
    if _THOUSANDS.search(text) or mixed_commas:
        raise InputError(
            f"line {number}: the commas in {text.strip()!r:.80} can be read in two ways. "
            "Write numbers with a decimal point and no thousands separator, such as 1500 or [0.5, 1.5]."
        )
    if ";" in text and "[" in text:
        text = _TIGHT_COMMA.sub(r"\1.\2", text).replace(";", ",")
    text = _SCALAR_COMMA.sub(r"\1.\2", text)
    text = re.sub(r"(?<=[=\[,\s-])\.(?=\d)", "0.", text)
    return re.sub(r"(?i)(?<==)\s*(true|false)\s*$", lambda word: word[0].lower(), text)


def _spelled_as(schema: Schema, value: Any, definitions: dict[str, Schema]) -> Any:
    """`value` with its keys and choices spelt as the model's JSON schema spells them."""
    if isinstance(value, float) and isnan(value):
        raise InputError("nan is not a usable setting. Give a number, or leave the line out.")
    forms = [schema, *schema.get("anyOf", ())]
    forms = [definitions[form["$ref"].rpartition("/")[2]] if "$ref" in form else form for form in forms]
    for form in forms:
        if isinstance(value, dict) and "properties" in form:
            return _spelled_table(form["properties"], value, definitions)
        if isinstance(value, list) and "items" in form:
            return [_spelled_as(form["items"], item, definitions) for item in value]
        if isinstance(value, str) and "enum" in form:
            return {str(choice).lower(): choice for choice in form["enum"]}.get(value.strip().lower(), value)
    return [_spelled_as({}, item, definitions) for item in value] if isinstance(value, list) else value


def _spelled_table(fields: dict[str, Schema], table: Schema, definitions: dict[str, Schema]) -> Schema:
    names = {name.lower(): name for name in fields}
    spelled = {}
    for key, value in table.items():
        name = names.get(re.sub(r"[-\s]", "_", key.lower())) or names[known("setting", key, names)]
        if name in spelled:
            raise InputError(f"{name} is set twice. Keep one of the two.")
        spelled[name] = _spelled_as(fields[name], value, definitions)
    return spelled
