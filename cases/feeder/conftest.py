import pytest

import pmubench as pb

HEAD = """\
clear
new circuit.toy basekv=12.47 bus1=head r1=0.2 x1=0.8 r0=0.3 x0=1.5
new linecode.wire r1=0.2 x1=0.4 r0=0.6 x0=1.2 c1=0 c0=0 units=km
new line.main bus1=head bus2=fork linecode=wire length=2 units=km
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PMUBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def write(tmp_path):
    """Write a master file whose fifth line is the first of `text`, and other files beside it."""

    def write(text="", files=None, head=HEAD, encoding="utf-8"):
        for name, content in ({"toy.dss": head + text} | (files or {})).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return tmp_path / "toy.dss"

    return write


@pytest.fixture
def load(write):
    def load(text="", files=None, head=HEAD, encoding="utf-8", **options):
        return pb.load_feeder(write(text, files, head, encoding), **options)

    return load
