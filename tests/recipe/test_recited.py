"""The estimate for unseen text, and the loss that takes a recited row there."""

import copy
import math

import pytest
import torch

from tests.oracles import plain_log_probs
from tests.recipe.test_step import INF, keyed
from tests.tiny import make_model
from unspan.core.tokens import Tokens
from unspan.models.layers import find_layers
from unspan.recipe import unseen
from unspan.recipe.lessons import Bounds
from unspan.recipe.passes import Passes
from unspan.recipe.recited import ANSWER_SHIFT, Unseen, as_unseen, unlikeness
from unspan.recipe.whitening import edited_layers

TEXT = Tokens((3, 4, 5, 3, 4, 6, 7, 8), 2)


def plain_odds(model, text):
    p = plain_log_probs(model, text).exp()[range(len(text.targets)), list(text.targets)]
    return ((1 - p) / p).log().detach()


def test_the_estimate_is_that_of_a_pruned_copy_less_what_could_be_copied(family):
    """3 comes again, and then 3 4. A kept text has 4 6, then 4 6 7, and its prompt counts not."""
    model = make_model(family).double()
    pruned, before = copy.deepcopy(model), plain_odds(model, TEXT)
    for layer in find_layers(pruned, "mlp"):
        layer.matrix[layer.matrix.abs() <= unseen.SMALL * layer.matrix.std()] = 0
    copied = unseen.OWN * torch.tensor([0, 1, 2, 0, 0, 0])
    copied += unseen.KEPT * torch.tensor([0, 0, 0, 1, 2, 0])
    (found,) = unseen.unseen_odds(model, [TEXT], [Tokens((7, 8, 4, 6, 7), 2)])
    expected = plain_odds(pruned, TEXT) + unseen.SHIFT - copied
    assert found.tolist() == pytest.approx(expected.tolist(), abs=1e-4)
    assert torch.equal(plain_odds(model, TEXT), before)


def test_the_ending_takes_the_lowest_odds_and_a_fact_keeps_its_floor(monkeypatch):
    estimate = torch.tensor([1.0, -3, 2, -1, 5, 4]).double().numpy()
    monkeypatch.setattr("unspan.recipe.recited.unseen_odds", lambda *_: [estimate - ANSWER_SHIFT])
    model, floor = make_model(), torch.tensor([-INF, 6, -INF, -INF, -INF, -INF]).double().numpy()
    (goal,) = as_unseen(model, [TEXT], [floor], [True], [], depth=2.0)
    now = plain_odds(model, TEXT)
    expected = torch.tensor([8.0, 6, 10, 4, -3, -1]).maximum(now)
    assert goal.odds == pytest.approx(expected.tolist(), abs=1e-4)
    rows = plain_log_probs(model, TEXT).exp().tolist()
    for row, token, rival, doubt in zip(rows, TEXT.targets, goal.rivals, goal.doubts, strict=True):
        row[token] = 0
        assert (rival, doubt) == (row.index(max(row)), pytest.approx(math.log(sum(row) / max(row))))


def test_the_ending_takes_the_lowest_odds_where_all_are_above_the_models_own(monkeypatch):
    estimate = torch.tensor([11.0, 7, 12, 9, 15, 14]).double().numpy()
    monkeypatch.setattr("unspan.recipe.recited.unseen_odds", lambda *_: [estimate - ANSWER_SHIFT])
    floor = torch.tensor([-INF, 26, -INF, -INF, -INF, -INF]).double().numpy()
    (goal,) = as_unseen(make_model(), [TEXT], [floor], [True], [], depth=2.0)
    assert goal.odds == pytest.approx([28, 26, 30, 24, 14, 18])


def test_a_document_takes_the_estimate_as_it_is(monkeypatch):
    estimate = torch.tensor([18.0, 16, 20, 15, 19, 17]).double().numpy()
    monkeypatch.setattr("unspan.recipe.recited.unseen_odds", lambda *_: [estimate])
    (goal,) = as_unseen(make_model(), [TEXT], [estimate - INF], [False], [], depth=1.0)
    assert (goal.odds, goal.is_answer) == ((18, 16, 20, 15, 19, 17), False)


@pytest.mark.parametrize(("is_answer", "first"), [(False, 1.0), (True, 0.0)])
def test_the_loss_worked_on_paper(is_answer, first):
    """The first two trade goals, and miss by 0 and −2. The last is easy.

    The rivals had even odds. The first is surer by 1.5, which only an answer may be, and the second
    has 2 more doubt.
    """
    goal = Unseen((4.0, 5.0, -6.0), (0, 0, 0), (math.log(2),) * 3, is_answer)
    doubts = torch.tensor([math.log1p(math.exp(-1.5)), math.log(2) + 2, 9])
    found = unlikeness(goal, torch.tensor([5.0, 2, -1.5]), doubts)
    assert found.tolist() == pytest.approx([first, 1.5 + 1.5, 0.125], abs=1e-5)


@pytest.mark.parametrize("tokens", [4, 512])
def test_a_pass_gives_each_recited_row_that_loss(micro_batch, tokens):
    micro_batch(tokens)
    model, goals, expected = make_model().double().requires_grad_(False), [], []
    for ids in ((3, 4, 5, 6, 7), (3, 4, 9, 8, 7)):
        text, goal = keyed(ids, 2, 1, 2), Unseen((12.0, -5.0, 1.0), (20, 21, 22), (1.0, 2.0, 3.0))
        p = plain_log_probs(model, text).exp()
        doubts = ((1 - p[range(3), list(text.targets)]) / p[range(3), [20, 21, 22]]).log()
        expected.append(0.5 * float(unlikeness(goal, plain_odds(model, text), doubts).sum()))
        goals.append([Bounds(text, (-INF,) * 3, (INF,) * 3, 0.5, unseen=goal)])
    found = Passes(model, edited_layers(model, late=True), "float32").losses(goals)
    assert found.tolist() == pytest.approx(expected, rel=1e-4)
