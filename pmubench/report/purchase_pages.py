"""A purchase in words, tables and figures. The terminal and the report show the same document."""

from collections import Counter
from collections.abc import Sequence

from pmubench.report.bus_positions import kind_and_place
from pmubench.report.charts import MOST_NUMBERED_GROUPS, FeederMap, Gains, MeasuredSeries
from pmubench.report.document import Document, Row
from pmubench.report.wording import and_list, counted, length
from pmubench.study.purchase import AmbiguousGroup, CurvePoint, Purchase, ValidationFigures
from pmubench.study.results import Drawing

_NOUNS = {"pmu": "PMU", "recloser": "recloser", "meter": "meter", "fci": "fault indicator"}
_RELAY = "the substation's relay (Takagi)"
_MOST_NAMED = 12  # sensors of one kind
_MOST_GROUPS_SHOWN = 5
_MOST_LINES_OF_A_GROUP = 5


def purchase_document(purchase: Purchase, drawing: Drawing) -> Document:
    document = Document(f"Sensors for {purchase.feeder}")
    document.paragraph(_answer(purchase))
    document.bullets(_shopping_list(purchase))
    document.paragraph(_gain(purchase))
    document.paragraph(_survival(purchase))
    document.table(
        "gain",
        "What each plan gains",
        [_curve_row(purchase, point) for point in (*purchase.curve, purchase.simple_rule) if point],
        f"Measured on simulated validation faults under {purchase.conditions} conditions, seed "
        f"{purchase.seed}, with 95% intervals. The plans use the {purchase.locator} locator. Patrol is the "
        "length of line that a crew covers, the likeliest stretch first, before it reaches the fault.",
    )
    document.paragraph(_ties(purchase))
    document.figure("gain", "Patrol and line accuracy against money spent", _gains(purchase))
    document.paragraph(_limits(purchase))
    document.table(
        "voltage levels",
        "The plan by voltage level",
        [{"Lines": f"{it.kv:g} kV, {length(it.metres)}"} | _figures(it) for it in purchase.voltage_levels],
    )
    groups = purchase.ambiguous
    document.paragraph(_ambiguity(purchase))
    document.table(
        "ambiguous",
        "Where faults stay ambiguous",
        [_group_row(number, group, None) for number, group in enumerate(groups, 1)],
        abridged=[
            _group_row(number, group, _MOST_LINES_OF_A_GROUP)
            for number, group in enumerate(groups[:_MOST_GROUPS_SHOWN], 1)
        ],
    )
    chart = FeederMap(drawing, purchase.sensors, None, [group.lines for group in groups])
    numbered = f"The {MOST_NUMBERED_GROUPS} longest ambiguous groups are numbered."
    document.figure("map", "The plan", chart, numbered if len(groups) > MOST_NUMBERED_GROUPS else "")
    return document


def _money(amount: float) -> str:
    return f"{amount:,.10g}"


def _kinds(sensors: Sequence[str]) -> str:
    counts = Counter(kind_and_place(name)[0] for name in sensors)
    return and_list(counted(counts[kind], noun) for kind, noun in _NOUNS.items() if counts[kind])


def _answer(purchase: Purchase) -> str:
    order = f"Buy {_kinds(purchase.bought) or 'nothing'}"
    if purchase.prices and purchase.bought:
        order += f", for {_money(purchase.cost)}"
        order += "" if purchase.spend in (None, purchase.cost) else f" of the {_money(purchase.spend or 0)}"
    if not (target := purchase.target):
        return f"{order}." + (" More would gain little." if purchase.spend is None else "")
    goal = f"a mean patrol of {target.patrol_metres or 0:,g} m"
    if target.accuracy:
        goal = f"the right line for {100 * target.accuracy:g}% of faults"
    if target.reached:
        return f"{order}. That is the cheapest plan found that surely reaches {goal}."
    return f"The target, {goal}, is not reachable for sure by any plan found. The nearest: {order.lower()}."


def _shopping_list(purchase: Purchase) -> list[str]:
    items = []
    for kind, noun in _NOUNS.items():
        if places := [place for its, place in map(kind_and_place, purchase.bought) if its == kind]:
            where = "at the buses" if kind in ("pmu", "meter") else "at the upstream end of the lines"
            items.append(f"{noun[0].upper()}{noun[1:]}s {where}: {and_list(places, _MOST_NAMED)}")
    substation, *owned = purchase.owned
    return [*items, f"Already owned: {and_list([f'the substation {substation}', *owned], _MOST_NAMED)}"]


def _gain(purchase: Purchase) -> str:
    today, plan = purchase.curve[0], purchase.chosen
    lines = f"The first line named is right for {plan.accuracy:.0%} of faults, against {today.accuracy:.0%}"
    if plan.patrol_mean_metres is None:
        return f"{lines} with the substation's relay alone. Most lines have no length, so there is no patrol."
    return (
        f"A crew then patrols {length(plan.patrol_mean_metres)} on average to find a fault, against "
        f"{length(today.patrol_mean_metres)} with the substation's relay alone. {lines}."
    )


