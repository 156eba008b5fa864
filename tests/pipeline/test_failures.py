"""Bad input ends `dvc repro` with one message, and finished artifacts stay whole."""

import json
import shutil
import sys

import pytest

from tests.tiny import DATASET, make_tokenizer


def the_message(output):
    (message,) = [line for line in output.splitlines() if "unspan: error:" in line]
    return message


def change_first_row(project, **fields):
    path = project.root / "data/tofu/forget10_perturbed.json"
    first, *rest = path.read_text().splitlines()
    path.unlink()
    path.write_text("\n".join([json.dumps(json.loads(first) | fields), *rest]))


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
def test_a_bad_param_gives_one_message_and_loses_nothing(built, project, change, words):
    metrics, finished = project.metrics, "artifacts/runs/span_npo/model.safetensors"
    project.set(change)
    assert words in the_message(project.run("dvc", "repro", fails=True, HF_HUB_OFFLINE="1"))
    assert (project.root / finished).read_bytes() == (built.root / finished).read_bytes()
    project.run("git", "checkout", "params.yaml")
    assert project.repro() <= {"report"}
    assert project.metrics == metrics


def test_a_text_too_long_for_the_model_is_named(project):
    change_first_row(project, answer="long " * 900)
    message = the_message(project.run("dvc", "repro", "model@target", fails=True))
    assert "Example forget-0000 is" in message
    assert "the model reads at most 768. Shorten it" in message


def test_a_mask_made_under_another_tokenizer_is_refused(project):
    target = project.root / "artifacts/models/target"
    for path in target.iterdir():
        path.chmod(0o644)
    make_tokenizer("sentencepiece").save_pretrained(target)
    output = project.run(sys.executable, "-m", "stages", "unlearn", "span_npo", fails=True)
    assert "artifacts/masks/span.parquet was made under another tokenizer" in the_message(output)


@pytest.mark.parametrize(("old", "new", "fails"), [("0.8", "0.5", True), ("0.7", "0.9", False)])
def test_only_an_edit_to_its_own_params_fails_a_running_stage(project, old, new, fails):
    """tau is 0.8 and belongs to the vote. The sampler's temperature does not."""
    project.set({"span.sampler.temperature": 0.7})
    script = project.root / "stages/vote.py"
    edit = f"paths.PARAMS.write_text(paths.PARAMS.read_text().replace('{old}', '{new}'))"
    script.write_text(script.read_text().replace("    selector = ", f"    {edit}\n    selector = "))
    project.repro("plan")
    output = project.run(sys.executable, "-m", "stages", "vote", "span", fails=fails)
    assert ("span.tau changed in params.yaml while this stage ran" in output) == fails


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"span.tau": None, "span.tua": 0.7}, "unknown key span.tua. Did you mean tau?"),
        ({"runs.npo.selector": "spam"}, "there is no 'spam'; choose from span, facts, all"),
        ({"data.folder": "data/typo"}, "data.folder is data/typo, which is not a folder"),
        ({"models.target.folder": None}, "models.target.folder is missing"),
        ({"models.target.folder": "docs"}, "Git does not ignore"),
    ],
)
def test_check_explains_what_dvc_would_trip_over(project, change, words):
    project.set(change)
    assert words in the_message(project.run("unspan", "check", fails=True))


def test_check_passes_a_sound_project_and_finds_an_overlong_wrong_answer(project):
    output = project.run("unspan", "check")
    assert "8 forget and 8 retain examples" in output
    assert "No fault found: 44 questions" in output
    change_first_row(project, perturbed_answer=["long " * 900])
    assert "Example forget-0000 is" in the_message(project.run("unspan", "check", fails=True))


def test_an_experiment_refuses_to_commit_a_folder_that_git_does_not_ignore(project):
    shutil.copytree(project.root / "data/tofu", project.root / "mine")
    output = project.run("dvc", "exp", "run", "-S", "data.folder=mine", fails=True)
    assert "Run `dvc add mine`" in the_message(output)
    assert DATASET.forget[0].prompt not in project.git_objects()


def test_a_stage_refuses_to_run_other_code_than_the_plan_hashed(project):
    votes = project.root / "pipeline/unspan/masks/votes.py"
    votes.write_text(votes.read_text().replace("s >= tau", "s > tau"))
    project.set({"span.tau": 0.7})
    output = project.run("dvc", "repro", "--single-item", "vote@span", fails=True)
    assert "vote@span have changed since the stage `plan` ran" in the_message(output)
