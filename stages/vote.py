"""One selector's mask, from its scorer's spans."""

from dataclasses import replace

from unspan.core.samples import as_samples
from unspan.core.tokens import describe_mask
from unspan.masks.votes import count_votes, weights
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.storage.tokens import (
    read_scores,
    read_spans,
    tokenization_of_scores,
    write_mask,
    write_votes,
)


def main(params: Params, name: str) -> None:
    selector = params.selectors[name]
    tau = selector.tau or params.span.tau
    tokenization = tokenization_of_scores(paths.scores(selector.scorer))
    scores = read_scores(paths.scores(selector.scorer), tokenization)
    spans = read_spans(paths.spans(selector.scorer), tokenization)
    votes = [count_votes(row, spans.get(row.example_id, as_samples({}))) for row in scores]
    mask = [
        replace(row, values=weights(counted, tau, params.weighting(name)))
        for row, counted in zip(scores, votes, strict=True)
    ]
    write_mask(paths.mask(name), mask, tokenization)
    write_votes(paths.votes(name), votes, tokenization)
    print(describe_mask(mask))


if __name__ == "__main__":
    run_stage(main)
