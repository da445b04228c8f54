"""A feeder as it really is, in plain OpenDSS: the file's circuit, changed as the `utility` table says.

This shares no code with pmubench's simulator, so that a mistake in one cannot hide in the other.
"""

from functools import cache

import numpy as np
import opendssdirect

INVERTER_LIMIT = 1.2  # times the rated current
_INVERTER_PASSES = 4
_LOCK_LOST = 0.1  # below this share of its voltage, an inverter keeps the angle that it had
_SOLVE = "solve maxiterations=500 maxcontroliter=300 tolerance=1e-7"


class NoSolutionError(Exception):
    pass


@cache
def _engine():
    opendssdirect.Basic.AllowChangeDir(False)
    opendssdirect.Basic.AllowEditor(False)
    return opendssdirect.NewContext()


def _complex(pairs):
    return np.array(pairs, float).view(complex)


def _triangle(matrix):
    return "[" + " | ".join(" ".join(map(repr, row[: i + 1].tolist())) for i, row in enumerate(matrix)) + "]"


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


class PerturbedFeeder:
    """The circuit of a master file, which is run as it stands: give only one that you trust."""

    def __init__(self, master, lines, commands=""):
        self.dss, self.element = _engine(), _engine().CktElement
        self.run = self.dss.Text.Commands
        self.script = f'clear\nset defaultbasefrequency=60\nredirect "{master}"\n{commands}\ncalcvoltagebases'
        self.rebuild()
        self.hertz = self.dss.Solution.Frequency()
        self.nominal = {}  # each line's series ohms and shunt siemens
        for line in lines:
            self.dss.Circuit.SetActiveElement(f"line.{line}")
            count = self.element.NumConductors()
            primitive = _complex(self.element.YPrim()).reshape(2 * count, 2 * count)
            own, across = primitive[:count, :count], primitive[:count, count:]
            self.nominal[line] = np.linalg.inv(-across), 2 * (own + across)
        self.present = dict(self.nominal)

    def rebuild(self):
        self.run(self.script)
        self.run("disable fuse.*\ndisable recloser.*\ndisable relay.*\nset mode=snapshot controlmode=static")

    def perturb(self, rng):
        self._perturb_source(rng)
        self._perturb_lines(rng)
        self._perturb_loads(rng)
        self._perturb_ders(rng)
        self.run("disable capcontrol.*")
        for name in [bank.Name() for bank in self.dss.Capacitors]:
            if rng.random() < 0.25:
                self.run(f'disable "capacitor.{name}"')

    def _perturb_source(self, rng):
        self.dss.Circuit.SetActiveElement("vsource.source")
        scale = log_uniform(rng, 0.8, 1.25)
        ohms = [f"{key}={scale * float(self.dss.Properties.Value(key))}" for key in ("r1", "x1", "r0", "x0")]
        self.run(f"edit vsource.source {' '.join(ohms)}")

    def _perturb_lines(self, rng):
        earth, conductor = rng.uniform(-0.15, 0.15), rng.uniform(-0.08, 0.08)
        # The earth return is the impedance that a line's conductors share. A lone one gets the usual share.
        pairs = [
            (z[0, 0], z[~np.eye(len(z), dtype=bool)].mean()) for z, _ in self.nominal.values() if len(z) > 1
        ]
        own, mutual = np.sum(pairs, axis=0)
        for line, (ohms, siemens) in self.nominal.items():
            alone = np.eye(len(ohms), dtype=bool)
            shared = ohms[~alone].mean() if len(ohms) > 1 else mutual * ohms[0, 0].imag / own.imag
            ohms = ohms + earth * shared + conductor * np.maximum((ohms - shared).real, 0) * alone
            length = rng.uniform(0.95, 1.05)
            self.present[line] = length * ohms, length * siemens
            self.run(f'edit "line.{line}" {self._section(line, 1)}')

    def _perturb_loads(self, rng):
        level = rng.uniform(0.25, 1.1)
        for name, kw, kvar in [(load.Name(), load.kW(), load.kvar()) for load in self.dss.Loads]:
            scale, model = level * rng.uniform(0.5, 1.5), rng.choice([1, 2, 5])
            self.run(f'edit "load.{name}" kw={scale * kw} kvar={scale * kvar} model={model}')

    def _perturb_ders(self, rng):
        for name, kw, kvar in [(unit.Name(), unit.kW(), unit.kvar()) for unit in self.dss.Generators]:
            share = rng.random()
            self.run(f'edit "generator.{name}" kw={share * kw} kvar={share * kvar}')
        for name in [unit.Name() for unit in self.dss.PVsystems]:
            self.run(f'edit "pvsystem.{name}" irradiance={rng.random()}')
        for name, kw in [(unit.Name(), self.dss.Properties.Value("kwrated")) for unit in self.dss.Storages]:
            self.run(f'edit "storage.{name}" %stored=50 kw={rng.uniform(-1, 1) * float(kw)}')

    def _section(self, line, share):
        ohms, siemens = (share * matrix for matrix in self.present[line])
        nanofarads = siemens.imag / (2 * np.pi * self.hertz) * 1e9
        return (
            f"basefreq={self.hertz} rmatrix={_triangle(ohms.real)} xmatrix={_triangle(ohms.imag)} "
            f"cmatrix={_triangle(nanofarads)} units=none length=1"
        )

    def cut(self, line, position):
        """Put the bus `joint` on the line. The section from there to its second bus is `line.beyond`."""
        self.dss.Circuit.SetActiveElement(f"line.{line}")
        far_bus, count = self.element.BusNames()[1], self.element.NumConductors()
        joint = "joint." + ".".join(str(n + 1) for n in range(count))
        self.run(
            f'edit "line.{line}" bus2={joint} {self._section(line, position)}\n'
            f'new line.beyond phases={count} bus1={joint} bus2="{far_bus}"\n'
            f"~ {self._section(line, 1 - position)}\n"
            "calcvoltagebases"
        )

    def solve(self):
        """The first solve lets the regulators act, and later ones do not."""
        try:
            self.run(f"{_SOLVE}\nset controlmode=off")
        except opendssdirect.DSSException as error:
            raise NoSolutionError from error
        if not self.dss.Solution.Converged():
            raise NoSolutionError

    def fault(self, conductors, fault_type, r_fault, r_ground):
        """Solve a fault at the joint: `r_fault` from each phase to a star point, and `r_ground` from that.

        `conductors` has a letter for each of the cut line's, such as "BAC".
        """
        inverters = self._inverters_as_current_sources()
        for phase in fault_type.removesuffix("G"):
            node = conductors.index(phase) + 1
            self.run(f"new fault.{phase} phases=1 bus1=joint.{node} bus2=star.1 r={r_fault}")
        if fault_type.endswith("G"):
            self.run(f"new fault.ground phases=1 bus1=star.1 r={r_ground}")
        self.solve()
        for _ in range(_INVERTER_PASSES if inverters else 0):
            self.run("\n".join([command for inverter in inverters for command in self._following(*inverter)]))
            self.solve()

    def _inverters_as_current_sources(self):
        """OpenDSS's own current limit often has no solution in a bolted fault."""
        inverters, commands = [], []
        for units in (self.dss.PVsystems, self.dss.Storages):
            for _ in units:
                bus, nodes = self.element.BusNames()[0].split(".")[0], np.array(self.element.NodeOrder())
                volts, amperes = _complex(self.element.Voltages()), -_complex(self.element.Currents())
                output = max(abs(np.vdot(amperes, volts)), 1e-6)
                most = INVERTER_LIMIT * 1000 * float(self.dss.Properties.Value("kva")) / output
                wired = nodes > 0
                names = [f"isource.inverter{len(inverters)}_{node}" for node in nodes[wired]]
                inverters.append((names, volts[wired], amperes[wired], most))
                commands.append(f'disable "{self.element.Name()}"')
                for name, node, current in zip(names, nodes[wired], amperes[wired], strict=True):
                    commands.append(f'new {name} phases=1 bus1="{bus}.{node}" {_polar(current)}')
        self.run("\n".join(["disable invcontrol.*", *commands]))
        return inverters

    def _following(self, names, volts_before, amperes_before, most):
        """Commands that make an inverter give its earlier power, as far as its limit allows."""
        volts = []
        for name in names:
            self.dss.Circuit.SetActiveElement(name)
            volts.append(_complex(self.element.Voltages())[0])
        sag = np.vdot(volts_before, volts) / max(np.vdot(volts_before, volts_before).real, 1e-9)
        turn = sag / abs(sag) if abs(sag) > _LOCK_LOST else 1
        amperes = amperes_before * turn * min(1 / max(abs(sag), 1e-9), most)
        return [f"edit {name} {_polar(current)}" for name, current in zip(names, amperes, strict=True)]

    def voltages(self, bus):
        """By channel: `848.va`."""
        assert self.dss.Circuit.SetActiveBus(bus) >= 0, bus
        by_node = dict(zip(self.dss.Bus.Nodes(), _complex(self.dss.Bus.Voltages()), strict=True))
        return {f"{bus}.v{phase}": by_node[n] for n, phase in enumerate("abc", start=1) if n in by_node}

    def currents(self, bus, elements):
        """From the bus into those elements, by channel: `800.ia`."""
        total = {}
        for name in (*elements, "line.beyond"):
            self.dss.Circuit.SetActiveElement(name)
            buses = [terminal.split(".")[0].lower() for terminal in self.element.BusNames()]
            buses = np.repeat(buses, self.element.NumConductors())
            amperes = _complex(self.element.Currents())
            for at, node, current in zip(buses, self.element.NodeOrder(), amperes, strict=True):
                if at == bus and 1 <= node <= 3:
                    channel = f"{bus}.i{'abc'[node - 1]}"
                    total[channel] = total.get(channel, 0) + current
        return total


def _polar(amperes):
    return f"amps={abs(amperes)} angle={np.angle(amperes, deg=True)}"
