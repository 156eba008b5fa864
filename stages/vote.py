"""One selector's mask, from its scorer's spans."""

from dataclasses import replace

from unspan.masks.votes import vote
from unspan.project import paths
from unspan.project.params import Params
from unspan.project.stage import run_stage
from unspan.storage.tokens import read_scores, read_spans, tokenization_of_scores, write_mask


def main(params: Params, name: str) -> None:
    selector = params.selectors[name]
    tau = selector.tau or params.span.tau
    weighting = selector.weighting or params.span.weighting
    tokenization = tokenization_of_scores(paths.scores(selector.scorer))
    spans = read_spans(paths.spans(selector.scorer), tokenization)
    mask = [
        replace(row, values=vote(row.ranges, spans.get(row.example_id, {}), tau, weighting))
        for row in read_scores(paths.scores(selector.scorer), tokenization)
    ]
    write_mask(paths.mask(name), mask, tokenization)
    weights = [weight for row in mask for weight in row.values]
    print(f"Selected {sum(weight > 0 for weight in weights)} of {len(weights)} tokens.")


if __name__ == "__main__":
    run_stage(main)
