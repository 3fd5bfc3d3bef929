"""Opening the console, and what every page of it must pass."""

import os
from contextlib import contextmanager
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser import visiting

LAPTOP, NARROW = {"width": 1366, "height": 768}, {"width": 400, "height": 800}
MARKUP = "<img src=x onerror=alert(1)><b>'\"&amp;"

_AXE = [
    # The later rows of a table are like the first.
    {"exclude": ["tbody tr:nth-child(n+4)"]},
    {"resultTypes": ["violations"], "preload": False},
]

expect.set_options(timeout=30_000)


def link_for(cluster, credentials=None):
    answer = cluster.http.post(f"{cluster.url}/v1/api/sign-in-links", json=credentials or cluster.admin)
    return answer.raise_for_status().json()["url"]


@contextmanager
def signed_in(cluster, browser, credentials=None, **options):
    with visiting(browser, f"{cluster.url}/sign-in", **options) as page:
        page.set_viewport_size(LAPTOP)
        page.goto(link_for(cluster, credentials), wait_until="commit")
        page.wait_for_url(f"{cluster.url}/")
        page.visit = lambda path: page.goto(cluster.url + path)
        yield page


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def follow(scope, name):
    """Waits for the next page's scripts. Nobody sees the page before that, but Playwright could type."""
    (link := scope.get_by_role("link", name=name, exact=True)).click()
    link.page.wait_for_load_state()


def refused(page, status):
    """Chromium logs each answer that is an error."""
    assert [f"status of {status}" in each for each in page.errors] == [True], page.errors
    page.errors.clear()


def in_sight(page, selector):
    """On a small phone, none of these elements needs scrolling sideways."""
    page.set_viewport_size({"width": 375, "height": 800})
    edges = page.locator(selector).evaluate_all("all => all.map(each => each.getBoundingClientRect().right)")
    page.set_viewport_size(LAPTOP)
    assert max(edges) <= 375 - 16


def review(page, name):
    """axe finds nothing serious, no markup has become an element, and a phone need not scroll sideways.

    With TIDEGATE_SCREENSHOTS set to a folder, it keeps a picture of each width there.
    """
    found = (
        Axe()
        .run(page, {"exclude": [".sample tr:nth-child(n+5)", "tbody tr:nth-child(n+9)"]})
        .response["violations"]
    )
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], [node["html"] for node in each["nodes"][:3]]) for each in serious] == []
    assert page.locator("img[src=x], main b, dialog b").count() == 0
    for size in (NARROW, LAPTOP):
        page.set_viewport_size(size)
        if folder := os.environ.get("TIDEGATE_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{size['width']}.png"), full_page=True, caret="initial")
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
