"""The factorised admittance matrix of an operating point, and solving it for a block of faults.

Nodes follow the engine's numbering: 0 is ground, and network node n is n + 1.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from pmubench.compiling import compiled
from pmubench.simulation.fault_lanes import load, store

_PIVOT_THRESHOLD = 0.001  # as in the engine's own solver: nearly always the diagonal


class Triangle(NamedTuple):
    """A triangular matrix in compressed rows, whose columns ascend."""

    starts: np.ndarray  # (rows + 1,)
    columns: np.ndarray  # (entries,)
    values: np.ndarray  # (entries,)


class Factors(NamedTuple):
    """A solve turns a table of injected amperes into one of volts. The table's last row is ground."""

    amperes_row: np.ndarray  # (1 + nodes,) where a node's current goes in
    volts_row: np.ndarray  # (1 + nodes,) where its voltage comes out
    lower: Triangle  # with the reciprocal of its diagonal
    upper: Triangle  # with ones on its diagonal

    @classmethod
    def of(cls, admittance: sparse.csc_array) -> "Factors":
        # SuperLU gives columns. Those of the transposed matrix's factors are the rows of ours.
        factors = splu(
            admittance.T.tocsc(), "MMD_AT_PLUS_A", _PIVOT_THRESHOLD, 1, 1, options={"SymmetricMode": True}
        )
        lower, upper = _triangle(factors.U), _triangle(factors.L)
        diagonal = lower.starts[1:] - 1
        lower.values[diagonal] = 1 / lower.values[diagonal]
        ground = admittance.shape[0]
        return cls(np.append(ground, factors.perm_c), np.append(ground, factors.perm_r), lower, upper)


def _triangle(transposed: sparse.csc_array) -> Triangle:
    transposed.sort_indices()
    # With unsigned indices, numba need not look out for negative ones.
    return Triangle(
        transposed.indptr.astype(np.uint32), transposed.indices.astype(np.uint32), transposed.data
    )


@compiled
def substitute(lower: Triangle, upper: Triangle, table: np.ndarray) -> None:
    """Forward and then backward, in place."""
    ground = len(table) - 1
    for row in range(ground):
        value, diagonal = load(table, row), lower.starts[row + 1] - 1
        for entry in range(lower.starts[row], diagonal):
            value = value - lower.values[entry] * load(table, lower.columns[entry])
        store(table, row, value * lower.values[diagonal])
    for row in range(ground - 1, -1, -1):
        value = load(table, row)
        for entry in range(upper.starts[row + 1] - 1, upper.starts[row], -1):
            value = value - upper.values[entry] * load(table, upper.columns[entry])
        store(table, row, value)
    store(table, ground, 0)
