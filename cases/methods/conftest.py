import pytest

SECOND_CALLS = ("test_method_repeats_itself", "test_method_leaves_the_problem")
SLOW_SEARCHES = ("[ieee34-fsnr-rf-", "[ieee34-fs-svm-", "[ieee34-pso-svm-")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """These searches would run twice at real size. test_second_call.py covers them in the quick tier."""
    for item in items:
        if item.name.startswith(SECOND_CALLS) and any(search in item.name for search in SLOW_SEARCHES):
            item.add_marker(pytest.mark.full)
