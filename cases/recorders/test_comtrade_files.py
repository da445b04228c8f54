"""COMTRADE files as relays write them."""

import time
import tracemalloc
from datetime import timedelta

import numpy as np
import pytest

from pmubench.errors import InputError
from pmubench.recorders import group_events, read_frames

RATE = 1920
SECONDS = np.arange(384) / RATE
SUBSTATION = ["va", "vb", "vc", "ia", "ib", "ic"]


def names(frames):
    return [channel.name for channel in frames.channels]


def error(frames, phasors):
    return np.max(abs(frames.values / phasors - 1))


@pytest.mark.parametrize(
    ("year", "kind", "name"),
    [
        ("1991", "ASCII", "event.cfg"),
        ("1991", "BINARY", "event.cfg"),
        ("1999", "ASCII", "event.CFG"),
        ("1999", "BINARY", "event.Cfg"),
        ("2013", "BINARY32", "event.cfg"),
        ("2013", "FLOAT32", "event.cfg"),
        ("2013", "ASCII", "event.cff"),
        ("2013", "BINARY", "event.cff"),
    ],
)
def test_every_revision_and_data_type_gives_the_phasors_and_the_clock(relay, year, kind, name):
    channels, phasors = relay.three_phases(SECONDS)
    status = {"Trip": SECONDS > 0.1}
    frames = read_frames(relay.write(channels, RATE, name, kind, year, ending=".DAT", status=status))
    assert (names(frames), frames.notes) == (SUBSTATION, ())
    assert error(frames, phasors) < 1e-4
    assert frames.clock(0).startswith("2025-03-01T14:05:00.123")  # the first sample
    assert frames.clock(frames.seconds[0]).startswith("2025-03-01T14:05:00.135")  # the first window's middle


def test_secondary_values_and_kilo_units_become_primary_volts_and_amperes(relay):
    channels, phasors = relay.three_phases(SECONDS)
    in_kilo = {f"{name[:-1]}k{name[-1]}": values / 1000 for name, values in channels.items()}
    assert error(read_frames(relay.write(in_kilo, RATE, ratio=120)), phasors) < 1e-4


def test_sections_at_several_rates_are_one_stream_and_slow_ones_are_skipped(relay):
    seconds = np.cumsum(np.repeat([1 / 3840, 1 / 960, 1 / 10, 1 / 1920], [300, 100, 3, 200])) - 1 / 3840
    channels, phasors = relay.three_phases(seconds)
    frames = read_frames(relay.write(channels, [(3840, 300), (960, 400), (10, 403), (1920, 603)]))
    assert np.quantile(abs(frames.values / phasors - 1), 0.95) < 1e-4
    assert error(frames, phasors) < 1e-3
    assert np.diff(frames.seconds).max() == pytest.approx(0.3 + frames.window_seconds, abs=0.005)


def test_each_rates_own_count_may_stand_for_its_last_sample(relay):
    channels, phasors = relay.three_phases(np.cumsum(np.repeat([1 / 3840, 1 / 960], [300, 100])) - 1 / 3840)
    assert error(read_frames(relay.write(channels, [(3840, 300), (960, 100)])), phasors) < 1e-4


def test_stamps_serve_where_the_rate_follows_the_frequency(relay):
    seconds = np.arange(400) / (16 * 59.7)
    channels, phasors = relay.three_phases(seconds, hertz=59.7)
    frames = read_frames(relay.write(channels, seconds, kind="BINARY"))
    drift = np.exp(-2j * np.pi * 0.3 * (frames.seconds + frames.start.microsecond / 1e6))
    assert error(frames, phasors * drift[:, None]) < 3e-4


def test_a_channels_skew_is_taken_out(relay):
    channels, phasors = relay.three_phases(SECONDS)
    channels["IC,C,A"] = relay.sine(phasors[5], SECONDS + 200e-6)
    assert error(read_frames(relay.write(channels, RATE, skews={"IC": 200})), phasors) < 1e-4


