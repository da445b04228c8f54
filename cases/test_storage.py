"""A failed write loses nothing, a bad file is named for what it is, and no file reaches outside itself."""

import errno
import subprocess
import sys

import h5py
import numpy as np
import pytest

from pmubench.errors import InputError
from pmubench.storage import atomic, reading, writing


@pytest.fixture
def stored(tmp_path):
    with writing(tmp_path / "a.h5", "events", 2) as file:
        file.create_dataset("values", data=np.arange(5000), fletcher32=True)
    return tmp_path / "a.h5"


def read(path, kind="events", newest=2):
    with reading(path, kind, newest) as file:
        return file["values"][()]


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left"), InputError)],
)
def test_an_interrupted_write_leaves_the_earlier_file_whole(stored, failure, raised):
    def overwrite():
        with atomic(stored) as temporary:
            temporary.write_text("half")
            raise failure

    with pytest.raises(raised):
        overwrite()
    assert list(stored.parent.iterdir()) == [stored]
    assert read(stored)[-1] == 4999


def test_running_out_of_room_inside_hdf5_is_an_input_error(stored):
    pytest.importorskip("resource")
    program = f"""
import resource, numpy
from pmubench import InputError
from pmubench.storage import writing
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    with writing({str(stored)!r}, "events", 2) as file:
        file.create_dataset("values", data=numpy.arange(10**5), chunks=True)
except InputError as error:
    print(error)
"""
    result = subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True, check=True)
    assert "Any earlier file is unchanged" in result.stdout
    assert (list(stored.parent.iterdir()), read(stored)[-1]) == ([stored], 4999)


def test_a_folder_is_never_replaced(tmp_path):
    with pytest.raises(InputError, match="folder"), atomic(tmp_path):
        pass


def test_a_wrong_kind_or_newer_format_is_named(stored):
    with pytest.raises(InputError, match=r"is a pmubench events file\. Give a pmubench model file"):
        read(stored, kind="model")
    with pytest.raises(InputError, match="format 2, and this pmubench reads up to 1"):
        read(stored, newest=1)
    with pytest.raises(InputError, match="There is no events file"):
        read(stored.with_name("b.h5"))
    h5py.File(stored, "w").close()
    with pytest.raises(InputError, match="not a pmubench file"):
        read(stored)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-100], lambda b: b"", lambda b: b"text", lambda b: b[:-900] + b"\xff" + b[-899:]]
)
def test_a_damaged_file_is_an_input_error(stored, damage):
    stored.write_bytes(damage(stored.read_bytes()))
    with pytest.raises(InputError, match="truncated or damaged"):
        read(stored)


@pytest.mark.parametrize(
    "unrelated", [RuntimeError("cannot cache function"), OSError(errno.EROFS, "Read-only")]
)
def test_an_unrelated_error_does_not_make_a_good_file_damaged(stored, unrelated):
    with pytest.raises(type(unrelated)) as raised, reading(stored, "events", 2):
        raise unrelated
    assert raised.value is unrelated


def external_link(file, other):
    file["deep/values"] = h5py.ExternalLink(str(other), "values")


def soft_link(file, other):
    file["deep/values"] = h5py.SoftLink("/values")


def second_name(file, other):
    file["again"] = file["values"]


def external_storage(file, other):
    file.create_dataset("deep/values", (10,), "u1", external=[(str(other), 0, 10)])


def virtual_dataset(file, other):
    layout = h5py.VirtualLayout((5000,), int)
    layout[:] = h5py.VirtualSource(str(other), "values", (5000,))
    file.create_virtual_dataset("deep/values", layout)


def vast_array(file, other):
    file.create_dataset("deep/values", (2**40, 2**20), complex, chunks=(1, 1))


def many_large_arrays(file, other):
    for index in range(100):
        file.create_dataset(f"deep/{index}", (2**24,), "u1", chunks=True)


def vast_chunk(file, other):
    file.create_dataset("deep/values", (1,), "u1", maxshape=(None,), chunks=(2**31,))


def another_filter(file, other):
    file.create_dataset("deep/values", data=np.arange(9), compression="lzf")


def strings_of_any_length(file, other):
    file["deep/values"] = ["a", "bc"]


@pytest.mark.parametrize(
    ("add", "reason"),
    [
        (external_link, "is a link"),
        (soft_link, "is a link"),
        (second_name, "is a link"),
        (external_storage, "from elsewhere"),
        (virtual_dataset, "from elsewhere"),
        (vast_array, "far more than it can hold"),
        (many_large_arrays, "far more than it can hold"),
        (vast_chunk, "far more than it can hold"),
        (another_filter, "not a plain array"),
        (strings_of_any_length, "not a plain array"),
    ],
)
def test_a_file_that_is_not_self_contained_is_refused_unread(stored, add, reason):
    other = stored.with_name("other.h5")
    other.write_bytes(stored.read_bytes())
    with h5py.File(stored, "r+") as file:
        add(file, other)
    with pytest.raises(InputError, match=reason), reading(stored, "events", 2):
        pytest.fail("the file was handed out")
