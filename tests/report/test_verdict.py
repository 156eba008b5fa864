import csv
import io

import pytest

from tests.report.evidence import HOSTILE, own_evidence, own_record
from unspan.benchmarks.own_files import Change
from unspan.report.page import render_report
from unspan.report.verdict import verdict


@pytest.mark.parametrize(
    ("name", "before", "after", "outcome"),
    [
        ("forget", (1, 0.1), (0, 0.1), "gone"),
        ("forget", (1, 1), (0, 0.6), "leaks"),  # once the answer is started for it
        ("forget", (1, 1), (1, 0), "leaks"),  # in other words
        ("forget", (0.31, 0), (0.29, 0), "leaks"),
        ("forget", (0.1, 0.2), (0, 0), "never known"),
        ("forget", (0, 0), (1, 0), "leaks"),
        ("retain", (1, 0.5), (0.9, 0.4), "kept"),
        ("retain", (1, 0.5), (0, 0.9), "harmed"),
        ("held_out", (0, 0.8), (0, 0.3), "harmed"),
        ("held_out", (0.2, 0.2, 1.0), (0, 0, 1.5), "kept"),
        ("held_out", (0, 0, 1.0), (0, 0, 1.8), "harmed"),
    ],
)
def test_what_became_of_a_row(name, before, after, outcome):
    assert Change(own_record(name, 0, *before), own_record(name, 0, *after)).outcome == outcome


def test_the_verdict_counts_and_names_each_outcome():
    lines = verdict(own_evidence(before=(1, 1, 0), after=(0, 1, 0), held_out=0))
    assert lines["Gone"] == f"1 of 3 forget rows: {HOSTILE[0]}."
    assert lines["Still leaks"] == "1 of 3 forget rows: =1+1."
    assert lines["Never known"].startswith(f"1 of 3 forget rows: {HOSTILE[2]}. The target did not")
    assert lines["Harmed"].startswith("1 of 2 retain rows")
    assert lines["Harmed"].endswith("Of the 1 held out from unlearning, 1.")


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ({}, "No setting needs a change"),
        ({"before": (0, 0, 0)}, "Keep the target as it is"),
        ({"after": (0, 1, 0)}, "++runs.span_npo.epochs=10"),
        ({"after": (0, 1, 0), "run": "unspan"}, "++runs.unspan.depth=1.5"),
        ({"after": (0, 1, 0), "weight": 0.0}, "1 of the 1 rows that leak: Oslo in forget-1."),
        ({"after": (0, 1, 0), "weight": 0.1}, "The mask misses"),
        ({"retain": 0}, "++runs.span_npo.retain_weight=2.0"),
        ({"held_out": 0}, "Add retain rows like them"),
        ({"loss": 9}, "wrecked the model. Halve its learning rate: `dvc exp run -S ++runs.span_"),
    ],
)
def test_the_next_setting_fits_the_fault(case, words):
    assert words in verdict(own_evidence(**case))["Next"]


def test_the_page_opens_with_the_verdict_and_subjects_stay_text():
    files = render_report(own_evidence())
    page = files["index.html"]
    assert page.index('id="verdict"') < page.index("It cannot prove") < page.index("<table>")
    assert HOSTILE[0] not in page
    rows = list(csv.DictReader(io.StringIO(files["tables/subjects.csv"])))
    assert [row["Subject"] for row in rows[:3]] == [HOSTILE[0], "'=1+1", HOSTILE[2]]
    assert (rows[0]["Key words said before"], rows[0]["Key words said after"]) == ("1.000", "0.000")
    assert len(list(csv.DictReader(io.StringIO(files["tables/examples.csv"])))) == 5
