"""`pmubench locate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pmubench.cli import shared
from pmubench.errors import InputError, listed

if TYPE_CHECKING:
    from pmubench.locators.located import LocatedEvent
    from pmubench.recorders import ChannelMap


def locate(
    model: Annotated[Path, Argument(help="A model file from `pmubench train`.")],
    recordings: Annotated[list[Path], Argument(help="CSV or COMTRADE files, or folders of them.")],
    channels: Annotated[
        Path | None, Option(metavar="FILE", help="A channel map: which sensor each channel belongs to.")
    ] = None,
    open: shared.Open = None,
    close: shared.Close = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write a row for each fault: located.csv or located.geojson."),
    ] = None,
    crs: Annotated[
        str | None,
        Option(
            metavar="CODE", help="The system of the feeder's coordinates, such as EPSG:32617, for degrees."
        ),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw one recording and its stretches: .png, .svg or .pdf.")
    ] = None,
    locator: Annotated[
        str | None, Option(metavar="MODULE:NAME", help="The class of an outside locator that the file holds.")
    ] = None,
    json: shared.Json = False,
) -> None:
    """Find the faults in recordings, and the stretches of line to patrol."""
    from pmubench.locators.located_files import write_located
    from pmubench.locators.locating import Locating
    from pmubench.locators.model import read_model

    _check_outputs(out, crs, plot)
    with shared.working():
        locating = Locating(
            read_model(model, locator), channels=channels, open=open or (), close=close or (), crs=crs
        )
        events = _events(recordings, locating.channel_map, one=plot is not None)
        located = locating.events(events)
    single = len(located) == 1 and not any(path.is_dir() for path in recordings)
    if (single or plot) and located[0].error:
        raise InputError(located[0].error)
    if out:
        write_located(out, located)
        print(f"Wrote a row for each fault to {out}", file=sys.stderr)
    if plot:
        from pmubench.cli.locate_plot import write_plot

        write_plot(plot, locating, located[0])
        print(f"Drew the event in {plot}", file=sys.stderr)
    _show(located, single, json, written=out is not None, makes_map=crs is not None)
    if all(event.error for event in located):
        raise InputError(f"None of the recordings could be read. The first: {located[0].error}")


def _check_outputs(out: Path | None, crs: str | None, plot: Path | None) -> None:
    from pmubench.locators.located_files import FAULT_MAP, FAULT_TABLE
    from pmubench.storage import check_output

    if out and check_output(out, FAULT_TABLE, FAULT_MAP) is FAULT_MAP and crs is None:
        raise InputError(
            "GeoJSON needs longitude and latitude. Name the system of the feeder's coordinates, as in "
            "--crs EPSG:32617, or --crs EPSG:4326 if they are degrees. If they are a drawing's, write a .csv."
        )
    if plot:
        from pmubench.cli.locate_plot import EVENT_PICTURE

        check_output(plot, EVENT_PICTURE)


def _events(recordings: list[Path], channel_map: "ChannelMap | None", one: bool) -> list[tuple[Path, ...]]:
    from pmubench.locators.located_files import FAULT_TABLE
    from pmubench.recorders import group_events

    # An earlier run may have left its table among the recordings.
    events = [files for files in group_events(recordings, channel_map) if not FAULT_TABLE.describes(files[0])]
    if not events:
        names = listed([str(path) for path in recordings])
        raise InputError(f"There is no recording in {names}. Give CSV or COMTRADE files, or their folder.")
    if one and len(events) > 1:
        raise InputError(f"--plot draws one event, and these are {len(events):,}. Give the files of one.")
    return events


def _show(events: list["LocatedEvent"], single: bool, json: bool, written: bool, makes_map: bool) -> None:
    from pmubench.cli import locate_text

    if json:
        flat = [{"files": each.files, "error": each.error, **dict(each.located or {})} for each in events]
        shared.print_json(events[0].located if single else flat)
    elif single:
        locate_text.print_faults(events[0].faults)
    else:
        locate_text.print_summary(events, with_rows=not written, makes_map=makes_map)
