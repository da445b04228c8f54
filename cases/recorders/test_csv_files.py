"""CSV files as PMU archives export them and people save them."""

import re
import tracemalloc
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from pmubench.errors import InputError
from pmubench.recorders import bus_named, group_events, read_frames
from pmubench.recorders.channel_map import ChannelMap
from pmubench.recorders.csv_files import read_header

SECONDS = np.arange(40) / 60
NAMES = ["800.va", "800.ia", "848.vb"]
PHASORS = np.outer(
    np.exp(0.3j * SECONDS) * (1 + SECONDS), [14_376.25, 31.9 * np.exp(-0.2j), 13_900 * np.exp(-2.1j)]
)
MIDNIGHT = datetime(2025, 1, 31, 23, 59, 59, 800_000)


def ours(bus, letter, phase, unit):
    return f"{bus}.{letter}{phase} magnitude ({unit})", f"{bus}.{letter}{phase} angle (deg)"


def table(headings=ours, time="time (s)", stamp="{:.6f}".format, seconds=SECONDS):
    names = [each for name in NAMES for each in headings(name[:3], *name[4:], "VA"[name[4] == "i"])]
    cells = np.stack([abs(PHASORS), np.angle(PHASORS, deg=True)], axis=2).reshape(len(PHASORS), -1)
    rows = [[stamp(second), *map("{:.6f}".format, row)] for second, row in zip(seconds, cells, strict=True)]
    return "".join(",".join(row) + "\n" for row in [[time, *names], *rows])


def clock(spelling, start=MIDNIGHT):
    return lambda second: (start + timedelta(seconds=second)).strftime(spelling)


@pytest.fixture
def read(tmp_path):
    def read(text, channel_map=None, encoding="utf-8"):
        (tmp_path / "event.csv").write_bytes(text.encode(encoding))
        return read_frames(tmp_path / "event.csv", channel_map)

    return read


def check(frames):
    found = [
        f"{bus_named(each.place, ['800', '848'])}.{each.quantity}{each.phase}" for each in frames.channels
    ]
    assert found == NAMES
    assert frames.values == pytest.approx(PHASORS, rel=1e-6)
    assert frames.seconds == pytest.approx(SECONDS, abs=5e-4)


@pytest.mark.parametrize(
    "spelling",
    [
        "{bus}:{q}{p}PM:Magnitude|{bus}:{q}{p}PM:Angle",
        "{bus}:{q}{p}:Magnitude|{bus}:{q}{p}:Angle",
        "{bus} {word}0 Magnitude {q}{p}|{bus} {word}0 Angle {q}{p}",
        "{bus}/{lc}{n}MAG|{bus}/{lc}{n}ANG",
        "PMU {bus}:{q}{p}M ({u})|PMU {bus}:{q}{p}A (°)",
        "{q}{p}_mag_{bus}_{u}|{q}{p}_ang_{bus}_deg",
        "bus {bus} {word} L{n} [{u}]|bus {bus} {word} L{n} [deg]",
    ],
)
def test_archives_headings_need_no_map(read, spelling):
    def headings(bus, letter, phase, unit):
        word, lc = ("Voltage", "L") if letter == "v" else ("Current", "C")
        fields = {"q": letter.upper(), "p": phase.upper(), "n": " abc".index(phase), "u": unit}
        return spelling.format(bus=bus, word=word, lc=lc, **fields).split("|")

    frames = read(table(headings), encoding="cp1252")
    check(frames)
    assert frames.notes == ()


@pytest.mark.parametrize(
    "parts", [("", ""), (" magnitude", " angle"), (" magnitude ({unit})", " angle (deg)")]
)
def test_a_map_names_any_other_heading(read, mapped, parts):
    def headings(bus, letter, phase, unit):
        return f"#{bus}{letter}{phase}-7 Magnitude", f"#{bus}{letter}{phase}-7 Angle"

    rows = [
        f'"{heading}" = "{name}{part.format(unit="VA"[name[4] == "i"])}"'
        for name in NAMES
        for heading, part in zip(headings(name[:3], *name[4:], ""), parts, strict=True)
    ]
    with pytest.raises(InputError, match=r"No header row with names like.*--channels.*inspect"):
        read(table(headings))
    check(read(table(headings), mapped("\n".join(["[channels]", *rows]))))


