from fractions import Fraction

import numpy as np
import pytest

from unspan.core.tokens import UNMATCHED, TokenValues, as_samples
from unspan.masks.votes import count_votes, upper_ranks, weights

# "Ada was born here", and the closing token.
TOKENS = [(0, 3), (3, 7), (7, 12), (12, 17), (17, 17)]


def vote(tokens, spans, tau, weighting):
    votes = count_votes(TokenValues("", tokens, [0] * len(tokens)), as_samples(spans))
    return weights(votes, tau, weighting)


def test_a_vote_worked_on_paper():
    spans = {2: [(8, 12), (4, 12), (8, 17), (8, 17), None]}
    assert vote(TOKENS, spans, 0.8, "binary") == (0, 0, 1, 0, 0)
    assert vote(TOKENS, spans, 0.4, "binary") == (0, 0, 1, 1, 0)
    assert vote(TOKENS, spans, 1.0, "binary") == (0, 0, 0, 0, 0)
    assert vote(TOKENS, spans, 0.8, "soft") == (0, 0.2, 0.8, 0.4, 0)
    assert vote(TOKENS, spans, 0.8, "anchors") == (0, 0, 1, 0, 0)


def test_anchors_vote_apart_and_their_spans_are_united():
    spans = {0: [(0, 3), (0, 7)], 2: [(8, 12), (4, 12)]}
    assert vote(TOKENS, spans, 1.0, "binary") == (1, 0, 1, 0, 0)


def test_a_text_without_anchors_has_an_empty_mask():
    assert vote(TOKENS, {}, 0.1, "binary") == (0,) * 5


@pytest.mark.parametrize("tau", ["0.1", "0.3", "0.6", "0.7", "0.8", "1"])
@pytest.mark.parametrize(
    "tokens",
    [TOKENS, [(0, 0), (0, 3), (3, 4), (3, 4), (3, 9), (9, 9), (9, 17)]],
    ids=["plain", "cut"],
)
def test_votes_equal_an_exact_count_over_characters(tokens, tau):
    rng = np.random.default_rng(0)
    for _ in range(100):
        spans = {
            anchor: [tuple(sorted(rng.integers(18, size=2))) for _ in range(10)]
            for anchor in (0, 2)
        }
        expected = tuple(
            any(
                Fraction(sum(bool({*range(*token)} & {*range(*s)}) for s in samples), 10)
                >= Fraction(tau)
                for samples in spans.values()
            )
            for token in tokens
        )
        assert vote(tokens, spans, float(tau), "binary") == expected


def test_an_unmatched_sample_is_counted_and_votes_for_nothing():
    spans = {0: [(0, 3), UNMATCHED, UNMATCHED, None]}
    votes = count_votes(TokenValues("", TOKENS, [0] * 5), as_samples(spans))
    assert (votes.samples, votes.unmatched, votes.shares) == (4, 2, (0.25, 0, 0, 0, 0))


def test_ranks_weigh_the_upper_half_of_a_text_and_ties_alike():
    assert upper_ranks([3, -1, 8, 0, 9, 2, 5, 1]).tolist() == [0.25, 0, 0.75, 0, 1, 0, 0.5, 0]
    assert upper_ranks([7, 7, 0, 0]).tolist() == [1, 1, 0, 0]
    assert upper_ranks([4]).tolist() == [1]
