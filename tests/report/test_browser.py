"""The page in Chromium, offline."""

import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from tests.report.evidence import GONE, HOSTILE, make_evidence, own_evidence
from unspan.report.page import render_report

pytestmark = pytest.mark.slow


@pytest.fixture
def visit(tmp_path):
    """Opens a report's page, and afterwards insists that it made no error and no request."""
    assert shutil.which("chromium"), "These tests need Chromium on the PATH."
    faults, path = [], tmp_path / "index.html"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on(
            "request", lambda r: r.url.startswith(("data:", path.as_uri())) or faults.append(r.url)
        )

        def open_page(evidence):
            path.write_text(render_report(evidence)["index.html"], encoding="utf-8")
            page.goto(path.as_uri())
            return page

        yield open_page
    assert faults == []


def test_a_users_text_stays_text(visit):
    page = visit(make_evidence())
    assert page.evaluate("window.ran") is None
    assert page.locator("img").evaluate_all("all => all.map(i => i.naturalWidth > 0)") == [True] * 2
    assert page.locator("#span-list dd:last-child").all_text_contents() == [
        f"{t}∎" for t in HOSTILE
    ]
    assert page.locator("#answer-list header").all_text_contents() == HOSTILE
    assert page.locator("#table-answers td").first.text_content() == HOSTILE[0]


def test_own_rows_have_a_verdict_and_are_found_by_their_outcome(visit):
    page = visit(own_evidence(("unspan", GONE | {1: "Oslo"})))
    assert page.evaluate("window.ran") is None
    assert f"2 of 3 facts ({HOSTILE[0]}" in page.locator("#verdict").text_content()
    page.get_by_label("Search questions and answers").fill("leaks")
    assert page.locator("#answer-list header").all_text_contents() == [
        "Where is =1+1 from? forget-1 · =1+1"
    ]


def test_lanes_show_scores_anchors_votes_and_masks_and_can_be_switched(visit):
    evidence = make_evidence(["Ada was born here"])
    masks = {name: evidence.masks[name] for name in ("span", "all")}
    page = visit(replace(evidence, masks=masks, votes={"span": evidence.votes["span"]}))
    assert page.locator("#span-list dt").all_text_contents() == [
        "influence scores",
        "influence votes",
        "span",
    ]
    assert page.locator("#span-list .score").evaluate_all("all => all.map(t => t.title)") == list(
        "01234"
    )
    for selected in (".anchor", '.share[title="1"]', '.mask[title="1"]'):
        assert page.locator(f"#span-list {selected}").all_text_contents() == [" was", " here"]
    colours = page.locator("#span-list .mask").evaluate_all(
        "all => all.map(t => getComputedStyle(t).backgroundColor)"
    )
    assert colours[0] == colours[2] != colours[1] == colours[3]
    page.get_by_label("all", exact=True).check()
    page.get_by_label("influence votes").uncheck()
    assert page.locator("#span-list dt").all_text_contents() == ["influence scores", "span", "all"]


def test_4000_texts_are_searched_and_paged_while_few_are_drawn(visit):
    page = visit(make_evidence([f"Person{i} " + "was born in Oslo " * 8 for i in range(4000)]))
    count = page.locator("#span-list .pager span")
    assert count.text_content() == "1 to 5 of 4000"
    assert page.locator("*").count() < 2000
    page.fill("#span-search", "PERSON399")
    page.locator("#span-list").get_by_text("Next").click()
    assert count.text_content() == "6 to 10 of 11"
    assert page.locator("#span-list small").first.text_content() == "id-3994"
    page.fill("#span-search", "Paris")
    assert count.text_content() == "Nothing matches."


def test_answers_follow_the_chosen_run_and_a_wrecked_run_is_marked(visit):
    page = visit(make_evidence(["Oslo", "Paris"], wrecked=["npo"]))
    page.select_option("#answer-run", "token_npo")
    page.fill("#answer-search", "paris")
    assert page.locator("#answer-list dd").all_text_contents() == [
        *("Paris", "Paris by target", "Paris by token_npo", "Paris by retrain")
    ]
    assert page.locator("#table-results th:has(.badge)").all_text_contents() == ["npo wrecked"]


def test_a_table_downloads_from_the_page_alone(visit):
    evidence = make_evidence()
    page = visit(evidence)
    with page.expect_download() as download:
        page.locator("#table-results").get_by_text("CSV").click()
    assert (
        download.value.path().read_bytes().decode() == render_report(evidence)["tables/results.csv"]
    )
