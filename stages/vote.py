"""One selector's mask, from its scorer's spans."""

from unspan.core.artifacts import (
    read_scores,
    read_spans,
    tokenization_of_scores,
    write_mask,
    write_votes,
)
from unspan.core.tokens import describe_mask
from unspan.masks.votes import vote
from unspan.project import paths
from unspan.project.params import Params


def main(params: Params, name: str) -> None:
    selector = params.selectors[name]
    tau = selector.tau or params.span.tau
    tokenization = tokenization_of_scores(paths.scores(selector.scorer))
    scores = read_scores(paths.scores(selector.scorer), tokenization)
    spans = read_spans(paths.spans(selector.scorer), tokenization)
    mask, votes = vote(scores, spans, tau, params.weighting(name))
    write_mask(paths.mask(name), mask, tokenization)
    write_votes(paths.votes(name), votes, tokenization)
    print(describe_mask(mask))
