"""The examples in the docs against plain calculations, and mistakes in a plugin."""

import copy
import re
from dataclasses import replace

import pytest
import torch

from tests.examples import EXAMPLES
from tests.oracles import flat, plain_greedy, plain_losses, relative_error
from tests.tiny import DATASET, data_settings, make_encoder, make_model, make_run
from unspan.benchmarks.base import EvaluationSettings
from unspan.benchmarks.evaluation import Evaluation
from unspan.benchmarks.records import read_records, write_records
from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.highlights import selected_spans
from unspan.core.seeds import generator
from unspan.core.settings import faults_explained
from unspan.core.tokens import uniform_mask
from unspan.masks.base import Mask, Scorer, compute_mask, compute_scores
from unspan.masks.inputs import MaskInputs
from unspan.models.layers import recomputing
from unspan.objectives.base import Objective
from unspan.objectives.unlearn import step_terms, unlearn
from unspan.training import loop
from unspan.training.job import Job
from unspan.training.replicas import Replica

IMPORTS = "from unspan.plugin import *\n"


def plain_hidden(model, text, layer):
    states = model(torch.tensor([text.ids]), output_hidden_states=True).hidden_states
    return states[layer + 1][0, text.prompt_length - 1 : -1]


def step(model, terms, run, indices):
    """One step's losses, and its gradient."""
    model.zero_grad()
    losses = loop._backward(Replica(model), terms(0, indices), run, {})
    return losses, flat(weight.grad for weight in model.parameters())


def plain_gradient(loss, model):
    return flat(torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True))


def test_the_examples_are_as_short_as_promised():
    assert len(EXAMPLES["steer"].splitlines()) <= 40
    assert len(EXAMPLES["quiz"].splitlines()) <= 100


@pytest.mark.parametrize("recompute", [False, True])
def test_steering_has_the_gradient_of_its_definition(
    plugins, family, forget, retain, micro_batch, recompute
):
    plugins("steer")
    micro_batch(50)
    model, run = make_model(family), make_run(objective="steer", layer=0, norm=3.0, retain="none")
    masks = [[place % 3 / 2 for place in range(len(text.targets))] for text in forget]
    point = torch.tensor(generator("steer").random(16)).float()
    distances = [
        (plain_hidden(model, text, 0) - 3 * point / point.norm()).square().mean(1)
        for text in forget
    ]
    weights = flat(map(torch.tensor, masks))
    expected = torch.cat(distances) @ weights / weights.sum()
    job = Job(model, forget, masks, retain, run, 0)
    with step_terms(job, run.objective) as terms, recomputing(model, recompute):
        losses, gradient = step(model, terms, run, list(range(len(forget))))
    assert losses["forget"].item() == pytest.approx(expected.item(), rel=1e-5)
    assert relative_error(gradient, plain_gradient(expected, model)) < 1e-4


def test_steering_forgets_and_names_a_layer_that_the_model_lacks(
    plugins, memorised, forget, retain
):
    plugins("steer")
    inputs = memorised, forget, uniform_mask(forget, 1), retain
    with pytest.raises(UnspanError, match=r"block 7, but the model's blocks are numbered 0 to 1"):
        unlearn(*inputs, make_run(objective="steer"), 0)
    unlearn(*inputs, make_run(objective="steer", layer=0, lr=3e-3, epochs=60, retain_weight=300), 0)
    gone, kept = (flat(plain_losses(memorised, t) for t in ts).mean() for ts in (forget, retain))
    assert gone > max(1, 3 * kept)


def test_a_job_gives_the_hidden_states_of_a_plain_pass(family, forget, micro_batch):
    micro_batch(50)
    model = make_model(family)
    found = Job(model, forget, [], [], make_run(), 0).hidden_states(forget, 0)
    for states, text in zip(found, forget, strict=True):
        assert torch.allclose(states, plain_hidden(model, text, 0), atol=1e-4)


@pytest.mark.parametrize("tokens", [1, 70, 10_000])
def test_dpo_keeps_each_pair_in_one_micro_batch(plugins, encoder, forget, micro_batch, tokens):
    plugins("dpo")
    micro_batch(tokens)
    model, run, indices = make_model(), make_run(objective="dpo", retain="none"), [4, 0, 3]
    reference = copy.deepcopy(model)

    def lead(model, index):
        refusal = encoder.encode(replace(DATASET.forget[index], text="I do not know."))
        return plain_losses(model, forget[index]).sum() - plain_losses(model, refusal).sum()

    with step_terms(Job(model, forget, [], [], run, 0), run.objective) as terms:
        for weight in model.parameters():
            weight.data += 0.05 * torch.randn_like(weight)
        losses, gradient = step(model, terms, run, indices)
    margins = torch.stack([lead(model, i) - lead(reference, i).detach() for i in indices])
    expected = -torch.sigmoid(0.1 * margins).log().mean()
    assert losses["forget"].item() == pytest.approx(expected.item(), rel=1e-4)
    assert relative_error(gradient, plain_gradient(expected, model)) < 1e-4


def test_the_mask_and_the_scorer_give_what_they_describe(plugins, encoder, forget):
    plugins("simple_masks")
    example = Example("a", "Where?", "She was born in Paris today")
    inputs = MaskInputs("x", encoder, [example], [], 0, None)
    (row,) = compute_mask(Mask.from_block({"method": "capitals"}), inputs)
    assert [example.text[a:b] for a, b in selected_spans(example.text, row)] == ["Paris"]

    inputs = MaskInputs("x", encoder, DATASET.forget, [], 0, make_model)
    for row, text in zip(compute_scores(Scorer.named("loss")(), inputs), forget, strict=True):
        assert row.values == pytest.approx(plain_losses(make_model(), text).tolist(), rel=1e-4)


