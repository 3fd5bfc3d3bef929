"""A pipeline to edit, and what the tests do in the editor."""

from playwright.sync_api import expect

ORDERS = """
kind: pipeline
name: {name}
inputs: {{rows: {{columns: {{name: text, "2024": integer, "7": "decimal(30,2)"}}}}}}
steps:
  - trim: {{columns: [name]}}
  - fill_null: {{columns: ["2024"], value: 9007199254740993}}
"""


def draft_of(cluster, name):
    return cluster.api("GET", f"pipelines/{name}/draft")["document"]


def saved(page):
    expect(page.locator("#draft-state")).to_contain_text("Draft saved")


def choose(page, name):
    page.locator("#graph").get_by_role("button", name=name).click()
    expect(page.locator("#inspector h2")).to_have_text(name.split()[-1])
