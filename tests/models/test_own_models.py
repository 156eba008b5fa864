"""Adapters, LoRA, pickled weights and a model's own code."""

import json

import peft
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from stages import model as model_stage
from tests.oracles import flat, plain_losses
from tests.tiny import (
    CHAT_TEMPLATE,
    DATASET,
    VOCABULARY,
    make_encoder,
    make_model,
    make_tokenizer,
    preset_params,
    save_model,
)
from unspan.core.artifacts import TRAINING_TEXT, write_examples
from unspan.core.errors import UnspanError
from unspan.models.checkpoints import load_encoder, load_model, save_checkpoint
from unspan.models.forward import teacher_force
from unspan.models.packing import packing_of
from unspan.project import paths
from unspan.project.edits import Draft
from unspan.project.presets import OWN_FILES, preset_text
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

IDS = torch.tensor([[5, 9, 7, 30]])
OWN_CODE = """
from transformers import LlamaConfig, LlamaForCausalLM

class OwnConfig(LlamaConfig):
    model_type = "own"

class OwnModel(LlamaForCausalLM):
    config_class = OwnConfig

    def forward(self, input_ids=None, attention_mask=None, past_key_values=None, **rest):
        return super().forward(input_ids, attention_mask=%s, **rest)
"""


@pytest.fixture
def target(tmp_path, monkeypatch):
    """Runs the `model` stage on a folder, and loads what it wrote."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    write_examples(paths.training_text("target"), DATASET.forget, TRAINING_TEXT)

    def build(folder, **settings):
        draft = Draft(preset_text(OWN_FILES))
        draft.blocks["models"]["target"].update({"folder": str(folder)} | settings)
        model_stage.main(draft.validated(), "target")
        return load_model(paths.TARGET)

    return build


def save_adapter(home, kind=peft.LoraConfig, added=0, tied=True, **config):
    base = AutoModelForCausalLM.from_pretrained(save_model(home / "base", tie_word_embeddings=tied))
    if added:
        base.resize_token_embeddings(VOCABULARY + added)
        tokenizer = make_tokenizer()
        tokenizer.add_tokens([f"<new{number}>" for number in range(added)])
        tokenizer.save_pretrained(home / "adapter")
    if kind is peft.LoraConfig:
        config = {"target_modules": "all-linear", "init_lora_weights": False} | config
    adapted = peft.get_peft_model(base, kind(task_type="CAUSAL_LM", **config)).eval()
    with torch.no_grad():
        for weight in (weight for weight in adapted.parameters() if weight.requires_grad):
            weight.add_(0.1 * torch.randn_like(weight))
        adapted.save_pretrained(home / "adapter")
        return adapted(IDS).logits


@pytest.mark.filterwarnings("ignore::UserWarning:peft")
@pytest.mark.parametrize(
    "config",
    [
        {},
        {"modules_to_save": ["lm_head"]},
        {"modules_to_save": ["embed_tokens"]},
        {"target_modules": ["q_proj", "lm_head"]},
        {"target_modules": ["embed_tokens"]},
        {"target_modules": ["embed_tokens", "lm_head"]},
        {"target_modules": ["embed_tokens", "up_proj"], "ensure_weight_tying": True},
        {"use_dora": True, "use_rslora": True},
        {"trainable_token_indices": [5, 7]},
        {"added": 3},
        {"added": 3, "tied": False, "modules_to_save": ["embed_tokens", "lm_head"]},
        {"added": 3, "trainable_token_indices": [VOCABULARY, VOCABULARY + 2]},
        {"kind": peft.IA3Config},
    ],
    ids=str,
)
def test_an_adapter_becomes_a_checkpoint_with_its_logits(target, tmp_path, config):
    expected = save_adapter(tmp_path, **config)
    model = target(tmp_path / "adapter")
    torch.testing.assert_close(model(IDS).logits, expected, atol=1e-4, rtol=0)
    encoder = load_encoder(paths.TARGET, preset_params(OWN_FILES).prompt)
    assert encoder.vocabulary == len(encoder.tokenizer) == expected.shape[-1]
    assert model.config.tie_word_embeddings or config


@pytest.mark.filterwarnings("ignore::UserWarning:peft")
@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"kind": peft.PromptTuningConfig, "num_virtual_tokens": 2}, "is a learned prompt"),
        ({"alora_invocation_tokens": [9]}, "does not merge|gives other logits"),
    ],
)
def test_an_adapter_that_no_checkpoint_can_hold_is_refused(target, tmp_path, config, words):
    save_adapter(tmp_path, **config)
    with pytest.raises(UnspanError, match=words):
        target(tmp_path / "adapter")


def test_a_whole_model_beside_an_adapter_is_never_adapted_twice(target, tmp_path):
    expected, folder = save_adapter(tmp_path), tmp_path / "adapter"
    merged = target(folder)
    merged.save_pretrained(folder)
    torch.testing.assert_close(target(folder)(IDS).logits, expected, atol=1e-4, rtol=0)
    config = json.loads((folder / "adapter_config.json").read_text())
    (folder / "adapter_config.json").write_text(
        json.dumps(config | {"base_model_name_or_path": None})
    )
    for settings in ({}, {"base": str(folder)}):
        with pytest.raises(UnspanError, match="holds both a whole model and an adapter"):
            target(folder, **settings)
    (folder / "config.json").unlink()
    with pytest.raises(UnspanError, match=r"needs a whole model\. Name it as models\.target\.base"):
        target(folder)


def test_a_quantised_checkpoint_is_refused(target, tmp_path):
    folder = save_model(tmp_path / "base")
    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "gptq", "bits": 4}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(UnspanError, match="is quantised"):
        target(folder)


def test_an_adapter_on_a_moved_or_a_wrong_base_is_explained(target, tmp_path):
    save_adapter(tmp_path)
    moved = (tmp_path / "base").rename(tmp_path / "moved")
    with pytest.raises(UnspanError, match=r"models\.target\.base names another"):
        target(tmp_path / "adapter")
    assert target(tmp_path / "adapter", base=str(moved))(IDS).logits.isfinite().all()
    for changes in ({"width": 32}, {"num_hidden_layers": 1}):
        with pytest.raises(UnspanError, match="does not merge into"):
            target(tmp_path / "adapter", base=str(save_model(tmp_path / "other", **changes)))


def test_lora_changes_every_linear_layer_by_its_rank_and_leaves_a_plain_model(family, forget):
    model, before = make_model(family), make_model(family).state_dict()
    finetune(model, forget, TrainingSettings(epochs=2, lr=1e-2, lora={"rank": 2}), seed=0)
    assert model.state_dict().keys() == before.keys()
    for name, weight in model.state_dict().items():
        change = weight - before[name]
        if weight.ndim == 2 and (".layers." in name or ".h." in name):
            assert torch.linalg.matrix_rank(change, rtol=1e-3) == 2, name
        else:
            assert not change.any(), name


def test_pickled_weights_need_a_setting(target, tmp_path):
    folder = save_model(tmp_path / "base")
    (folder / "model.safetensors").unlink()
    torch.save(make_model().state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(UnspanError, match=r"set models\.target\.allow_pickle to true"):
        target(folder)
    loaded = target(folder, allow_pickle=True)
    assert torch.equal(flat(loaded.parameters()), flat(make_model().parameters()))
    assert (paths.TARGET / "model.safetensors").is_file()


def test_a_models_own_code_needs_a_setting_and_may_ignore_the_mask(target, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "m"))
    folders = {}
    for mask in ("attention_mask", "None"):
        folder = folders[mask] = save_model(tmp_path / f"with_{mask}")
        (folder / "own.py").write_text(OWN_CODE % mask)
        classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
        config = json.loads((folder / "config.json").read_text())
        config |= {"model_type": "own", "auto_map": classes}
        (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(UnspanError, match="trust_remote_code to true"):
        target(folders["attention_mask"])
    assert not list(tmp_path.glob("m/**/own.py"))
    assert type(target(folders["attention_mask"], trust_remote_code=True)).__name__ == "OwnModel"
    target(folders["attention_mask"], trust_remote_code=True, finetune=True)
    assert (paths.TARGET / "own.py").is_file()
    model = target(folders["None"], trust_remote_code=True)
    assert not packing_of(model).works
    texts = make_encoder().encode_all(DATASET.forget)
    for text, losses in zip(texts, teacher_force(model, texts, "")[0], strict=True):
        torch.testing.assert_close(losses, plain_losses(model, text), atol=1e-4, rtol=0)


def test_a_checkpoint_keeps_its_chat_template_and_generation_config(target, tmp_path):
    folder = save_model(tmp_path / "base")
    # transformers loads a temperature without do_sample, but would refuse to save it.
    generation = {"temperature": 0.3, "eos_token_id": [1, 3], "repetition_penalty": 1.1}
    (folder / "generation_config.json").write_text(json.dumps(generation))
    model = target(folder)
    tokenizer = load_encoder(paths.TARGET, preset_params(OWN_FILES).prompt).tokenizer
    save_checkpoint(tmp_path / "run", model, tokenizer, "float32", {}, [])
    kept = AutoModelForCausalLM.from_pretrained(tmp_path / "run").generation_config
    assert {key: getattr(kept, key) for key in generation} == generation
    assert AutoTokenizer.from_pretrained(tmp_path / "run").chat_template == CHAT_TEMPLATE
    assert load_encoder(paths.TARGET, preset_params(OWN_FILES).prompt).stop_ids == {1, 3}
