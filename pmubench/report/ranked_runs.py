"""A ranking together with the runs, the feeder, the conditions and the files behind it."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from pmubench.evaluation.ranking import mean_over_seeds
from pmubench.evaluation.records import UNANSWERED, Failure, Ranking, Run, Setting, Standing, row_name
from pmubench.feeder import BUNDLED
from pmubench.papers.fsnr.cnn_claims import WHOSE_CNN
from pmubench.report.document import Origin
from pmubench.report.plain_text import plain_text
from pmubench.report.sources import ResultsFile, commands_behind, conditions_behind
from pmubench.report.wording import kind_and_place, seeds_named
from pmubench.simulation import UTILITY, Conditions
from pmubench.study.drawing import Drawing
from pmubench.study.results import Results

EPOCHS_OF_THE_PAPER = 400
_FEWEST_FAULTS_OF_THE_PAPER = min(faults for _, faults in BUNDLED.values())


@dataclass(frozen=True)
class RankedRuns:
    ranking: Ranking
    runs: dict[str, list[Run]]  # by the name of their row, the best first; each seed by seed
    drawing: Drawing | None
    conditions: Conditions | None  # of the scored faults; None where the file does not give them
    commands: Mapping[str, str]  # that made its results files, by their names
    swept_budget: bool  # whether the report has the same comparison at another budget

    @property
    def title(self) -> str:
        validation = ", on validation faults" if self.ranking.split == "validation" else ""
        return f"{self.ranking.setting_in_words}, {self.ranking.held_fixed}{validation}"

    @property
    def file_stem(self) -> str:
        """What its files' names start with."""
        it = self.ranking
        names = (
            it.feeder,
            it.locator or "locators",
            None if it.locator else self.best.method,
            it.conditions,
            it.trained_under,
            f"budget {it.budget}" if self.swept_budget else None,
            f"training {it.training_size}" if it.training_size else None,
            "validation" if it.split == "validation" else None,
        )
        return " ".join(plain_text(name)[:30] for name in names if name)

    @property
    def origin(self) -> Origin:
        return origin_of([self], self.ranking)

    @property
    def at_first_seed(self) -> list[Run]:
        """Each row's run that figures show."""
        return [runs[0] for runs in self.runs.values()]

    @property
    def best(self) -> Run:
        return self.at_first_seed[0]

    @property
    def first(self) -> Standing:
        return self.ranking.standings[0]

    @property
    def relay(self) -> tuple[float, float | None] | None:
        """The line accuracy and mean patrol of the substation's relay on the same faults, if known."""
        runs = self.runs[self.name(self.best)]
        relays = [run.relay for run in runs if run.relay]
        if len(relays) < len(runs):
            return None
        patrol = mean_over_seeds([relay.patrol_mean_metres for relay in relays])
        return fmean(relay.location.accuracy for relay in relays), patrol

    @property
    def row_noun(self) -> str:
        return "locator" if self.ranking.compares == "locators" else "method"

    @property
    def sensor_noun(self) -> str:
        kinds = {kind_and_place(name)[0] for run in self.at_first_seed for name in run.buses}
        return "PMU" if kinds == {"pmu"} else "sensor"

    def name(self, row: Run | Standing) -> str:
        return row_name(self.ranking.compares, row)

    def place(self, standing: Standing) -> str | None:
        """Its rank in words. There is none without a rival, or over budget."""
        standings = self.ranking.standings
        if self.ranking.over_budget or len(standings) == 1:
            return None
        shared = sum(other.rank == standing.rank for other in standings) > 1
        return f"{standing.rank} (tie)" if shared else str(standing.rank)

    def is_reduced(self, run: Run) -> bool:
        """Whether the user asked for fewer faults, or fewer of the CNN's epochs, than the FSNR paper has."""
        faults = (self.conditions and self.conditions.faults) or _FEWEST_FAULTS_OF_THE_PAPER
        shortened = run.locator.startswith("cnn,") and "epochs=" in run.locator
        return faults < _FEWEST_FAULTS_OF_THE_PAPER or (shortened and len(run.history) < EPOCHS_OF_THE_PAPER)

    def style(self, run: Run) -> int:
        """A row looks the same in all of a ranking's curves."""
        return [it.key for it in self.at_first_seed if _has_a_curve(it)].index(run.key)

    def caption(self, run: Run | None = None, at_first_seed: bool = False) -> str:
        """Where the figures of one run, or else of all rows, come from. Every caption has this."""
        it, reduced = self.ranking, any(map(self.is_reduced, [run] if run else self.at_first_seed))
        if run:
            return measured(it, [run.seed], f"{run.locator} locator", reduced)
        return measured(it, it.seeds[:1] if at_first_seed else it.seeds, it.held_fixed, reduced)


