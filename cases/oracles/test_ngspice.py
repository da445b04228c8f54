"""The travelling-wave model against ngspice, on a circuit that knows nothing of modes or waves.

Each line is a ladder of pi sections with three phase wires and an earth return. The transformers, the
current transformer too, are built winding by winding.
"""

import shutil
import subprocess
from itertools import combinations

import numpy as np
import pytest

from pmubench.papers.pso_svm.prbs import SAMPLES_PER_S, stimulus
from pmubench.papers.pso_svm.table_2 import TEN_FAULT_TYPES
from pmubench.papers.pso_svm.tree import TreeFile, build_tree, load_tree
from pmubench.papers.pso_svm.waveforms import Reflectometer, TreeFaults

pytestmark = pytest.mark.skipif(not shutil.which("ngspice"), reason="ngspice is not installed")

WEIGHTS = np.array([1.0, -0.6, 0.3])  # unequal, so that every mode is driven
SECONDARY_KV = 0.22


class Circuit:
    """A netlist. Each point has the nodes POINT_a, POINT_b, POINT_c and its local earth POINT_n."""

    def __init__(self, file, step_km, source):
        self.file, self.step_km, self.cards = file, step_km, []
        self.omega = 2 * np.pi * file.hertz
        self.add("V", f"{file.substation}_n", 0, 0)
        for phase, weight in zip("abc", WEIGHTS, strict=True):
            self.inject(phase, source(weight * file.injection.generator_volts))
        for line in file.line:
            self.ladder(line)
        for transformer in file.transformer:
            self.transformer(transformer)

    def add(self, kind, *fields):
        self.cards.append(" ".join(map(str, (f"{kind}{len(self.cards)}", *fields))))

    def node(self):
        return f"x{len(self.cards)}"

    def impedance(self, one, other, r, x):
        middle = self.node()
        self.add("R", one, middle, r)
        self.add("L", middle, other, x / self.omega)

    def windings(self, primary, secondary, ratio):
        """An ideal transformer: the secondary's voltage is `ratio` times the primary's."""
        inner, meter = self.node(), f"V{len(self.cards)}"
        self.add("V", inner, secondary[0], 0)
        self.add("E", inner, secondary[1], *primary, ratio)
        self.add("F", *primary, meter, ratio)

    def inject(self, phase, source):
        injection = self.file.injection
        self.cards.append(source.format(node=f"gen_{phase}"))
        self.add("R", f"gen_{phase}", f"ct_{phase}", injection.generator_ohms)
        self.add("R", 0, f"bus_{phase}", injection.bus_ohms)
        self.windings((f"ct_{phase}", 0), (f"out_{phase}", f"bus_{phase}"), 1 / injection.ct_ratio)
        self.cards.append(f"Vmeter{phase} out_{phase} {self.file.substation}_{phase} 0")

    def points(self, line):
        inner = (f"{line.name}p{index}" for index in range(1, round(line.km / self.step_km)))
        return [line.start, *inner, line.end]

    def ladder(self, line):
        one, zero = line.positive or self.file.positive, line.zero or self.file.zero
        c1, c0 = (self.omega / (mode.x_ohm_per_km * mode.km_per_s**2) for mode in (one, zero))
        earth = ((zero.r_ohm_per_km - one.r_ohm_per_km) / 3, (zero.x_ohm_per_km - one.x_ohm_per_km) / 3)
        points = self.points(line)
        km = line.km / (len(points) - 1)
        for index, point in enumerate(points):
            share = km / 2 if index in (0, len(points) - 1) else km
            for phase in "abc":
                self.add("C", f"{point}_{phase}", f"{point}_n", c0 * share)
            for first, second in combinations("abc", 2):
                self.add("C", f"{point}_{first}", f"{point}_{second}", (c1 - c0) / 3 * share)
            for wire in "abcn" if index else "":
                r, x = earth if wire == "n" else (one.r_ohm_per_km, one.x_ohm_per_km)
                self.impedance(f"{points[index - 1]}_{wire}", f"{point}_{wire}", r * km, x * km)

    def transformer(self, unit):
        bus, (high, low) = unit.bus, unit.connection.split("-")
        high_kv = self.file.kv / (1 if high == "delta" else np.sqrt(3))
        low_kv = SECONDARY_KV / (1 if low == "delta" else np.sqrt(3))
        leakage = unit.impedance_percent / 100 * 1e3 * low_kv**2 / (unit.kva / 3)
        load = 1e3 * SECONDARY_KV**2 / (unit.kva * unit.loading) * np.exp(1j * np.arccos(unit.power_factor))
        for phase, following in zip("abc", "bca", strict=True):
            primary = (f"{bus}_{phase}", f"{bus}_{following if high == 'delta' else 'n'}")
            coil, terminal = f"{bus}coil_{phase}", f"{bus}low_{phase}"
            self.windings(primary, (coil, f"{bus}low_{following}" if low == "delta" else 0), low_kv / high_kv)
            self.impedance(coil, terminal, leakage * 1e-6, leakage)
            self.impedance(terminal, 0, load.real, load.imag)

    def fault(self, kind, line, position, r_fault, r_ground):
        points = self.points(self.file.line[line])
        point = points[round(position * (len(points) - 1))]
        for phase in kind.removesuffix("G").lower():
            self.add("R", f"{point}_{phase}", "common", r_fault)
        if kind.endswith("G"):
            self.add("R", "common", f"{point}_n", r_ground)

    def run(self, analysis, folder):
        """The substation's three voltages and three currents: a row for each time or frequency."""
        probes = [f"v({self.file.substation}_{phase})" for phase in "abc"] + [f"i(vmeter{p})" for p in "abc"]
        control = [
            ".control",
            "set wr_singlescale",
            analysis,
            f"wrdata out {' '.join(probes)}",
            "quit",
            ".endc",
        ]
        (folder / "ladder.cir").write_text(
            "\n".join(["ladder", *self.cards, ".options noopac", *control, ".end"])
        )
        subprocess.run(["ngspice", "-n", "-b", "ladder.cir"], cwd=folder, check=True, capture_output=True)
        return np.loadtxt(folder / "out")


