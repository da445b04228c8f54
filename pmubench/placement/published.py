"""Table IV of Khattak and Choudhry (2025), exactly as printed, and its rows as placement methods."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pmubench.errors import Declined, listed
from pmubench.placement.outcome import Placement

if TYPE_CHECKING:
    from numpy.random import Generator

    from pmubench.placement.problem import PlacementProblem

PAPER_BUDGETS = {"ieee34": 5, "ieee123": 9}  # as the table is headed

TABLE_IV: dict[str, dict[str, tuple[str, ...]]] = {
    "ieee34": {
        "fsnr-svm": ("800", "848", "buspv1", "850", "854"),
        "fs-svm": ("800", "848", "buspv1", "850", "828"),
        "fsnr-rf": ("800", "848", "buspv1", "buswind1", "854"),
        "fsnr-correlation": ("800", "848", "890", "850", "buspv1", "862"),  # six, for a budget of five
        "admittance": ("800", "848", "buspv1", "830", "812"),
    },
    "ieee123": {
        "fsnr-svm": ("149", "83", "151", "300", "95", "250", "66", "56", "450"),
        "fs-svm": ("149", "83", "151", "300", "95", "250", "66", "56", "450"),  # "Same as FSNR-SVM"
        "fsnr-rf": ("149", "83", "51", "450", "95", "65", "29", "300", "151"),
        "fsnr-correlation": ("149", "95", "151", "93", "51", "83", "250", "91", "50"),
        "admittance": ("149", "81", "99", "30", "61", "56", "50", "89", "48"),
    },
}


@dataclass(frozen=True)
class Printed:
    """The method that returns one row of Table IV whole, or declines."""

    row: str

    def __call__(self, problem: "PlacementProblem", budget: int | None, rng: "Generator") -> Placement:
        buses, paper_budget = self._buses(problem), PAPER_BUDGETS[problem.feeder.name]
        if budget is not None and budget < paper_budget:
            raise Declined(
                f"published-{self.row} is printed for {paper_budget} PMUs, not {budget}. "
                f"Give a budget of {paper_budget}, or use {self.row}."
            )
        if len(buses) == paper_budget:
            return Placement(buses)
        return Placement(
            buses, note=f"Table IV prints {len(buses)} buses for a budget of {paper_budget}; kept as printed."
        )

    def _buses(self, problem: "PlacementProblem") -> tuple[str, ...]:
        if problem.feeder.name not in TABLE_IV:
            raise Declined(
                f"The paper prints buses for the bundled {' and '.join(TABLE_IV)} only. "
                f"Use {self.row} on {problem.feeder.name}."
            )
        buses = TABLE_IV[problem.feeder.name][self.row]
        if not set(problem.required) <= set(buses) <= {*problem.required, *problem.candidates}:
            raise Declined(
                f"published-{self.row} is the fixed set {listed(buses)}, which lacks a required bus "
                f"or holds one that is not allowed. Use {self.row}."
            )
        return buses


fsnr_svm = Printed("fsnr-svm")
fs_svm = Printed("fs-svm")
fsnr_rf = Printed("fsnr-rf")
fsnr_correlation = Printed("fsnr-correlation")
admittance = Printed("admittance")
