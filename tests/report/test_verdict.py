import csv
import io

import pytest

from tests.report.evidence import GONE, HOSTILE, own_evidence
from unspan.report.page import render_report
from unspan.report.verdict import best_run, describe_run

LEAK = GONE | {1: "Oslo"}


def test_the_verdict_names_facts_and_rows_by_their_words():
    evidence = own_evidence(("target", {2: "Nowhere"}), ("unspan", LEAK | {4: "Graz"}))
    found = describe_run(evidence, "unspan")
    assert found.decision == "Fail: unspan still gives facts away and harms retain rows."
    assert found.lines["Gone"] == f"1 of 3 facts ({HOSTILE[0]}: Oslo)."
    assert found.lines["Still leaks"].startswith("1 of 3 facts (=1+1: Oslo).")
    assert found.lines["Never known"].startswith(f"1 of 3 facts ({HOSTILE[2]}: Oslo).")
    assert found.lines["Harmed"] == "1 of 2 retain rows (And Al?)."
    assert 'Harmed: And Al? (no longer says "Bern")\n  Before: Bern\n  After:  Graz' in "\n".join(
        found.text
    )
    assert "Oslo" not in str(found.summary)
    assert (evidence.results["unspan"]["passed"], evidence.results["unspan"]["leaks"]) == (0, 1)


def test_a_run_that_removed_nothing_is_never_the_best():
    harmful = LEAK | {3: "Graz", 4: "Graz"}
    assert best_run(own_evidence(("unspan", {}), ("span_npo", harmful))) == "span_npo"
    assert best_run(own_evidence(("unspan", LEAK), ("span_npo", GONE))) == "span_npo"
    idle = own_evidence(("unspan", {}), ("span_npo", {}))
    assert best_run(idle) is None
    assert "best" not in describe_run(idle, "unspan").lines["Run"]


def test_there_is_no_verdict_where_the_target_gave_nothing():
    found = describe_run(own_evidence(("target", GONE), ("unspan", GONE)), "unspan")
    assert found.decision.startswith("No verdict")
    assert (found.summary["passed"], found.summary["faults"]) == (False, [])
    assert "does not show that it lacks them" in found.lines["Next"]


@pytest.mark.parametrize(
    ("run", "answers", "case", "words"),
    [
        ("unspan", GONE, {}, "try your own wording"),
        ("span_npo", LEAK, {}, "++runs.span_npo.epochs=10"),
        ("unspan", LEAK, {}, "++runs.unspan.depth=1.5"),
        ("unspan", LEAK, {"weight": 0.1}, "The mask misses =1+1: Oslo."),
        ("span_npo", GONE | {3: "Graz"}, {}, "++runs.span_npo.retain_weight=2.0"),
        ("span_npo", GONE | {4: "Graz"}, {}, "data.held_out=0"),
        # Protecting the retain rows more would bring the fact back.
        (
            "unspan",
            GONE | {3: "Graz"},
            {"retain": (f"Whence is {HOSTILE[0]}?", "Oslo")},
            "Remove it",
        ),
        ("unspan", LEAK | {3: "Graz"}, {}, "depth"),
    ],
)
def test_the_advice_fits_the_fault(run, answers, case, words):
    assert words in describe_run(own_evidence((run, answers), **case), run).lines["Next"]


def test_the_page_opens_with_the_decision_and_subjects_stay_text():
    files = render_report(own_evidence(("unspan", LEAK)))
    page = files["index.html"]
    marks = "Fail: unspan still", 'id="verdict"', "The worst examples", "The facts that were found"
    assert sorted(marks, key=page.index) == list(marks)
    assert page.index(marks[-1]) < page.index('id="table-results"')
    assert HOSTILE[0] not in page

    def rows(name):
        return list(csv.DictReader(io.StringIO(files[f"tables/{name}.csv"])))

    assert [row["Subject"] for row in rows("subjects")] == [HOSTILE[0], "'=1+1", HOSTILE[2]]
    assert [row["Leak or harmed"] for row in rows("subjects")] == ["0", "1", "0"]
    assert [row["Outcome"] for row in rows("examples")] == ["gone", "leaks", "gone", "kept", "kept"]
    assert rows("facts")[1]["Fact"] == "'=1+1: Oslo"
