import os
import re
import shutil
import subprocess
from pathlib import Path

import matplotlib.image
import pytest

ROOT = Path(__file__).resolve().parents[3]
EXAMPLES = ROOT / "scenarios/examples"
GUTTER = 132
CORE, MXU = 54, 120  # Heights on the timeline of known_run.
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
    x = GUTTER + share * (width - GUTTER) - width / 2
    return ActionChains(browser, duration=0).move_to_element_with_offset(canvas, round(x), round(y - height / 2))


def read_at(browser, find, share, y=CORE):
    pointer_on(browser, find("#timeline")[0], share, y).perform()
    return find("#tooltip")[0].text


def time_in_the_middle(browser, find):
    return float(re.search(r"MXU at ([\d.]+) ms", read_at(browser, find, 0.5, MXU))[1])


def open_example(podsim, show, name):
    podsim("run", EXAMPLES / f"{name}.yaml", "-o", "a.h5")
    return show("a.h5")


def test_the_timeline_shows_ops_as_text_and_zooms_about_the_cursor(browser, show, known_run, hostile):
    known_run()
    find = show("a.h5")
    assert read_at(browser, find, 0.9).startswith(f"{hostile}\n20 ms, from 15 ms") and not find("img")
    assert read_at(browser, find, 0.35).startswith("the core waits for")
    pointer_on(browser, find("#timeline")[0], 0.05, CORE).click().perform()
    find("[title='Zoom in']")[0].click()
    assert read_at(browser, find, 0.6).startswith("layer/hidden")  # Before the zoom, that place was at 21 ms.


def test_the_keyboard_reads_zooms_and_pans(browser, show, known_run, hostile):
    from selenium.webdriver import Keys

    known_run()
    find = show("a.h5")
    (timeline,), (readout,) = find("#timeline"), find("#readout")
    timeline.send_keys(Keys.DOWN, Keys.DOWN)
    assert readout.text.startswith(hostile)
    timeline.send_keys(Keys.LEFT, Keys.LEFT)
    assert readout.text.startswith("layer/hidden\n10 ms")
    timeline.send_keys("wwww")
    zoomed = time_in_the_middle(browser, find)
    timeline.send_keys("d")
    assert zoomed < time_in_the_middle(browser, find) < 10
    timeline.send_keys("0")
    assert time_in_the_middle(browser, find) == pytest.approx(17.5, rel=0.01)


