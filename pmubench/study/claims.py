"""A published claim, what a run found for it, and all that `reproduce` adds to a results file."""

from typing import Literal

from pydantic import ConfigDict, computed_field

from pmubench.json_record import Record

ClaimVerdict = Literal["holds", "does not hold", "not run"]

_ROUND_OFF = 1e-12


class Claim(Record):
    """A statement of a paper as one number, and how far a measurement may fall from it."""

    id: str  # unique; also the id of its test
    paper: Literal["fsnr", "pso-svm"]
    source: str  # "Table V"
    statement: str
    value: float  # the paper's
    unit: Literal["fraction", "number"] = "fraction"
    relation: Literal["at least", "at most", "equal to"] = "at least"
    tolerance: float = 0
    reason: str  # for the tolerance
    feeder: str | None = None
    method: str | None = None
    known_gap: str | None = None  # the likely cause, where it is known not to reproduce
    ours: str = ""  # what the measurement rests on that is this project's, and not the paper's

    def admits(self, measured: float) -> bool:
        slack = self.tolerance + _ROUND_OFF
        high_enough = self.relation == "at most" or measured >= self.value - slack
        return high_enough and (self.relation == "at least" or measured <= self.value + slack)

    def shown(self, number: float) -> str:
        return f"{number:.2%}" if self.unit == "fraction" else f"{number:,.10g}"

    @property
    def accepted(self) -> str:
        """The measurements that count as agreeing, in words."""
        low, high = self.shown(self.value - self.tolerance), self.shown(self.value + self.tolerance)
        if self.relation == "equal to":
            return f"{low} to {high}" if self.tolerance else f"exactly {low}"
        return f"{self.relation} {low if self.relation == 'at least' else high}"


class Finding(Record):
    """A claim beside our measurement. The verdict follows from the two, so it cannot disagree with them."""

    model_config = ConfigDict(extra="ignore")  # a results file also holds the verdict, for its readers

    claim: Claim
    measured: float | None = None  # None: not run
    detail: str = ""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> ClaimVerdict:
        if self.measured is None:
            return "not run"
        return "holds" if self.claim.admits(self.measured) else "does not hold"

    @property
    def shown(self) -> str:
        return "not run" if self.measured is None else self.claim.shown(self.measured)

    def __str__(self) -> str:
        claim = self.claim
        figures = f"paper {claim.shown(claim.value)}, accepted {claim.accepted}, measured {self.shown}"
        return f"{claim.source}: {claim.statement}: {figures}. {self.detail}".strip()


class PaperTable(Record):
    """One of a paper's tables with its printed and measured values side by side, ready to show."""

    title: str
    note: str = ""
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


class PaperCurve(Record):
    """One panel of Figure 1."""

    title: str
    scores: tuple[float, ...]  # cross-validated accuracy with 1, 2, ... PMUs
    paper_pmus: int  # where the paper says that it flattens


class PaperConfusion(Record):
    """Figure 2 or 3."""

    title: str
    labels: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]  # (true, predicted) test faults


class Reproduction(Record):
    """Every claim, measured or not, with the tables and figures that the run could fill."""

    findings: tuple[Finding, ...]
    tables: tuple[PaperTable, ...] = ()
    curves: tuple[PaperCurve, ...] = ()
    confusions: tuple[PaperConfusion, ...] = ()
