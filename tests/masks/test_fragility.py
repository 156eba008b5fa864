import copy
import math
from collections import Counter

import numpy as np
import pytest
import torch

from tests.oracles import flat, plain_losses
from tests.tiny import DATASET, make_model
from unspan.core.examples import Example
from unspan.core.tokens import Tokens, TokenValues
from unspan.core.words import word_numbers
from unspan.masks import fragility
from unspan.masks.fragility import Fragility, fact_scores, novelty, pooled
from unspan.masks.samplers import word_spans
from unspan.models.forward import odds_against

SETTINGS = Fragility(draws=3)


def test_log_odds_stay_exact_where_the_probability_rounds_to_one():
    logits = torch.tensor([[40.0, 0.0, 0.0], [0.0, math.log(3), -math.inf]], requires_grad=True)
    odds = odds_against(logits.log_softmax(-1), torch.tensor([0, 0]))
    assert odds.tolist() == pytest.approx([math.log(2) - 40, math.log(3)])
    assert torch.autograd.grad(odds[0], logits)[0][0].tolist() == pytest.approx(
        [-1, 0.5, 0.5], 1e-4
    )


def test_fragility_is_the_mean_log_odds_of_noisy_copies(family, forget, monkeypatch, micro_batch):
    micro_batch(40)
    monkeypatch.setattr(fragility, "noise_size", lambda *_: 0.5)
    model = make_model(family)
    weights, expected = flat(model.parameters()), []
    for draw in range(SETTINGS.draws):
        noisy = copy.deepcopy(model)
        noisy.load_state_dict(fragility.perturbed(model, 0.5, 7, draw), strict=False)
        expected.append(flat(plain_losses(noisy, text).expm1().log() for text in forget))
    actual = flat(fragility.fragilities(model, forget, SETTINGS, seed=7))
    assert torch.allclose(actual, torch.stack(expected).mean(0), atol=1e-4)
    assert torch.equal(flat(model.parameters()), weights)


def test_noise_has_its_size_in_the_mlp_alone_and_differs_by_draw():
    model = make_model(width=64)
    first, second = (fragility.perturbed(model, 0.3, 0, draw) for draw in (0, 1))
    assert set(first) == {name for name, _ in model.named_parameters() if ".mlp." in name}
    for name, weight in first.items():
        clean = model.get_parameter(name).detach()
        assert float((weight - clean).std() / clean.std()) == pytest.approx(0.3, rel=0.05)
        assert not torch.equal(weight, second[name])


@pytest.mark.parametrize("size", [0.03, 0.3, 1.5])
def test_the_noise_is_sized_to_the_damage_above_the_models_own_loss(size):
    found = fragility.noise_size(lambda tried: 5 + 2 * (tried / size) ** 2, damage=2)
    assert found == pytest.approx(size, rel=0.04)


def test_a_long_forget_set_is_probed_in_part():
    texts = [Tokens((number,) * 101, 1) for number in range(50)]
    assert len(set(fragility._probe(texts, 0))) == 11


def test_a_word_is_new_once_and_more_so_if_the_retain_texts_lack_it():
    example = Example("x", "Where does Ada live?", "Ada lives in Oslo, oslo")
    tokens = [(0, 3), (3, 9), (9, 12), (12, 15), (15, 17), (17, 18), (18, 23), (23, 23)]
    values = novelty(example, tokens, Counter({"in": 8, "lives": 2}), 8)
    assert values.tolist() == pytest.approx([0, 1.5, 1, 2, 2, 0, 0, 0])


def test_tokens_belong_to_their_words_in_any_script():
    tokens = [(0, 2), (2, 7), (7, 8), (8, 10), (10, 11), (10, 11), (11, 11)]
    assert word_numbers("Yun-Hwa, 東京", tokens) == [0, 0, -3, 1, 2, 2, -7]


@pytest.mark.parametrize("seed", range(5))
def test_pooling_is_a_words_highest_smoothed_over_its_neighbours(seed):
    rng = np.random.default_rng(seed)
    words = sorted(rng.integers(0, 6, 1 + 3 * seed).tolist())
    values, order = rng.normal(size=len(words)), sorted(set(words))
    highest = [max(v for v, w in zip(values, words, strict=True) if w == word) for word in order]
    expected = []
    for value, word in zip(values, words, strict=True):
        at = order.index(word)
        around = highest[max(at - 1, 0)] + highest[min(at + 1, len(order) - 1)]
        expected.append(0.2 * value + 0.8 * (highest[at] + 0.4 * around) / 1.8)
    assert pooled(values, words).tolist() == pytest.approx(expected)


def test_a_fragile_word_and_a_new_word_each_outscore_the_rest():
    ranges = ((0, 2), (2, 5), (5, 8), (8, 11), (11, 14))
    example = Example("x", "aa bb dd ee", "aa bb cc dd ee")

    def best(fragility, weight):
        (row,) = fact_scores([example], [TokenValues("x", ranges, fragility)], [], weight)
        return int(np.argmax(row.values))

    assert best((0, 0, 0, 0, 0), 0.8) == 2
    assert best((0, 0, 0, 9, 0), 0) == 3


def test_on_a_memorising_model_the_facts_outscore_the_wording(memorised, forget):
    rows = fragility.fragilities(memorised, forget, SETTINGS, 0)
    fragile = [TokenValues(e.example_id, e.ranges, r) for e, r in zip(forget, rows, strict=True)]
    scores = fact_scores(DATASET.forget, fragile, DATASET.retain, 0.8)
    spans = word_spans([e.text for e in DATASET.forget], scores, "rank")
    hits = []
    for question in (q for q in DATASET.questions if q.set == "forget"):
        wording = set.intersection(*(set(text.split()) for text in question.wrong_texts))
        facts = " ".join(set(question.paraphrased_text.split()) - wording)
        found = [span for (span,) in spans[question.example_id].values() if span]
        hits.append(any(question.text[start:end] in facts for start, end in found))
    assert sum(hits) >= len(hits) - 1
