"""Real browsers, driven through WebDriver's commands. Each is started once, and each example is run once."""
import html
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[3] / "scenarios/examples"
WINDOW = {"width": 940, "height": 1050}
QUIET = """headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update
disable-sync"""
FIREFOX_SETTINGS = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0}


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not shutil.which("chromedriver"):
        pytest.skip("it needs chromium, chromium-driver and python3-selenium")
    webdriver = pytest.importorskip("selenium.webdriver")
    options, profile = webdriver.ChromeOptions(), tmp_path_factory.mktemp("profile")
    for flag in [*QUIET.split(), f"user-data-dir={profile}", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument("--" + flag)
    names = {"Navigate": "get", "ExecuteScript": "w3cExecuteScript", "PerformActions": "actions",
             "SwitchToFrame": "switchToFrame"}
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        driver.set_window_size(**WINDOW)
        yield lambda command, **parameters: driver.execute(names[command], parameters)["value"]


def marionette(stream):
    """Debian has no geckodriver, so this speaks Firefox's own protocol: JSON, after its length and a colon."""

    def receive():
        length = b""
        while (digit := stream.read(1)) not in (b":", b""):
            length += digit
        return json.loads(stream.read(int(length)))

    def send(command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        stream.write(b"%d:%s" % (len(message), message))
        stream.flush()
        _, _, error, result = receive()
        assert error is None, error
        return (result or {}).get("value")

    receive()  # Its greeting.
    send("NewSession")
    send("SetWindowRect", **WINDOW)
    return send


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not shutil.which("firefox-esr"):
        pytest.skip("it needs firefox-esr")
    profile = tmp_path_factory.mktemp("profile")
    settings = [f'user_pref("{name}", {json.dumps(value)});' for name, value in FIREFOX_SETTINGS.items()]
    (profile / "user.js").write_text("\n".join(settings))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = ["firefox-esr", "--headless", "--offline", "--marionette", "--profile", profile]
    with subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}, **quiet) as process:
        try:
            port, deadline = profile / "MarionetteActivePort", time.monotonic() + 120
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), timeout=120) as connection:
                yield marionette(connection.makefile("rwb"))
        finally:
            process.terminate()


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.getfixturevalue(request.param)


class Page:
    """A page in a frame, which gives it a width and a theme in the same way in both browsers."""

    def __init__(self, send, path, width=900, theme="light"):
        self.send = send
        catcher = "<script>errors = []; addEventListener('error', (event) => errors.push(event.message))</script>"
        source = html.escape(path.read_text().replace("<head>", "<head>" + catcher, 1))
        style = f"position: fixed; left: 0; top: 0; border: 0; width: {width}px; height: 100%; color-scheme: {theme}"
        framed = path.with_suffix(".framed.html")
        framed.write_text(f'<!DOCTYPE html><meta charset="utf-8"><iframe style="{style}" srcdoc="{source}"></iframe>')
        send("Navigate", url=framed.as_uri())
        send("SwitchToFrame", id=0)

    def run(self, script, *arguments):
        return self.send("ExecuteScript", script=script, args=list(arguments))

    def each(self, selector, expression):
        return self.run(f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "e.innerText.trim()")

    def text(self, selector):
        return self.texts(selector)[0]

    def rows(self, selector):
        """Those of a table, with their cells by their headers."""
        cells = "Object.fromEntries([...e.cells].map((cell) => [cell.dataset.title, cell.textContent]))"
        return self.each(f"{selector} tbody tr", cells)

    def box(self, selector, text=None):
        """Scrolls to the first such element, or to the one with this text."""
        return self.run("""const [selector, text] = arguments;
            const e = [...document.querySelectorAll(selector)].find((e) => text === null || e.textContent === text);
            e.scrollIntoView({block: 'nearest'});
            return e.getBoundingClientRect().toJSON()""", selector, text)

    def colours(self, selector):
        """The opaque colours of a canvas, each with its number of pixels."""
        return self.run("""const canvas = document.querySelector(arguments[0]), counts = {};
            const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
            for (const pixel of new Uint32Array(data.buffer)) if (pixel >>> 24 === 255) counts[pixel] = -~counts[pixel];
            const hex = (pixel) => [0, 8, 16].map((at) => (256 | pixel >> at & 255).toString(16).slice(1)).join('');
            return Object.fromEntries(Object.entries(counts).map(([pixel, n]) => ['#' + hex(pixel), n]))""", selector)

    def move(self, *paths, kind="mouse", press=False):
        """Moves a pointer along each path of points, all at once."""

        def actions(path):
            first, *rest = [{"type": "pointerMove", "x": round(x), "y": round(y), "duration": 0} for x, y in path]
            down, up = ([{"type": name, "button": 0}] * press for name in ("pointerDown", "pointerUp"))
            return [first, *down, *rest, *up]

        self.send("PerformActions", actions=[
            {"type": "pointer", "id": f"{kind}{i}", "parameters": {"pointerType": kind}, "actions": actions(path)}
            for i, path in enumerate(paths)])

    def click(self, selector, text=None, kind="mouse"):
        box = self.box(selector, text)
        self.move([(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)], kind=kind, press=True)

    def type(self, selector, keys):
        self.run("document.querySelector(arguments[0]).focus()", selector)
        strokes = [{"type": way, "value": key} for key in keys for way in ("keyDown", "keyUp")]
        self.send("PerformActions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    def scroll(self, point, dx, dy):
        turn = {"type": "scroll", "x": round(point[0]), "y": round(point[1]), "deltaX": dx, "deltaY": dy}
        pause = {"type": "pause", "duration": 150}
        self.send("PerformActions", actions=[{"type": "wheel", "id": "wheel", "actions": [turn, pause]}])

    def on_timeline(self, share, row):
        """The point at a share of the axis, on the first row whose tooltip matches a pattern there."""
        box = self.box("#timeline")
        gutter = 150 if box["width"] >= 560 else 0
        x = box["x"] + gutter + share * (box["width"] - gutter)
        y = self.run("""const [x, {top, bottom}, pattern] = arguments;
            for (let y = top + 25; y < bottom; y += 4) {
              timeline.dispatchEvent(new PointerEvent('pointermove', {clientX: x, clientY: y, pointerId: 99}));
              if (!tooltip.hidden && new RegExp(pattern).test(tooltip.textContent)) return y + 2;
            }""", x, box, row)
        assert y, f"no row shows {row!r} at {share}"
        return x, y

    def read(self, share, row):
        self.move([self.on_timeline(share, row)])
        return self.text("#tooltip")

    def pin(self, share, row):
        self.move([self.on_timeline(share, row)], press=True)


@pytest.fixture
def open_page(browser):
    pages = []

    def open_file(path, **look):
        pages.append(Page(browser, path, **look))
        assert pages[-1].run("return errors") == []
        return pages[-1]

    yield open_file
    assert pages[-1].run("return errors") == []


@pytest.fixture
def show(podsim, open_page):
    """Opens the page of a result, which is made once."""

    def open_report(subject, **look):
        page = podsim.folder / f"{subject}.html"
        if not page.exists():
            podsim("report", subject, "--html", page)
        return open_page(page, **look)

    return open_report


@pytest.fixture(scope="session")
def results():
    return {}


@pytest.fixture
def example(podsim, results):
    """The path of an example's result, with some settings changed."""

    def run(name, *settings, command="run"):
        key = (name, settings, command)
        if key not in results:
            results[key] = podsim.folder / f"result{len(results)}"
            podsim(command, EXAMPLES / f"{name}.yaml", *(f"--set={one}" for one in settings), "-o", results[key])
        return results[key]

    return run
