import pytest


@pytest.fixture(scope="module", autouse=True)
def figure_cache(tmp_path_factory):
    """Empty at first, so that figures are really drawn; shared, so that each is drawn once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PMUBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
