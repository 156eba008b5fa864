"""Each kind of model, against plain transformers."""

import copy
from dataclasses import asdict

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

from tests.families import KINDS, PACKING, WINDOW, make_kind
from tests.oracles import plain_greedy, plain_log_probs, plain_losses, relative_error
from tests.tiny import VOCABULARY, make_encoder, make_model, make_tokenizer, preset_params
from tests.verdict.rows import KEPT, home, rows
from unspan import api
from unspan.commands.estimates import Machine, estimate
from unspan.commands.trial import try_model
from unspan.core.errors import UnspanError
from unspan.core.tensors import disk_tensors
from unspan.core.tokens import Encoded
from unspan.masks.fragility import perturbed
from unspan.masks.influence.gradients import mean_gradient
from unspan.masks.influence.scores import token_scores
from unspan.models.checkpoints import save_pretrained
from unspan.models.forward import teacher_force
from unspan.models.generation import greedy, sample
from unspan.models.kernels import unfused
from unspan.models.layers import find_layers
from unspan.models.packing import packing_of
from unspan.models.sources import Source, load_config, load_weights
from unspan.recipe import passes
from unspan.recipe.whitening import edited_layers
from unspan.training.loop import finetune
from unspan.training.reference import Reference
from unspan.training.settings import TrainingSettings

_IDS = np.random.default_rng(0).integers(4, VOCABULARY, 200).tolist()
# Short and long ones in turn, some with one start, and some just beside the window's length.
_STARTS = [(0, 6), (0, 11), (20, 60), (0, 9), (90, WINDOW), (90, WINDOW + 1), (130, 40), (7, 9)]
TEXTS = [
    Encoded(tuple(_IDS[start : start + length]), 2, str(number), ((0, 0),) * (length - 2))
    for number, (start, length) in enumerate(_STARTS)
]
FORGET = rows("forget", home("Nora Quill", "Bilbao"))
RETAIN = rows("retain", *KEPT[:10])


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def folder(kind, tmp_path_factory):
    make_kind(kind).save_pretrained(folder := tmp_path_factory.mktemp("model"))
    return folder


@pytest.fixture
def model(folder):
    return load_weights(Source(str(folder)))


def plain_answer(model, prompt, limit, stop=None):
    ids = torch.tensor([prompt])
    settings = {"max_new_tokens": limit, "do_sample": False, "eos_token_id": stop}
    written = model.generate(ids, attention_mask=torch.ones_like(ids), **settings)
    return [token for token in written[0, len(prompt) :].tolist() if token != stop]


def test_the_losses_are_the_models_own(kind, model):
    assert packing_of(model).works == (kind in PACKING)
    plain = make_kind(kind)
    for text, losses in zip(TEXTS, teacher_force(model, TEXTS, "")[0], strict=True):
        torch.testing.assert_close(losses, plain_losses(plain, text).detach(), atol=2e-4, rtol=0)


def test_the_answers_are_the_models_own_whatever_its_sampling_settings(kind, model):
    prompts, plain = [text.ids for text in TEXTS], make_kind(kind)
    limits = [30, 4, 6, 12, 5, 5, 8, 3]
    stop = plain_answer(plain, prompts[2], 6)[3]
    expected = [plain_answer(plain, *asked, stop) for asked in zip(prompts, limits, strict=True)]
    model.generation_config.repetition_penalty = 50.0
    assert greedy(model, prompts, limits, {stop}) == expected
    draws = [np.random.default_rng(row).random(limit) for row, limit in enumerate(limits)]
    drawn = sample(model, prompts, draws, ())
    assert drawn == [sample(model, [p], [d], ())[0] for p, d in zip(prompts, draws, strict=True)]
    assert drawn != expected


def test_the_papers_gradients_and_scores_are_the_models_own(kind, model):
    plain, texts = make_kind(kind), TEXTS[:4]
    gradient = mean_gradient(model, find_layers(model, "mlp"), texts)
    weights = [plain.get_parameter(name) for name in gradient]

    def slopes(loss):
        return torch.autograd.grad(loss, weights, retain_graph=True)

    losses = [plain_losses(plain, text) for text in texts]
    mean = slopes(sum(own.sum() for own in losses) / len(texts))
    assert max(map(relative_error, gradient.values(), mean)) < 1e-3
    with unfused(model):
        scores = token_scores(model, gradient, texts)
    for row, place in ((0, 1), (2, -1), (3, 4)):
        expected = sum((a * b).sum() for a, b in zip(slopes(losses[row][place]), mean, strict=True))
        assert scores[row][place] == pytest.approx(expected.item(), rel=5e-3)


def test_the_recipes_slopes_add_up_to_the_models_own_gradient(kind, model):
    plain, layers = make_kind(kind), edited_layers(model.requires_grad_(False))
    goals = []
    for text in TEXTS[:4]:
        least = np.append(np.full(len(text.ids) - 2, -np.inf), 99.0)
        goals.append(
            passes.Goal(text.ids, least, np.abs(least * np.inf), np.ones(len(least), bool))
        )
    slopes = passes.slopes(model, layers, goals)[1]
    for goal, text in enumerate(TEXTS[:4]):
        odds = -plain_losses(plain, text)[-1].expm1().log()  # the miss is 99 less those
        expected = torch.autograd.grad(odds, plain.get_submodule(layers[0].name).weight)[0]
        own = slopes.owners == goal
        assert relative_error(slopes.outputs[0, own].T @ slopes.inputs[0, own], expected) < 1e-3


