from types import SimpleNamespace

import pytest
import torch

from tests.oracles import plain_log_probs, plain_losses
from tests.tiny import DATASET, make_encoder, make_model, save_model
from unspan.core.examples import Example
from unspan.core.tokens import Encoded, TokenValues, covered
from unspan.masks import controls, seul, su
from unspan.masks.base import Mask, compute_mask
from unspan.masks.inputs import MaskInputs


def mask(encoder, forget=DATASET.forget, retain=DATASET.retain, seed=0, **settings):
    inputs = MaskInputs("baselines.x", encoder, forget, retain, seed, make_model)
    return compute_mask(Mask.from_block(settings), inputs)


def text(*ids):
    return Encoded(ids, 1, str(ids), tuple((i, i + 1) for i in range(len(ids) - 1)))


def test_seul_worked_on_paper():
    """The mean loss is 1. Gaps of one and two tokens close, and one of three does not."""
    losses = [0, 3, 0, 3, 1, 0, 2, 0, 0, 0, 3, 0]
    assert seul.select(losses, gap=2) == (0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 1, 0)
    assert seul.select(losses, gap=0) == (0, 1, 0, 1, 0, 0, 1, 0, 0, 0, 1, 0)
    assert seul.select([0.1] * 3, gap=2) == (0, 0, 0)


def test_su_with_ngrams_worked_on_paper():
    """After (1, 2), retain has 3 once and forget has 4 once. They meet again at (6, 7)."""
    forget, retain = text(1, 2, 4, 5, 6, 7, 8, 9, 10), [text(1, 2, 3, 6, 7, 8, 9, 10)]
    assert su.ngram_probabilities([forget, *retain], [forget], 3) == [[1, 0.5, 1, 1, 1, 1, 1, 1]]
    assert su.ngram_probabilities(retain, [forget], 3) == [[1, 0, 0, 0, 0, 1, 1, 1]]
    for settings, expected in (
        ({"widen": 0}, (0, 0, 1, 1, 1, 0, 0, 0)),
        ({"widen": 0, "gamma": 0.4}, (0, 1, 1, 1, 1, 0, 0, 0)),
        ({}, (1, 1, 1, 1, 1, 1, 1, 0)),
    ):
        (row,) = su.NgramSu(**settings).weights(SimpleNamespace(forget=[forget], retain=retain))
        assert row.values == expected


def test_an_assistants_tokens_select_the_targets_that_they_overlap():
    theirs = TokenValues("", ((0, 2), (2, 5), (5, 8), (8, 8)), (0, 1, 0, 1))
    assert su.carried_over(theirs, [(0, 3), (3, 5), (5, 8), (8, 8)]) == [True, True, False, True]


def test_su_with_language_models_finds_the_word_that_only_the_forget_set_has(tmp_path):
    forget = [Example("a", "Where does Ada live?", "She lives in Paris")]
    retain = [Example("b", "Where does Ada live?", "She lives in a")]
    assistant = save_model(tmp_path / "assistant", "gpt2", width=32)
    training = {"epochs": 120, "lr": 1e-2, "schedule": "constant"}
    (row,) = mask(
        make_encoder("sentencepiece"), forget, retain,
        method="su_lm", assistant=str(assistant), training=training, widen=0, gamma=0.3,
    )  # fmt: skip
    selected = [span for span, weight in zip(row.ranges, row.values, strict=True) if weight]
    assert covered([(0, 3), (13, 18)], selected) == [False, True]


def test_a_share_is_the_nearest_count_of_the_largest_values_and_at_least_one():
    assert controls.top_share([3, 9, 1, 7, 5], 0.5) == (0, 1, 0, 1, 1)
    assert controls.top_share([3, 9, 1, 7, 5], 0.4) == (0, 1, 0, 1, 0)
    assert controls.top_share([2, 2, 2], 0.01) == (1, 0, 0)


def test_a_random_mask_has_its_share_and_depends_only_on_seed_and_example(encoder):
    rows = mask(encoder, method="random", share=0.5)
    assert [sum(row.values) for row in rows] == [(len(row.values) + 1) // 2 for row in rows]
    assert mask(encoder, DATASET.forget[::-1], method="random", share=0.5) == rows[::-1]
    assert mask(encoder, seed=1, method="random", share=0.5) != rows


@pytest.mark.parametrize("method", ["entropy", "seul"])
def test_model_masks_equal_one_plain_pass_for_each_text(encoder, forget, method):
    model = make_model()
    for row, example in zip(mask(encoder, method=method), forget, strict=True):
        entropy = torch.distributions.Categorical(logits=plain_log_probs(model, example)).entropy()
        assert row.values == (
            controls.top_share(entropy.tolist(), 0.3)
            if method == "entropy"
            else seul.select(plain_losses(model, example).tolist(), 2)
        )
