"""A ranking together with the runs, the feeder and the conditions behind it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pmubench.evaluation.records import Ranking, Run
from pmubench.report.plain_text import plain
from pmubench.report.wording import series
from pmubench.study.results import Drawing, Results

_FEWEST_FAULTS_OF_THE_PAPER = 60_000
_EPOCHS_OF_THE_PAPER = 400


@dataclass(frozen=True)
class RankedRuns:
    ranking: Ranking
    runs: dict[str, list[Run]]  # by method, the best first; each seed by seed
    drawing: Drawing | None
    conditions: dict[str, Any]  # empty where the file does not give them
    shares_setting: bool = False  # another has the same feeder, locator and conditions, but other seeds

    @property
    def setting(self) -> str:
        return f"{self.ranking.feeder}, {self.ranking.locator} locator, {self.ranking.conditions} conditions"

    @property
    def firsts(self) -> list[Run]:
        """Each method's run at the first seed, which is the one that figures show."""
        return [runs[0] for runs in self.runs.values()]

    @property
    def best(self) -> Run:
        return self.firsts[0]

    @property
    def title(self) -> str:
        return f"{self.setting}, {_seeds(self.ranking.seeds)}" if self.shares_setting else self.setting

    @property
    def name(self) -> str:
        """What its files' names start with."""
        return " ".join(
            plain(name)[:30] for name in (self.ranking.feeder, self.ranking.locator, self.ranking.conditions)
        )

    @property
    def reduced(self) -> bool:
        """Whether the user asked for fewer faults or fewer epochs than the FSNR paper has."""
        faults = self.conditions.get("faults") or _FEWEST_FAULTS_OF_THE_PAPER
        shortened = "epochs=" in self.ranking.locator and len(self.best.history) < _EPOCHS_OF_THE_PAPER
        return faults < _FEWEST_FAULTS_OF_THE_PAPER or shortened

    def style(self, run: Run) -> int:
        """A method looks the same in all of a ranked's curves."""
        drawn = (it for it in self.firsts if it.stress or it.placement.steps or it.placement.target)
        return [it.method for it in drawn].index(run.method)

    def origin(self, run: Run | None = None) -> str:
        """Where the figures of one run, or of all seeds together, come from. Every caption has this."""
        kind = "Measured in a reduced run" if self.reduced else "Measured"
        return f"{kind}: {self.setting}, {_seeds([run.seed] if run else self.ranking.seeds)}."


def _seeds(seeds: Sequence[int]) -> str:
    return f"seed{'s' if len(seeds) > 1 else ''} {series(seeds)}"


def with_runs(results: Results) -> list[RankedRuns]:
    cells = {(run.feeder, run.locator, run.conditions, run.method, run.seed): run for run in results.runs}
    settings = Counter((it.feeder, it.locator, it.conditions) for it in results.rankings)
    found = []
    for ranking in results.rankings:
        names = (ranking.feeder, ranking.locator, ranking.conditions)
        runs = {
            standing.method: [cells[*names, standing.method, seed] for seed in ranking.seeds]
            for standing in ranking.standings
        }
        conditions = results.conditions.get(ranking.conditions, {})
        drawing = results.feeders.get(ranking.feeder)
        found.append(RankedRuns(ranking, runs, drawing, conditions, shares_setting=settings[names] > 1))
    feeders = list(dict.fromkeys(ranked.ranking.feeder for ranked in found))
    return sorted(found, key=lambda ranked: (feeders.index(ranked.ranking.feeder), *_priority(ranked)))


def firsts_by(rankings: Sequence[RankedRuns], key: Callable[[RankedRuns], str]) -> list[RankedRuns]:
    """The first ranked of each feeder, say, in their order."""
    firsts: dict[str, RankedRuns] = {}
    for ranked in rankings:
        firsts.setdefault(key(ranked), ranked)
    return list(firsts.values())


def _priority(ranked: RankedRuns) -> tuple[bool, bool, int, float]:
    """A planner wants full-sized runs with measurement errors first; then the broadest, then the best."""
    ranking = ranked.ranking
    return (
        ranked.reduced,
        is_exact(ranked.conditions),
        -len(ranking.standings),
        -ranking.standings[0].accuracy,
    )


def is_exact(conditions: dict[str, Any]) -> bool:
    return all(conditions.get(key) == 0 for key in ("noise", "gain_error", "angle_error_degrees"))
