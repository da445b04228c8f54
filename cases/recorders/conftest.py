"""A relay that writes COMTRADE files, straight from the standard's layout."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

COUNTS = {"ASCII": (99_998, "", 99_999), "BINARY": (32_000, "<i2", -32_768)}
COUNTS |= {"BINARY32": (2e9, "<i4", -(2**31)), "FLOAT32": (None, "<f4", -3.4028235e38)}


@dataclass
class Relay:
    """`channels` maps "name,phase,unit" to samples in that unit, on the primary side."""

    folder: Path
    start: datetime = field(default_factory=lambda: datetime(2025, 3, 1, 14, 5, 0, 123_456))

    def sine(self, phasor, seconds, hertz=60.0):
        """Angle 0 is a cosine that peaks at each whole second of the clock."""
        return (2**0.5 * phasor * np.exp(2j * np.pi * hertz * (seconds + self.start.microsecond / 1e6))).real

    def three_phases(self, seconds, volts=7200, amperes=92 - 39j, hertz=60.0):
        """Channels as a relay names them, and the phasors that they should give."""
        turns = np.exp(-2j * np.pi / 3 * np.arange(3))
        names = [f"{letter}{phase},{phase},{unit}" for letter, unit in ("VV", "IA") for phase in "ABC"]
        phasors = np.concatenate([volts * turns, amperes * turns])
        return {
            name: self.sine(each, seconds, hertz) for name, each in zip(names, phasors, strict=True)
        }, phasors

    def write(self, channels, rates, name="event.cfg", kind="FLOAT32", year="1999", **more):
        """`rates` is one rate, pairs of a rate and its last sample, or the samples' own seconds."""
        samples = np.array(list(channels.values()), float) / more.get("ratio", 1)
        top, dtype, missing = COUNTS[kind]
        steps = np.nanmax(abs(samples), axis=1) / top + 1e-30 if top else np.ones(len(samples))
        counts = samples / steps[:, None]
        counts = np.nan_to_num(np.rint(counts) if top else counts, nan=missing).T
        stamped, status = isinstance(rates, np.ndarray), more.get("status", {})
        rates = [(0, len(counts))] if stamped and (stamps := np.rint(rates * 1e6)).size else rates
        rates = [(rates, len(counts))] if np.isscalar(rates) else rates
        stamps = stamps if stamped else np.zeros(len(counts))

        clock = self.start.strftime("%m/%d/%y,%H:%M:%S.%f" if year == "1991" else "%d/%m/%Y,%H:%M:%S.%f")
        sides = "" if year == "1991" else f",{more.get('ratio', 1) * 5},5,{'S' if 'ratio' in more else 'P'}"
        lines = [more.get("device", "Sub,Relay") + ("" if year == "1991" else f",{year}")]
        lines.append(f"{len(channels) + len(status)},{len(channels)}A,{len(status)}D")
        for number, (written, step) in enumerate(zip(channels, steps, strict=True), 1):
            label, phase, unit = written.split(",")
            skew = more.get("skews", {}).get(label, 0)
            lines.append(f"{number},{label},{phase},,{unit},{step:.17g},0,{skew},-99999,99999{sides}")
        lines += [f"{number},{label},,,0" for number, label in enumerate(status, 1)]
        lines += [str(more.get("hertz", 60)), "0" if stamped else str(len(rates))]
        lines += [*(f"{rate},{last}" for rate, last in rates), clock, clock, kind]
        lines += {"1991": [], "1999": ["1"], "2013": ["1", more.get("zone", "0") + ",0", "0,0"]}[year]
        cfg = "\r\n".join([*lines, ""]).encode(more.get("encoding", "utf-8"))

        numbers, bits = (
            np.arange(1, len(counts) + 1),
            np.reshape(list(status.values()), (len(status), len(counts))),
        )
        if kind == "ASCII":
            table = np.column_stack([numbers, stamps, counts, bits.T]).astype(int)
            dat = "".join(",".join(map(str, row)) + "\r\n" for row in table.tolist()).encode()
        else:
            layout = [
                ("n", "<u4"),
                ("t", "<u4"),
                ("x", dtype, (len(samples),)),
                ("s", "<u2", (int(bool(status)),)),
            ]
            rows = np.zeros(len(counts), layout)
            rows["n"], rows["t"], rows["x"] = numbers, stamps, counts
            rows["s"] = (2 ** np.arange(len(status)) @ bits)[:, None]
            dat = rows.tobytes()
        path = self.folder / name
        if path.suffix == ".cff":
            mark = f"--- file type: DAT {kind}{'' if kind == 'ASCII' else f': {len(dat)}'} ---\r\n".encode()
            path.write_bytes(b"--- file type: CFG ---\r\n" + cfg + b"--- file type: HDR ---\r\n" + mark + dat)
        else:
            path.write_bytes(cfg)
            path.with_suffix(more.get("ending", ".dat")).write_bytes(dat)
        return path


@pytest.fixture
def relay(tmp_path):
    return Relay(tmp_path)


@pytest.fixture
def mapped(tmp_path):
    """Reads the text of a channel map."""
    from pmubench.recorders import read_channel_map

    def read(text):
        (tmp_path / "map.toml").write_text(text, encoding="utf-8")
        return read_channel_map(tmp_path / "map.toml")

    return read