@pytest.mark.parametrize("kind", ["ASCII", "BINARY", "BINARY32", "FLOAT32", "empty", "999999"])
def test_a_value_marked_as_missing_is_a_gap_and_no_spike(relay, kind):
    channels, phasors = relay.three_phases(SECONDS)
    channels["IC,C,A"][200] = np.nan
    path = relay.write(channels, RATE, kind=kind if kind.isupper() else "ASCII")
    if not kind.isupper():
        dat = path.with_suffix(".dat")
        dat.write_bytes(dat.read_bytes().replace(b",99999", b"," if kind == "empty" else b", 999999"))
    values = read_frames(path).values
    assert np.isnan(values).any(axis=0).tolist() == [False] * 5 + [True]
    assert np.nanmax(abs(values / phasors - 1)) < 1e-3


@pytest.mark.parametrize("encoding", ["cp1252", "gb18030", "utf-8-sig", "utf-16"])
def test_the_texts_encoding_does_not_matter(relay, encoding):
    channels, phasors = relay.three_phases(SECONDS)
    path = relay.write(channels, RATE, device="Süd é,Relais", encoding=encoding)
    assert error(read_frames(path), phasors) < 1e-4


def test_cyrillic_units_are_read(relay):
    volts = {"Ua,,\u043a\u0412": relay.sine(6, SECONDS)}
    path = relay.write(volts, RATE, device="Подстанция Северная,Терминал", encoding="cp1251")
    assert error(read_frames(path), 6000) < 1e-4


@pytest.mark.parametrize(
    "spelling",
    [
        "F{n}-{q}{p},,{u}",
        "{n}-{q}{p},,{u}",
        "{e}{k},,{u}",
        "{e}L{k},,{u}",
        "LINE 7 {q}{p}W,,{u}",
        "input {n},{p},{u}",
        "{q}{p},,",
    ],
)
def test_ordinary_names_and_fields_mean_the_substation(relay, spelling):
    channels, phasors = relay.three_phases(SECONDS)
    respelt = {
        spelling.format(n=n + 1, q=name[0], p=name[1], e="UI"[n // 3], k=n % 3 + 1, u=name[-1]): values
        for n, (name, values) in enumerate(channels.items())
    }
    frames = read_frames(relay.write(respelt | {"IN,N,A": SECONDS, "FREQ,,Hz": SECONDS}, RATE))
    assert (names(frames), error(frames, phasors) < 1e-4) == (SUBSTATION, True)
    assert [note.split(". ")[0] for note in frames.notes] == [
        "These look like channels, but are not used: 'IN'"
    ]


def test_two_sets_of_currents_are_not_guessed_between(relay):
    channels, _ = relay.three_phases(SECONDS)
    frames = read_frames(relay.write(channels | {"IA,,A": SECONDS - 0.1}, RATE))
    assert "'IA' and 'IA #2'" in frames.channels[3].problem


def test_unknown_names_get_an_error_that_points_to_the_map(relay):
    with pytest.raises(InputError, match=r"event.cfg: .*'CH1'.*--channels.*pmubench inspect"):
        read_frames(relay.write({"CH1,,V": relay.sine(1, SECONDS)}, RATE))


def test_a_map_gives_each_channel_its_place_scale_polarity_and_unit(relay, mapped):
    wave = relay.sine(2j, SECONDS)
    channels = {"CH  1,,V": wave, "CH2,,V": wave, "CH3,,": wave, "IB,B,A": wave}
    path = relay.write(channels, RATE, hertz=50, status={"Trip": SECONDS * 0, "Flag": SECONDS > 0.1})
    channel_map = mapped("""frequency = 60
        [channels]
        "ch 1" = "848.va"
        CH2 = { channel = "line.l16.ia", unit = "A", scale = 100, polarity = -1 }
        CH3 = { channel = "848.vb", unit = "kV" }
        Flag = "line.l8.fa"
        CH9 = "848.vc"
    """)
    frames = read_frames(path, channel_map)
    assert names(frames) == ["848.va", "line.l16.ia", "848.vb", "line.l8.fa"]
    assert frames.values[[0, -1]] == pytest.approx(
        np.array([[2j, -200j, 2000j, 0], [2j, -200j, 2000j, 1]]), rel=1e-4
    )
    assert ("'IB'" in frames.notes[0], "lists 'CH9'" in frames.notes[1]) == (True, True)


def test_a_map_may_correct_one_channel_and_leave_the_names_be(relay, mapped):
    channels, phasors = relay.three_phases(SECONDS)
    frames = read_frames(relay.write(channels, RATE), mapped("channels.IB.polarity = -1"))
    assert error(frames, phasors * [1, 1, 1, 1, -1, 1]) < 1e-4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('channels.IA = "848.xa"', "848.xa.*Write a channel such as"),
        ('channels.IA.unit = "W"', "Choose from V, kV"),
        ("channels.IA.polarity = 2", "1 or -1"),
        ("channels.IA.scael = 2", "scael"),
    ],
)
def test_a_bad_map_is_refused(mapped, text, message):
    with pytest.raises(InputError, match=f"map.toml: .*{message}"):
        mapped(text)


