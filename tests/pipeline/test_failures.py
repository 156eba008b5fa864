"""Bad input ends `dvc repro` with one message, and finished artifacts stay whole."""

import json
import sys

import pytest

from tests.tiny import make_tokenizer


def the_message(output):
    (message,) = [line for line in output.splitlines() if "unspan: error:" in line]
    return message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"span.tua": 0.7}, "unknown key span.tua. Did you mean tau?"),
        ({"span.tau": 1.5}, "span.tau: 1.5 is outside (0, 1]"),
        ({"data.forget_authors": 0}, "the forget set is empty; set data.forget_authors"),
        ({"data.forget_split": "forget01"}, "data/tofu/forget01_perturbed.json does not exist"),
        (
            {"models.retrain": {"hub": "no/such", "folder": "stages/no-folder", "finetune": True}},
            "Cannot open the model 'no/such' (models.retrain.hub)",
        ),
        ({"runs.npo.lr": 1e30}, "so training stopped and saved nothing. Lower `lr`"),
    ],
    ids=["unknown key", "tau", "empty forget set", "missing file", "unknown model", "non-finite"],
)
def test_a_bad_param_gives_one_message_and_mending_it_recomputes_no_model(project, change, words):
    metrics = project.metrics
    project.set(change)
    assert words in the_message(project.run("dvc", "repro", fails=True, HF_HUB_OFFLINE="1"))
    assert not list(project.root.glob("artifacts/**/*.partial"))
    project.run("git", "checkout", "params.yaml")
    assert project.repro() <= {"report"}
    assert project.metrics == metrics


def test_a_text_too_long_for_the_model_is_named(project):
    path = project.root / "data/tofu/forget10_perturbed.json"
    first, *rest = path.read_text().splitlines()
    path.unlink()
    path.write_text("\n".join([json.dumps(json.loads(first) | {"answer": "long " * 900}), *rest]))
    message = the_message(project.run("dvc", "repro", "model@target", fails=True))
    assert "Example forget-0000 is" in message
    assert "the model reads at most 768. Shorten it" in message


def test_a_mask_made_under_another_tokenizer_is_refused(project):
    target = project.root / "artifacts/models/target"
    for path in target.iterdir():
        path.chmod(0o644)
    make_tokenizer("sentencepiece").save_pretrained(target)
    output = project.run(sys.executable, "-m", "stages.unlearn", "span_npo", fails=True)
    assert "artifacts/masks/span.parquet was made under another tokenizer" in the_message(output)


@pytest.mark.parametrize(("old", "new", "fails"), [("0.8", "0.5", True), ("0.7", "0.9", False)])
def test_only_an_edit_to_its_own_params_fails_a_running_stage(project, old, new, fails):
    """tau is 0.8 and belongs to the vote. The sampler's temperature does not."""
    project.set({"span.sampler.temperature": 0.7})
    script = project.root / "stages/vote.py"
    edit = f"paths.PARAMS.write_text(paths.PARAMS.read_text().replace('{old}', '{new}'))"
    script.write_text(script.read_text().replace("    selector = ", f"    {edit}\n    selector = "))
    output = project.run(sys.executable, "-m", "stages.vote", "span", fails=fails)
    assert ("span.tau changed in params.yaml while this stage ran" in output) == fails
