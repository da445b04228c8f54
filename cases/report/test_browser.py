"""The pages in a real browser, offline, on a telephone and on a desktop."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from cases.report import made_up
from pmubench.report import write_report
from pmubench.simulation import UTILITY
from pmubench.study.results import read_results

pytestmark = [pytest.mark.full, pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")]

REPORTS = Path(__file__).parents[2] / "reports"
PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1400, "height": 900}
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def runs_report(tmp_path_factory):
    """Of made-up runs on the real IEEE 123."""
    feeder = read_results(REPORTS / "papers.json").feeders["ieee123"]
    runs = [
        made_up.run(feeder, method, accuracy, buses=buses, faults=6000, detailed=True, conditions="utility")
        for method, accuracy, buses in (
            ("separability", 0.9, ["149", "450", "151", "95", "27", "66", "114", "83", "16"]),
            ("fsnr-svm", 0.85, ["149", "250", "151", "56", "66", "83", "95", "450", "300"]),
            ("mine:a_method_with_a_long_name,first_option=1000,second_option=0.0001", 0.7, ["149", "56"]),
        )
    ]
    folder = tmp_path_factory.mktemp("report")
    write_report(made_up.results(feeder, [made_up.with_patrol(it, 30, 400) for it in runs], UTILITY), folder)
    return folder / "report.html"


@pytest.fixture
def opened(browser):
    """Opens a file with the network off, and at the end checks that it asked for nothing else."""
    contexts, files, requests = [], [], []

    def open_file(path, viewport):
        contexts.append(browser.new_context(viewport=viewport, offline=True, has_touch=viewport is PHONE))
        page = contexts[-1].new_page()
        page.on("request", lambda request: requests.append(request.url))
        files.append(path.as_uri())
        page.goto(files[-1])
        return page

    yield open_file
    for context in contexts:
        context.close()
    assert requests == files


def readout(page):
    return page.locator(".panel label span:visible").all_inner_texts()


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_the_whole_answer_is_on_the_first_screen_of_a_desktop(opened, runs_report):
    panel = opened(runs_report, DESKTOP).locator(".panel")
    box = panel.bounding_box()
    assert box["y"] + box["height"] <= DESKTOP["height"]
    for part in ("9 PMUs", "Patrol: 30 m", "Right line: 90", "relay", "Worst stretches", "Under utility"):
        assert panel.locator("strong", has_text=part).is_visible()
    assert panel.locator("svg").is_visible()


@pytest.mark.parametrize("viewport", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_no_page_is_wider_than_the_screen_and_no_map_is_clipped(opened, runs_report, viewport):
    for path in (runs_report, *REPORTS.glob("*.html")):
        page = opened(path, viewport)
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"], path.name
        for box in (picture.bounding_box() for picture in page.locator(".map svg").all()):
            assert 0 <= box["x"] < box["x"] + box["width"] <= viewport["width"]


def test_pointing_at_what_the_picture_draws_gives_its_name_and_figures(opened, runs_report):
    page = opened(runs_report, DESKTOP)
    assert readout(page) == []
    page.mouse.move(*centre(page.locator(".panel svg use[style*='stroke-width: 2']").first))  # a PMU's ring
    assert readout(page) == ["The PMU at 450. If it is lost, 80.00% of faults get the right line."]
    page.mouse.move(*centre(page.locator(".panel label", has_text="Line l13 ").locator("input")))
    assert re.fullmatch(
        r"Line l13 \(13 to 18\): 251 m, phases ABC, \d+ of \d+ faults put on it.", *readout(page)
    )


def test_a_tap_on_a_telephone_does_the_same(opened, runs_report):
    page = opened(runs_report, PHONE)
    line = page.locator(".panel label", has_text="Line l13 ").locator("input")
    line.scroll_into_view_if_needed()
    page.touchscreen.tap(*centre(line))
    assert [text.split(" (")[0] for text in readout(page)] == ["Line l13"]


def test_the_keyboard_reaches_the_map_in_one_stop_and_opens_a_fold(opened, runs_report):
    page = opened(runs_report, DESKTOP)
    page.keyboard.press("Tab")
    assert readout(page)[0].startswith("The substation at 149")
    page.keyboard.press("ArrowRight")
    assert readout(page)[0].startswith("The PMU at 450")
    page.keyboard.press("Tab")
    assert page.locator(":focus").inner_text() == "CSV"
    for _ in range(20):
        if page.locator("summary:focus").count():
            break
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.get_by_text("How far a crew is sent from the fault").is_visible()


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_printing_gives_every_caption_and_every_column_folded_or_not(opened, runs_report):
    def letters(text):
        return re.sub(r"\W", "", text)

    for path in (runs_report, *REPORTS.glob("*.html")):
        page = opened(path, {"width": 700, "height": 1000})  # about the text of an A4 sheet
        printed = subprocess.check_output(
            ["pdftotext", "-raw", "-", "-"], input=page.pdf(format="A4")
        ).decode()
        for caption in page.locator("figcaption strong").all_text_contents():
            assert letters(caption) in letters(printed)
        page.emulate_media(media="print")
        widths = page.evaluate("[...document.querySelectorAll('table')].map(table => table.offsetWidth)")
        assert max(widths, default=0) <= 700, path.name
