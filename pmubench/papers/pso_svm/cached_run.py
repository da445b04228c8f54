"""The reflectometry study, through the cache."""

from pathlib import Path

from pmubench.cache import cached
from pmubench.papers.pso_svm.tree import load_tree
from pmubench.study.reflectometry_results import Reflectometry


def reflectometry(path: str | Path | None = None, seed: int = 0) -> Reflectometry:
    """Cho and Hoang's study on the feeder in a TOML file; without one, on the paper's."""
    tree = load_tree(path)

    def make() -> Reflectometry:
        from pmubench.papers.pso_svm.searches import run_searches

        return run_searches(tree, seed)

    return cached("papers", ["reflectometry", tree.name, tree.file, seed], Reflectometry, make)