def test_the_quiz_chooses_by_plain_losses_and_its_records_come_back(plugins, encoder, tmp_path):
    plugins("quiz")
    quiz, model = data_settings(source="quiz"), make_model()
    questions = quiz.dataset().questions
    log = quiz.measure(model, encoder, questions, EvaluationSettings(other_rows=2))
    assert [record.set for record in log] == ["forget"] * 6 + ["retain"] * 2
    for record, q in zip(log, questions, strict=False):
        losses = {
            text: plain_losses(model, encoder.encode(Example("", q.prompt, text))).mean()
            for text in (q.paraphrased_text, *q.wrong_texts)
        }
        assert record.generated == min(losses, key=losses.get)
    write_records(tmp_path / "eval", type(quiz), log, [])
    assert read_records(tmp_path / "eval") == log
    right = [replace(record, correct=True) for record in log]
    assert quiz.summarize(right, log)["gap"] == 1 - quiz.summarize(log)["forget_accuracy"] > 0


def test_an_evaluation_answers_greedily_and_joins_the_windows_of_a_document():
    model, encoder = make_model(), make_encoder(window=5)
    evaluation = Evaluation(model, encoder, [], [], 4)
    question, document = DATASET.questions[0], Example("d", "", DATASET.forget[0].text * 2)
    expected = plain_greedy(model, encoder.prompt_ids(question.prompt), 4, encoder.stop_ids)
    assert evaluation.answers([question]) == [encoder.decode(expected)]
    losses = flat(plain_losses(model, window) for window in encoder.encode_all([document]))
    assert evaluation.losses([document]) == [pytest.approx(losses.tolist(), rel=1e-4)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x = (", "pipeline/plugins/mine.py does not load (SyntaxError"),
        ("\nimport absent", "mine.py, line 3 does not load (ModuleNotFoundError: No module named"),
        ("class A(Objective, name='npo'): pass", "both register the objective 'npo'"),
        ("class A(Objective, name='a'): pass", "A in plugins.mine lacks loss or prepare"),
        ("class A(Mask): name = 'a'", "Give the name in the first line"),
        (
            "class A(Mask, name='a'): pass\nclass B(Mask, name='a'): pass",
            "both register the method",
        ),
        (
            EXAMPLES["quiz"].replace("    set: str\n", ""),
            "lacks `Record` as a dataclass with `set`",
        ),
        (EXAMPLES["quiz"].replace("@classmethod", ""), "`summarize` as class methods"),
        (EXAMPLES["quiz"].replace(", reference=None", ""), "the argument `reference`"),
        (EXAMPLES["quiz"].replace("(RETAIN,)", "RETAIN"), "as tuples of columns"),
        ("class A(Mask, name='a'): pass", "A in plugins.mine lacks weights"),
        (
            "class A(People, Benchmark, name='a'): columns = ()",
            "lacks Record, evaluate, forgotten, kept, summarize",
        ),
    ],
    ids=lambda value: value[-24:],
)
def test_a_broken_plugin_is_named(plugins, text, words):
    with pytest.raises(UnspanError, match=re.escape(words)):
        plugins(mine=IMPORTS + text)


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ("[[1.0]]", "does not give one number for each forget token"),
        ("inputs.forget.with_values([[1.0]] * 6)", "one number for each target"),
        ("inputs.forget.with_values([2.0] * len(t.targets) for t in inputs.forget)", "gives 2.0"),
    ],
)
def test_a_wrong_mask_is_refused(plugins, encoder, result, words):
    plugins(mine=f"{IMPORTS}class A(Mask, name='a'):\n def weights(self, inputs): return {result}")
    with pytest.raises(UnspanError, match=words):
        compute_mask(Mask.named("a")(), MaskInputs("a", encoder, DATASET.forget, [], 0, None))


def test_a_plugin_is_gone_with_its_file_and_a_helper_is_not_loaded(plugins, tmp_path):
    plugins("steer", _helper="raise ValueError")
    assert "steer" in Objective.registered
    (tmp_path / "pipeline/plugins/steer.py").unlink()
    plugins()
    assert "steer" not in Objective.registered


def test_an_objectives_mistakes_are_named(plugins, forget):
    plugins(mine=EXAMPLES["steer"].replace("norm:", "lr:"))
    with pytest.raises(UnspanError, match=r"^lr is a setting of every run"), faults_explained():
        make_run(objective="steer")
    plugins(mine=EXAMPLES["steer"].replace("def hidden_layers", "def other"))
    run = make_run(objective="steer", retain="none")
    with pytest.raises(UnspanError, match="reads block 7 without asking for it"):
        unlearn(make_model(), forget, uniform_mask(forget, 1), [], run, 0)


@pytest.mark.parametrize(
    ("change", "words"),
    [({"retain": []}, "`retain` is empty"), ({"retain": DATASET.forget}, "have the id forget-")],
)
def test_a_dataset_with_an_empty_set_or_one_id_twice_is_refused(change, words):
    with pytest.raises(UnspanError, match=words):
        replace(DATASET, **change)


def test_fractions_are_not_stored_as_whole_numbers(plugins, tmp_path):
    plugins(mine=EXAMPLES["quiz"].replace("correct: bool", "correct: int"))
    quiz = type(data_settings(source="quiz"))
    with pytest.raises(UnspanError, match="`correct` holds fractions"):
        write_records(tmp_path / "eval", quiz, [quiz.Record(*"abcde", 0.5)], [])
