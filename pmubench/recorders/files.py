"""From the files of one event to its frames."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

from pmubench.errors import InputError, listed
from pmubench.recorders.assembly import assembled
from pmubench.recorders.channel_map import ChannelMap
from pmubench.recorders.comtrade_files import COMTRADE_ENDINGS, beside, read_comtrade
from pmubench.recorders.csv_files import read_csv
from pmubench.recorders.frames import Frames
from pmubench.recorders.joining import joined
from pmubench.recorders.meanings import Meanings, holds_waveforms, meanings_of, overlooked
from pmubench.recorders.names import plain
from pmubench.recorders.phasor_filter import clear_line_frequency
from pmubench.recorders.traces import DeviceFile

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]  # the file or files of one event

_BESIDE_A_CFG = (".dat", ".hdr", ".inf")


def read_frames(paths: Paths, channel_map: ChannelMap | None = None, hertz: float | None = None) -> Frames:
    """The frames in one file, or in the files that several devices wrote of one event.

    `hertz` is the feeder's nominal frequency, if there is a feeder.
    """
    channel_map = channel_map or ChannelMap()
    files: dict[Path, Frames] = {}
    absent = {plain(name): name for name in channel_map.channels}  # until a file is seen to have it
    for typed in file_names(paths):
        path = recording_of(Path(typed))
        with naming(path):
            file = read_device_file(path, channel_map)
            files[path] = _frames_of(file, channel_map, hertz)
        for section in channel_map.sections(path, file.device):
            absent |= {plain(name): name for name in channel_map.devices[section]}
        for trace in file.traces:
            absent.pop(plain(trace.key), None)
    if not files:
        raise InputError("No recording was given.")
    frames = joined(files) if len(files) > 1 else files[path]
    if absent:
        note = f"The channel map lists {listed(list(map(repr, absent.values())))}, which the recording lacks."
        frames = replace(frames, notes=(*frames.notes, note))
    return frames


def _frames_of(file: DeviceFile, channel_map: ChannelMap, hertz: float | None) -> Frames:
    entries = channel_map.entries(file.path, file.device)
    meanings = meanings_of(file, entries)
    nominal = line_frequency(file, meanings, channel_map.frequency or hertz)
    return assembled(file, meanings, overlooked(file, meanings, entries), nominal)


def file_names(paths: Paths) -> list[str]:
    return [fspath(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]


def recording_of(path: Path) -> Path:
    """The .cfg file for any other file of a COMTRADE recording; otherwise the file itself."""
    if path.suffix.lower() in _BESIDE_A_CFG and path.is_file() and (cfg := beside(path, ".cfg")).is_file():
        return cfg
    return path


def read_device_file(path: Path, channel_map: ChannelMap) -> DeviceFile:
    return (read_comtrade if path.suffix.lower() in COMTRADE_ENDINGS else read_csv)(path, channel_map)


def line_frequency(file: DeviceFile, meanings: Meanings, expected: float | None) -> float:
    """The nominal frequency. Converters often state a wrong one, so the waveforms themselves come first."""
    shown = None
    if holds_waveforms(file, meanings):
        shown = clear_line_frequency(file.seconds, [trace.values for trace in meanings])
    if shown and expected in (50, 60) and shown != expected:
        raise InputError(
            f"Its waveforms are of {shown:g} Hz, and not of {expected:g} Hz. Check that it is this feeder's, "
            "and any frequency in the channel map."
        )
    stated = file.hertz if file.hertz and 10 <= file.hertz <= 1000 else 60.0
    return expected or shown or next((usual for usual in (50.0, 60.0) if abs(stated - usual) < 3), stated)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Around the reading of a file, so that every error names it."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
