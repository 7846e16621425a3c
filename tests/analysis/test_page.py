import os
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "scenarios/examples"
QUIET = """headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update
disable-sync"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromedriver"):
        pytest.skip("it needs chromium, chromium-driver and python3-selenium")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    profile = f"user-data-dir={tmp_path_factory.mktemp('profile')}"
    for flag in [*QUIET.split(), profile, "window-size=1280,1600", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument("--" + flag)
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as own:
        yield own


@pytest.fixture
def show(browser, podsim):
    def open_report(subject):
        podsim("report", subject, "--html", "page.html")
        browser.get((podsim.folder / "page.html").as_uri())
        return lambda selector: browser.find_elements("css selector", selector)

    yield open_report
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def pointer_on(browser, canvas, share, y):
    """At a share of the timeline's width beside its labels, and so many pixels from its top."""
    from selenium.webdriver import ActionChains

    width, height = canvas.size["width"], canvas.size["height"]
    x = 104 + share * (width - 104) - width / 2
    return ActionChains(browser, duration=0).move_to_element_with_offset(canvas, round(x), round(y - height / 2))


def test_the_timeline_shows_ops_as_text_and_zooms(browser, show, known_run, hostile):
    known_run()
    find = show("a.h5")
    (timeline,), (tooltip,) = find("#timeline"), find("#tooltip")
    pointer_on(browser, timeline, 0.9, 30).perform()
    assert tooltip.text.startswith(f"{hostile}\n20 ms, from 15 ms") and not find("img")
    pointer_on(browser, timeline, 0.05, 30).click().perform()
    find("[title='Zoom in']")[0].click()
    pointer_on(browser, timeline, 0.6, 30).perform()
    assert tooltip.text.startswith("layer/hidden")  # Before the zoom, that place was at 21 ms.


def test_links_are_coloured_by_their_load_at_the_chosen_time(browser, show, known_run):
    def is_any_full():
        script = "const c = arguments[0]; return c.getContext('2d').getImageData(0, 0, c.width, c.height).data.join()"
        return ",88,24,104,255," in browser.execute_script(script, find("#fabric")[0])

    known_run()
    find = show("a.h5")
    pointer_on(browser, find("#timeline")[0], 0.2, 30).click().perform()
    assert re.fullmatch(r"at [67]\.?\d* ms", find("#when")[0].text) and is_any_full()
    pointer_on(browser, find("#timeline")[0], 0.8, 30).click().perform()
    assert not is_any_full()


@pytest.mark.parametrize("name", ["llama-hlo", "pipeline-experts", "gpu-cluster", "own-hardware", "serving", "fleet"])
def test_an_example_is_drawn(podsim, show, name):
    chip = podsim.json("run", EXAMPLES / f"{name}.yaml", "-o", "a.h5")["chip"]
    assert chip in show("a.h5")("#title")[0].text


def test_a_run_that_takes_no_time_is_drawn(podsim, show):
    podsim.summary({"system": {"slice": "v5e-4", "ideal": True}, "workload": {"program": {"ops": []}}}, "-o", "a.h5")
    assert "no time" in show("a.h5")("#lead")[0].text


def test_an_empty_window_draws_no_timeline(podsim, show):
    podsim("run", EXAMPLES / "all-reduce.yaml", "--set", "options.window.from=1 h", "-o", "a.h5")
    assert not show("a.h5")("canvas")


def test_a_sweep_has_a_curve_for_each_chip(podsim, show):
    podsim("sweep", EXAMPLES / "strong-scaling.yaml", "-o", "out")
    find = show("out")
    assert [name.text for name in find(".card:first-child .legend span")] == ["v4", "v5p", "v6e", "tpu7x"]
    assert len(find(".card:first-child circle")) == 12 and len(find(".card:first-child polyline")) == 4


def test_a_sweep_of_bad_points_is_drawn(podsim, show, hostile):
    podsim("sweep", EXAMPLES / "all-reduce.yaml", "--vary", f"mesh=['{hostile}']", "-o", "out")
    assert hostile in [cell.text for cell in show("out")("td")]


def test_the_browser_knows_every_style(browser):
    styles = re.findall(r"([a-z-]+): ([^;{}]+);", (ROOT / "analysis/page/web/page.css").read_text())
    assert styles and browser.execute_script("return arguments[0].filter((s) => !CSS.supports(...s))", styles) == []
