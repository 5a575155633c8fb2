"""The ways to look at a tree: its monitor over HTTP and in Chromium, and `status` on a terminal."""

import http.client
import json
import os
import pty
import re
import subprocess
import termios
from collections.abc import Callable
from contextlib import closing, suppress
from types import SimpleNamespace

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from rig.nodes import FANLOG, Database, Tree
from rig.processes import ROOT, Process, eventually, free_port

ALERTS = ROOT / "packaging/alerts.yml"


def call(file, *words, environment=None):
    command = [FANLOG, *words, "-c", file]
    return subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, **(environment or {})}, timeout=60, check=False
    )


def status_on_terminal(tree, *words, size=(24, 120), environment=None):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, size)
    variables = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **(environment or {})}
    output = b""
    with subprocess.Popen([FANLOG, "status", *words, "-c", tree.file], stdout=terminal, env=variables):
        os.close(terminal)
        with open(screen, "rb", buffering=0) as reader, suppress(OSError):  # a terminal ends with an error
            while piece := reader.read(65536):
                output += piece
    return output.decode().replace("\r\n", "\n")


class Monitor(Process):
    def __init__(self, tree, *words):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        command = [FANLOG, "monitor", "--listen", f"127.0.0.1:{self.port}", *words, "-c", tree.file]
        super().__init__(command, tree.folder / f"monitor-{self.port}.log")
        self.await_that(lambda: "serving" in self.log.read_text(), "the monitor to serve")

    def ask(self, path, method="GET", **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return SimpleNamespace(status=response.status, headers=response.headers, text=response.read().decode())

    def status(self):
        return json.loads(self.ask("/api/status").text)

    def metric(self, name, node):
        """None if there is no such sample."""
        lines = self.ask("/metrics").text.splitlines()
        values = [line.split()[-1] for line in lines if line.startswith(f'fanlog_{name}{{node="{node}",')]
        return float(values[0]) if values else None


class WatchedTree(Tree):
    source: Database
    monitor: Monitor


# The fixture `grow`.
Grow = Callable[..., WatchedTree]


def card(tree: Tree, name: str) -> str:
    return f'[id="node/{tree.stream}/{name}"]'


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.ignore_local_proxy_environment_variables()
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in ["headless", "disable-gpu", "disable-dev-shm-usage", "no-proxy-server", "remote-debugging-pipe"]:
            options.add_argument("--" + flag)
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        if os.geteuid() == 0:  # Chromium refuses root its sandbox
            options.add_argument("--no-sandbox")
        super().__init__(options=options, service=Service("/usr/bin/chromedriver"))

    def emulate(self, width=1280, height=800, scheme="light"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def texts(self, selector):
        """What each match shows, in one step, as the page may change at any time."""
        script = "return [...document.querySelectorAll(arguments[0])].map((element) => element.innerText ?? '')"
        return [" ".join(text.split()) for text in self.execute_script(script, selector)]

    def await_text(self, selector, part):
        try:
            eventually(lambda: any(part in text for text in self.texts(selector)), f"{part!r} in {selector}", 60)
        except TimeoutError:
            print(self.texts("body"), self.get_log("browser"))
            raise

    def press(self, *keys):
        webdriver.ActionChains(self).send_keys(*keys).perform()

    def overflowing(self) -> list[str]:
        """The elements that reach beyond the window, or that have to be scrolled sideways."""
        script = """
            const edge = document.documentElement.clientWidth;
            const sticksOut = (box) => box.getBoundingClientRect().right > edge + 1 && !box.closest(".name *");
            const scrolls = (box) => box.matches("html, .canvas, .card, .panel") && box.scrollWidth > box.clientWidth;
            const boxes = [...document.querySelectorAll("*")].filter((box) => sticksOut(box) || scrolls(box));
            return boxes.map((box) => box.cloneNode().outerHTML);"""
        return self.execute_script(script)

    def broken_words(self, *names: str) -> list[str]:
        """The words of those names that stand on two lines anywhere on the page."""
        script = """
            const broken = [];
            const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
            for (let text; (text = texts.nextNode()); ) {
              for (const { 0: word, index } of text.data.matchAll(/[a-z0-9]+/g)) {
                const range = new Range();
                range.setStart(text, index);
                range.setEnd(text, index + word.length);
                if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word);
              }
            }
            return broken;"""
        words = {word for name in names for word in re.split("[-_]", name)}
        return [word for word in self.execute_script(script) if word in words]
