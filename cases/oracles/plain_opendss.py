"""The reference for the fault solver: plain OpenDSS, with the faulted line cut in two."""

import numpy as np
import opendssdirect


def _triangle(matrix):
    return "[" + " | ".join(" ".join(map(repr, row[: i + 1].tolist())) for i, row in enumerate(matrix)) + "]"


def _complex(pairs):
    return np.array(pairs).view(complex)


class PlainOpenDSS:
    """One circuit with its controls settled and frozen, in which one line at a time is cut and faulted."""

    _contexts = []  # noqa: RUF012 - the engine frees a context's circuit only at exit

    def __init__(self, commands, tolerance=1e-9):
        opendssdirect.Basic.AllowChangeDir(False)
        self.dss = opendssdirect.NewContext()
        self._contexts.append(self.dss)
        self.run = self.dss.Text.Commands
        self.run(commands)
        self.solve(f"set mode=snapshot controlmode=static maxcontroliter=300 maxiterations=500 {tolerance=}")
        self.run("set controlmode=off")
        self._cut = None

    def solve(self, commands=""):
        self.run(f"{commands}\nsolve")
        assert self.dss.Solution.Converged()

    def voltages(self, bus):
        assert self.dss.Circuit.SetActiveBus(bus) >= 0
        by_node = dict(zip(self.dss.Bus.Nodes(), _complex(self.dss.Bus.Voltages()), strict=True))
        return np.array([by_node.get(node, 0) for node in (1, 2, 3)])

    def currents_into_lines(self, bus):
        """The ABC amperes into the lines that start at the bus."""
        total = np.zeros(3, complex)
        element = self.dss.CktElement
        for line in self.dss.Lines:
            if line.Bus1().split(".")[0].lower() == bus:
                count = element.NumConductors()
                for node, amperes in zip(
                    element.NodeOrder()[:count], _complex(element.Currents()), strict=False
                ):
                    if 1 <= node <= 3:
                        total[node - 1] += amperes
        return total

    def currents_into(self, line, bus):
        """The ABC amperes into one line, cut or whole, at the end that lies at the bus."""
        element = self.dss.CktElement
        for name in (f"near_{line}", f"far_{line}") if line == self._cut else (line,):
            self.dss.Circuit.SetActiveElement(f"line.{name}")
            nodes = np.reshape(element.NodeOrder(), (2, -1))
            for end, amperes in enumerate(_complex(element.Currents()).reshape(2, -1)):
                if element.BusNames()[end].split(".")[0].lower() == bus:
                    return np.array([amperes[nodes[end] == node].sum() for node in (1, 2, 3)])
        raise AssertionError(f"{line} does not end at {bus}")

    def cut(self, line):
        """Put two sections, with the line's impedance taken from its primitive admittance, in its place."""
        if line == self._cut:
            return
        self.restore()
        self.dss.Circuit.SetActiveElement(f"line.{line}")
        element = self.dss.CktElement
        count, nodes = element.NumConductors(), element.NodeOrder()
        primitive = _complex(element.YPrim()).reshape(2 * count, 2 * count)
        ohms = np.linalg.inv(-primitive[:count, count:])
        siemens = 2 * (primitive[:count, :count] + primitive[:count, count:])
        hertz = self.dss.Solution.Frequency()
        matrices = (
            f"phases={count} basefreq={hertz} rmatrix={_triangle(ohms.real)} xmatrix={_triangle(ohms.imag)} "
            f"cmatrix={_triangle(siemens.imag / (2 * np.pi * hertz) * 1e9)}"
        )
        bus1, bus2 = element.BusNames()
        # A conductor that is grounded at a bus is not grounded along the line.
        inner = [node if 1 <= node <= 3 else 4 + index for index, node in enumerate(nodes[:count])]
        joint = "joint." + ".".join(map(str, inner))
        self.run(
            f"disable line.{line}\n"
            f"new line.near_{line} bus1={bus1} bus2={joint} {matrices} length=0.5\n"
            f"new line.far_{line} bus1={joint} bus2={bus2} {matrices} length=0.5\n"
            f"new fault.legs_{line} phases=1 bus1=joint.{inner[0]}\n"
            f"new fault.ground_{line} phases=1 bus1=star.1 bus2=star.0"
        )
        self._cut = line

    def restore(self):
        if self._cut:
            parts = ("line.near", "line.far", "fault.legs", "fault.ground")
            self.run(
                "\n".join([*(f"disable {part}_{self._cut}" for part in parts), f"enable line.{self._cut}"])
            )
        self._cut = None

    def clear_fault(self, line):
        """Return to the pre-fault state: where a load model jumps, the solution depends on the start."""
        self.cut(line)
        self.dss.YMatrix.SolutionInitialized(False)
        self.solve(f"edit fault.legs_{line} r=1e12\nedit fault.ground_{line} r=1e12")

    def place_fault(self, line, fault_type):
        """Join the faulted phases at the cut. The lengths and the resistances are yet to be set."""
        self.cut(line)
        nodes = [str("ABC".index(phase) + 1) for phase in fault_type.removesuffix("G")]
        self.run(
            f"edit fault.legs_{line} phases={len(nodes)} bus1=joint.{'.'.join(nodes)} "
            f"bus2=star{'.1' * len(nodes)}\nedit fault.ground_{line} r=1e12"
        )

    def fault(self, fault):
        """Solve a fault. Faults on one line must follow one another, and cost only an edit each."""
        line = fault.line
        self.place_fault(line, fault.fault_type)
        self.solve(
            f"edit line.near_{line} length={fault.position}\n"
            f"edit line.far_{line} length={1 - fault.position}\n"
            f"edit fault.legs_{line} r={fault.r_fault}\n"
            f"edit fault.ground_{line} r={fault.r_ground if fault.fault_type.endswith('G') else 1e12}"
        )
