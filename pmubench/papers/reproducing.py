"""Choosing claims, measuring them, and gathering the results."""

from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

from pmubench.errors import InputError
from pmubench.papers.fsnr import tables_and_figures
from pmubench.papers.fsnr.cnn_claims import WHOSE_CNN, cnn_checks
from pmubench.papers.fsnr.experiments import Experiments
from pmubench.papers.fsnr.placement_claims import placement_checks
from pmubench.papers.fsnr.setup_claims import setup_checks
from pmubench.papers.pso_svm import table_3
from pmubench.papers.pso_svm.cached_run import reflectometry
from pmubench.progress import bar
from pmubench.simulation import IDEAL
from pmubench.study.claims import Claim, Finding, Reproduction
from pmubench.study.results import Results
from pmubench.study.runner import assemble

PAPERS = {
    "fsnr": "Khattak and Choudhry, 2025 (FSNR placement and CNN)",
    "pso-svm": "Cho and Hoang, 2017 (reflectometry and PSO-SVM)",
}
CHECKS = (*setup_checks(), *placement_checks(), *cnn_checks())
CLAIMS = (*(check.claim for check in CHECKS), *table_3.REFLECTOMETRY_CLAIMS)


def chosen_ids(quick: bool = False, patterns: Sequence[str] = ()) -> set[str]:
    """The quick claims, and those whose id holds one of the patterns. With neither, every claim."""
    every = {claim.id for claim in CLAIMS}
    if not quick and not patterns:
        return every
    chosen = every - {check.claim.id for check in CHECKS if check.long} if quick else set()
    for pattern in patterns:
        matching = {id for id in every if fnmatchcase(id, f"*{pattern.strip().lower()}*")}
        if not matching:
            raise InputError(
                f"No claim's id holds {pattern!r}. Try table4, tdr or ieee34-published-fsnr-svm; "
                "pmubench reproduce --list shows them all."
            )
        chosen |= matching
    return chosen


def ours_in(claim: Claim) -> str:
    """What of this project's a claim's measurement rests on. Files of format 1 do not say."""
    return next((known.ours for known in CLAIMS if known.id == claim.id), claim.ours)


def verdicts_in_words(reproduction: Reproduction) -> str:
    count = Counter(finding.verdict for finding in reproduction.findings)
    failing = f"{count['does not hold']} {'does' if count['does not hold'] == 1 else 'do'} not hold"
    text = (
        f"Of {len(reproduction.findings)} claims, {count['holds']} hold, {failing} "
        f"and {count['not run']} were not run."
    )
    trained = [it.verdict for it in reproduction.findings if ours_in(it.claim) and it.measured is not None]
    if trained:
        held = trained.count("holds")
        text += f" {len(trained)} were measured with the CNN, and {held} of those hold. {WHOSE_CNN}"
    return text


def reproduce(*, quick: bool = False, claims: Sequence[str] = (), seed: int = 0) -> Results:
    """Measure the claims that `chosen_ids` picks; the rest are "not run". It resumes through the cache."""
    chosen, experiments = chosen_ids(quick, claims), Experiments(seed)
    findings = {claim.id: Finding(claim=claim) for claim in CLAIMS}
    waiting = [check for check in CHECKS if check.claim.id in chosen]
    with bar("Measuring the claims", len(waiting)) as advance:
        for check in waiting:
            findings[check.claim.id] = check.finding(experiments)
            advance(1)
    outcomes = (
        [reflectometry(seed=seed)] if chosen & {claim.id for claim in table_3.REFLECTOMETRY_CLAIMS} else []
    )
    for outcome in outcomes:  # one study measures them all
        findings |= {finding.claim.id: finding for finding in table_3.findings(outcome)}
    reproduction = Reproduction(
        findings=tuple(findings.values()),
        tables=tables_and_figures.tables(experiments, findings),
        curves=tables_and_figures.curves(experiments),
        confusions=tables_and_figures.confusions(experiments),
    )
    feeders = [experiments.feeders[feeder] for feeder, _ in experiments.runs]
    return assemble(
        list(experiments.runs.values()), feeders, [IDEAL], reproduction=reproduction, reflectometry=outcomes
    )
