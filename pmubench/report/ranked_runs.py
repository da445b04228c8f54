"""A ranking together with the runs, the feeder and the conditions behind it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from pmubench.evaluation.records import Ranking, Run
from pmubench.feeder import BUNDLED
from pmubench.papers.fsnr.cnn_claims import WHOSE_CNN
from pmubench.report.bus_positions import kind_and_place
from pmubench.report.plain_text import plain_text
from pmubench.report.sources import conditions_in
from pmubench.report.wording import and_list
from pmubench.simulation import UTILITY, Conditions
from pmubench.study.results import Drawing, Results

_FEWEST_FAULTS_OF_THE_PAPER = min(faults for _, faults in BUNDLED.values())
_EPOCHS_OF_THE_PAPER = 400


@dataclass(frozen=True)
class RankedRuns:
    ranking: Ranking
    runs: dict[str, list[Run]]  # by method, the best first; each seed by seed
    drawing: Drawing | None
    conditions: Conditions | None  # of the test faults; None where the file does not give them

    @property
    def title(self) -> str:
        return f"{self.ranking.feeder}, {self.ranking.held_fixed}, {self.ranking.conditions_in_words}"

    @property
    def file_stem(self) -> str:
        """What its files' names start with."""
        ranking = self.ranking
        names = ranking.feeder, ranking.locator, ranking.conditions, ranking.trained_under
        return " ".join(plain_text(name or "")[:30] for name in names)

    @property
    def at_first_seed(self) -> list[Run]:
        """Each method's run that figures show."""
        return [runs[0] for runs in self.runs.values()]

    @property
    def best(self) -> Run:
        return self.at_first_seed[0]

    @property
    def sensor_noun(self) -> str:
        kinds = {kind_and_place(name)[0] for run in self.at_first_seed for name in run.buses}
        return "PMU" if kinds == {"pmu"} else "sensor"

    @property
    def reduced(self) -> bool:
        """Whether the user asked for fewer faults or fewer epochs than the FSNR paper has."""
        faults = (self.conditions and self.conditions.faults) or _FEWEST_FAULTS_OF_THE_PAPER
        shortened = "epochs=" in self.best.locator and len(self.best.history) < _EPOCHS_OF_THE_PAPER
        return faults < _FEWEST_FAULTS_OF_THE_PAPER or shortened

    @property
    def whose_locator(self) -> str:
        """What is ours and what is the paper's, where the locator is the CNN with our recipe."""
        name, *options = self.best.locator.split(",")
        return WHOSE_CNN if name == "cnn" and "recipe=paper" not in options else ""

    def style(self, run: Run) -> int:
        """A method looks the same in all of a ranking's curves."""
        drawn = (it for it in self.at_first_seed if it.stress or it.placement.steps or it.placement.target)
        return [it.key for it in drawn].index(run.key)

    def origin(self, run: Run | None = None) -> str:
        """Where the figures of one run, or of all seeds together, come from. Every caption has this."""
        kind = "Measured in a reduced run" if self.reduced else "Measured"
        seeds = [run.seed] if run else self.ranking.seeds
        return f"{kind}: {self.title}, seed{'s' if len(seeds) > 1 else ''} {and_list(seeds)}."


def with_runs(results: Results) -> list[RankedRuns]:
    """Each ranking, feeder by feeder, in the order in which a report shows them."""
    conditions, found = conditions_in(results), []
    for ranking in results.rankings:
        runs = ranking.runs_among(results.runs)
        drawing = results.feeders.get(ranking.feeder)
        found.append(RankedRuns(ranking, runs, drawing, conditions.get(ranking.conditions)))
    utility_first = sorted(results.rankings, key=lambda ranking: ranking.conditions != UTILITY.name)
    feeders = [ranking.feeder for ranking in utility_first]
    return sorted(found, key=lambda ranked: (feeders.index(ranked.ranking.feeder), _priority(ranked)))


def leading(rankings: Sequence[RankedRuns], key: Callable[[Ranking], Hashable]) -> list[RankedRuns]:
    """The first ranking within budget of each feeder, say, in their order."""
    firsts: dict[Hashable, RankedRuns] = {}
    for ranked in rankings:
        if not ranked.ranking.over_budget:
            firsts.setdefault(key(ranked.ranking), ranked)
    return list(firsts.values())


def _priority(ranked: RankedRuns) -> tuple[float, ...]:
    """What a planner wants comes first. Each line decides only where those above it do not."""
    ranking = ranked.ranking
    return (
        ranking.over_budget,
        ranking.conditions != UTILITY.name,
        ranking.trained_under is not None,
        ranked.reduced,
        ranked.conditions is not None and ranked.conditions.exact,
        -len(ranking.standings),
        -ranking.standings[0].accuracy,
    )
