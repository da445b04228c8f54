"""The last section of a page: the command, commit, versions and hardware behind each results file."""

import shlex
from collections import defaultdict
from collections.abc import Sequence

from pmubench.report.document import Document
from pmubench.report.sources import ResultsFile
from pmubench.report.timings import Timings
from pmubench.report.wording import and_list, hardware
from pmubench.study.results import Provenance, Results


def add_provenance(document: Document, sources: Sequence[ResultsFile]) -> None:
    document.heading("How to regenerate this")
    document.paragraph(
        "Each command makes the results files named above it. Times differ from one run to the next."
    )
    alike: dict[str, list[ResultsFile]] = defaultdict(list)  # the leaderboard's files share their command
    for source in sources:
        alike[source.content.provenance.model_dump_json(exclude={"created"})].append(source)
    for files in alike.values():
        latest = max((file.content.provenance for file in files), key=lambda it: it.created)
        document.paragraph("", and_list(file.name for file in files))
        document.command(latest.command)
        document.bullets(_provenance(latest, sorted({it for file in files for it in _seeds(file.content)})))
    if sources:
        document.paragraph("This command then makes a report of those files, with each figure as PDF too:")
        names = (source.name for source in sources)
        document.command(shlex.join(["pmubench", "report", *names, "--out", "report", "--pdf"]))


def _seeds(content: Results | Timings) -> list[int]:
    if isinstance(content, Timings):
        return []
    return [part.seed for parts in (content.runs, content.failures, content.reflectometry) for part in parts]


def _provenance(provenance: Provenance, seeds: list[int]) -> list[str]:
    facts = {
        "Seeds" if len(seeds) > 1 else "Seed": ", ".join(map(str, seeds)),
        "Commit": provenance.commit or "unknown",
        "Commit of the user's own code": provenance.user_commit,
        "Date": provenance.created,
        "Versions": ", ".join(f"{name} {version}" for name, version in provenance.versions.items()),
        "Hardware": hardware(provenance.hardware),
    }
    return [f"{name}: {fact}" for name, fact in facts.items() if fact]
