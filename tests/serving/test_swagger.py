"""Swagger UI in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser import chromium, visiting
from tidegate.serving.openapi import PREFIX

pytestmark = pytest.mark.shares_cluster

DESCRIPTION = (
    '<img src="/x" onerror="alert(1)"> **bold** `code` C:\\new [link](https://a.test) ![image](/y) '
    "https://a.test www.a.test a@a.test &amp;"
)
COLUMNS = ["<b>bold</b>", "[link](https://a.test)", "$ref"]
DOCUMENTS = """
kind: pipeline
name: prices
inputs: {rows: {columns: {id: text, count: integer, price: "decimal(30,2)"}}}
steps: [{trim: {columns: [id]}}]
---
{kind: service, name: prices, description: Tidies a price list., pipeline: prices, engine: plant-1}
"""
MARKUP = f"""
kind: pipeline
name: markup
inputs: {json.dumps({"rows": {"columns": dict.fromkeys(COLUMNS, "text")}})}
steps: []
---
{{kind: service, name: markup, description: {json.dumps(DESCRIPTION)}, pipeline: markup, engine: plant-1}}
"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(cluster):
    with chromium() as started:
        cluster.deploy(DOCUMENTS)
        cluster.deploy(MARKUP)
        yield started


def sign_in(page, token):
    page.get_by_label("Paste a token").fill(token)
    page.get_by_role("button", name="Show services").click()


def execute(page, body=None):
    """The request that the page sends, and the text that it shows of the answer."""
    page.get_by_role("button", name="Try it out").click()
    if body:
        page.locator("textarea").fill(body)
    with page.expect_request(lambda request: request.method == "POST") as sent:
        page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table .response .response-col_status")).to_have_text("200")
    return sent.value, page.locator(".live-responses-table .highlight-code pre").inner_text()


@pytest.mark.parametrize("host", ["gateway", "agent"])
def test_try_it_out_calls_an_agents_service_and_keeps_numbers_exact(cluster, browser, host):
    base = (cluster.url if host == "gateway" else cluster.agent.url) + PREFIX
    with visiting(browser, base) as page:
        policy = page.response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        sign_in(page, cluster.token)
        expect(page.locator(".opblock")).to_have_count(2)
        page.get_by_text("prices, version 1").click()
        body = r'{"records": [{"id": " 007 {\"a\":[1,2]}", "count": 9007199254740993, "price": 0.10}]}'
        request, shown = execute(page, body)
        assert (request.url, request.post_data) == (f"{base}/prices", body)
        assert body in page.locator(".curl-command").inner_text()
        assert shown.splitlines() == [
            "{",
            '  "records": [',
            "    {",
            r'      "id": "007 {\"a\":[1,2]}",',
            '      "count": 9007199254740993,',
            '      "price": 0.10',
            "    }",
            "  ],",
            '  "rejected": [],',
            '  "filtered": []',
            "}",
        ]


def test_markup_and_links_stay_text(cluster, browser):
    with visiting(browser, f"{cluster.url}{PREFIX}/markup/preview#token={cluster.token}") as page:
        expect(page.locator(".opblock")).to_have_count(1)
        assert cluster.token not in page.url
        expect(page.locator(".opblock-description")).to_have_text(DESCRIPTION)
        page.locator(".models").get_by_role("button", name="Expand all").first.click()
        for name in COLUMNS:
            expect(page.locator(".models").get_by_text(name, exact=True)).to_be_visible()
        _, shown = execute(page)
        assert json.loads(shown)["records"] == [dict.fromkeys(COLUMNS, "text")]
        expect(
            page.locator('#services :is(img, a[href*="a.test"], b:text-is("bold"), .errors-wrapper)')
        ).to_have_count(0)


def test_a_wrong_token_is_told_and_another_can_be_given(cluster, browser):
    with visiting(browser, cluster.url + PREFIX) as page:
        sign_in(page, cluster.token[:-9])
        expect(page.get_by_role("alert")).to_have_text("the token is not valid")
        assert "401" in page.errors.pop()
        sign_in(page, cluster.client.token(services=["absent"])["access_token"])
        expect(page.get_by_text("covers no service")).to_be_visible()
        with page.expect_navigation():
            page.get_by_role("button", name="Use another token").click()
        sign_in(page, f"Bearer {cluster.token}")
        expect(page.locator(".opblock")).to_have_count(2)
        page.reload()
        expect(page.locator(".opblock")).to_have_count(2)


def test_only_the_pages_own_files_are_served(cluster):
    for name in ("swagger.py", "..%2Fswagger.py", "favicon-32x32.png", ""):
        assert cluster.http.get(f"{cluster.agent.url}{PREFIX}/_assets/{name}").is_client_error
