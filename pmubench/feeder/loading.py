"""`load_feeder`: from a name or a master file to a `Feeder`."""

from hashlib import sha256
from os import PathLike
from pathlib import Path

from pmubench.errors import InputError
from pmubench.feeder.record import Feeder

# The PMU budget and the number of faults that Khattak and Choudhry use on each.
BUNDLED = {"ieee34": (5, 60_000), "ieee123": (9, 80_000)}


def master_file(name_or_path: str | PathLike[str]) -> Path:
    """The master file of a bundled feeder, or the path given."""
    if str(name_or_path).lower() in BUNDLED:
        return Path(__file__).parent / "bundled" / f"{str(name_or_path).lower()}.dss"
    if not Path(name_or_path).is_file():
        raise InputError(f"Unknown feeder {name_or_path}. Give ieee34, ieee123 or the path of a master file.")
    return Path(name_or_path)


def load_feeder(
    name_or_path: str | PathLike[str], substation: str | None = None, *, secondaries: bool = False
) -> Feeder:
    from pmubench.feeder.build import electrical_fields
    from pmubench.feeder.engine import compiled, settle

    path = master_file(name_or_path)
    budget, faults = BUNDLED.get(str(name_or_path).lower(), (None, None))
    if budget is None:
        script, coordinates = f'redirect "{path.resolve()}"', {}
    else:
        script = path.read_text().rpartition("buscoords")[0]
        rows = [row.split(",") for row in path.with_name(f"{path.stem}_xy.csv").read_text().split()]
        coordinates = {bus: (float(x), float(y)) for bus, x, y in rows}
    with compiled(script) as dss:
        settle(dss)
        fields = electrical_fields(dss, substation, secondaries)
    return Feeder(
        name=path.stem.lower(),
        digest=sha256(repr((script, substation, secondaries)).encode()).hexdigest(),
        coordinates=coordinates,
        script=script,
        default_budget=budget,
        default_faults=faults,
        **fields,
    )