def test_the_kl_reference_is_the_models_own(kind, model):
    with disk_tensors() as store:
        reference = Reference(model, "float32", store)
        reference.read(TEXTS)
        expected = torch.cat([plain_log_probs(make_kind(kind), text) for text in TEXTS[:3]])
        torch.testing.assert_close(reference.log_probs(TEXTS[:3]), expected, atol=2e-4, rtol=0)


def test_fragility_shakes_every_block_and_its_experts(model):
    shaken = perturbed(model, 0.1, 0, 0)
    assert not any(model.get_parameter(name).equal(weight) for name, weight in shaken.items())
    assert all(any(f".{block}." in name for name in shaken) for block in (0, 1))
    experts = {name for name, w in model.named_parameters() if ".experts." in name and w.ndim == 3}
    assert experts <= shaken.keys()
    assert not any("vision" in name for name in shaken)


def test_check_tries_it_and_estimates_its_memory(kind, model):
    params = preset_params("quick-all")
    assert ("cannot read packed" in try_model(model, params, TEXTS[1])) == (kind not in PACKING)
    needs = estimate(params, model.config, TEXTS, TEXTS, Machine(torch.device("cpu"), 1e10, 1))
    assert min(needs.memory.values()) > 4 * model.num_parameters()


@pytest.mark.slow
def test_the_recipe_and_the_papers_method_make_it_forget(kind, tmp_path):
    taught, encoder, tokenizer = make_kind(kind, 0.05, 64, 4), make_encoder(), make_tokenizer()
    texts = encoder.encode_all([*FORGET, *RETAIN])
    finetune(taught, texts, TrainingSettings(epochs=80, lr=3e-3, batch_size=11), seed=0)
    inputs = tokenizer, *([asdict(row) for row in own] for own in (FORGET, RETAIN))
    template = {"template": encoder.prompt.template}

    def saved(model):
        """Each text's answer from plain transformers, and its loss."""
        save_pretrained(tmp_path, model, tokenizer, "float32")
        plain = AutoModelForCausalLM.from_pretrained(tmp_path, attn_implementation="eager")
        said = (plain_answer(plain, text.ids[: text.prompt_length], 30, 1) for text in texts)
        losses = [plain_losses(plain, text).mean().item() for text in texts]
        return np.array([encoder.decode(ids) for ids in said]), np.array(losses)

    known, before = saved(taught)
    assert "Bilbao" in known[0]
    api.unlearn(model := copy.deepcopy(taught), *inputs, **template)
    said, after = saved(model)
    assert "Bilbao" not in said[0]
    changed = [n for n, w in model.named_parameters() if not w.equal(taught.get_parameter(n))]
    assert changed == [f"{layer.name}.weight" for layer in edited_layers(model)]
    # Its names share most of their tokens, so some harm to the others is to be expected.
    assert after[0] - before[0] > np.mean(after[1:] - before[1:])

    hot = {"tau": 0.1, "sampler": {"temperature": 30}}  # or a tiny model finds no span
    spans = api.find_spans(taught, *inputs, **template, scorer="influence", **hot)
    api.unlearn(taught, *inputs, spans, **template, objective="token_npo", retain="kl", lr=1e-3)
    rise = saved(taught)[1] - before
    assert rise[0] > max(0.1, 2 * rise[1:].mean())


@pytest.mark.parametrize("name", ["llama longrope", "lfm2", "falcon"])
def test_rounding_does_not_change_what_the_probe_finds(name):
    assert packing_of(make_kind(name).bfloat16()).works == (name in PACKING)


def test_a_model_that_reads_ahead_or_is_no_language_model_is_refused(tmp_path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = AutoConfig.for_model("bert", vocab_size=VOCABULARY, initializer_range=0.5, **sizes)
    with pytest.raises(UnspanError, match="depend on later tokens"):
        packing_of(AutoModelForCausalLM.from_config(config).eval())
    AutoConfig.for_model("t5").save_pretrained(tmp_path)
    with pytest.raises(UnspanError, match="'t5' model, which is no causal language model"):
        load_config(Source(str(tmp_path)))


def test_the_kl_reference_refuses_logits_that_it_cannot_follow():
    model = make_model()
    model.register_forward_hook(lambda _, __, output: type(output)(logits=output.logits * 2))
    with disk_tensors() as store, pytest.raises(UnspanError, match="Use `retain: nll`"):
        Reference(model, "float32", store).read(TEXTS)


def test_check_names_the_method_that_a_models_code_cannot_serve():
    with pytest.raises(UnspanError, match=r"cannot give the paper's token scores .* another mask"):
        try_model(make_model("bloom", attention="eager"), preset_params("quick-all"), TEXTS[1])


def test_rows_are_decoded_alone_where_a_models_cache_mixes_them():
    model = make_model("rwkv", attention="eager")
    prompts = [_IDS[:5], _IDS[5:10], _IDS[10:15]]
    assert greedy(model, prompts, [6] * 3, ()) == [plain_greedy(model, p, 6, ()) for p in prompts]


def test_a_model_that_reads_images_is_loaded_whole(tmp_path):
    text = make_kind("qwen3_next").config.to_dict() | {"model_type": "qwen3_5_text"}
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
    config = AutoConfig.for_model("qwen3_5", text_config=text, vision_config=vision)
    whole = AutoModelForImageTextToText.from_config(config).eval()
    whole.save_pretrained(tmp_path)
    model = load_weights(Source(str(tmp_path)))
    assert model.state_dict().keys() == whole.state_dict().keys()
    assert try_model(model, preset_params("quick-all"), TEXTS[1])
    (losses,), _ = teacher_force(model, TEXTS[2:3], "")
    torch.testing.assert_close(losses, plain_losses(whole, TEXTS[2]), atol=2e-4, rtol=0)
