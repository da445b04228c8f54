"""`observability`: the classical integer program, which observes as many buses as the budget allows.

A PMU observes its own bus and, by Ohm's law, each bus next to it. The program has three variables for each
bus: whether it has a PMU, whether it is observed, and whether it lies between the substation and a PMU.
The last only breaks ties, of which a radial feeder has many.
"""

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from pmubench.errors import Declined
from pmubench.feeder import GROUND, Feeder
from pmubench.feeder.topology import bus_graph
from pmubench.placement.outcome import Placement
from pmubench.placement.problem import PlacementProblem

MOST_BUSES = 10_000


def observability(problem: PlacementProblem, budget: int, rng: np.random.Generator) -> Placement:
    feeder, count = problem.feeder, len(problem.feeder.buses)
    if count > MOST_BUSES:
        raise Declined(
            f"{feeder.name} is too large for observability: it has {count:,} buses, and the limit is "
            f"{MOST_BUSES:,}. Use the method separability."
        )
    graph, itself = bus_graph(feeder), sparse.eye_array(count)
    within_reach = itself + nx.to_scipy_sparse_array(graph, feeder.buses, weight=None)
    children = nx.to_scipy_sparse_array(_outward(feeder, graph), feeder.buses, weight=None)
    # A bus is observed only if a PMU is within reach, and on a way only if it or a child of it is.
    rules = sparse.block_array([[-within_reach, itself, None], [-itself, None, itself - children]])
    nothing, everything = np.zeros(count), np.ones(count)
    is_pmu = np.concatenate([everything, nothing, nothing])
    required, allowed = (np.isin(feeder.buses, it) for it in (problem.required, problem.candidates))
    phases = np.array([(feeder.network.phase_nodes(bus) != GROUND).sum() for bus in feeder.buses])
    solution = milp(
        # One more observed bus outweighs all the ways together.
        -np.concatenate([nothing, everything * (phases.sum() + 1), phases]),
        integrality=is_pmu,
        bounds=Bounds(
            np.append(required, [nothing, nothing]), np.append(required | allowed, [everything] * 2)
        ),
        constraints=[LinearConstraint(rules, ub=0), LinearConstraint(is_pmu, budget, budget)],
        options={"mip_rel_gap": 0},
    )
    has_pmu = solution.x[:count] > 0.5
    added = [feeder.buses[index] for index in np.flatnonzero(has_pmu & allowed)]
    observed = int(np.count_nonzero(within_reach @ has_pmu))
    return Placement((*problem.required, *added), settings={"observed": observed, "buses": count})


def _outward(feeder: Feeder, graph: nx.Graph) -> nx.DiGraph:
    """The ways with the fewest hops from the substation."""
    tree = nx.bfs_tree(graph, feeder.substation, sort_neighbors=sorted)
    tree.add_nodes_from(feeder.buses)
    return tree