def test_the_waveforms_overrule_a_stated_frequency_but_not_the_feeders(relay):
    channels, phasors = relay.three_phases(SECONDS)
    path = relay.write(channels, RATE, hertz=50)
    assert error(read_frames(path), phasors) < 1e-4
    with pytest.raises(InputError, match="of 60 Hz, and not of 50 Hz"):
        read_frames(path, hertz=50)


@pytest.mark.parametrize(("spelt", "share"), [("VAB VBC 3V0", 1), ("U21 U32 Vo", 1), ("UL12 UL23 U0", 1 / 3)])
def test_line_to_line_voltages_with_a_residual_become_voltages_to_ground(relay, spelt, share):
    a, b, c = phasors = np.array([3000, 7500 * np.exp(-2.2j), 7400 * np.exp(2.1j)])
    waves = [relay.sine(phasor, SECONDS) for phasor in (a - b, b - c, (a + b + c) * share)]
    channels = {f"{name},,V": wave for name, wave in zip(spelt.split(), waves, strict=True)}
    frames = read_frames(relay.write(channels, RATE))
    assert (names(frames), error(frames, phasors) < 1e-4) == (SUBSTATION[:3], True)
    channels.popitem()
    assert "residual" in read_frames(relay.write(channels, RATE)).channels[0].problem


@pytest.mark.parametrize("spelt", [("848:VA Mag,,kV", "848:VA Ang,,deg"), ("848.va,Am,kV", "848.va,Aa,deg")])
def test_a_file_of_phasors_is_taken_as_it_is(relay, spelt):
    channels = dict(zip(spelt, [np.linspace(7, 8, 30), np.full(30, -90.0)], strict=True))
    frames = read_frames(relay.write(channels, 30))
    assert (names(frames), frames.window_seconds) == (["848.va"], None)
    assert frames.values[:, 0] == pytest.approx(-1j * np.linspace(7000, 8000, 30), rel=1e-6)
    assert frames.seconds == pytest.approx(np.arange(30) / 30)


def two_devices(relay, name="", later=0.0):
    """A relay at the substation, and one at 848 with another rate, start and time zone."""
    relay.start += timedelta(seconds=later)
    channels, phasors = relay.three_phases(SECONDS)
    first = relay.write(channels, RATE, f"sub{name}.cfg", year="2013")
    relay.start += timedelta(hours=-5, seconds=0.031_7)
    channels, remote = relay.three_phases(np.arange(1000) / 5000, volts=7000 * np.exp(-0.05j))
    voltages = dict(list(channels.items())[:3])
    second = relay.write(voltages, 5000, f"pole{name}.cff", year="2013", device="Pole 7,Meter", zone="-5")
    relay.start -= timedelta(hours=-5, seconds=0.031_7 + later)
    return (first, second), np.append(phasors, remote[:3])


REMOTE = '[devices."pole *"]\nVA = "848.va"\nVB = "848.vb"\nVC = "848.vc"'


def test_devices_are_aligned_by_their_clocks(relay, mapped):
    paths, phasors = two_devices(relay)
    frames = read_frames(paths, mapped(REMOTE))
    assert names(frames) == [*SUBSTATION, "848.va", "848.vb", "848.vc"]
    assert np.nanmax(abs(frames.values / phasors - 1)) < 1e-4
    assert np.diff(frames.seconds) == pytest.approx(1 / 480, abs=2e-6)
    first_remote = frames.seconds[np.isfinite(frames.values[:, 6])][0]
    assert first_remote == pytest.approx(0.0317 + frames.window_seconds / 2, abs=1.5 / 480)


