"""Lists of names, as people type them and as `place` prints them."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pmubench.errors import InputError
from pmubench.name_lists import as_typed, split_names, with_files_read

EXISTING = ("848", "850", "pole 7", "pole 7 b", "tap 3", "n1-x%2", "n2#a/b", "l(r:sub-n1)", "a,b", "o'hare 2")


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        (["848,850"], ["848", "850"]),
        (["848 850"], ["848", "850"]),
        (["848", "850"], ["848", "850"]),
        ([" 848, 850;"], ["848", "850"]),
        (["Pole 7"], ["pole 7"]),
        (["848 pole 7 850"], ["848", "pole 7", "850"]),
        (["pole 7 b,pole 7"], ["pole 7 b", "pole 7"]),
        (['"pole 7","848"'], ["pole 7", "848"]),
        (["848 fci@tap 3 meter@pole 7"], ["848", "fci@tap 3", "meter@pole 7"]),
        (["line.tap 3"], ["line.tap 3"]),
        (["pole 8"], ["pole", "8"]),
    ],
    ids=str,
)
def test_separators_split_a_list_except_inside_a_name(typed, names):
    assert split_names(typed, EXISTING) == names


@given(st.lists(st.sampled_from(EXISTING), min_size=1))
def test_a_printed_list_reads_back_after_a_shell(names):
    (argument,) = shlex.split(as_typed(names), comments=True)
    assert split_names([argument], EXISTING) == names


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_holds_names_and_comments(tmp_path, encoding):
    text = "# the north end\r\npole 7\r\n\r\n848, n2#a/b  # by the school\r\n"
    (tmp_path / "sites.txt").write_bytes(text.encode(encoding))
    entries = with_files_read([f"@{tmp_path / 'sites.txt'}", "meter@850"])
    assert split_names(entries, EXISTING) == ["pole 7", "848", "n2#a/b", "meter@850"]


def test_a_missing_file_is_named():
    with pytest.raises(InputError, match=r"There is no file sites\.txt"):
        with_files_read(["@sites.txt"])