def test_a_polarity_on_both_columns_of_a_phasor_turns_it_once(read, mapped):
    entries = """[channels]
        "800.ia magnitude (A)" = { polarity = -1, scale = 2 }
        "800.ia angle (deg)" = { polarity = -1 }"""
    assert read(table(), mapped(entries)).values == pytest.approx(PHASORS * [1, -2, 1], rel=1e-6)


def test_reclosers_meters_and_indicators_have_their_spellings(read):
    frames = read(
        "time,line.l16.ia magnitude (A),line.l16.ia angle (deg),822.va magnitude (pu),line.l8.fa,line.l8.fb\n"
        "0,5,90,1.01,0,FALSE\n0.1,6,90,0.7,1,TRUE\n"
    )
    described = [(each.name, each.has_angle, each.per_unit) for each in frames.channels]
    assert described[:3] == [
        ("line.l16.ia", True, False),
        ("822.va", False, True),
        ("line.l8.fa", False, False),
    ]
    assert frames.values == pytest.approx(np.array([[5j, 1.01, 0, 0], [6j, 0.7, 1, 1]]))


def test_a_table_of_samples_is_taken_for_waveforms(read):
    seconds = np.arange(300) / 2000
    rows = [f"{second:.4f},{2**0.5 * 7.2 * np.cos(100 * np.pi * second - 1):.5f}\n" for second in seconds]
    frames = read("".join(["t,VA (kV)\n", *rows]))
    assert (frames.hertz, frames.values) == (50, pytest.approx(7200 * np.exp(-1j), rel=1e-4))


def test_only_a_column_that_looks_like_a_channel_gets_a_note(read):
    text = re.sub(r"(?m)(?<=\d)$", ",60.01,OK,7,8", table())
    frames = read(text.replace("\n", ",f (Hz),status,848 V1 magnitude (V),Spannung 3 (kV)\n", 1))
    check(frames)
    assert "not used: '848 V1 magnitude (V)', 'Spannung 3 (kV)'." in frames.notes[0]


def counted(epoch, per_second):
    first = (MIDNIGHT - epoch) // timedelta(microseconds=1) * per_second // 10**6
    return lambda second: str(first + round(second * per_second))


def soc_and_fracsec(base, first=0.8, flags=0):
    def stamp(second):
        whole, frame = divmod(round((first + second) * 60), 60)
        fraction = f"{frame / 60:.6f}" if base == 1 else round(frame / 60 * base) + flags
        return f"{int(MIDNIGHT.replace(tzinfo=UTC).timestamp()) + whole},{fraction}"

    return stamp


FULL, UNIX = "2025-01-31T23:59:59.800", datetime(1970, 1, 1)


