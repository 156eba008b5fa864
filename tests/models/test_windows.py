import numpy as np
import pytest

from tests.tiny import DATASET, make_encoder, make_tokenizer
from unspan.core.examples import Example
from unspan.core.tokens import uniform_mask

PIECES = ["Paris", " ", "  ", "\n\n", " born", ".", "é", "東京", "🙂", DATASET.forget[0].text]


@pytest.mark.parametrize("kind", ["bytes", "trimming", "sentencepiece"])
def test_windows_neither_lose_nor_double_a_token(kind):
    rng, tokenizer = np.random.default_rng(0), make_tokenizer(kind)
    for window in (2, 3, 7, 16, 2048):
        encoder = make_encoder(kind, window=window)
        for _ in range(20):
            text = "a" + "".join(rng.choice(PIECES, rng.integers(12)))
            ids = tokenizer(text, add_special_tokens=False)["input_ids"]
            windows = encoder.encode_all([Example("d", "", text)])
            assert [token for w in windows for token in w.targets] == ids
            assert [w.ids[0] for w in windows] == [[0, *ids][w.first] for w in windows]
            assert {len(w.ids) for w in windows[:-1]} <= {window} and len(windows[-1].ids) <= window
            (row,) = uniform_mask(windows, 1)
            assert len(row.ranges) == len(ids)
            assert {i for span in row.ranges for i in range(*span)} == set(range(len(text)))


def test_a_window_is_no_longer_than_the_models_context():
    windows = make_encoder(max_length=8).encode_all([Example("d", "", "Paris " * 30)])
    assert max(len(window.ids) for window in windows) == 8
    assert len({window.key for window in windows}) == len(windows) > 1