def ours(file, signal, rate, fault, repeated=True):
    """(volts/amperes, ABC, samples), and the same without the fault."""
    meter = Reflectometer(build_tree("test", file), (WEIGHTS[:, None] * signal)[None], rate, repeated)
    return (meter.healthy + meter.change(TreeFaults(*(np.array([value]) for value in fault)))[0])[
        0
    ], meter.healthy[0]


def periodic(file, signal, rate, fault, step_km, folder):
    """ngspice's steady response, from its solution at every harmonic of the signal."""
    circuit = Circuit(file, step_km, lambda volts: f"V{{node}} {{node}} 0 DC 0 AC {volts}")
    circuit.fault(*fault)
    table = circuit.run(f"ac lin {len(signal) // 2} {rate / len(signal)} {rate / 2}", folder)
    gains = np.pad((table[:, 1::2] + 1j * table[:, 2::2]).T, ((0, 0), (1, 0)))
    return np.fft.irfft(gains * np.fft.rfft(signal)).reshape(2, 3, -1)


def error(waveforms, reference):
    """The largest difference as a share of the reference's peak: the worse of volts and amperes."""
    return np.max(np.abs(waveforms - reference).max(axis=(1, 2)) / np.abs(reference).max(axis=(1, 2)))


def tiered(faults, quick):
    return [
        pytest.param(fault, id=fault[0], marks=() if fault[0] in quick else pytest.mark.full)
        for fault in faults
    ]


# (type, line, position, r_fault, r_ground): both laterals, near and far, 0.1 to 100 ohms.
FAULTS = [
    (kind, 1 + index % 2, (0.25, 0.5, 0.75)[index % 3], ohms, 5.0)
    for index, (kind, ohms) in enumerate(zip(TEN_FAULT_TYPES, np.geomspace(0.1, 100, 10), strict=True))
]


@pytest.mark.parametrize("fault", tiered(FAULTS, quick=("AG", "ACG", "AB")))
def test_a_pulse_on_the_papers_feeder_is_within_1_percent_of_ngspice(fault, tmp_path):
    file, width, rate, shown = load_tree().file, 4e-6, 2e6, 400
    pulse = f"(time/{width}-5)*exp(-(time/{width}-5)*(time/{width}-5)/2)"
    circuit = Circuit(file, 0.025, lambda volts: f"B{{node}} {{node}} 0 V=({volts})*{pulse}")
    circuit.fault(*fault)
    table = circuit.run(f"tran 8e-8 {shown / rate} 0 8e-8 uic", tmp_path)
    seconds = np.arange(2 * shown) / rate
    reference = np.array([np.interp(seconds[:shown], table[:, 0], column) for column in table.T[1:]])

    u = seconds / width - 5
    faulted, healthy = (
        part[..., :shown] for part in ours(file, u * np.exp(-(u**2) / 2), rate, fault, repeated=False)
    )
    assert error(faulted, reference.reshape(2, 3, -1)) < 0.01
    assert error(healthy, reference.reshape(2, 3, -1)) > 0.05, "the comparison must be able to see the fault"


@pytest.mark.parametrize("fault", FAULTS, ids=TEN_FAULT_TYPES)
def test_the_1_mhz_sequence_is_within_1_percent_of_ngspice(fault, tmp_path):
    # A ladder needs sections of about a metre at this bandwidth, so the feeder is a tenth of its length.
    keys = load_tree().file.model_dump(by_alias=True)
    file = TreeFile(**{**keys, "line": [{**line, "km": line["km"] / 10} for line in keys["line"]]})
    reference = periodic(file, stimulus(), SAMPLES_PER_S, fault, 0.001, tmp_path)
    faulted, healthy = ours(file, stimulus(), SAMPLES_PER_S, fault)
    assert error(faulted, reference) < 0.01
    assert error(healthy, reference) > 0.05, "the comparison must be able to see the fault"


@pytest.mark.parametrize("connection", ["delta-wye", "delta-delta", "wye-wye", "wye-delta"])
def test_a_loaded_transformer_behind_a_cable_matches_ngspice_near_power_frequency(connection, tmp_path):
    # At 1 MHz a transformer is nearly an open end, which would hide a mistake in it.
    cable = {
        "positive": {"r_ohm_per_km": 0.2, "x_ohm_per_km": 0.12, "km_per_s": 110_000},
        "zero": {"r_ohm_per_km": 0.9, "x_ohm_per_km": 0.4, "km_per_s": 100_000},
    }
    keys = load_tree().file.model_dump(by_alias=True)
    keys["line"][2].update(cable)
    keys["transformer"][1].update(connection=connection, kva=2000, loading=0.7, power_factor=0.9)
    file, fault, rate = TreeFile(**keys), ("CG", 1, 0.5, 300.0, 5.0), 5080
    reference = periodic(file, stimulus(), rate, fault, 0.25, tmp_path)
    assert error(ours(file, stimulus(), rate, fault)[0], reference) < 1e-3
