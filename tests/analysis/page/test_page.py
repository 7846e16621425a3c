"""What the pages show in Chromium and Firefox, against the numbers in the files that they were made from."""
import json
import re
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from pytest import approx

ROOT = Path(__file__).resolve().parents[3]
EXAMPLES = ROOT / "scenarios/examples"
sys.path.insert(0, str(EXAMPLES / "data"))
import synthetic_profile  # noqa: E402

LEFT, RIGHT, DOWN, END, ENTER = "\ue012\ue014\ue015\ue010\ue007"  # As WebDriver names the keys.
UNITS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "us": 1e-6, "ns": 1e-9, "%": 0.01, "MiB": 2**20, "GiB": 2**30}
SHORT_PIPELINE = ["pipeline-experts", "workload.transformer.microbatches=4", "workload.transformer.batch=256"]
AN_OP = r"\n.*, from "  # The tooltip of a span.

# For what no browser does differently.
in_one_browser = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


def amount(text, after=""):
    """The first quantity in a text, or the first after a pattern."""
    number, unit = re.search(rf"{after}([\d.]+) ?({'|'.join(UNITS)})(?![a-z])", text).groups()
    return float(number) * UNITS[unit]


def shown(value):
    """As three digits give it."""
    return approx(value, rel=0.006)


def summary_of(file):
    return json.loads(file["summary"][()])


def figures_of(page):
    return {text.split("\n")[1]: text.split("\n")[0] for text in page.texts(".figures div")}


def time_at(page, share):
    return amount(page.read(share, "^MXU at"))


def spans_of(file, row, is_wanted):
    """The starts and ends, in seconds, of a row's spans whose op's name is wanted."""
    spans = file["spans"]
    wanted = np.array([is_wanted(name) for name in file["ops/name"].asstr()])
    own = (spans["row"][:] == row) & wanted[spans["op"][:]]
    return spans["start_ps"][:][own] * 1e-12, spans["end_ps"][:][own] * 1e-12


def program(podsim, ops, *flags, **system):
    """By default a gather of 4 GB takes 15 ms, as in `known_run`."""
    usual = {"slice": "v5p-128", "ideal": True, "override": {"ici_bandwidth": "100 GB/s", "ici_latency": "0 s"}}
    podsim.summary({"system": usual | system, "workload": {"program": {"ops": ops}}}, "-o", "a.h5", *flags)
    return "a.h5"


def gather(name, size):
    return {"name": name, "collective": {"kind": "all_gather", "size": size, "axes": "x"}}


def test_the_timeline_shows_ops_as_text_and_zooms_about_the_cursor(show, known_run, hostile):
    known_run()
    page = show("a.h5")
    assert page.read(0.9, AN_OP).startswith(f"{hostile}\n20 ms, from 15 ms") and not page.texts("img")
    assert page.read(0.35, AN_OP).startswith("the core waits for gather")
    page.pin(0.05, AN_OP)
    page.click("[title='Zoom in']")
    assert page.read(0.6, AN_OP).startswith("layer/hidden")  # Before the zoom, that place was at 21 ms.
    page.type("#search", "hid" + ENTER)
    assert page.text("#matches").startswith("1 span on this device, 10 ms")
    page.click("td .link", hostile)
    assert page.text("#readout").startswith(hostile)


def test_the_keyboard_the_wheel_and_fingers_zoom_and_pan(show, known_run, hostile):
    known_run()
    page = show("a.h5")
    page.type("#timeline", DOWN + DOWN)
    assert page.text("#readout").startswith(hostile)
    page.type("#timeline", LEFT + LEFT)
    assert page.text("#readout").startswith("layer/hidden\n10 ms")
    page.type("#timeline", "wwww")
    zoomed = time_at(page, 0.5)
    page.type("#timeline", "d")
    assert zoomed < time_at(page, 0.5) < 0.010

    page.type("#timeline", "0")
    at = {share: page.on_timeline(share, "^MXU") for share in (0.2, 0.4, 0.5, 0.6, 0.8)}
    page.scroll(at[0.5], 0, -100)
    assert time_at(page, 0.5) == shown(0.0175) and time_at(page, 0.8) < 0.027
    page.scroll(at[0.5], 100, 0)
    assert time_at(page, 0.5) > 0.019

    page.type("#timeline", "0")
    page.move([at[0.4], at[0.2]], [at[0.6], at[0.8]], kind="touch", press=True)
    assert [time_at(page, 0.2), time_at(page, 0.8)] == approx([0.4 * 0.035, 0.6 * 0.035], rel=0.01)


