"""Faults solved in time by ngspice, with their decaying offsets and ringing, located from a PMU's frames."""

import shutil
import subprocess
from itertools import combinations

import numpy as np
import pytest

import pmubench as pb
from cases.oracles.pmu_frames import SAMPLES_A_CYCLE, as_measured, p_class_frames, write_csv

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not shutil.which("ngspice"), reason="ngspice is not installed"),
]

HERTZ, VOLTS = 60, 7200
OMEGA = 2 * np.pi * HERTZ
SOURCE_OHMS = 0.15 + 1.2j
# Ohms a kilometre of an untransposed line, and the resistance of the earth, which its phases share.
REACTANCE = np.array([[0.66, 0.31, 0.24], [0.31, 0.65, 0.26], [0.24, 0.26, 0.67]])
WIRE_OHMS, EARTH_OHMS = 0.19, 0.1
LINES = {  # buses, phases, kilometres
    "trunk": ("sub", "fork", "abc", 3),
    "north": ("fork", "mill", "abc", 4),
    "hill": ("mill", "top", "ac", 2.5),
    "south": ("fork", "town", "abc", 2),
    "lane": ("town", "farm", "b", 3),
}
LOADS_KW = {"mill.a": 300, "mill.b": 220, "mill.c": 260, "top.a": 90, "top.c": 140}
LOADS_KW |= {"town.a": 350, "town.b": 280, "town.c": 420, "farm.b": 120}
KVAR_A_KW, BANK_KVAR = 0.4, 100  # the bank is at town, on each phase
PMUS = {"sub": "abc", "top": "ac", "town": "abc"}
SETTLING, BEFORE, DURING = 6, 16, 8  # cycles


def line_ohms(phases, kilometres):
    rows = ["abc".index(phase) for phase in phases]
    return kilometres * (WIRE_OHMS * np.eye(3) + EARTH_OHMS + 1j * REACTANCE)[np.ix_(rows, rows)]


def opendss_model():
    def nodes(bus, phases):
        return ".".join([bus, *(str("abc".index(phase) + 1) for phase in phases)])

    def rows(matrix):
        return "[" + " | ".join(" ".join(map(str, row[: n + 1])) for n, row in enumerate(matrix)) + "]"

    r, x, kv = SOURCE_OHMS.real, SOURCE_OHMS.imag, VOLTS * 3**0.5 / 1000
    commands = [f"new circuit.valley bus1=sub basekv={kv} r1={r} x1={x} r0={r} x0={x}"]
    for name, (near, far, phases, kilometres) in LINES.items():
        ohms = line_ohms(phases, 1)
        commands.append(
            f"new line.{name} phases={len(phases)} bus1={nodes(near, phases)} bus2={nodes(far, phases)} "
            f"rmatrix={rows(ohms.real)} xmatrix={rows(ohms.imag)} cmatrix={rows(0 * ohms.real)} "
            f"length={kilometres} units=km"
        )
    for number, (node, kw) in enumerate(LOADS_KW.items()):
        commands.append(
            f"new load.{number} phases=1 bus1={nodes(*node.split('.'))} kv={VOLTS / 1000} kw={kw} "
            f"kvar={KVAR_A_KW * kw} model=2"
        )
    return "\n".join([*commands, f"new capacitor.bank bus1=town kv={kv} kvar={3 * BANK_KVAR}"])


def line_cards(name, near, far, phases, kilometres):
    """Each phase is an ammeter, its wire's resistance, the drop in the earth, and a coupled inductor."""
    henries = line_ohms(phases, kilometres).imag / OMEGA
    in_earth = " + ".join(f"i(V{name}{phase})" for phase in phases)
    for n, phase in enumerate(phases):
        part = f"{name}{phase}"
        yield f"V{part} {near}_{phase} {part}1 0"
        yield f"R{part} {part}1 {part}2 {WIRE_OHMS * kilometres}"
        yield f"B{part} {part}2 {part}3 V={EARTH_OHMS * kilometres} * ({in_earth})"
        yield f"L{part} {part}3 {far}_{phase} {henries[n, n]}"
    for (m, one), (n, other) in combinations(enumerate(phases), 2):
        coupling = henries[m, n] / np.sqrt(henries[m, m] * henries[n, n])
        yield f"K{name}{one}{other} L{name}{one} L{name}{other} {coupling}"


