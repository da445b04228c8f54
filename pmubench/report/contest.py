"""A ranking together with the runs, the feeder and the conditions behind it."""

from dataclasses import dataclass
from typing import Any

from pmubench.report.wording import series
from pmubench.study.records import Run
from pmubench.study.results import Drawing, Ranking, Results

_FEWEST_FAULTS_OF_THE_PAPER = 60_000
_EPOCHS_OF_THE_PAPER = 400


@dataclass(frozen=True)
class Contest:
    ranking: Ranking
    runs: dict[str, list[Run]]  # by method, the best first; each seed by seed
    drawing: Drawing | None
    conditions: dict[str, Any]  # empty where the file does not give them

    @property
    def firsts(self) -> list[Run]:
        """Each method's run at the first seed, which is the one that figures show."""
        return [runs[0] for runs in self.runs.values()]

    @property
    def best(self) -> Run:
        return self.firsts[0]

    @property
    def title(self) -> str:
        return f"{self.ranking.feeder}, {self.ranking.locator} locator, {self.ranking.conditions} conditions"

    @property
    def name(self) -> str:
        """What its files' names start with."""
        return f"{self.ranking.feeder[:30]} {self.ranking.locator[:25]} {self.ranking.conditions[:20]}"

    @property
    def reduced(self) -> bool:
        """Whether the user asked for fewer faults or fewer epochs than the FSNR paper has."""
        faults = self.conditions.get("faults") or _FEWEST_FAULTS_OF_THE_PAPER
        shortened = "epochs=" in self.ranking.locator and len(self.best.history) < _EPOCHS_OF_THE_PAPER
        return faults < _FEWEST_FAULTS_OF_THE_PAPER or shortened

    def origin(self, run: Run | None = None) -> str:
        """Where the figures of one run, or of all seeds together, come from. Every caption has this."""
        seeds = [run.seed] if run else self.ranking.seeds
        kind = "Measured in a reduced run" if self.reduced else "Measured"
        return f"{kind}: {self.title}, seed{'s' if len(seeds) > 1 else ''} {series(seeds)}."


def contests(results: Results) -> list[Contest]:
    cells = {(run.feeder, run.locator, run.conditions, run.method, run.seed): run for run in results.runs}
    found = []
    for ranking in results.rankings:
        names = (ranking.feeder, ranking.locator, ranking.conditions)
        runs = {
            standing.method: [cells[*names, standing.method, seed] for seed in ranking.seeds]
            for standing in ranking.standings
        }
        conditions = results.conditions.get(ranking.conditions, {})
        found.append(Contest(ranking, runs, results.feeders.get(ranking.feeder), conditions))
    feeders = list(dict.fromkeys(contest.ranking.feeder for contest in found))
    return sorted(found, key=lambda contest: (feeders.index(contest.ranking.feeder), *_priority(contest)))


def _priority(contest: Contest) -> tuple[bool, bool, int, float]:
    """A planner wants full-sized runs with measurement errors first; then the broadest, then the best."""
    ranking = contest.ranking
    return (
        contest.reduced,
        is_exact(contest.conditions),
        -len(ranking.standings),
        -ranking.standings[0].accuracy,
    )


def is_exact(conditions: dict[str, Any]) -> bool:
    return all(conditions.get(key) == 0 for key in ("noise", "gain_error", "angle_error_degrees"))
