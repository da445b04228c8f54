"""A feeder as a results file holds it, so that a report can draw its map without the feeder's files."""

from pmubench.feeder import Feeder
from pmubench.json_record import Record


class DrawnLine(Record):
    name: str
    bus1: str
    bus2: str
    phases: str
    metres: float | None


class Drawing(Record):
    """A feeder, as far as a map needs it."""

    digest: str
    substation: str
    buses: list[str]
    coordinates: dict[str, tuple[float, float]]  # may be empty or partial
    lines: list[DrawnLine]  # in the order of the confusion matrix's classes
    links: list[tuple[str, str]]  # closed switches and transformers


def drawing_of(feeder: Feeder) -> Drawing:
    lines = [
        DrawnLine(
            name=line.name,
            bus1=line.bus1,
            bus2=line.bus2,
            phases="".join(sorted(line.conductors.replace("N", ""))),
            metres=line.metres and round(line.metres, 2),
        )
        for line in feeder.line_models.values()
    ]
    return Drawing(
        digest=feeder.digest,
        substation=feeder.substation,
        buses=list(feeder.buses),
        coordinates=dict(feeder.coordinates),
        lines=lines,
        links=list(feeder.links),
    )