def test_usage_is_as_recorded_at_any_zoom(show, example):
    """One collective uses the links for only a part of its time, so its average is nowhere right."""
    result = example("multislice", "system.slice=tpu7x-128", "system.slices=2", "options.bins=100")
    page, usage = show(result), h5py.File(result)["usage"]
    seen = set()
    for zoom in ("Zoom out", "Zoom in", "Zoom in"):
        page.click(f"[title='{zoom}']")
        for share in (0.02, 0.5, 0.98):
            when, level = page.read(share, "^HBM bandwidth at").split("\n")
            recorded = usage["hbm_bandwidth"][int(amount(when) / usage.attrs["bin_s"]), 0]
            assert amount(level) == approx(recorded, abs=0.006)
            seen.add(level)
    assert len(seen) > 1


def test_a_click_in_a_table_finds_exactly_that_op(show, example):
    result = example("boardfly", "system.shape=128", "mesh=expert=32,tensor=8")
    page, file = show(result), h5py.File(result)
    assert "attention norm statistics" in file["ops/name"].asstr()[:]
    page.click("td .link", "attention")
    starts, ends = spans_of(file, 0, lambda name: name == "attention")
    assert page.text("#readout").startswith("attention\n")
    assert page.text("#matches").startswith(f"{len(starts)} spans")
    assert amount(page.text("#matches")) == shown(sum(ends - starts))
    # Three dense layers and 58 of experts are two loops.
    page.type("#timeline", "0")
    assert page.read(starts[10:12].mean() / summary_of(file)["time_s"], "^layer").startswith("layer 11 of 61\n")

    assert "Boardfly" in page.text("#title") and "a group of 32 chips" in page.text("#map .note")
    page.type("#fabric", RIGHT)
    ends = re.match(r"chip (\d+) of group (\d+) to chip (\d+) of group (\d+)", page.text("#map .readout"))
    source, source_group, target, target_group = map(int, ends.groups())
    assert (source // 32, target // 32) == (source_group, target_group)
    links = file["links"]
    assert np.any((links["src"][:] == source) & (links["dst"][:] == target))


def test_a_line_or_a_scope_is_not_found_by_its_start(podsim, show):
    ops = [{"name": f"layer_{i}/op", "source": f"m.py:{i}", "delay": f"{i} ms"} for i in (2, 21, 219)]
    page = show(program(podsim, ops))
    page.click("td .link", "m.py:21")
    assert page.text("#matches").startswith("1 span on this device, 21 ms")
    page.click("#scopes summary")
    page.click(".scope .link", "layer_2")
    assert page.text("#matches").startswith("1 span on this device, 2 ms")


def test_what_was_not_recorded_looks_so(show, example):
    whole, page = h5py.File(example(*SHORT_PIPELINE)), show(example(*SHORT_PIPELINE, "options.max_spans=1500"))
    end, top = summary_of(whole)["time_s"], page.on_timeline(0.01, AN_OP)[1]
    for stage in range(3):
        starts, _ = spans_of(whole, whole["devices/row"][64 * stage], "expert down, weight gradient".__eq__)
        page.move([(page.on_timeline(starts[20] / end, "^MXU")[0], top + 26 * stage)])
        assert page.text("#tooltip").startswith("not recorded")
    assert "hatched: not recorded" in page.texts(".legend span")
    page.pin(0.6, "^MXU")
    assert {row["op"] for row in page.rows("#links")} == {"not recorded"}


@in_one_browser
def test_a_window_that_ends_within_a_bin_ends_the_page_there(podsim, show):
    """The MXU works throughout, and the window holds a fifth of its last bin."""
    options = "options={bin_width: 50 ms, window: {to: 110 ms}}"
    page = show(program(podsim, [{"compute": {}, "time": "1 s"}], "--set", options))
    assert time_at(page, 0.99) == approx(0.11, rel=0.03)
    assert amount(page.read(0.99, "^MXU at").split("\n", 1)[1]) == shown(1)


@in_one_browser
def test_a_backward_loop_without_its_last_layer_still_counts_down_from_the_last(show, example):
    page = show(example("maxtext"))
    assert re.match(r"layer \d+ of 80, backward\n", page.read(0.7, "^layer"))


def test_a_pipeline_shows_its_bubble_its_layers_its_memory_and_its_recomputation(show, example):
    page, file = show(example(*SHORT_PIPELINE)), h5py.File(example(*SHORT_PIPELINE))
    summary, figures, ops = summary_of(file), figures_of(page), file["ops"]
    assert page.read(0.02, "^pipeline bubble")
    assert f"pipeline bubble {figures['pipeline bubble']} (" in page.text("#headline .legend")
    again = [", again" in name for name in ops["name"].asstr()]
    assert amount(figures["recomputation"]) == shown(ops["critical_s"][:] @ again)

    text, holders = page.read(0.5, "^HBM held"), file["holders"]
    assert amount(text, "capacity: ") == shown(summary["hbm_capacity_bytes"])
    assert [amount(text, "80% interval: "), amount(text, " to ")] == shown(summary["hbm_peak_range_bytes"])
    assert amount(re.search(".* optimizer state", text)[0]) == shown(summary["hbm_peak_split"]["optimizer"])
    held = holders["bytes"][int(0.5 * summary["time_s"] / holders.attrs["bin_s"])][holders["row"][:] == 0]
    assert sum(map(amount, text.split(":\n")[1].split("\n"))) == approx(held.sum(), rel=0.02)

    # The second microbatch follows the first with nothing between them on the core.
    page.pin(spans_of(file, 0, "attention".__eq__)[0][13] / summary["time_s"], "^layer")
    page.type("#timeline", RIGHT * 4)
    assert re.match(r"layer [2-5] of 14\n", page.text("#readout"))
    assert re.match(r"layer \d+ of 14, backward\n", page.read(0.95, "^layer"))
    rows = len(page.texts("tr"))
    page.click(".more:not([hidden])")
    assert len(page.texts("tr")) > rows


def test_the_ops_on_a_link_are_ranked_by_what_they_send_at_that_time(podsim, show):
    """`small` sends for 15 ms, and `large` for the next 60. In bins of 16 ms, the first is nearly all `small`'s."""
    ops = [gather("small", "4 GB"), gather("large", "16 GB"), {"delay": "25 ms"}]
    page = show(program(podsim, ops, "--set", "options.bin_width=16 ms"))
    assert [(row["op"], row["of its bytes"]) for row in page.rows("#links")] == [("large", "80%"), ("small", "20%")]
    page.pin(0.1, AN_OP)
    assert amount(page.text("#when")) == approx(0.010, rel=0.02)
    assert re.match(r"The busiest link is .x from .* at 100%", page.text("#busiest"))
    shares = [(row["op"], amount(row["of its bytes, estimated"])) for row in page.rows("#links")]
    assert shares == [("small", shown(15 / 16)), ("large", approx(1 / 16, abs=0.001))]
    page.pin(0.9, AN_OP)
    assert page.text("#busiest") == "No link carries anything." and not page.rows("#links")


def test_the_lead_of_traffic_agrees_with_its_summary_and_gives_its_latencies(show, example):
    page, file = show(example("topologies")), h5py.File(example("topologies"))
    summary, lead = summary_of(file), page.text("#lead")
    assert summary["bound_by"] == "ici" and lead.startswith("The bottleneck is ICI traffic")
    assert amount(page.text("#headline .legend"), "idle ") == shown(summary["breakdown"]["idle_s"])
    (critical_row,) = file["spans/row"][:][file["spans/critical"][:] == 1]
    assert file["devices/row"][file["spans"].attrs["critical_device"]] == critical_row
    times = (file["flows/end_ps"][:] - file["flows/start_ps"][:]) * 1e-12
    assert amount(lead, "median of ") == shown(np.median(times)) and "HyperX" in page.text("#title")
    assert amount(figures_of(page)["flow completion, p99"]) == shown(np.percentile(times, 99))
    page.type(".chart", END)
    assert amount(page.text(".chart + .readout"), "p100: ") == shown(times.max())


def test_a_fleets_curves_so_far_end_at_its_headline(show, example):
    page, file = show(example("fleet")), h5py.File(example("fleet"))
    for name in ("goodput", "availability"):
        text = page.read(0.999, f"^{name} so far")
        for wiring in ("optical", "fixed"):
            mean = summary_of(file)["fleet"][wiring][name]["mean"]
            assert amount(text, f"{wiring}: ") == approx(mean, abs=1e-3)
            assert amount(figures_of(page)[f"{name}, {wiring}"]) == approx(mean, abs=1e-3)
    assert any("not the mean of the curve" in note for note in page.texts(".note"))


def test_jobs_are_named_wherever_they_are_shown(show, example):
    page, file = show(example("jobs")), h5py.File(example("jobs"))
    jobs = {job["name"]: job["time_s"] for job in summary_of(file)["jobs"]}
    assert {row["job"]: amount(row["time"]) for row in page.rows("#jobs")} == shown(jobs)
    assert page.read(0.05, ", of llama\n") and page.read(0.05, ", of qwen\n") and page.read(0.9, "^idle\n")
    assert page.texts("#map .legend span") == list(jobs)
    page.type("#fabric", DOWN)
    assert re.search(r", of (\w+)\nslices ., .: \1\n", page.text("#map .readout"))
    core = file["dcn_rows/dcn_row"][list(file["dcn_rows/name"].asstr()).index("the DCN's core")]
    on_core = file["traffic/link_row"][:] == core
    sent = np.bincount(file["ops/job"][:][file["traffic/op"][:][on_core]], file["traffic/bytes"][:][on_core])
    shares = {row["job"]: amount(row["of its bytes"]) for row in page.rows("#links")[:2]}
    assert shares == approx(dict(zip(jobs, sent / sent.sum())), abs=0.006)
    assert {row["job"] for row in page.rows("") if "algorithm" in row} == set(jobs)
    page.click("#links .link", "gradient sum")
    assert page.text("#readout").startswith("gradient sum, of qwen\n")


def test_the_map_shows_a_twist_and_a_tap_gives_a_links_far_end(podsim, show):
    page = show(program(podsim, [gather("gather", "1 GB")], slice="v4-256", twisted=True), width=390)
    file = h5py.File(podsim.folder / "a.h5")
    places = list(zip(*(file[f"devices/{axis}"][:] for axis in "xyz")))
    place = dict(zip(file["devices/chip"], places))
    links = zip(*(file[f"links/{name}"][:] for name in ("src", "dst", "axis", "direction")))
    far_end = next(place[dst] for src, dst, *way in links if way == [0, -1] and place[src] == (0, 0, 0))
    assert far_end == (3, 0, 4) and "twisted torus" in page.text("#title")
    assert "Diamonds mark twisted links" in page.text("#map .note")
    box = page.box("#fabric")
    page.move([(box["x"] + 10, box["y"] + 20 + 3.5 * 56)], kind="touch", press=True)  # Left of the lowest chip.
    assert page.text("#map .readout").startswith("-x from (0, 0, 0) to (3, 0, 4), twisted")


def test_a_dead_link_and_a_slow_one_differ(podsim, show):
    link = {"from": [0, 0, 0], "to": [1, 0, 0]}
    faults = [{"link": link, "factor": 0, "until": "10 ms"}, {"link": link, "factor": 0.5, "at": "10 ms"}]
    page = show(program(podsim, [{"delay": "10 ms"}, gather("gather", "4 GB")], faults=faults))
    assert "Faults:" in page.text("#lead")
    for share, words, marks in [(0.1, "dead: the link", {"#b42318"}), (0.9, "slow, at 50% of its rate", {"#b87400"})]:
        page.pin(share, ": the link from")
        assert page.text("#readout").startswith(words)
        assert {"#b42318", "#b87400"} & set(page.colours("#fabric")) == marks


@pytest.mark.parametrize("theme, paper", [("light", "#ffffff"), ("dark", "#1a2029")])
def test_a_busier_link_stands_out_more(podsim, show, theme, paper):
    def lightness(colour):
        return np.frombuffer(bytes.fromhex(colour[1:]), "u1") @ [0.21, 0.72, 0.07]

    page = show(program(podsim, [gather("gather", "4 GB"), {"delay": "45 ms"}]), theme=theme)
    assert page.run("return themed('card')") == paper
    page.click("#map button", "Whole run")
    quarter = page.colours("#fabric")
    page.pin(0.1, AN_OP)
    full = page.colours("#fabric")
    x_links = [max(set(own) - set(other), key=own.get) for own, other in [(quarter, full), (full, quarter)]]
    contrasts = [abs(lightness(colour) - lightness(paper)) for colour in x_links]
    assert contrasts[1] > 1.5 * contrasts[0] > 0


@pytest.mark.parametrize("width", [390, 640])
def test_names_numbers_and_charts_can_be_read_at_any_width(show, example, width):
    page = show(example("llama-hlo"), width=width)
    assert page.run("return document.documentElement.scrollWidth <= innerWidth")
    assert min(page.each("td.long:not(:empty)", "e.offsetWidth")) > 140
    assert min(page.each("svg text:not([transform])", "e.getBoundingClientRect().height")) >= 11
    lines = page.run("""return [...document.querySelectorAll('td[data-title=source]')].flatMap((cell) => {
        const text = [...(cell.firstElementChild || cell).childNodes].findLast((node) => /:\\d+$/.test(node.data));
        if (!text) return [];
        const range = new Range();
        range.setStart(text, text.data.lastIndexOf(':'));
        range.setEnd(text, text.length);
        return [range.getClientRects().length];
    })""")
    assert len(lines) > 10 and set(lines) == {1}
    assert re.match(r"layer \d+ of 32, backward", page.read(0.8, "^layer"))


def test_a_comparison_singles_out_the_ops_that_miss_most(podsim, open_page):
    """The shapes and times of the first two are those of a convolutional network's step on a v6e."""
    images, pooled = "bf16[128,224,224,64]{0,3,2,1:T(8,128)(2,1)}", "bf16[128,112,112,64]{0,3,2,1:T(8,128)(2,1)}"
    small = "bf16[8192,1024]" + synthetic_profile.TILED
    ops = [
        (f"%add_maximum_fusion = {images} fusion({images} %x), kind=kLoop, calls=%f", "loop fusion", 2700),
        (f"%pool_fusion = {pooled} fusion({images} %x), kind=kLoop, calls=%g", "loop fusion", 1850),
        (f"%cached = {small} fusion({small} %x), kind=kLoop, calls=%h", "loop fusion", 5),
    ]
    step = synthetic_profile.Execution([synthetic_profile.Op(*op) for op in ops])
    path = podsim.write("p.xplane.pb", synthetic_profile.xplane([[step]]))
    podsim.write("s.yaml", {"system": {"slice": "v6e-1"}, "workload": {"profile": {"path": path}}})
    kinds = podsim.json("compare", "s.yaml", "--html", "page.html")["kinds"]
    page = open_page(podsim.folder / "page.html", width=390)
    rows = page.rows("#misses")
    assert [(row["op"], row["what differs"]) for row in rows] == [(kind["name"], kind["differs"]) for kind in kinds]
    assert [row["what differs"].split(":")[0] for row in rows] == ["cannot tell", "cannot tell", "bytes"]
    page.click("svg .caption", "3", kind="touch")
    assert page.text(".readout").startswith("cached, loop fusion\nmeasured 5 µs")
    page.type(".chart", LEFT)
    assert page.text(".readout").startswith(kinds[1]["name"])


def test_serving_is_drawn_over_time(show, example):
    result = example("serving", "workload.serving.requests=100")
    page, requests = show(result), h5py.File(result)["requests"]
    assert page.read(0.5, "^requests a second at")
    page.type(".chart", END)
    longest = (requests["first_token_ps"][:] - requests["arrival_ps"][:]).max() * 1e-12
    assert amount(page.text(".chart + .readout")) == shown(longest)


@in_one_browser
@pytest.mark.parametrize("name", ["gpu-cluster", "own-hardware"])
def test_an_example_is_drawn(show, example, name):
    assert summary_of(h5py.File(example(name)))["chip"] in show(example(name)).text("#title")


@in_one_browser
def test_a_far_end_is_said_to_be_that_before_a_reconfiguration(show, example):
    page = show(example("twisted-torus"))
    page.type("#fabric", RIGHT)
    assert "as wired at the start" in page.text("#map .readout")


@in_one_browser
def test_a_stored_timeline_is_drawn(podsim, show):
    stored = shutil.copy(ROOT / "tests/formats/timeline-v1.h5", podsim.folder)
    assert amount(figures_of(show(stored))["time"]) == shown(summary_of(h5py.File(stored))["time_s"])


@in_one_browser
def test_reinforcement_learning_shows_its_phases_and_both_sides(show, example):
    page = show(example("rl", "workload.rl.prompts=32", "workload.rl.trainer.microbatches=1"))
    assert {"generate", "sync", "sampler idle", "trainer idle"} < set(figures_of(page))
    assert page.read(0.3, "^generate, of sampler")


@in_one_browser
def test_a_run_without_time_or_a_window_without_ops_has_no_timeline(podsim, show, example):
    assert "no time" in show(program(podsim, [])).text("#lead")
    assert not show(example("all-reduce", "options.window.from=1 h")).texts("canvas")


def test_a_sweep_has_a_curve_for_each_chip(show, example):
    page = show(example("strong-scaling", "options.seed=5", command="sweep"))
    first = ".half:nth-child(3)"
    assert page.texts(f"{first} .legend span") == ["v4", "v5p", "v6e", "tpu7x"]
    assert len(page.each(f"{first} .dot", "1")) == 12 and len(page.each(f"{first} polyline", "1")) == 4
    assert "no effect" in page.text("#warnings") and "estimate" not in page.text("#warnings")


@in_one_browser
def test_a_sweep_in_which_nothing_fits_shows_by_how_much(podsim, show):
    podsim("sweep", EXAMPLES / "llama-train.yaml", "--vary", "system.slice=v5p-8,v5p-16", "-o", "out")
    page = show("out")
    assert page.text("#lead").startswith("0 of 2 points") and len(page.each(".dot", "1")) == 2


@in_one_browser
def test_a_sweep_that_holds_no_memory_shows_no_peak(podsim, show):
    podsim("sweep", EXAMPLES / "all-reduce.yaml", "--vary", "system.slice=v5p-8,v5p-16", "-o", "out")
    headers = show("out").texts("th")
    assert "Time" in headers and "Peak HBM" not in headers


@in_one_browser
def test_a_sweep_of_bad_points_is_drawn(podsim, show, hostile):
    podsim("sweep", EXAMPLES / "all-reduce.yaml", "--vary", f"mesh=['{hostile}']", "-o", "out")
    assert hostile in show("out").texts("td")


def test_the_browser_knows_every_style(browser):
    styles = re.findall(r"([a-z-]+): ([^;{}]+);", (ROOT / "analysis/page/web/page.css").read_text())
    unknown = browser("ExecuteScript", script="return arguments[0].filter((s) => !CSS.supports(...s))", args=[styles])
    assert styles and unknown == []
