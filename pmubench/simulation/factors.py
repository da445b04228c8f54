"""The factorised admittance matrix of an operating point, and solving it for a block of faults.

Nodes follow the engine's numbering: 0 is ground, and network node n is n + 1. Every pivot lies on the
diagonal, which is safe in a network of resistances and inductances. The order of the rows then depends only
on which nodes are joined, so it is found once for many operating points.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from pmubench.compiling import compiled, entry
from pmubench.feeder.record import Network
from pmubench.simulation.fault_lanes import load, store


class Entries(NamedTuple):
    """A part of an admittance matrix. Entries at one place add up, and those of ground do not count."""

    rows: np.ndarray
    columns: np.ndarray
    siemens: np.ndarray

    @classmethod
    def of_columns(
        cls, nodes: np.ndarray, siemens: np.ndarray, rows: np.ndarray, starts: np.ndarray
    ) -> "Entries":
        """From a matrix in compressed columns, whose rows and columns stand for these nodes."""
        return cls(nodes[rows], nodes.repeat(starts[1:] - starts[:-1]), siemens)

    @classmethod
    def summed(cls, *parts: "Entries") -> "Entries":
        rows, columns, siemens = map(np.concatenate, zip(*parts, strict=True))
        matrix = sparse.csc_array((siemens, (rows, columns)))
        return cls.of_columns(np.arange(matrix.shape[1]), matrix.data, matrix.indices, matrix.indptr)

    def negated(self) -> "Entries":
        return self._replace(siemens=-self.siemens)


class Factors(NamedTuple):
    """Both triangles, in compressed rows whose columns ascend. The diagonal holds the pivots' reciprocals.

    A solve turns a table of injected amperes into one of volts. The table's last row is ground.
    """

    row_of: np.ndarray  # (1 + nodes,) each node's row in that table
    starts: np.ndarray  # (rows + 1,)
    diagonal: np.ndarray  # (rows,) the place of each pivot
    columns: np.ndarray  # (entries,)
    values: np.ndarray  # (entries,)

    @classmethod
    def blank(cls, joined: sparse.csr_array) -> "Factors":
        """Zeros, with room for the factors of any matrix that joins only these nodes."""
        size, links = joined.shape[0], 1.0 * (joined + joined.T)
        # In such a matrix no entry of the factors cancels, so SuperLU shows the place of every one.
        model = sparse.diags_array(links.sum(axis=1) + 1e-6) - links
        found = splu(model.tocsc(), "MMD_AT_PLUS_A", 0, 1, 1, options={"SymmetricMode": True})
        places = (abs(found.L) + abs(found.U)).tocsr().sorted_indices()
        pivots = np.flatnonzero(places.indices == np.arange(size).repeat(np.diff(places.indptr)))
        # With unsigned indices, numba need not look out for negative ones.
        indices = np.append(size, found.perm_c), places.indptr, pivots, places.indices
        row_of, starts, diagonal, columns = (index.astype(np.uint32) for index in indices)
        return cls(row_of, starts, diagonal, columns, np.zeros(places.nnz, complex))


@lru_cache(maxsize=1)
def _usual_room(network: Network) -> tuple[sparse.csr_array, Factors]:
    """For the snapshot's entries, and any among the nodes of one bus, which may be zero there by chance."""
    buses = np.unique_inverse([bus for bus, _ in network.nodes]).inverse_indices
    at_bus = sparse.csr_array((np.ones(len(buses), bool), (np.arange(len(buses)), buses)))
    joined = at_bus @ at_bus.T + (network.admittance != 0)
    return joined, Factors.blank(joined)


class Factoriser:
    """For one admittance matrix of a network after another."""

    def __init__(self, network: Network) -> None:
        self._joined, blank = _usual_room(network)
        self._sum = blank._replace(values=blank.values.copy())
        self._held: tuple[Entries, ...] = ()

    def hold(self, *parts: Entries) -> None:
        """These parts belong to every matrix from now on, in place of those held before."""
        self._held, self._sum.values[:] = parts, 0
        for part in parts:
            if not _add(self._sum, part):
                self._make_room(part)
                break

    def factors(self, rest: Entries) -> Factors:
        """Of the held parts and the rest."""
        factors = self._sum._replace(values=self._sum.values.copy())
        if not _add(factors, rest):
            self._make_room(rest)
            return self.factors(rest)
        _decompose(factors, np.empty_like(factors.diagonal))
        return factors

    def _make_room(self, part: Entries) -> None:
        size = len(self._sum.row_of)
        joined = sparse.csr_array((np.ones(len(part.rows), bool), (part.rows, part.columns)), (size, size))
        self._joined = self._joined + joined[1:, 1:]
        self._sum = Factors.blank(self._joined)
        self.hold(*self._held)


@entry
def _add(matrix: Factors, entries: Entries) -> bool:
    """False if an entry has no place."""
    for index in range(len(entries.rows)):
        if entries.rows[index] and entries.columns[index] and entries.siemens[index] != 0:
            row, column = matrix.row_of[entries.rows[index]], matrix.row_of[entries.columns[index]]
            for place in range(matrix.starts[row], matrix.starts[row + 1]):
                if matrix.columns[place] == column:
                    matrix.values[place] += entries.siemens[index]
                    break
            else:
                return False
    return True


@entry
def _decompose(matrix: Factors, place_of: np.ndarray) -> None:
    """Gaussian elimination in place, row by row. `place_of` is scratch: each column's place in the row."""
    starts, diagonal, columns, values = matrix.starts, matrix.diagonal, matrix.columns, matrix.values
    for row in range(len(diagonal)):
        for place in range(starts[row], starts[row + 1]):
            place_of[columns[place]] = place
        for place in range(starts[row], diagonal[row]):
            earlier = columns[place]
            values[place] *= values[diagonal[earlier]]
            for other in range(diagonal[earlier] + 1, starts[earlier + 1]):
                values[place_of[columns[other]]] -= values[place] * values[other]
        pivot = values[diagonal[row]]
        values[diagonal[row]] = pivot.conjugate() * (1 / (pivot.real**2 + pivot.imag**2))


@compiled
def substitute(factors: Factors, table: np.ndarray) -> None:
    """Forward and then backward, in place."""
    starts, diagonal, columns, values = factors.starts, factors.diagonal, factors.columns, factors.values
    ground = len(table) - 1
    for row in range(ground):
        value = load(table, row)
        for place in range(starts[row], diagonal[row]):
            value = value - values[place] * load(table, columns[place])
        store(table, row, value)
    for row in range(ground - 1, -1, -1):
        value = load(table, row)
        for place in range(starts[row + 1] - 1, diagonal[row], -1):
            value = value - values[place] * load(table, columns[place])
        store(table, row, value * values[diagonal[row]])
    store(table, ground, 0)
