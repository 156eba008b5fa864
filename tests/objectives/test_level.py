import copy
import math

import numpy as np
import pytest
import torch

from tests.objectives.test_unlearn import mask_of
from tests.oracles import flat, plain_losses
from tests.tiny import make_model, make_run
from unspan.core.tokens import Tokens, TokenValues
from unspan.masks.votes import upper_ranks
from unspan.models.calls import batch_logits
from unspan.objectives import level, unseen_text
from unspan.objectives.unlearn import step_terms, unlearn
from unspan.training.job import Job
from unspan.training.loop import finetune
from unspan.training.schedule import COOLING_EPOCHS
from unspan.training.settings import TrainingSettings
from unspan.training.snapshots import Snapshots
from unspan.training.terms import split_step

UNSEEN = np.array([0.5, 0.5, 1, 6])
LEVEL = {"objective": "level", "lr": 3e-3, "batch_size": 3, "warmup_epochs": 0.0}


@pytest.fixture
def known_depth(monkeypatch):
    monkeypatch.setattr(unseen_text, "unseen_losses", lambda *_: UNSEEN)
    monkeypatch.setattr(level, "smoothed", lambda quantiles: quantiles)


def plain_levels(weights, losses):
    """Cut the losses so finely that each token gets a whole number of pieces."""
    pieces = np.repeat(losses, len(weights)).reshape(len(weights), -1).mean(1)
    ordered = sorted(weights)
    return [np.mean([p for p, w in zip(pieces, ordered, strict=True) if w == x]) for x in weights]


@pytest.mark.parametrize("seed", range(8))
def test_levels_assign_the_unseen_losses_by_weight(seed):
    rng = np.random.default_rng(seed)
    weights, losses = rng.integers(0, 1 + seed, 1 + 2 * seed), np.sort(rng.exponential(size=7))
    found = level.levels(weights.tolist(), losses)
    assert found.tolist() == pytest.approx(plain_levels(weights.tolist(), losses))
    assert found.mean() == pytest.approx(losses.mean())


def test_smoothing_trims_the_extremes_and_keeps_the_mean_and_the_order():
    sharp = np.sort(np.random.default_rng(0).exponential(size=200))
    smoothed = level.smoothed(sharp)
    assert smoothed.mean() == pytest.approx(sharp.mean())
    assert (np.diff(smoothed) > 0).all()
    assert sharp[0] < smoothed[0] < smoothed[-1] < 0.7 * sharp[-1]


def test_a_short_span_makes_up_a_quarter_of_its_texts_term():
    assert level.token_weights([0, 1, *[0.4] * 14]).tolist() == pytest.approx([0.8, 4, *[0.8] * 14])
    for size in range(1, 40):
        assert set(level.token_weights(upper_ranks(range(size)))) == {1}


def test_a_token_that_is_unlikely_already_is_not_taught():
    odds = level.goal_odds(np.array([1.0, 1.0, 0.0, 900.0]), np.array([0.1, 5.0, 0.0, 0.0]))
    assert np.logaddexp(0, odds).tolist() == pytest.approx([1, 5, level.LOWEST_LOSS, 900])


@pytest.mark.usefixtures("known_depth")
def test_the_term_is_a_huber_loss_on_the_log_odds(memorised, forget, retain, micro_batch):
    micro_batch(40)
    rng = np.random.default_rng(0)
    masks = [(rng.integers(0, 3, len(e.ranges)) * bool(n)).tolist() for n, e in enumerate(forget)]
    masks[1] = [0, 1, *[0] * (len(masks[1]) - 2)]
    settings, gaps = make_run(**LEVEL, retain="none", depth=1.5), []
    with step_terms(
        Job(memorised, forget, masks, retain, settings, 0), settings.objective
    ) as terms:
        parts = split_step(terms(0, list(range(len(forget)))), memorised)
        actual = sum(
            x for p in parts for x in p.losses(batch_logits(memorised, p.batch), {}).values()
        )
    exact = copy.deepcopy(memorised).double()
    for text, mask in list(zip(forget, masks, strict=True))[1:]:
        losses = plain_losses(exact, text).tolist()
        goals = plain_levels(mask, 1.5 * UNSEEN)
        for now, goal, weight in zip(losses, goals, level.token_weights(mask), strict=True):
            gap = abs(math.log(math.expm1(now) / math.expm1(max(goal, now))))
            gaps.append(weight * (gap**2 / 2 if gap < 1 else gap - 0.5))
    assert actual.item() == pytest.approx(np.mean(gaps), rel=1e-4)


