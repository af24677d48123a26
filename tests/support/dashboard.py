"""The dashboard as its user sees it, in Chromium. RISKMIN_SCREENSHOTS names a folder to save pages in."""

import os
import re
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.support import CHECKOUT

MARKUP = "<img src=x onerror=alert(1)>"
_AXE = CHECKOUT / "tests/e2e/dashboard/node_modules/axe-core/axe.min.js"
_FAULTS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .map(({id, nodes}) => [id, nodes[0].html])"""
_IMPORT = """window.importModule = (path) =>
    import(new URL(path, document.querySelector("script[type=module]").src))"""
_TABBING = Path(__file__).with_name("tabbing.js")
_MOST_ROUNDS = 30  # or a control that traps the Tab key would be pressed for ever
_ROUTE = re.compile("(GET|POST|PUT|DELETE) /")
# A chart takes its new width in the frame after the window does.
_TWO_FRAMES = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Dashboard:
    """Controls are worked by the keyboard."""

    def __init__(self, page):
        self.page, self._faults, self._allowed = page, [], []
        page.add_init_script(_IMPORT)
        page.on("console", lambda message: message.type == "error" and self._faults.append(message.text))
        for event in ("pageerror", "dialog"):
            page.on(event, lambda fault: self._faults.append(str(fault)))

    def allow(self, fault):
        """The browser itself logs each request that is refused or gets no answer."""
        self._allowed.append(re.compile(f"Failed to load.*({fault})"))

    @property
    def faults(self):
        return [each for each in self._faults if not any(rule.match(each) for rule in self._allowed)]

    def open(self, api, path=""):
        return self.page.goto(f"{api.base_url}/#/{path}")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).press("Enter")

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.press("Enter")

    def unfold(self, *titles):
        for title in titles:
            self.page.locator("summary", has_text=title).press("Enter")

    def field(self, name):
        return self.page.locator(f'[name="{name}"]')

    def choose(self, name, *files):
        """Each is a name and its content."""
        self.field(name).set_input_files(
            [{"name": n, "mimeType": "text/plain", "buffer": b} for n, b in files]
        )

    def shows(self, text):
        expect(self.page.locator("body")).to_contain_text(text)

    def lacks(self, text):
        expect(self.page.locator("body")).not_to_contain_text(text)

    def id(self, kind):
        expect(self.page).to_have_url(re.compile(f"#/{kind}/"))
        return self.page.url.split(f"#/{kind}/")[1].split("/")[0]

    def downloaded(self, button):
        with self.page.expect_download() as download:
            self.press(button)
        return Path(download.value.path()).read_bytes()

    def double_click(self, name):
        self.page.get_by_role("button", name=name, exact=True).dblclick()

    @contextmanager
    def slow(self, pattern, method=None):
        """Requests to this glob wait until the block ends. It gives the list of them."""
        held = []
        with self._routed(pattern, method, held.append):
            yield held
        for route in held:
            route.continue_()

    @contextmanager
    def failing(self, pattern, method=None, status=None):
        """Requests to this glob get this status, as from a proxy, or else no answer."""
        self.allow(status or "ERR_FAILED")
        with self._routed(pattern, method, lambda it: it.fulfill(status=status) if status else it.abort()):
            yield

    @contextmanager
    def _routed(self, pattern, method, handle):
        def handler(route):
            return handle(route) if is_on and method in (None, route.request.method) else route.fallback()

        is_on = True
        self.page.route(pattern, handler)
        yield
        is_on = False

    def look(self, name):
        """The page fits a phone and a desktop, has no fault of access, and holds no markup and no route."""
        self.lacks("Loading…")
        for width in (390, 1200):
            self.page.set_viewport_size({"width": width, "height": 640})
            self.page.evaluate(_TWO_FRAMES)
            if folder := os.environ.get("RISKMIN_SCREENSHOTS"):
                self.page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(_AXE.read_text() + ";0")
        faults = self.page.evaluate(_FAULTS) + self.faults_of_tabbing()
        assert not faults, faults
        assert not self.page.locator("img").count()
        assert not self.page.locator("p, small, li, td").filter(has_text=_ROUTE).all_inner_texts()

    def faults_of_tabbing(self):
        """The Tab key must reach every control, in reading order, and each must show its focus."""
        walk = self.page.evaluate_handle(_TABBING.read_text())
        for _ in range(_MOST_ROUNDS):
            if not (presses := walk.evaluate("walk => walk.presses()")):
                break
            for _ in range(presses):
                self.page.keyboard.press("Tab")
        return walk.evaluate("walk => walk.end()")
