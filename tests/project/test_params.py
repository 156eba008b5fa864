import re

import pytest

from tests.tiny import preset_params
from unspan.core.errors import UnspanError
from unspan.project import presets
from unspan.project.params import load_params

QUICK = presets.preset_text("quick")


def load(tmp_path, text, **saving):
    (tmp_path / "params.yaml").write_text(text, **saving)
    return load_params(tmp_path)


@pytest.mark.parametrize("name", ["quick", "tofu-small"])
def test_the_small_presets_have_the_four_runs(name):
    runs = preset_params(name).runs
    assert {name: (run.selector, run.objective.name) for name, run in runs.items()} == {
        "npo": ("all", "npo"),
        "token_npo": ("all", "token_npo"),
        "span_npo": ("span", "token_npo"),
        "unspan": ("facts", "erase"),
    }


@pytest.mark.parametrize("name", [*presets.names(), presets.OWN_FILES])
def test_every_preset_has_the_untuned_recipe_on_one_seed_and_no_audit(name):
    params = preset_params(name)
    run = params.runs["unspan"]
    assert (run.selector, run.objective.name) == ("facts", "erase")
    assert (run.objective.depth, run.seeds, params.audits.chosen) == (1, [], {})


def test_a_run_overrides_the_shared_defaults_and_dvcs_floats_are_numbers(tmp_path):
    params = load(tmp_path, QUICK.replace("objective: npo", "objective: npo\n    epochs: 99"))
    assert (params.runs["npo"].epochs, params.runs["span_npo"].epochs) == (
        99,
        params.unlearn.epochs,
    )
    assert load(tmp_path, QUICK.replace("4.0e-4", "3e-05")).finetune.lr == 3e-5


def test_a_shared_default_goes_only_to_the_objectives_that_have_it(tmp_path):
    runs = load(tmp_path, QUICK.replace("reduction: mean", "depth: 3.0\n  rho: 0.1")).runs
    assert runs["unspan"].objective.depth == 3
    assert "depth" not in runs["npo"].as_block()


