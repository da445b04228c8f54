"""`pmubench inspect RECORDING`, on files written here and on real devices' files."""

import tomllib

import numpy as np
import pytest

from pmubench.recorders import read_channel_map, read_frames

SECONDS = np.arange(960) / 1920


@pytest.fixture
def recordings(public_feeders):
    folder = public_feeders.parent / "recordings"
    if not folder.is_dir():
        pytest.skip("There are no recordings beside the public feeders.")
    return folder


def test_it_lists_the_channels_and_the_fault(command, relay):
    channels, _ = relay.three_phases(SECONDS, amperes=100)
    during = (SECONDS >= 0.2) & (SECONDS < 0.3)
    channels["IB,B,A"] *= np.where(during, 30, 1)
    channels["VB,B,kV"] = channels.pop("VB,B,V") * np.where(during, 0.6, 1) / 1000
    path = relay.write(channels, 1920, ratio=60)

    facts = command("inspect", path, "--json").json
    listed = {each["name"]: (each["unit"], each["rms"]) for each in facts["channels"]}
    assert (listed["IB"], listed["VB"]) == (("A", pytest.approx(100)), ("V", pytest.approx(7200)))
    (fault,) = facts["faults"]
    assert (fault["phases"], fault["amperes"]) == ("B", pytest.approx(3000, rel=1e-3))
    assert fault["onset"] == pytest.approx(0.2, abs=0.004)  # from the first sample
    assert "Fault at 2025-03-01T14:05:00.3" in command("inspect", path).out


def test_its_map_keeps_names_as_text_and_never_replaces_one(command, relay, tmp_path):
    names = ['a" = "848.va"\\ #', "[channels]\x1b[2J\x7f", "IA", "IA"]
    channels = {f"{name},{'x' * n},A": relay.sine(5, SECONDS) for n, name in enumerate(names)}
    path = relay.write(channels, 1920)
    done = command("inspect", path, "--write-map", "map.toml")
    assert (done.status, "\x1b" in done.out) == (0, False)
    written = (tmp_path / "map.toml").read_text()
    assert tomllib.loads(written) == {"channels": {names[0]: "", names[1]: "", "IA": "ia", "IA #2": "ia"}}

    filled = written.replace('"IA #2" = "ia"', '"IA #2" = "line.l3.ia"')
    (tmp_path / "map.toml").write_text(filled)
    frames = read_frames(path, read_channel_map(tmp_path / "map.toml"))
    assert ([each.name for each in frames.channels], frames.notes) == (["ia", "line.l3.ia"], ())
    assert command("inspect", path, "--write-map", "map.toml").status == 2
    assert (tmp_path / "map.toml").read_text() == filled


def test_a_table_with_unknown_names_is_listed_with_a_pointer_to_the_map(command, tmp_path):
    (tmp_path / "event.csv").write_text("Export\nTime;Spannung 1 (kV);Winkel 1 (deg)\n0;7,2;5\n0,02;7,3;5\n")
    facts = command("inspect", "event.csv", "--json").json
    assert [tuple(each.values()) for each in facts["channels"]] == [
        ("Spannung 1 (kV)", "V", pytest.approx(7200), None),
        ("Winkel 1 (deg)", "deg", None, None),
    ]
    assert "--write-map" in facts["notes"][0]


@pytest.mark.parametrize(
    ("file", "name", "rms"),
    [
        ("sepam.CFG", "U21", 2227),
        ("ion.CFG", "U1", 349.1),
        ("psl603.cfg", "1-Ia", 1.494),
        ("standard-example.cff", "IA", 17_715),
    ],
)
def test_real_devices_files_give_their_listed_values(command, recordings, file, name, rms):
    channels = command("inspect", recordings / "comtrade" / file, "--json").json["channels"]
    assert {each["name"]: each["rms"] for each in channels}[name] == pytest.approx(rms, rel=1e-3)


def test_a_file_with_stamps_alone_agrees_with_a_fourier_transform_of_its_bytes(command, recordings):
    """The 122.8 A listed with this file comes from taking 17 of its samples for a cycle, which has 16."""
    counts = np.fromfile(recordings / "comtrade" / "ge-c60.dat", "<i2").reshape(-1, 32)[:16, 4]
    amperes = abs(np.fft.rfft(counts * 0.001953 * 1000)[1]) * 2**0.5 / 16
    first = command("inspect", recordings / "comtrade" / "ge-c60.cfg", "--json").json["channels"][0]
    assert (first["name"], first["rms"]) == ("F1-IA", pytest.approx(amperes, rel=1e-3))


def test_another_simulators_fault_is_steady_within_a_tenth_of_a_percent(recordings):
    folder = recordings / "pnnl-ieee123"
    frames = read_frames(folder / "f1_1b274run.cfg", read_channel_map(folder / "channels.toml"))
    amperes = frames.values[frames.seconds > 0.165, 4]  # while its offset is still large
    assert (frames.channels[4].name, abs(amperes / amperes[-1] - 1).max() < 1e-3) == ("150.ib", True)
