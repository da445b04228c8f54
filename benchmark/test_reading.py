"""Loading a feeder and a recording, beside the least that plain tools need for the same files."""

from itertools import cycle, pairwise

import comtrade
import numpy as np
import pandas as pd
import pytest

from benchmark.processes import python
from pmubench.feeder import master_file
from pmubench.recorders import read_frames

POLAR = ("magnitude (V)", "angle (deg)")
STAMPS = {
    "seconds": lambda seconds: seconds.astype(str),
    "ISO dates": lambda seconds: dates(seconds).astype(str),
    "local dates": lambda seconds: dates(seconds).strftime("%m/%d/%Y %H:%M:%S.%f"),
}
ROWS = 360_000  # 100 minutes at 60 frames a second

OURS = "import sys, pmubench; print(len(pmubench.load_feeder(sys.argv[1]).network.nodes))"
PLAIN = """
import sys, opendssdirect as dss
dss.Text.Commands(f'redirect "{sys.argv[1]}"\\nsolve maxiterations=500 maxcontroliter=300 tolerance=1e-8')
print(dss.Circuit.NumNodes())
"""


def nodes(program, feeder):
    return int(python("-c", program, feeder))


def tree_of_lines(path, count):
    """A three-phase feeder in which every tenth bus starts a lateral, and every bus has a small load."""
    rows = ["new circuit.tree bus1=b0 basekv=24.9", "new linecode.wire r1=0.2 x1=0.4 r0=0.6 x0=1.2 units=km"]
    for before, bus in pairwise(range(count + 1)):
        parent = before if bus % 10 else bus // 3
        rows.append(f"new line.l{bus} bus1=b{parent} bus2=b{bus} linecode=wire length=0.03")
        rows.append(f"new load.h{bus} bus1=b{bus} kv=24.9 kw=0.3")
    path.write_text("\n".join(rows))
    return path


@pytest.fixture(params=["IEEE 123", "IEEE 8500", pytest.param("60,000 nodes", marks=pytest.mark.full)])
def feeder(request, tmp_path):
    if request.param == "IEEE 123":
        return request.param, "ieee123"
    if request.param == "IEEE 8500":
        return request.param, request.getfixturevalue("public_feeders") / "ieee8500" / "Master.dss"
    return request.param, tree_of_lines(tmp_path / "tree.dss", 19_999)


@pytest.mark.parametrize("cached", [False, True], ids=["first", "cached"])
def test_loading_a_feeder(versus, feeder, cached, tmp_path, monkeypatch):
    label, source = feeder

    def load():
        monkeypatch.setenv("PMUBENCH_CACHE", str(tmp_path / "cache"))
        return nodes(OURS, source)

    if cached:
        load()
    ours, plain = versus(
        work=f"Loading a feeder {'again' if cached else 'for the first time'}, {label}",
        ours=load,
        baseline=lambda: nodes(PLAIN, master_file(source)),
        baseline_name="OpenDSS compile and solve; both in a new Python",
        baseline_kind="floor",
    )
    assert ours == plain


def dates(seconds):
    return (pd.Timestamp("2025-03-21") + pd.to_timedelta(seconds, "s")).round("us")


def recording(path, stamp, rows):
    """Of five PMUs. The values repeat, because formatting them all would take longer than the timing."""
    names = [f"{bus}.v{phase} {part}" for bus in range(5) for phase in "abc" for part in POLAR]
    values = np.random.default_rng(0).uniform(0, 1, (1000, 30)) * np.tile([14_000, 180], 15)
    cells = cycle(",".join(f"{value:.4f}" for value in row) for row in values)
    with path.open("w") as file:
        print("time", *names, sep=",", file=file)
        file.writelines(f"{time},{next(cells)}\n" for time in stamp(np.arange(rows) / 60).tolist())
    return path


@pytest.mark.parametrize(
    "times", ["seconds", "ISO dates", pytest.param("local dates", marks=pytest.mark.full)]
)
def test_reading_100_megabytes_of_phasors(versus, tmp_path, times):
    path = recording(tmp_path / "long.csv", STAMPS[times], ROWS)
    read_frames(recording(tmp_path / "first.csv", STAMPS[times], 100))  # so that no import is timed
    frames, table = versus(
        work=f"Reading a CSV recording of {path.stat().st_size / 1e6:.0f} MB, with {times}",
        ours=lambda: read_frames(path),
        baseline=lambda: pd.read_csv(path),
        baseline_name="pandas.read_csv, which makes no phasors and reads no dates",
        baseline_kind="floor",
        target=0.5,
    )
    assert frames.values.shape == (len(table), 15)
    assert frames.seconds[-1] == pytest.approx((ROWS - 1) / 60, abs=1e-3)


def relay_file(path, seconds):
    """Three voltages and three currents at 32 samples a cycle, as binary COMTRADE."""
    count = round(1920 * seconds)
    rows = np.zeros(count, [("number", "<u4"), ("stamp", "<u4"), ("values", "<i2", 6)])
    rows["number"] = np.arange(count) + 1
    rows["values"] = 30_000 * np.cos(2 * np.pi * (np.arange(count)[:, None] / 32.02 - np.arange(6) / 3))
    path.with_suffix(".dat").write_bytes(rows.tobytes())
    names = [(letter + phase, unit) for letter, unit in ("VV", "IA") for phase in "ABC"]
    channels = [f"{n},{name},,,{unit},0.1,0,0,-32767,32767,1,1,P" for n, (name, unit) in enumerate(names, 1)]
    clock = "01/03/2025,14:05:00.000000"
    ending = ["60", "1", f"1920,{count}", clock, clock, "BINARY", "1"]
    path.write_text("\n".join(["Sub,Relay,1999", "6,6A,0D", *channels, *ending]))
    return path


@pytest.mark.parametrize(("files", "seconds"), [(100, 0.5), (1, 60)])
def test_reading_a_relays_waveforms(versus, tmp_path, files, seconds):
    path = relay_file(tmp_path / "event.cfg", seconds)
    read_frames(relay_file(tmp_path / "first.cfg", 0.1))  # so that no import is timed
    frames, _ = versus(
        work=f"Making phasors of {files} COMTRADE {'files' if files > 1 else 'file'} of {seconds:g} s",
        ours=lambda: [read_frames(path) for _ in range(files)],
        baseline=lambda: [comtrade.load(str(path), use_numpy_arrays=True) for _ in range(files)],
        baseline_name="comtrade.load, which makes no phasors",
        baseline_kind="floor",
    )
    assert abs(frames[0].values) == pytest.approx(3000 / 2**0.5, rel=1e-3)