def test_params_saved_on_windows_read_the_same(tmp_path):
    assert load(tmp_path, QUICK, encoding="utf-8-sig", newline="\r\n") == load(tmp_path, QUICK)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("tau: 0.8", "tau: 0", "span.tau: 0.0 is outside (0, 1]"),
        ("tau: 0.8", "tau: 1.01", "span.tau: 1.01 is outside (0, 1]"),
        ("tau: 0.8", "tau: true", "span.tau is True. It should be a valid number"),
        ("tau: 0.8", "tau: 0,8", "span.tau is '0,8'. It should be a valid number"),
        ("tau: 0.8", "tua: 0.8", "unknown key span.tua. Did you mean tau?"),
        ("tau: 0.8", "tau: 0.8\n  tau: 0.7", 'found duplicate key "tau"'),
        (
            "scorer: influence",
            "scorer: influence\n    tau: 2",
            "selectors.span.tau: 2.0 is outside",
        ),
        ("scorer: influence", "scorer: influence\n    k: 2", "Known keys: scorer, tau, weighting"),
        ("scorer: influence", "scorer: x", "selectors.span.scorer: there is no 'x'"),
        ("selector: span", "selector: x", "there is no 'x'; choose from span, unspan, facts, all"),
        ("    selector: span\n", "", "runs.span_npo.selector is missing"),
        ("beta: 0.1", "betta: 0.1", "unknown key runs.npo.betta. Did you mean beta?"),
        (
            "beta: 0.1",
            "depth: 2",
            "runs.npo.depth would have no effect, because it is a setting of erase, level",
        ),
        ("beta: 0.1", "reduction: sum", "runs.npo.reduction would have no effect"),
        ("beta: 0.1", "rho: 0.1", "runs.npo.rho would have no effect"),
        ("beta: 0.1", "retain: none", "runs.npo.retain_weight would have no effect"),
        ("beta: 0.1", "beta: -1", "runs.npo.beta is -1. It should be greater than 0"),
        ("reduction: mean", "alpha: -1", "unlearn.alpha is -1. It should be greater"),
        ("reduction: mean", "objective: x", "unlearn.objective is 'x'. It should be one of"),
        (
            "weighting: ranks",
            "weighting: ranks\n    tau: 0.5",
            "selectors.unspan.tau would have no",
        ),
        ("method: all", "share: 0.5", "baselines.all.method is missing"),
        ("method: all", "method: all\n    share: 0.5", "unknown key baselines.all.share"),
        (
            "  all:\n    method: all",
            "  all: 3",
            "baselines.all is 3. It should hold keys and values",
        ),
        ("retain: nll", "retian: nll", "unknown key unlearn.retian"),
        (
            "objective: npo",
            "objective: dpo",
            "runs.npo.objective is 'dpo'. It should be one of 'npo'",
        ),
        ("  token_npo:", "  target:", "runs.target: rename it"),
        ("  token_npo:", "  a.b:", "runs.a.b: rename it"),
        ("  all:", "  span:", "span is in two of selectors, baselines and span_files"),
        ("  all:", "  30:", "baselines.30: a name must be text"),
        ("  retrain:", "  other:", "may hold `retrain`, and nothing else"),
        ("format: 1", "format: 2", "it has format 2"),
        ("format: 1", "format: 1\nextra: 2", "unknown key extra"),
        ("format: 1", "format: 1\n3: 2", "unknown key 3"),
        ("Answer: {a}", "Answer:", "prompt.template: write `chat`"),
        ("questions: 4", "questions: 0", "the forget set is empty"),
        ("method: all", "method: su", "baselines.all.method is 'su'. It should be one of"),
        (
            "method: all",
            "method: seul\n    gapp: 1",
            "unknown key baselines.all.gapp. Did you mean gap?",
        ),
        ("source: fictional", "source: muse", "unknown key data.seed"),
        ("runs: []", "runs: [x]", "general.runs: there is no 'x'"),
        ("answers: []", "answers: [x]", "report.answers: there is no 'x'"),
        ("log: stages/no-folder", "log: a.json", "stands in for models.retrain"),
        ("warmup_epochs: 0.5", "warmup_epochs: 7", "warmup_epochs exceeds epochs"),
        ('"Question: {q}\\nAnswer: {a}"', "'Q: {q}\\nA: {a}'", "in double quotes"),
        ("seed: 0\n", "seed: 0\n\tx: 1\n", "is not valid YAML (line 6"),
        (QUICK, "", "the file is None. It should hold keys and values"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named(tmp_path, old, new, words):
    assert old in QUICK
    with pytest.raises(UnspanError, match=re.escape(words)):
        load(tmp_path, QUICK.replace(old, new))


# The paper's Tables 5 and 6: batch size, learning rate, and for each method (β, λ).
PAPER = {
    "tofu-llama2-7b": (16, 1e-5, {"wtnpo": (4.5, 1.5), "npo": (0.1, 1), "simnpo": (3.5, 1)}),
    "tofu-llama3-8b": (16, 5e-6, {"npo": (1, 1), "simnpo": (1, 1)}),
    "tofu-qwen2.5-7b": (16, 1e-5, {"npo": (0.5, 1), "simnpo": (3, 1)}),
    "muse-llama2-7b": (8, 1e-5, {"wtnpo": (1.5, 1), "npo": (0.1, 1), "simnpo": (3.5, 1)}),
}


@pytest.mark.parametrize("name", PAPER)
def test_the_papers_presets_have_its_settings(name):
    params = preset_params(name)
    batch_size, lr, methods = PAPER[name]
    runs = (run for name, run in params.runs.items() if name != "unspan")
    assert {(run.batch_size, run.lr, run.as_block().get("reduction", "sum")) for run in runs} == {
        (batch_size, lr, "sum")
    }
    for method, expected in (
        methods | {"so_npo": (1, 1), "span_so_npo": (1, 1), "span_npo": methods["npo"]}
    ).items():
        assert (params.runs[method].objective.beta, params.runs[method].retain_weight) == expected
    assert params.span.sampler.method == "generate"
    assert params.span.tau == (0.7 if name.startswith("muse") else 0.8)
