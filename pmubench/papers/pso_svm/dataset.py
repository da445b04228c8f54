"""The paper's 5,700 faults, and the few that its Table 2 shows."""

import numpy as np

from pmubench.papers.pso_svm.table_2 import TEN_FAULT_TYPES
from pmubench.papers.pso_svm.tree import Tree
from pmubench.papers.pso_svm.waveforms import TreeFaults
from pmubench.seeds import stream

TRAINING, TEST = slice(0, 4500), slice(4500, 5700)
_LEAST_OHMS, _MOST_OHMS = 0.1, 100.0
_SAMPLE_OHMS = 10.0


def draw_faults(tree: Tree, seed: int) -> TreeFaults:
    """Equally many of each type, in random order, uniform along the faultable lines."""
    rng, count = stream(seed, "tdr", "faults"), TEST.stop
    km = np.array([section.km * section.faulted for section in tree.sections])
    return TreeFaults(
        kind=rng.permutation(np.resize(TEN_FAULT_TYPES, count)),
        section=rng.choice(len(km), count, p=km / km.sum()),
        position=rng.random(count),
        r_fault=np.exp(rng.uniform(np.log(_LEAST_OHMS), np.log(_MOST_OHMS), count)),
        r_ground=np.zeros(count),
    )


def sample_faults(tree: Tree) -> TreeFaults:
    """Each type a quarter and half way along the first faultable line: 3 and 4 km out on the paper's."""
    count = 2 * len(TEN_FAULT_TYPES)
    return TreeFaults(
        kind=np.repeat(TEN_FAULT_TYPES, 2),
        section=np.full(count, [section.faulted for section in tree.sections].index(True)),
        position=np.resize([0.25, 0.5], count),
        r_fault=np.full(count, _SAMPLE_OHMS),
        r_ground=np.zeros(count),
    )