@pytest.mark.parametrize(
    ("heading", "stamp", "start"),
    [
        ("Timestamp", clock("%Y-%m-%dT%H:%M:%S.%f+01:00"), f"{FULL}+01:00"),
        ("Time (UTC)", clock("%d/%m/%Y %H:%M:%S.%f"), FULL),
        ("when", clock("%m/%d/%y %I:%M:%S.%f %p"), FULL),
        ("Zeit", clock('"%d. %b %Y, %H:%M:%S,%f"'), FULL),
        ("time", clock("%Y/%m/%d %H:%M:%S:%f CET"), FULL),
        ("Date,Time", clock("%d.%m.%Y,%H:%M:%S.%f"), FULL),
        ("Date,Time", clock("%Y%m%d,%H:%M:%S.%f"), FULL),
        ("time", clock("%Y%m%dT%H%M%S.%fZ"), f"{FULL}+00:00"),
        ("time", clock("%Y-%m-%d %H.%M.%S.%f"), FULL),
        ("time", clock("%H:%M:%S.%f"), FULL[11:]),
        ("time", clock("%d Dezember %Y %H:%M:%S.%f"), FULL[11:]),
        ("time", clock("%M:%S.%f"), None),
        ("time (ms)", lambda second: f"{second * 1000:.0f}", None),
        ("epoch", counted(UNIX, 10**3), f"{FULL}+00:00"),
        ("time", counted(UNIX, 10**9), f"{FULL}+00:00"),
        ("Timestamp", counted(datetime.min, 10**7), FULL),
        ("time", lambda second: f"{45_689 + (second - 0.2) / 86_400:.10f}", FULL),
        ("SOC,FRACSEC", soc_and_fracsec(10**6), f"{FULL}+00:00"),
        ("SOC,FRACSEC", soc_and_fracsec(2**24), f"{FULL}+00:00"),
        ("SOC,FRACSEC", soc_and_fracsec(720), f"{FULL}+00:00"),
        ("SOC,FRACSEC", soc_and_fracsec(1), f"{FULL}+00:00"),
        ("SOC,FRACSEC", soc_and_fracsec(10**6, first=0.1, flags=5 << 24), "2025-01-31T23:59:59.100+00:00"),
        ("SOC,FRACSEC", soc_and_fracsec(2**24, first=0.1), "2025-01-31T23:59:59.100+00:00"),
    ],
)
def test_any_spelling_of_the_time_gives_the_seconds_and_the_clock(read, heading, stamp, start):
    frames = read(table(time=heading, stamp=stamp))
    check(frames)
    assert frames.clock(0) == start


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d %H:%M:%S.%f", "%d/%m/%Y %H:%M:%S.%f", "%b %d, %Y %H:%M:%S.%f"]
)
def test_rows_more_than_half_a_day_apart_keep_their_order(read, spelling):
    seconds = SECONDS + np.repeat([0, 13 * 3600], 20)
    frames = read(table(stamp=clock(f'"{spelling}"', datetime(2025, 3, 12, 20)), seconds=seconds))
    assert frames.values == pytest.approx(PHASORS, rel=1e-6)
    assert frames.clock(frames.seconds[20]) == "2025-03-13T09:00:00.333"


def test_a_date_with_two_readings_is_not_guessed(read, mapped):
    text = table(stamp=clock("%d/%m/%Y %H:%M:%S.%f", datetime(2025, 3, 1, 14, 5)))
    assert (read(text).clock(0), "01/03/2025 can be read in two ways" in read(text).notes[0]) == (
        "14:05:00.000",
        True,
    )
    assert read(text, mapped("day_first = true")).clock(0) == "2025-03-01T14:05:00.000"
    assert read(text, mapped("day_first = false")).clock(0) == "2025-01-03T14:05:00.000"
    with pytest.raises(InputError, match="order of its rows depends on whether the day or the month"):
        read(text.replace("01/03/2025", "02/02/2025", 20))


def body(change):
    """Apply `change` below the header."""
    return lambda text: text.partition("\n")[0] + "\n" + change(text.partition("\n")[2])


def units_below(text):
    header, _, rows = text.partition("\n")
    return "\n".join([re.sub(r" \(\w+\)", "", header), ",".join(re.findall(r"\((\w+)\)", header)), rows])


