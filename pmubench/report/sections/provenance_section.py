"""The last section of a page: the command, commit, versions and hardware behind each results file."""

from collections.abc import Sequence

from pmubench.report.document import Document
from pmubench.report.sources import ResultsFile
from pmubench.report.timings import Timings
from pmubench.report.wording import hardware
from pmubench.study.results import Provenance, Results


def add_provenance(document: Document, sources: Sequence[ResultsFile]) -> None:
    document.heading("How to regenerate this")
    document.paragraph("Each command makes a results file. Give those files to pmubench report.")
    for source in sources:
        document.paragraph("", source.name)
        document.command(source.content.provenance.command)
        document.bullets(_provenance(source.content.provenance, _seeds(source.content)))


def _seeds(content: Results | Timings) -> list[int]:
    if isinstance(content, Timings):
        return []
    return sorted(
        {part.seed for parts in (content.runs, content.failures, content.reflectometry) for part in parts}
    )


def _provenance(provenance: Provenance, seeds: list[int]) -> list[str]:
    facts = {
        "Seeds": ", ".join(map(str, seeds)),
        "Commit": provenance.commit or "unknown",
        "Commit of the user's own code": provenance.user_commit,
        "Date": provenance.created,
        "Versions": ", ".join(f"{name} {version}" for name, version in provenance.versions.items()),
        "Hardware": hardware(provenance.hardware),
    }
    return [f"{name}: {fact}" for name, fact in facts.items() if fact]