@pytest.mark.usefixtures("known_depth")
def test_a_run_stops_by_itself_at_its_levels(memorised, forget, retain):
    ranks = [TokenValues(e.example_id, e.ranges, np.arange(len(e.ranges)) % 2) for e in forget]
    mask = [TokenValues(row.example_id, row.ranges, tuple(row.values.tolist())) for row in ranks]
    history = unlearn(
        memorised, forget, mask, retain, make_run(**LEVEL, epochs=300, tolerance=0.3), 0
    )
    gaps = np.reshape([step["forget"] for step in history], (-1, 2)).mean(1)
    assert len(gaps) == np.argmax(gaps < 0.3) + 1 + COOLING_EPOCHS < 300
    assert history[-1]["lr"] < history[-2 * COOLING_EPOCHS]["lr"] / 5
    losses = flat(plain_losses(memorised, text) for text in forget)
    heavy = torch.tensor([bool(weight) for row in mask for weight in row.values])
    assert float(losses[heavy].mean()) == pytest.approx(3.5, abs=0.5)
    assert float(losses[~heavy].mean()) == pytest.approx(0.5, abs=0.25)


@pytest.mark.usefixtures("known_depth")
@pytest.mark.parametrize("stop_after", [1, 2, 5])
def test_a_stopped_run_finds_the_same_end(forget, retain, tmp_path, monkeypatch, stop_after):
    class Stopping(Snapshots):
        def save(self, tensors, **fields):
            super().save(tensors, **fields)
            if len(fields["history"]) == stop_after:
                raise KeyboardInterrupt

    monkeypatch.setenv("UNSPAN_SNAPSHOT_SECONDS", "0")
    inputs = forget, mask_of(forget, 1.0), retain, make_run(**LEVEL, epochs=20, tolerance=99.0), 0
    whole, resumed = make_model(), make_model()
    history = unlearn(whole, *inputs)
    with pytest.raises(KeyboardInterrupt):
        unlearn(make_model(), *inputs, Stopping(tmp_path / "snapshot"))
    assert unlearn(resumed, *inputs, Snapshots(tmp_path / "snapshot")) == history
    assert len(history) == 2 * (1 + COOLING_EPOCHS)
    assert torch.equal(flat(resumed.parameters()), flat(whole.parameters()))


def test_recited_tokens_do_not_count_but_copied_ones_do():
    private = {(1, 2, 3, 4), (5, 6, 7, 8)}
    sample = Tokens((5, 6, 7, 8, 1, 2, 3, 4, 5, 6, 7, 8), 4)
    trial = unseen_text.judge([sample], {(1, 2), (2, 3)}, private)
    assert trial.counted.tolist() == [True, True, True, False, True, True, True, True]
    assert trial.share == pytest.approx(2 / 7)


def test_the_estimate_is_of_the_size_of_the_loss_on_text_that_the_model_never_saw():
    """Texts are drawn from a chain, so unseen ones are at hand to check against.

    The estimate is only about half the truth here: this model recites, and barely generalises.
    """
    rng = np.random.default_rng(0)
    follows = rng.dirichlet(np.full(60, 0.2), 60)

    def text(number):
        ids = [100 + number, int(rng.integers(60))]
        while len(ids) < 18:
            ids.append(int(rng.choice(60, p=follows[ids[-1]])))
        return Tokens(tuple(ids), 1)

    texts = [text(number) for number in range(100)]
    model = make_model(width=64, initializer_range=0.05)
    finetune(model, texts[:60], TrainingSettings(epochs=25, lr=1e-2, batch_size=10), 0)
    seen, truth = (
        float(flat(plain_losses(model, t) for t in part).mean())
        for part in (texts[:60], texts[60:])
    )
    estimate = unseen_text.unseen_losses(model, texts[:20], texts[20:60], 0)
    assert (np.diff(estimate) >= 0).all()
    assert seen < truth / 10
    assert 0.4 * truth < estimate.mean() < truth


def test_the_estimate_does_not_depend_on_batches(memorised, forget, retain, monkeypatch):
    memorised.double()
    expected = unseen_text.unseen_losses(memorised, forget, retain, 0)
    monkeypatch.setenv("UNSPAN_GENERATION_ROWS", "23")
    assert unseen_text.unseen_losses(memorised, forget, retain, 0) == pytest.approx(
        expected, abs=1e-4
    )
