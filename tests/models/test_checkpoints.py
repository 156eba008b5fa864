import shutil
from dataclasses import asdict

import pytest
import torch
from huggingface_hub import constants

from tests.oracles import flat
from tests.tiny import DATASET, make_model, make_tokenizer, save_model
from unspan.core.errors import UnspanError
from unspan.core.settings import NO_FOLDER
from unspan.models import checkpoints
from unspan.models.pinning import pin
from unspan.models.settings import ModelSettings, PromptSettings
from unspan.models.sources import Source, load_weights


def open_source(**fields):
    settings = ModelSettings(**{"folder": NO_FOLDER, "finetune": False} | fields)
    source = pin("target", settings)
    return source, checkpoints.source_encoder(source, settings, PromptSettings())


def test_a_saved_checkpoint_keeps_its_weights_and_its_tokenization(family, tmp_path):
    source, encoder = open_source(folder=str(save_model(tmp_path / "base", family)))
    model = load_weights(source)
    checkpoints.save_checkpoint(tmp_path / "out", model, encoder.tokenizer, "float32", {}, [])
    reopened = checkpoints.load_model(tmp_path / "out")
    assert torch.equal(flat(reopened.parameters()), flat(make_model(family).parameters()))
    tokenization = checkpoints.load_encoder(tmp_path / "out", PromptSettings()).tokenization
    assert tokenization == encoder.tokenization


def test_rounding_on_save_shows_in_the_model_that_is_evaluated(tmp_path):
    model = make_model()
    exact = flat(model.parameters())
    checkpoints.save_checkpoint(tmp_path / "out", model, make_tokenizer(), "bfloat16", {}, [])
    loaded = flat(checkpoints.load_model(tmp_path / "out").parameters())
    assert torch.equal(loaded, exact.bfloat16().float())
    assert not torch.equal(loaded, exact)


def test_a_hub_id_stays_at_the_commit_that_it_had(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "models--org--tiny"
    (repository / "refs").mkdir(parents=True)

    def publish(commit, seed):
        save_model(repository / "snapshots" / commit, seed=seed)
        (repository / "refs/main").write_text(commit)

    publish("a" * 40, seed=1)
    source, encoder = open_source(hub="org/tiny")
    checkpoints.save_pointer(
        tmp_path / "pointer", source, encoder.tokenizer, {"source": asdict(source)}
    )
    publish("b" * 40, seed=2)
    assert source.revision == "a" * 40
    loaded = checkpoints.load_model(tmp_path / "pointer")
    assert torch.equal(flat(loaded.parameters()), flat(make_model(seed=1).parameters()))


def test_a_tokenizer_can_come_from_elsewhere(tmp_path):
    make_model().save_pretrained(tmp_path / "bare")
    with pytest.raises(UnspanError, match="tokenizer"):
        open_source(folder=str(tmp_path / "bare"))
    make_tokenizer("sentencepiece").save_pretrained(tmp_path / "words")
    _, encoder = open_source(folder=str(tmp_path / "bare"), tokenizer=str(tmp_path / "words"))
    assert encoder.start_ids == [0]


def test_models_that_would_give_wrong_results_are_refused(tmp_path):
    with pytest.raises(UnspanError, match=r"Put it under models\.target\.folder"):
        open_source(hub=str(tmp_path))
    with pytest.raises(UnspanError, match=r"holds no config\.json"):
        open_source(folder=str(tmp_path))
    shallow = save_model(tmp_path / "shallow", num_hidden_layers=1)
    shutil.copy(save_model(tmp_path / "deep") / "config.json", shallow)
    with pytest.raises(UnspanError, match=r"has no weights for model\.layers\.1"):
        load_weights(Source(str(shallow)))
    shutil.copy(save_model(tmp_path / "wide", width=32) / "config.json", tmp_path / "deep")
    with pytest.raises(UnspanError, match=r"that fit its config\.json"):
        load_weights(Source(str(tmp_path / "deep")))
    (shallow / "model.safetensors").unlink()
    with pytest.raises(UnspanError, match=r"holds no \*\.safetensors"):
        open_source(folder=str(shallow))


def test_a_tokenizer_with_more_tokens_than_the_model_is_refused(tmp_path):
    _, encoder = open_source(folder=str(save_model(tmp_path, vocab_size=100)))
    with pytest.raises(UnspanError, match="the model knows only 100 tokens"):
        encoder.encode(DATASET.forget[0])