def test_files_that_cannot_be_one_event_are_refused(relay, mapped):
    (first, second), _ = two_devices(relay)
    with pytest.raises(InputError, match=r"also gives va.*devices.NAME"):
        read_frames([first, second])
    (_, second), _ = two_devices(relay, "2", later=60)
    with pytest.raises(InputError, match=r"starts 59\.8.* s after the other files end"):
        read_frames([first, second], mapped(REMOTE))


def test_a_folders_files_are_grouped_by_device_and_time(relay, tmp_path):
    two_devices(relay, "1")
    two_devices(relay, "2", later=60)
    relay.write(relay.three_phases(SECONDS)[0], RATE, "twin.cfg", year="2013")
    (tmp_path / "broken.cfg").write_text("no")
    (tmp_path / "notes.txt").write_text("Storm")
    events = [[path.name for path in event] for event in group_events([tmp_path, tmp_path / "sub1.dat"])]
    assert events == [["broken.cfg"], ["pole1.cff", "sub1.cfg"], ["pole2.cff", "sub2.cfg"], ["twin.cfg"]]


@pytest.mark.parametrize("kind", ["ASCII", "BINARY"])
@pytest.mark.parametrize(
    ("ending", "damage", "message"),
    [
        (
            ".dat",
            lambda data: data[: len(data) // 2],
            "cut short: .* claims 384 samples, and event.dat holds 19",
        ),
        (".cfg", lambda data: data.replace(b"1920,384", b"1920,9000000000"), "claims 9,000,000,000 samples"),
        (".cfg", lambda data: data.replace(b"6,6A", b"6,6000000000A"), "no COMTRADE configuration"),
        (".cfg", lambda data: data[:200], "cut short, or is no COMTRADE configuration"),
        (".cfg", lambda data: data.replace(b"1920,384", b"1920,20"), "under 1.25 cycles"),
        (".cfg", lambda data: data.replace(b"1920,384", b"0,384"), "no sample rate"),
    ],
)
def test_a_damaged_recording_is_refused_at_once(relay, kind, ending, damage, message):
    path = relay.write(relay.three_phases(SECONDS)[0], RATE, kind=kind)
    path.with_suffix(ending).write_bytes(damage(path.with_suffix(ending).read_bytes()))
    began = time.process_time()
    with pytest.raises(InputError, match=f"event.cfg: .*{message}"):
        read_frames(path)
    assert time.process_time() - began < 3


def test_a_missing_or_huge_data_file_is_refused(relay):
    path = relay.write(relay.three_phases(SECONDS)[0], RATE)
    with path.with_suffix(".dat").open("wb") as file:
        file.truncate(2**28 + 1)
    with pytest.raises(InputError, match="larger than the limit of 256 MB"):
        read_frames(path)
    path.with_suffix(".dat").unlink()
    with pytest.raises(InputError, match=r"no file .*event.dat"):
        read_frames(path)


@pytest.mark.filterwarnings("error")
def test_a_mangled_recording_is_read_or_refused(relay):
    path, rng = (
        relay.write(relay.three_phases(SECONDS[:99])[0], RATE, "a.cff", "ASCII", "2013"),
        np.random.default_rng(0),
    )
    fields, outcomes = path.read_bytes().replace(b"\r\n", b",\r\n,").split(b","), set()
    junk = [
        b"",
        b"0",
        b"-1",
        b"nan",
        b"inf",
        b"1e308",
        b"1e-300",
        b"x",
        b"99999999999999999999",
        b"\xff",
        b"1,2",
    ]
    for _ in range(200):
        mangled = list(fields)
        mangled[rng.integers(140)] = junk[rng.integers(len(junk))]
        path.write_bytes(b",".join(mangled).replace(b",\r\n,", b"\r\n"))
        try:
            outcomes.add(bool(np.isinf(read_frames(path).values).any()))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {False, "refused"}


@pytest.mark.full
def test_memory_stays_within_four_times_the_file(relay):
    channels, _ = relay.three_phases(np.arange(1_500_000) / 3840)
    path = relay.write(channels, 3840, kind="BINARY")
    read_frames(relay.write(relay.three_phases(SECONDS)[0], RATE, "warm.cfg"))
    tracemalloc.start()
    read_frames(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * path.with_suffix(".dat").stat().st_size