SAVED_AS = {
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", " | "),
    "spaces": lambda text: text.replace(" ", "_").replace(",", "   "),
    "decimal commas": lambda text: body(lambda rows: rows.replace(".", ","))(text.replace(",", ";")),
    "quoted decimal commas": body(lambda rows: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', rows)),
    "thousands": body(lambda rows: re.sub(r"(\d+)(\d{3}\.\d+)", r'"\1,\2"', rows)),
    "typographic minus": body(lambda rows: rows.replace("-", "\u2212")),
    "upper case": str.upper,
    "line ends and blank rows": lambda text: text.replace("\n", "\r\n,,,\r\n\r\n"),
    "carriage returns": lambda text: text.replace("\n", "\r"),
    "trailing separators": body(lambda rows: rows.replace("\n", ",,,\n")),
    "title and footer": lambda text: f'Event 17, 6" main\nExported 2025-03-01 10:00:00\n\n{text}End,,\n',
    "units in a second row": units_below,
    "a total": lambda text: text + "Total" + ",1" * 6,
    "full-width brackets": lambda text: text.replace("(", "\uff08").replace(")", "\uff09"),
    "newest first": body(lambda rows: "\n".join(rows.split("\n")[::-1])),
    "pasted twice": lambda text: text * 2,
    "cut off": lambda text: text + "0.666667,14",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_way_it_was_saved_does_not_matter(read, form):
    check(read(SAVED_AS[form](table()), encoding="utf-16" if form == "tabs" else "utf-8-sig"))


@pytest.mark.parametrize("mark", ["", "NaN", "#N/A", "#VALUE!", "-", "null", "3.4e38"])
def test_a_missing_value_is_nan(read, mark):
    values = read(re.sub(r"(?m)^(0\.050000),[^,]*", rf"\1,{mark}", table())).values
    assert np.argwhere(np.isnan(values)).tolist() == [[3, 0]]


@pytest.mark.parametrize(
    ("pattern", "new", "message"),
    [
        (r"time \(s\)", "x", "no time column"),
        (r"(?m)^0\.\d+", "0", "same time as another"),
        (r"(?m)^0\.050000", "ca 1", "Line 5 has 'ca 1' under 'time"),
        (r"(?m)^0\.050000", "0,05", "Line 5 has 8 cells"),
        (r"(?m)^0\.050000", '"0.05', "unclosed quote"),
        (r"(?s)\n.*", "\n", "no rows of numbers"),
        (r"(?s).*", "", "No header row"),
        (
            r"(?s)\n.*",
            '\n1,"14,376",1,1,1,1,1\n',
            "whether a comma, as in 14,376, marks thousands or decimals",
        ),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(read, pattern, new, message):
    with pytest.raises(InputError, match=f"event.csv: .*{message}"):
        read(re.sub(pattern, new, table()))


@pytest.mark.parametrize(
    ("pattern", "new", "problem"),
    [
        (r"800.ia angle", "800.va angle", "Two columns give the angle of 800.va"),
        (r"800.va magnitude", "spare", "800.va has only its angle column"),
        (r" \(V\)", "", "'800.va magnitude' has no unit"),
        (r"\(V\)", "(A)", "a unit that does not fit"),
        (r"(?m)^(0\.050000),[^,]*", r"\1,high", "Line 5 has 'high' under '800.va magnitude"),
    ],
)
def test_a_bad_channel_says_why_and_spoils_no_other(read, pattern, new, problem):
    frames = read(re.sub(pattern, new, table(), count=1))
    assert problem in frames.channels[0].problem
    assert np.isnan(frames.values[:, 0]).all()
    assert frames.values[:, 2] == pytest.approx(PHASORS[:, 2], rel=1e-6)


def test_one_file_from_each_pmu_is_one_event_and_a_copy_is_another(tmp_path):
    rows = [row.split(",") for row in table(stamp=clock("%Y-%m-%d %H:%M:%S.%f")).splitlines()]
    for name, kept in [("a", range(5)), ("b", [0, 5, 6]), ("copy", range(5))]:
        (tmp_path / f"{name}.csv").write_text("".join(",".join(row[i] for i in kept) + "\n" for row in rows))
    both, alone = group_events([tmp_path])
    check(read_frames(both))
    assert alone == (tmp_path / "copy.csv",)


@pytest.mark.full
def test_memory_stays_within_four_times_the_file(tmp_path, read):
    read(table())
    header, rows = table().split("\n", 1)
    cells = [row.partition(",")[2] for row in rows.splitlines()]
    with (tmp_path / "long.csv").open("w") as file:
        file.writelines([f"{header}\n", *(f"{n / 60:.4f},{cells[n % 40]}\n" for n in range(400_000))])
    tracemalloc.start()
    frames = read_frames(tmp_path / "long.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(frames.seconds), peak < 4 * (tmp_path / "long.csv").stat().st_size) == (400_000, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_a_symbol_in_a_heading_is_read_as_written(tmp_path, encoding):
    (tmp_path / "event.csv").write_bytes("t,VA\u222030°\n0,1\n1,2\n".encode(encoding))
    assert read_header(tmp_path / "event.csv", ChannelMap()).names == ["t", "VA\u222030°"]


def test_rows_may_spell_their_dates_in_different_ways(read):
    def stamp(second):
        return clock("%m/%d/%Y %H:%M:%S.%f" if second < 0.3 else "%b %d %Y %H:%M:%S.%f")(second)

    check(read(table(stamp=stamp)))