def shunt_cards():
    for n, phase in enumerate("abc"):
        yield f"Vsource{phase} emf{phase} 0 sin(0 {VOLTS * 2**0.5} {HERTZ} 0 0 {90 - 120 * n})"
        yield f"Rsource{phase} emf{phase} inner{phase} {SOURCE_OHMS.real}"
        yield f"Lsource{phase} inner{phase} sub_{phase} {SOURCE_OHMS.imag / OMEGA}"
        yield f"Cbank{phase} town_{phase} 0 {1000 * BANK_KVAR / VOLTS**2 / OMEGA}"
    for number, (node, kw) in enumerate(LOADS_KW.items()):
        ohms = VOLTS**2 / (1000 * kw * (1 - 1j * KVAR_A_KW))
        yield f"Rload{number} {node.replace('.', '_')} load{number} {ohms.real}"
        yield f"Lload{number} load{number} 0 {ohms.imag / OMEGA}"


def fault_cards(fault, onset):
    yield f"Vclosing closing 0 pwl(0 0 {onset} 0 {onset + 1e-5} 1)"
    yield f".model arc sw(vt=0.5 ron={fault.r_fault} roff=1e8)"
    yield f"Rground star 0 {fault.r_ground if fault.fault_type.endswith('G') else 1e8}"
    for phase in fault.fault_type.removesuffix("G").lower():
        yield f"S{phase} joint_{phase} star closing 0 arc"


def waveforms(folder, fault, degrees):
    """By channel. The fault starts at that angle of phase A's voltage, and lasts to the end."""
    cards = [*shunt_cards(), *fault_cards(fault, (SETTLING + BEFORE + degrees / 360) / HERTZ)]
    for name, (near, far, phases, kilometres) in LINES.items():
        if name == fault.line:
            cards += line_cards("beyond", "joint", far, phases, (1 - fault.position) * kilometres)
            far, kilometres = "joint", fault.position * kilometres
        cards += line_cards(name, near, far, phases, kilometres)
    probes = {f"{bus}.v{phase}": f"v({bus}_{phase})" for bus, phases in PMUS.items() for phase in phases}
    probes |= {f"sub.i{phase}": f"i(Vtrunk{phase})" for phase in "abc"}
    cycles = SETTLING + BEFORE + DURING
    control = [
        f"tran 2e-5 {cycles / HERTZ} 0 2e-5 uic",
        f"wrdata waves.txt {' '.join(probes.values())}",
        "quit",
    ]
    netlist = ["valley", *cards, ".options method=gear", ".control", *control, ".endc", ".end"]
    (folder / "valley.cir").write_text("\n".join(netlist))
    subprocess.run(["ngspice", "-b", "valley.cir"], cwd=folder, check=True, capture_output=True, timeout=120)
    table = np.loadtxt(folder / "waves.txt")
    seconds = np.arange(SETTLING * SAMPLES_A_CYCLE, cycles * SAMPLES_A_CYCLE) / SAMPLES_A_CYCLE / HERTZ
    return {
        name: np.interp(seconds, table[:, 0], wave) for name, wave in zip(probes, table.T[1::2], strict=True)
    }


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    master = tmp_path_factory.mktemp("valley") / "valley.dss"
    master.write_text(opendss_model())
    return pb.train(
        pb.load_feeder(master), list(PMUS), conditions=pb.load_conditions("utility").changed(faults=8000)
    )


@pytest.mark.parametrize(
    ("fault", "degrees"),
    [
        (pb.Fault("trunk", "AG", 0.6, r_fault=0.01, r_ground=0.01), 90),  # the largest offset
        (pb.Fault("north", "BC", 0.3, r_fault=0.2), 0),
        (pb.Fault("hill", "CG", 0.5, r_fault=1, r_ground=15), 120),
        (pb.Fault("south", "ABC", 0.7, r_fault=0.05), 45),
        (pb.Fault("lane", "BG", 0.4, r_fault=0.1, r_ground=2), 300),
    ],
    ids=lambda value: getattr(value, "line", ""),
)
def test_a_transient_fault_agrees_with_the_phasors_and_is_located(model, tmp_path, fault, degrees):
    waves = waveforms(tmp_path, fault, degrees)
    frames = p_class_frames(np.array(list(waves.values())))
    solved = pb.simulate(model.feeder, [fault]).substation_currents()[0]
    assert pytest.approx(solved, rel=2e-3) == frames[-3:, [0, -1]].T

    measured = as_measured(np.random.default_rng(0), frames)
    write_csv(tmp_path / "fault.csv", dict(zip(waves, measured, strict=True)), HERTZ)
    located = pb.locate(model, tmp_path / "fault.csv")
    assert (located.line, located.fault_type.removesuffix("G")) == (
        fault.line,
        fault.fault_type.removesuffix("G"),
    )
    assert located.lines[0].metres == pytest.approx(fault.position * LINES[fault.line][3] * 1000, abs=165)