def _survival(purchase: Purchase) -> str:
    if not (intact := purchase.intact):
        return ""
    patrol = "" if intact.patrol_mean_metres is None else f" and {length(intact.patrol_mean_metres)}"
    return (
        f"Those figures are with its most useful sensor, {purchase.chosen.lost}, lost. "
        f"With every sensor working, they are {intact.accuracy:.0%}{patrol}."
    )


def _spent(purchase: Purchase, point: CurvePoint) -> float:
    """Without prices, the count of PMUs as a budget has it."""
    return point.cost if purchase.prices else sum(kind_and_place(it)[0] == "pmu" for it in point.sensors)


def _curve_row(purchase: Purchase, point: CurvePoint) -> Row:
    what = _RELAY if point is purchase.curve[0] else _kinds(point.bought) or "only what is owned"
    if point is purchase.simple_rule:
        what = f"simple rule: {what}"
    return {
        "Spent" if purchase.prices else "PMUs": _money(_spent(purchase, point)),
        "Plan": what.replace("fault ", "") + " (chosen)" * point.chosen,
        "Without": point.lost,
    } | _figures(point)


def _figures(figures: ValidationFigures) -> dict[str, str]:
    (low, high), patrol = figures.accuracy_interval, ""
    if ends := figures.patrol_interval:
        patrol = f"{figures.patrol_mean_metres:,.0f} m ({ends[0]:,.0f} to {ends[1]:,.0f})"
    return {
        "Mean patrol": patrol,
        "9 in 10 within": length(figures.patrol_p90_metres),
        "Right line": f"{figures.accuracy:.1%} ({100 * low:.1f} to {100 * high:.1f})",
        "Faults": f"{figures.faults:,}",
    }


def _ties(purchase: Purchase) -> str:
    def named(points: list[CurvePoint]) -> str:
        amounts = and_list(_money(_spent(purchase, point)) for point in points)
        return f"for {amounts}" if purchase.prices else f"with {amounts} PMUs"

    (today, *plans), sentences = purchase.curve, []
    if today.tied_with_chosen:
        sentences.append("The chosen plan cannot be told apart from the substation's relay.")
    if tied := [point for point in plans if point.tied_with_chosen]:
        sentences.append(f"On these faults, the chosen plan cannot be told apart from that {named(tied)}.")
    if rule := purchase.simple_rule:
        verdict = "cannot be told apart from" if rule.tied_with_chosen else "measurably differs from"
        sentences.append(
            "The simple rule puts PMUs at the feeder's ends and indicators on the longest laterals. "
            f"On the same faults, it {verdict} the chosen plan."
        )
    if purchase.target and (close := [point for point in plans if point.reaches_target is None]):
        sentences.append(f"The plan {named(close)} is too near the target to say whether it reaches it.")
    return " ".join(sentences)


def _limits(purchase: Purchase) -> str:
    plan, sentences = purchase.chosen, []
    if purchase.note:
        sentences.append(f"Judge this feeder in metres. {purchase.note}")
    if purchase.feeder_metres and plan.patrol_median_metres is not None:
        sentences.append(
            f"With the plan, half of all faults are found within {length(plan.patrol_median_metres)}; "
            f"a blind search would take {length(purchase.feeder_metres / 2)} on average."
        )
    if (share := plan.unanswered / plan.faults) >= 0.01:
        sentences.append(f"{share:.0%} of faults are too faint or fit no line, and count as wrong.")
    return " ".join(sentences)


def _ambiguity(purchase: Purchase) -> str:
    if not purchase.ambiguous:
        return "No group of lines stays ambiguous, though neighbouring lines are still confused at times."
    extent = "Some lines"
    if purchase.feeder_metres:
        extent = f"{length(purchase.ambiguous_metres)} of the feeder's {length(purchase.feeder_metres)}"
    return (
        f"{extent} stay ambiguous, in {counted(len(purchase.ambiguous), 'group')}. "
        "Within a group, the choice between a line and its neighbour is near a coin toss."
    )


def _group_row(number: int, group: AmbiguousGroup, most: int | None) -> Row:
    return {
        "Group": f"G{number}",
        "Length": length(group.metres),
        "Starts at bus": group.from_bus,
        "From the substation": length(group.metres_from_substation),
        "Lines": and_list(group.lines, most),
    }


def _gains(purchase: Purchase) -> Gains:
    def series(name: str, points: Sequence[CurvePoint]) -> MeasuredSeries:
        return MeasuredSeries(
            name,
            [_spent(purchase, point) for point in points],
            [(it.patrol_mean_metres or 0, *it.patrol_interval) for it in points if it.patrol_interval],
            [(point.accuracy, *point.accuracy_interval) for point in points],
        )

    today, *plans = purchase.curve
    return Gains(
        [series(f"plans, with the {purchase.locator} locator", plans), series(_RELAY, [today])],
        "Money spent" if purchase.prices else "PMUs, the substation's included",
        _spent(purchase, purchase.chosen),
    )