def test_the_wheel_zooms_and_sideways_it_pans(browser, show, known_run):
    from selenium.webdriver import ActionChains
    from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

    def scroll(x, y):
        ActionChains(browser).scroll_from_origin(ScrollOrigin.from_element(timeline, GUTTER // 2), x, y).pause(
            0.1
        ).perform()
        return time_in_the_middle(browser, find)

    known_run()
    find = show("a.h5")
    (timeline,) = find("#timeline")
    timeline.click()
    assert scroll(0, -100) == pytest.approx(17.5, rel=0.01)
    assert scroll(100, 0) == pytest.approx(17.5 + 35 * 0.74 * 100 / (timeline.size["width"] - GUTTER), rel=0.01)


def test_zoomed_in_usage_is_that_of_the_ops_shown(browser, show, known_run):
    known_run("a.h5", "4 GB", "--set", "options.bins=2")
    find = show("a.h5")
    assert [read_at(browser, find, share, MXU).split("\n")[1] for share in (0.2, 0.35)] == ["100%", "0%"]


def test_a_search_and_a_tables_link_pin_an_op(show, known_run, hostile):
    known_run()
    find = show("a.h5")
    find("#search")[0].send_keys("hidden\n")
    assert find("#matches")[0].text.startswith("1 span on this device, 10 ms")
    assert find("#readout")[0].text.startswith("layer/hidden")
    next(link for link in find("td .link") if link.text == hostile).click()
    assert find("#readout")[0].text.startswith(hostile)


def test_the_busiest_link_at_the_chosen_time_is_named_with_its_ops(browser, show, known_run):
    def is_any_full():
        script = "const c = arguments[0]; return c.getContext('2d').getImageData(0, 0, c.width, c.height).data.join()"
        return ",136,40,160,255," in browser.execute_script(script, find("#fabric")[0])

    known_run()
    find = show("a.h5")
    pointer_on(browser, find("#timeline")[0], 0.2, CORE).click().perform()
    assert re.match(r"at [67]\.?\d* ms", find("#when")[0].text) and is_any_full()
    assert re.match(r"The busiest link is .x from .* at 100%", find("#busiest")[0].text) and find("#links .link")
    pointer_on(browser, find("#timeline")[0], 0.8, CORE).click().perform()
    assert not is_any_full() and not find("#links .link")


def test_a_pipeline_shows_every_stage_and_its_headline_agrees_with_its_bar(browser, podsim, show):
    find = open_example(podsim, show, "pipeline-experts")
    assert read_at(browser, find, 0.02, 22 + 3 * 26 + 10).startswith("pipeline bubble")
    figures = {one.text.split("\n")[1]: one.text.split("\n")[0] for one in find(".figures div")}
    assert f"pipeline bubble {figures['pipeline bubble']} (" in find("#headline .legend")[0].text
    rows = len(find("tr"))
    next(button for button in find(".more") if button.is_displayed()).click()
    assert len(find("tr")) > rows


def test_faults_are_in_the_lead_and_on_the_timeline(browser, podsim, show):
    find = open_example(podsim, show, "faults")
    assert "Faults:" in find("#lead")[0].text and "optical switch 40" in read_at(browser, find, 0.5, 30)


@pytest.mark.parametrize("name, first", [("serving", "requests a second at"), ("fleet", "goodput at")])
def test_serving_and_fleets_are_drawn_over_time(browser, podsim, show, name, first):
    assert read_at(browser, open_example(podsim, show, name), 0.5, 40).startswith(first)


@pytest.mark.parametrize("name", ["llama-hlo", "gpu-cluster", "own-hardware", "boardfly", "jobs", "twisted-torus"])
def test_an_example_is_drawn(podsim, show, name):
    chip = podsim.json("run", EXAMPLES / f"{name}.yaml", "-o", "a.h5")["chip"]
    assert chip in show("a.h5")("#title")[0].text


def test_reinforcement_learning_shows_its_phases_and_both_sides(browser, podsim, show):
    find = open_example(podsim, show, "rl")
    assert all(word in find("#headline")[0].text for word in ("generate", "sync", "sampler idle", "trainer idle"))
    assert read_at(browser, find, 0.3, CORE).startswith("generate")


def test_a_run_that_takes_no_time_is_drawn(podsim, show):
    podsim.summary({"system": {"slice": "v5e-4", "ideal": True}, "workload": {"program": {"ops": []}}}, "-o", "a.h5")
    assert "no time" in show("a.h5")("#lead")[0].text


def test_an_empty_window_draws_no_timeline(podsim, show):
    podsim("run", EXAMPLES / "all-reduce.yaml", "--set", "options.window.from=1 h", "-o", "a.h5")
    assert not show("a.h5")("canvas")


def test_a_sweep_has_a_curve_for_each_chip(podsim, show):
    podsim("sweep", EXAMPLES / "strong-scaling.yaml", "--set", "options.seed=5", "-o", "out")
    find = show("out")
    first = find(".half")[0].find_elements
    assert [name.text for name in first("css selector", ".legend span")] == ["v4", "v5p", "v6e", "tpu7x"]
    assert len(first("tag name", "circle")) == 12 and len(first("tag name", "polyline")) == 4
    assert "no effect" in find("#warnings")[0].text and "estimate" not in find("#warnings")[0].text


def test_a_sweep_in_which_nothing_fits_shows_by_how_much(podsim, show):
    podsim("sweep", EXAMPLES / "llama-train.yaml", "--vary", "system.slice=v5p-8,v5p-16", "-o", "out")
    find = show("out")
    assert find("#lead")[0].text.startswith("0 of 2 points") and len(find("circle")) == 2


def test_a_sweep_of_bad_points_is_drawn(podsim, show, hostile):
    podsim("sweep", EXAMPLES / "all-reduce.yaml", "--vary", f"mesh=['{hostile}']", "-o", "out")
    assert hostile in [cell.text for cell in show("out")("td")]


def test_the_browser_knows_every_style(browser):
    styles = re.findall(r"([a-z-]+): ([^;{}]+);", (ROOT / "analysis/page/web/page.css").read_text())
    assert styles and browser.execute_script("return arguments[0].filter((s) => !CSS.supports(...s))", styles) == []


@pytest.mark.skipif(not shutil.which("firefox-esr"), reason="it needs firefox-esr")
@pytest.mark.parametrize("command, name", [("run", "faults"), ("run", "serving"), ("run", "fleet"), ("sweep", "sdxl")])
def test_firefox_draws_the_page(podsim, command, name):
    """Its scripts draw everything but the page's background and one word, so a failure leaves a blank picture."""
    podsim(command, EXAMPLES / f"{name}.yaml", "-o", "result")
    podsim("report", "result", "--html", "page.html")
    (podsim.folder / "profile").mkdir()
    podsim.write("profile/user.js", 'user_pref("network.dns.disabled", true); user_pref("network.proxy.type", 0);')
    subprocess.run(["firefox-esr", "--headless", "--offline", "--profile", "profile", "--window-size=1280,900",
                    "--screenshot", podsim.folder / "page.png", (podsim.folder / "page.html").as_uri()],
                   cwd=podsim.folder, env=os.environ | {"HOME": str(podsim.folder)}, check=True, timeout=120)
    title = matplotlib.image.imread(podsim.folder / "page.png")[45:70, :, :3]  # It is written last.
    assert title.min() < 0.3
