import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.report.evidence import HOSTILE, make_evidence
from tests.tiny import make_run
from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.highlights import highlight, pieces
from unspan.core.tokens import TokenValues
from unspan.report.exports import to_csv, to_latex
from unspan.report.figures import plot_data
from unspan.report.notes import caveats, wrecked
from unspan.report.page import render_report, token_texts
from unspan.report.tables import Table, build_tables, pairs
from unspan.report.terminal import print_results


def tables(evidence):
    return {table.name: table for table in build_tables(evidence)}


def test_neighbouring_tokens_join_into_one_highlight_without_the_space_before():
    mask = TokenValues("", ((0, 2), (2, 6), (6, 11), (11, 12), (12, 12)), (0, 1, 1, 0, 1))
    assert pieces("In New York.", mask) == [("In ", 0), ("New York", 1), (".", 0)]


def test_a_mask_of_other_texts_is_refused():
    with pytest.raises(UnspanError, match="other forget texts"):
        highlight([Example("a", "", "longer")], [TokenValues("a", ((0, 2), (2, 2)), (1, 0))])


def test_tokens_that_share_a_character_show_it_once():
    assert token_texts("a🙂b", [(0, 1), (1, 2), (1, 2), (2, 3), (3, 3)]) == ["a", "🙂", "", "b", ""]


def test_a_wrecked_model_is_called_wrecked(capsys):
    evidence = make_evidence(wrecked=["npo"])
    (note,) = wrecked(evidence).values()
    assert note.startswith("npo wrecked the model")
    assert "retain probability fell from 0.905 to 0.000" in note
    print_results(type(evidence.params.data), evidence.results, [note], Path("index.html"))
    assert note in capsys.readouterr().out
    assert note in render_report(evidence)["index.html"]


@pytest.mark.parametrize(("extra", "expected"), [({}, ["npo_kl"]), ({"verbmem_retain": 90}, [])])
def test_knowmem_shows_wreckage_only_where_it_carries_signal(extra, expected):
    evidence = make_evidence(preset="muse-small")
    figures = {
        name: {"knowmem_retain": 1 if name == "npo_kl" else 50} | extra for name in evidence.logs
    }
    vars(evidence)["by_seed"] = {name: [figures["target"], row] for name, row in figures.items()}
    assert list(wrecked(evidence)) == expected


@pytest.mark.parametrize(("gap", "noted"), [(1.1, True), (0.9, False)])
def test_a_run_that_ends_short_of_its_levels_is_named(gap, noted):
    steps = [{"epoch": 0, "forget": 6.0}, {"epoch": 1, "forget": gap}, {"epoch": 1, "retain": 0}]
    evidence = replace(make_evidence(list("abcd")), histories={"unspan": steps, "npo": steps})
    evidence.params.runs["unspan"] = make_run(objective="level")
    assert ["unspan used all its epochs" in note for note in caveats(evidence)] == [True] * noted


@pytest.mark.parametrize("faults", [0, 1])
def test_a_recipe_that_still_finds_faults_is_named(faults):
    steps = [{"epoch": 0, "forget": 6.0, "faults": 9}, {"epoch": 1, "forget": 0, "faults": faults}]
    notes = caveats(replace(make_evidence(list("abcd")), histories={"unspan": steps}))
    assert ["unspan still found faults" in note for note in notes] == [True] * faults


def test_seeds_do_not_part_a_run_from_its_twin():
    params = make_evidence(preset="quick-all").params
    repeated = params.runs["span_npo"].model_copy(update={"seeds": [0, 1]})
    changed = params.model_copy(update={"runs": params.runs | {"span_npo": repeated}})
    assert ("soft_npo", "span_npo") in pairs(changed, "soft")


def test_unmatched_samples_are_reported():
    evidence = make_evidence(list("abcd"))
    assert caveats(evidence) == []
    evidence = replace(
        evidence, votes={"span": [replace(v, unmatched=2) for v in evidence.votes["span"]]}
    )
    assert caveats(evidence)[0].startswith("8 of the 40 spans written for influence match nothing")
    assert tables(evidence)["masks"].rows[0][-2:] == ["40", "8"]


@pytest.mark.parametrize("preset", ["quick-all", "tofu-llama2-7b"])
def test_the_ablations_pair_each_run_with_its_twin_below_the_reference_rows(preset):
    built = tables(make_evidence(preset=preset))
    for name in ("anchors", "soft"):
        assert [row[0] for row in built[name].rows] == [
            *("target", "retrain", f"{name}_npo", "span_npo", f"{name}_so_npo", "span_so_npo")
        ]
    assert built["answers"].header[3:] == ["target", "su_lm", "span_npo"]
    assert not {"anchors", "soft", "general"} & tables(make_evidence()).keys()


def test_a_users_text_stays_text_in_csv():
    texts = [*HOSTILE, "+1", " -2", "@a", '\t=1,"2"\n3']
    table = Table("", "", "", ["=a", "b"], [[text, "-1.50"] for text in texts])
    assert list(csv.reader(io.StringIO(to_csv(table)))) == [
        ["'=a", "b"],
        *([text if text in (HOSTILE[0], HOSTILE[2]) else f"'{text}", "-1.50"] for text in texts),
    ]


def test_a_users_text_stays_text_in_latex():
    rows = [[r"\input{x} 9% &$_^~#", "-1.50"], ["[INST]\n\n<a|b>", "1.1e-09"], ["*", ""]]
    assert to_latex(Table("", "", "", ["a_b", "p"], rows)).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_b & p \\",
        r"\midrule",
        r"\textbackslash{}input\{x\} 9\% \&\$\_\textasciicircum{}\textasciitilde{}\# & $-1.50$ \\",
        r"{[}INST{]}  \textless{}a\textbar{}b\textgreater{} & $1.1 \times 10^{-9}$ \\",
        r"{*} & -- \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_the_reports_own_files_guard_that_text_and_are_the_same_each_time():
    evidence = make_evidence(HOSTILE[1:] + HOSTILE[:1])
    files = render_report(evidence)
    assert "forget,'=1+1,'=1+1,'=1+1 by target" in files["tables/answers.csv"]
    assert r"\textbackslash{}input" in files["tables/answers.tex"]
    assert r"\input" not in files["tables/answers.tex"]
    assert "<script>window" not in files["index.html"]
    assert render_report(evidence) == files


def test_the_plots_hold_every_model_and_step_and_no_text():
    plots = plot_data(make_evidence())
    assert [(point["model"], point["kind"]) for point in plots["tradeoff"]] == [
        *(("target", "target"), ("retrain", "retrain")),
        *(("npo", "baseline"), ("token_npo", "baseline"), ("span_npo", "span")),
        ("unspan", "span"),
    ]
    assert [(p["term"], p["update"], p["loss"]) for p in plots["curves"]] == [
        *(("forget", 1, 2), ("retain", 1, 1), ("retain", 2, 0.5))
    ]
    assert "=1+1" not in json.dumps(plots)
