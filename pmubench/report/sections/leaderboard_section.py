"""One table for each task, with every locator and every method that ran it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from pmubench.evaluation.records import Failure, Run, Standing, TaskStamp
from pmubench.locators import DEFAULT_LOCATOR
from pmubench.report.document import Document, Row
from pmubench.report.ranked_runs import (
    RankedRuns,
    has_papers_recipe,
    measured,
    origin_of,
    whose_locator,
    with_runs,
)
from pmubench.report.sections.described_conditions import in_brief
from pmubench.report.sections.rankings import standing_columns
from pmubench.report.sources import ResultsFile, joined, keeping, results_in
from pmubench.report.wording import and_list, counted, seeds_named
from pmubench.simulation import UTILITY

_MOST_SENSORS_NAMED = 12


@dataclass(frozen=True)
class Board:
    """A task's rankings: that of the locators first, and then those of the methods, one for each locator."""

    task: TaskStamp
    rankings: list[RankedRuns]
    failures: list[Failure]

    @property
    def of_locators(self) -> RankedRuns | None:
        """On the task's own sensors."""
        return next((it for it in self.rankings if _of_locators_on_fixed_sensors(it)), None)

    @property
    def of_methods(self) -> list[RankedRuns]:
        return [it for it in self.rankings if it.row_noun == "method" and it.place(it.first)]


def is_entry(cell: Run | Failure) -> bool:
    """Whether it belongs on the leaderboard."""
    return not _why_left_off(cell)


def _why_left_off(cell: Run | Failure) -> str:
    if cell.task is None:
        return "on no task"
    if cell.split != "test":
        return "on validation faults"
    return "on only a part of the training faults" if cell.training_size else ""


def runs_left_off(sources: Sequence[ResultsFile], also_papers_recipe: bool = False) -> str:
    """A sentence that counts the runs that are no entries, by reason. It is empty if there are none."""
    runs = {(run.key, run.task): run for results in results_in(sources).values() for run in results.runs}
    reasons = Counter(
        "with the paper's own recipe" if also_papers_recipe and has_papers_recipe(run) else _why_left_off(run)
        for run in runs.values()
    )
    counts = [f"{counted(count, 'run')} {reason}" for reason, count in reasons.items() if reason]
    return f"The leaderboard leaves out {and_list(counts)}." if counts else ""


def boards_in(sources: Sequence[ResultsFile]) -> list[Board]:
    """Each task is ranked by itself, so two that differ only in their seed are not pooled."""
    tasks = (run.task for results in results_in(sources).values() for run in results.runs if is_entry(run))
    found = []
    for task in dict.fromkeys(filter(None, tasks)):
        entries = keeping(sources, partial(_is_entry_of, task))
        if study := joined(entries):
            found.append(board_of(task, with_runs(study, entries), study.failures))
    return sorted(found, key=_place_on_the_page)


def board_of(task: TaskStamp, rankings: Sequence[RankedRuns], failures: Sequence[Failure]) -> Board:
    """From the rankings of this task's entries alone."""
    placed = {run.key for it in rankings if it.row_noun == "method" for run in it.at_first_seed}
    shown = [it for it in rankings if it.row_noun == "method" or not _repeats(it, placed)]
    return Board(task, sorted(shown, key=_order), list(failures))


def _is_entry_of(task: TaskStamp, cell: Run | Failure) -> bool:
    return is_entry(cell) and cell.task == task


def _place_on_the_page(board: Board) -> tuple[int, bool, bool, int, str]:
    """The smallest feeder comes first, and of its tasks the plain one under `utility`."""
    ranking, best = board.rankings[0].ranking, board.rankings[0].best
    lines, shifted = best.location.confusion.classes, ranking.trained_under is not None
    return lines, shifted, ranking.conditions != UTILITY.name, ranking.budget or 0, board.task.name


def _of_locators_on_fixed_sensors(ranked: RankedRuns) -> bool:
    return ranked.row_noun == "locator" and any(run.method is None for run in ranked.at_first_seed)


def _order(ranked: RankedRuns) -> tuple[bool, ...]:
    return (
        not _of_locators_on_fixed_sensors(ranked),
        ranked.ranking.over_budget,
        ranked.ranking.locator != DEFAULT_LOCATOR,
    )


def _repeats(ranked: RankedRuns, placed: set[tuple[object, str, str, int]]) -> bool:
    """Whether it only sets one method's rows from the methods' rankings against each other."""
    return all(run.method and run.key in placed for run in ranked.at_first_seed)


def add_boards(document: Document, found: Sequence[Board], level: int) -> None:
    """`level` is that of the tasks' headings."""
    document.paragraph(
        "A task fixes the feeder, the conditions, the sensors and the faults; its digest is a checksum of "
        "those faults. Locators are ranked on the task's sensors. Methods place the same number of PMUs, and "
        "are ranked once with each locator that judged them. A rank is one more than the number of rows "
        "whose line accuracy a paired test finds better. Methods that chose the same buses have the same "
        "figures. Times are rough: each is that of one run, on the hardware named at the end."
    )
    if whose := whose_locator(run for it in found for ranked in it.rankings for run in ranked.at_first_seed):
        document.paragraph(f"For cnn: {whose}")
    for board in found:
        document.heading(board.task.name, level)
        _add_board(document, board)


def _add_board(document: Document, board: Board) -> None:
    first = board.rankings[0]
    trained_under = first.ranking.trained_under
    fixed = (run.buses for ranked in board.rankings for run in ranked.at_first_seed if run.method is None)
    sensors = and_list(next(fixed, ()), _MOST_SENSORS_NAMED)
    about = (
        in_brief(first.conditions) if first.conditions else "",
        trained_under and f"Sensors are placed and locators are trained under {trained_under} conditions.",
        sensors and f"The sensors are {sensors}.",
    )
    document.paragraph(" ".join(filter(None, about)))
    reduced = any(ranked.is_reduced(run) for ranked in board.rankings for run in ranked.at_first_seed)
    seeds = sorted({seed for ranked in board.rankings for seed in ranked.ranking.seeds})
    note = f"{measured(first.ranking, seeds, reduced=reduced)} {counted(first.ranking.faults, 'test fault')}."
    rows = [_row(ranked, it, seeds) for ranked in board.rankings for it in ranked.ranking.standings]
    document.origin = origin_of(board.rankings, first.ranking)
    document.table(f"leaderboard {board.task.name}", f"Leaderboard of {board.task.name}", rows, note)
    document.bullets(
        f"{it.locator} with {it.placement_name} {'declined' if it.declined else 'failed'}: {it.message}"
        for it in board.failures
    )


def _row(ranked: RankedRuns, standing: Standing, seeds: list[int]) -> Row:
    ranking, place = ranked.ranking, ranked.place(standing)
    on_fixed_sensors = standing.method is None or _of_locators_on_fixed_sensors(ranked)
    among = f"{ranked.row_noun}s"
    return {
        "Ranked among": "over budget" if ranking.over_budget else among if place else "no rival",
        "Rank": place,
        "Locator": standing.locator or ranking.locator,
        "Method": "task's sensors" if on_fixed_sensors else standing.method,
        **standing_columns(standing),
        "Seeds": None if ranking.seeds == seeds else seeds_named(ranking.seeds),
    }
