import copy
import os
from pathlib import Path

import pytest
import torch

from tests.examples import add_plugins
from tests.tiny import DATASET, make_encoder, make_model
from unspan.models.encoding import Texts
from unspan.project.plugins import load_plugins
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

# Tiny models gain nothing from threads, and the oracles run on the CPU.
torch.set_num_threads(1)
os.environ |= {"OMP_NUM_THREADS": "1", "UNSPAN_DEVICE": "cpu"}


@pytest.fixture(params=("llama", "qwen2", "gpt_neox", "gpt2"))
def family(request):
    return request.param


@pytest.fixture(scope="session")
def encoder():
    return make_encoder()


@pytest.fixture(scope="session")
def forget(encoder):
    return Texts(encoder, DATASET.forget)


@pytest.fixture(scope="session")
def retain(encoder):
    return Texts(encoder, DATASET.retain)


@pytest.fixture(scope="session")
def _memorised(forget, retain):
    model = make_model(width=64, initializer_range=0.05)
    finetune(model, forget + retain, TrainingSettings(epochs=100, lr=1e-2, batch_size=8), seed=0)
    return model


@pytest.fixture
def memorised(_memorised):
    """A model that knows the tiny benchmark by heart."""
    return copy.deepcopy(_memorised)


@pytest.fixture
def micro_batch(monkeypatch):
    return lambda tokens: monkeypatch.setenv("UNSPAN_MICRO_BATCH_TOKENS", str(tokens))


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("UNSPAN_TEST_DATA"):
        pytest.skip("UNSPAN_TEST_DATA does not name the folder with the public data")
    return Path(os.environ["UNSPAN_TEST_DATA"]).resolve()


@pytest.fixture
def plugins(tmp_path):
    """Loads plugins as `add_plugins` takes them, until the test ends."""

    def load(*names, **written):
        add_plugins(tmp_path, *names, **written)
        load_plugins(tmp_path)

    yield load
    load_plugins(tmp_path / "none")
