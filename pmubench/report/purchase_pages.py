"""A purchase in words, tables and figures. The terminal and the report show the same document."""

from collections import Counter
from collections.abc import Sequence

from pmubench.report.charts import MOST_NUMBERED_GROUPS, FeederMap, Gains, MeasuredSeries
from pmubench.report.document import Document, Origin, Row
from pmubench.report.sections.described_conditions import in_brief
from pmubench.report.wording import SENSOR_NOUNS, and_list, capitalised, counted, kind_and_place, length
from pmubench.simulation import Conditions
from pmubench.study.drawing import Drawing
from pmubench.study.provenance import provenance
from pmubench.study.purchase import AmbiguousGroup, CurvePoint, Purchase, ValidationFigures

_RELAY = "the substation's relay (Takagi)"
_INDICATORS_GO_ANYWHERE = (
    "The site rules (--only and --forbid) do not bind fault indicators, which may go on any line. "
    "To keep one off a line, write --forbid fci@LINE."
)
_MOST_NAMED = 12  # sensors of one kind
_MOST_GROUPS_SHOWN = 5
_WORST_GROUPS = 2
_MOST_LINES_OF_A_GROUP = 5


def purchase_document(
    purchase: Purchase, drawing: Drawing, conditions: Conditions, with_site_rules: bool = False
) -> Document:
    document = Document(f"Sensors for {purchase.feeder}")
    document.origin = Origin({"placement.json": provenance().command}, {"Split": "validation"})
    setting = f"{purchase.feeder}, {purchase.conditions} conditions, seed {purchase.seed}"
    caption = f"Measured on simulated validation faults: {setting}."
    with document.panel():
        document.paragraph(_answer(purchase))
        document.bullets(_shopping_list(purchase))
        if with_site_rules and any(kind_and_place(name)[0] == "fci" for name in purchase.bought):
            document.paragraph(_INDICATORS_GO_ANYWHERE)
        document.paragraph(" ".join([_gain(purchase), *document.explanations(_metrics(purchase))]))
        document.paragraph(_survival(purchase))
        _add_map(document, purchase, drawing)
        document.paragraph(_ambiguity(purchase))
        document.paragraph(f"Under {purchase.conditions} conditions: {in_brief(conditions)}")
        document.paragraph(" ".join(document.explanations([purchase.locator, "takagi"])))
    document.table(
        "gain",
        "What each plan gains",
        [_curve_row(purchase, point) for point in (*purchase.curve, purchase.simple_rule) if point],
        f"{caption} The plans use the {purchase.locator} locator. The intervals hold 95%.",
    )
    document.paragraph(_ties(purchase))
    document.figure("gain", "Patrol and line accuracy against money spent", _gains(purchase), caption)
    document.paragraph(_limits(purchase))
    document.table(
        "voltage levels",
        "The plan by voltage level",
        [{"Lines": f"{it.kv:g} kV, {length(it.metres)}"} | _figures(it) for it in purchase.voltage_levels],
        caption,
    )
    groups = purchase.ambiguous
    document.table(
        "ambiguous",
        "Where faults stay ambiguous",
        [_group_row(number, group, None) for number, group in enumerate(groups, 1)],
        abridged=[
            _group_row(number, group, _MOST_LINES_OF_A_GROUP)
            for number, group in enumerate(groups[:_MOST_GROUPS_SHOWN], 1)
        ],
    )
    return document


def _add_map(document: Document, purchase: Purchase, drawing: Drawing) -> None:
    notes = dict.fromkeys(purchase.owned, "It is already owned.")
    for name in purchase.bought:
        price = f", for {_money(purchase.prices[kind_and_place(name)[0]])}" if purchase.prices else ""
        notes[name] = f"Buy it{price}."
    groups = [group.lines for group in purchase.ambiguous]
    chart = FeederMap(drawing, purchase.sensors, groups, sensor_notes=notes, owned=purchase.owned)
    numbered = f"The {MOST_NUMBERED_GROUPS} longest ambiguous groups are numbered."
    document.figure("map", "The plan", chart, numbered if len(groups) > MOST_NUMBERED_GROUPS else "")


def _metrics(purchase: Purchase) -> list[str]:
    return [] if purchase.chosen.patrol_mean_metres is None else ["Mean patrol"]


def _money(amount: float) -> str:
    return f"{amount:,.10g}"


def _kinds(sensors: Sequence[str]) -> str:
    counts = Counter(kind_and_place(name)[0] for name in sensors)
    return and_list(counted(counts[kind], noun) for kind, noun in SENSOR_NOUNS.items() if counts[kind])


def _answer(purchase: Purchase) -> str:
    order = _kinds(purchase.bought) or "nothing"
    if purchase.prices and purchase.bought:
        order += f", for {_money(purchase.cost)}"
        order += "" if purchase.spend in (None, purchase.cost) else f" of the {_money(purchase.spend or 0)}"
    if not (target := purchase.target):
        return f"Buy {order}." + (" More would gain little." if purchase.spend is None else "")
    goal = f"a mean patrol of {target.patrol_metres or 0:,g} m"
    if target.accuracy:
        goal = f"the right line for {100 * target.accuracy:g}% of faults"
    if target.reached:
        return f"Buy {order}. That is the cheapest plan found that surely reaches {goal}."
    return f"The target, {goal}, is not reachable for sure by any plan found. The nearest: buy {order}."


def _shopping_list(purchase: Purchase) -> list[str]:
    items = []
    for kind, noun in SENSOR_NOUNS.items():
        if places := [place for its, place in map(kind_and_place, purchase.bought) if its == kind]:
            where = "at the buses" if kind in ("pmu", "meter") else "at the upstream end of the lines"
            items.append(f"{capitalised(noun)}s {where}: {and_list(places, _MOST_NAMED)}")
    substation, *owned = purchase.owned
    return [*items, f"Already owned: {and_list([f'the substation {substation}', *owned], _MOST_NAMED)}"]


def _gain(purchase: Purchase) -> str:
    today, plan = purchase.curve[0], purchase.chosen
    low, high = plan.accuracy_interval
    ends = f"{low:.0%} or more" if round(high, 2) == 1 else f"{100 * low:.0f} to {high:.0%}"
    lines = (
        f"The first line named is right for {plan.accuracy:.0%} of faults (95% interval {ends}), "
        f"against {today.accuracy:.0%}"
    )
    if plan.patrol_interval is None:
        return f"{lines} with the substation's relay alone. Most lines have no length, so there is no patrol."
    return (
        f"A crew then patrols {length(plan.patrol_mean_metres)} on average to find a fault (95% interval "
        f"{' to '.join(map(length, plan.patrol_interval))}), against "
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
    upper = "or more" if round(high, 3) == 1 else f"to {100 * high:.1f}"
    if ends := figures.patrol_interval:
        patrol = f"{figures.patrol_mean_metres:,.0f} m ({ends[0]:,.0f} to {ends[1]:,.0f})"
    return {
        "Mean patrol": patrol,
        "9 in 10 within": length(figures.patrol_p90_metres),
        "Right line": f"{figures.accuracy:.1%} ({100 * low:.1f} {upper})",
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
    longest = (
        f"G{number} from bus {group.from_bus} ({and_list(group.lines, _MOST_LINES_OF_A_GROUP)})"
        for number, group in enumerate(purchase.ambiguous[:_WORST_GROUPS], 1)
    )
    return (
        f"{extent} stay ambiguous, in {counted(len(purchase.ambiguous), 'group')}. Within a group, the "
        f"choice between a line and its neighbour is near a coin toss. The worst: {'; '.join(longest)}."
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
