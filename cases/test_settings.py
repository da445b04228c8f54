"""Settings files as people type and save them."""

from typing import Literal
from zipfile import ZipFile

import pytest
from pydantic import BaseModel, Field

from pmubench.errors import InputError
from pmubench.settings import read_settings, read_text


class Span(BaseModel):
    length_km: float


class Settings(BaseModel):
    noise: float = Field(0.0, ge=0)
    C: tuple[float, float] = (0, 0)
    taps: Literal["held", "settled"] = "held"
    title: str = ""
    quick: bool = False
    spans: list[Span] = []


CLEAN = """\
noise = 0.002
C = [0.5, 1.5]
taps = "settled"
title = "Été 1,5; A"
quick = true
[[spans]]
length_km = 2.5
"""
EXPECTED = Settings(
    noise=0.002, C=(0.5, 1.5), taps="settled", title="Été 1,5; A", quick=True, spans=[Span(length_km=2.5)]
)


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "s.toml").write_bytes(text.encode(encoding))
    return read_settings(tmp_path / "s.toml", Settings)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_encoding_does_not_matter(tmp_path, encoding):
    assert read(tmp_path, CLEAN, encoding) == EXPECTED


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "utf-8") for text in ("VA\u222030°", "n°1,n°2", "ÅÄÖ", "! \x9b\u202e x é", "北站", "")),
        *((text, "cp1252") for text in ("Été 7\n", "ÉÉÉ,È\n", "5 € ±2°")),
        *(("Müller 7", encoding) for encoding in ("utf-16-le", "utf-32", "latin-1")),
    ],
)
def test_a_short_text_full_of_symbols_reads_as_written(tmp_path, text, encoding):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.txt") == text


def test_a_workbook_is_not_text(tmp_path):
    with ZipFile(tmp_path / "a.xlsx", "w") as workbook:
        workbook.writestr("sheet.xml", "<a/>")
    with pytest.raises(InputError, match="not a text file"):
        read_text(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n\r\n"),
        ("\n", "\r"),
        ("noise", "NOISE"),
        ("C =", "c ="),
        ("[[spans]]\nlength_km", "[[Spans]]\nLength-km"),
        ("settled", "Settled"),
        ("noise", "# Noise study for the east feeder\n\nnoise"),
    ],
)
def test_an_unambiguous_variant_gives_the_same_settings(tmp_path, old, new):
    assert read(tmp_path, CLEAN.replace(old, new)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nosie = 1", "Unknown setting 'nosie'. Did you mean noise.*Choose from: noise, c, taps"),
        ("[[spans]]\nlength = 1", "Unknown setting 'length'.*length_km"),
        ("[[spans]]", "spans.1.length_km is missing"),
        ("noise = 1\nNoise = 2", "noise is set twice"),
        ("C = [0,5, 1,5]", r"C = \[0, 5, 1, 5\]: .*at most 2"),
        ("C = 1e6", r"C = 1000000.0: it takes a list .* \[lowest, highest\]"),
        ("C = [1]", r"C = \[1\]: it needs more values.* \[lowest, highest\]"),
        ("noise = -1", "noise = -1: .*greater than or equal to 0"),
        ("noise = nan", "noise = nan"),
        ("C = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_anything_else_gets_a_message_that_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"s.toml: .*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "line",
    [
        "impedance error: 0.1",
        "Noise study for the east feeder",
        "noise 0.1",
        "noise = 0,002",
        "noise = .002",
        "noise =",
        "C = [0,5; 1,5]",
        "quick = TRUE",
        "taps = held",
        "taps = \u201cheld\u201d",
    ],
)
@pytest.mark.parametrize(("before", "after"), [("", '\ntitle = "a"\n'), ('title = "a"\n\n', "")])
def test_a_line_that_is_not_toml_is_never_skipped_or_mended(tmp_path, line, before, after):
    with pytest.raises(InputError) as refused:
        read(tmp_path, before + line + after)
    assert f"s.toml: line {len(before.splitlines()) + 1}, {line!r}, is not TOML" in str(refused.value)