def measured(setting: Setting, seeds: Sequence[int], held_fixed: str = "", reduced: bool = False) -> str:
    kind = "Measured in a reduced run" if reduced else "Measured"
    if setting.split == "validation":
        kind += " on validation faults, not test faults"
    parts = setting.setting_in_words, held_fixed, seeds_named(seeds)
    return f"{kind}: {', '.join(filter(None, parts))}."


def origin_of(rankings: Iterable[RankedRuns], shared: Setting | None = None) -> Origin:
    commands = {file: command for ranked in rankings for file, command in ranked.commands.items()}
    labels = {heading: text for heading, text in task_columns(shared).items() if text} if shared else {}
    return Origin(commands, labels)


def task_columns(setting: Setting) -> dict[str, str | None]:
    """What a table must say of its faults, wherever it is copied to."""
    return {
        "Task": setting.task.name if setting.task else None,
        "Digest": setting.task.digest if setting.task else None,
        "Split": "validation" if setting.split == "validation" else None,
    }


def buses_of(run: Run) -> str:
    return f"the buses of {run.method}" if run.method else "the fixed sensors"


def names_types(run: Run) -> bool:
    """Predictions that were scored from a file may give no fault type at all."""
    return set(run.fault_type.confusion.predicted) != {UNANSWERED}


def whose_locator(runs: Iterable[Run]) -> str:
    """What is ours and what is the paper's, where a locator is the CNN with our recipe."""
    ours = any(run.locator.partition(",")[0] == "cnn" and not has_papers_recipe(run) for run in runs)
    return WHOSE_CNN if ours else ""


def has_papers_recipe(run: Run | Failure) -> bool:
    name, *options = run.locator.split(",")
    return name == "cnn" and "recipe=paper" in options


def with_runs(results: Results, sources: Sequence[ResultsFile]) -> list[RankedRuns]:
    """Each ranking, feeder by feeder, in the order in which a report shows them."""
    found = []
    for ranking in results.rankings:
        runs = ranking.runs_among(results.runs)
        every_run = [run for row in runs.values() for run in row]
        alike = (it for it in results.rankings if _budget_aside(it) == _budget_aside(ranking))
        ranked = RankedRuns(
            ranking,
            runs,
            drawing=results.feeders.get(ranking.feeder),
            conditions=conditions_behind(every_run[0], sources),
            commands=commands_behind(every_run, sources),
            swept_budget=any(it.budget != ranking.budget for it in alike),
        )
        found.append(ranked)
    utility_first = sorted(results.rankings, key=lambda ranking: ranking.conditions != UTILITY.name)
    feeders = [ranking.feeder for ranking in utility_first]
    return sorted(found, key=lambda ranked: (feeders.index(ranked.ranking.feeder), _priority(ranked)))


def leading(rankings: Sequence[RankedRuns], key: Callable[[Run], Hashable]) -> list[RankedRuns]:
    """The first ranking within budget of each feeder, say, in their order. `key` gets its best run."""
    firsts: dict[Hashable, RankedRuns] = {}
    for ranked in rankings:
        if not ranked.ranking.over_budget:
            firsts.setdefault(key(ranked.best), ranked)
    return list(firsts.values())


def _has_a_curve(run: Run) -> bool:
    return bool(run.stress or run.history or run.placement.steps or run.placement.target)


def _budget_aside(ranking: Ranking) -> tuple[object, ...]:
    return ranking.feeder, ranking.conditions, ranking.trained_under, ranking.locator


def _priority(ranked: RankedRuns) -> tuple[float, ...]:
    """What a planner wants comes first. Each line decides only where those above it do not."""
    ranking = ranked.ranking
    return (
        ranking.over_budget,
        ranking.split != "test",
        ranking.conditions != UTILITY.name,
        ranking.trained_under is not None,
        ranked.is_reduced(ranked.best),
        ranking.training_size is not None,
        ranked.conditions is not None and ranked.conditions.exact,
        -len(ranking.standings),
        -ranked.first.accuracy,
    )
