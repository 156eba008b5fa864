"""Find spans, unlearn and evaluate, on a model in memory. docs/python.md describes these."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import torch
from pydantic import BaseModel, ValidationError
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.samples import as_samples
from unspan.core.tokens import Encoded, Range, TokenValues, filled, join_windows, span_mask
from unspan.data.markup import mark
from unspan.data.own import as_benchmark, read_input, to_examples
from unspan.data.settings import ColumnSettings, InputSettings
from unspan.evaluation import benchmarks
from unspan.fragility.noise import fragilities
from unspan.fragility.scores import fact_scores
from unspan.influence.fitting import fit_factors
from unspan.influence.gradients import mean_gradient
from unspan.influence.layers import find_layers, group_by_input
from unspan.influence.scores import solve_direction, token_scores
from unspan.masks.votes import count_votes, upper_ranks, weights
from unspan.models.encoding import Encoder
from unspan.models.settings import CHAT, PromptSettings
from unspan.models.sources import max_length, require_family
from unspan.project.defaults import OWN_PARAMS, fitted_level, fitted_training
from unspan.project.faults import explain
from unspan.project.params import load_params
from unspan.report.highlights import selected_spans
from unspan.spans.sampler import sample_spans
from unspan.training.loop import master_weights
from unspan.unlearning import run

__all__ = ["Spans", "UnspanError", "evaluate", "find_spans", "unlearn"]

Rows = str | PathLike[str] | Iterable[str | Mapping[str, Any]]
BlockT = TypeVar("BlockT", bound=BaseModel)
_DEFAULTS = load_params(OWN_PARAMS)


@dataclass
class Spans:
    """One forget text, and the half-open character ranges to unlearn, which you may edit."""

    text: str
    ranges: list[Range]

    def __str__(self) -> str:
        joined: list[Range] = []
        for start, end in sorted(self.ranges):
            if joined and start <= joined[-1][1]:
                start, end = joined[-1][0], max(end, joined.pop()[1])
            joined.append((start, end))
        return mark(self.text, joined)


def find_spans(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    forget: Rows,
    retain: Rows,
    *,
    scorer: str = "influence",
    template: str | None = None,
    seed: int = 0,
    **settings: Any,
) -> list[Spans]:
    """`settings` are keys of the `span` block. It works on an fp32 copy of the model."""
    if scorer not in _DEFAULTS.scorers:
        raise UnspanError(f"scorer is {scorer!r}. Choose from {', '.join(_DEFAULTS.scorers)}.")
    span, encoder = _changed(_DEFAULTS.span, settings), _encoder(model, tokenizer, template)
    examples, others = _examples("forget", forget), _examples("retain", retain)
    ours, chosen = encoder.encode_all(examples), _DEFAULTS.scorers[scorer]
    model = copy.deepcopy(model)
    master_weights(model)
    model.set_attn_implementation("sdpa")
    if chosen.method == "fragility":
        rows = join_windows(ours, fragilities(model, ours, chosen, seed))
        ranked = [
            replace(row, values=tuple(upper_ranks(row.values).tolist()))
            for row in fact_scores(examples, rows, others, chosen.novelty)
        ]
        pairs = zip(examples, ranked, strict=True)
        return [Spans(example.text, selected_spans(example.text, row)) for example, row in pairs]
    scores = _influence(model, ours, encoder.encode_all(others), chosen.damping, seed)
    model.to(getattr(torch, span.sampler.dtype))
    drawn = sample_spans(model, encoder, [e.text for e in examples], scores, span, seed)
    found = []
    for example, row in zip(examples, scores, strict=True):
        votes = count_votes(row, as_samples(drawn[row.example_id]))
        mask = weights(votes, span.tau, span.weighting)
        found.append(Spans(example.text, selected_spans(example.text, replace(row, values=mask))))
    return found


def unlearn(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    forget: Rows,
    retain: Rows,
    spans: Sequence[Spans] | None = None,
    *,
    template: str | None = None,
    seed: int = 0,
    **settings: Any,
) -> list[dict[str, float]]:
    """Changes the model in place, which ends in fp32, and returns each step's losses.

    Without `spans` it unlearns every token. `settings` are keys of the `unlearn` block.
    """
    encoder, examples = _encoder(model, tokenizer, template), _examples("forget", forget)
    ours, kept = encoder.encode_all(examples), encoder.encode_all(_examples("retain", retain))
    fitted = fitted_training(model.config.hidden_size, len(ours))
    level = settings.get("objective") == "level"
    fitted |= fitted_level(fitted["lr"], int(fitted["epochs"])) if level else {}
    chosen = _changed(_DEFAULTS.runs["unspan" if level else "span_npo"], fitted | settings)
    if chosen.seeds:
        raise UnspanError("One call trains one model. Pass `seed` instead of `seeds`.")
    mask = filled(ours, 1) if spans is None else span_mask(ours, _ranges(examples, spans))
    with _ready(model):
        return run.unlearn(model, ours, mask, kept, chosen, seed)


def evaluate(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    forget: Rows,
    retain: Rows,
    *,
    template: str | None = None,
    max_new_tokens: int = _DEFAULTS.evaluation.max_new_tokens,
) -> list[dict[str, Any]]:
    """A record for each row, with the columns of a project's records.parquet."""
    encoder = _encoder(model, tokenizer, template)
    benchmark = as_benchmark(_examples("forget", forget), _examples("retain", retain), 0)
    settings = _changed(
        _DEFAULTS.evaluation, {"other_rows": None, "max_new_tokens": max_new_tokens}
    )
    with _ready(model):
        return list(map(asdict, benchmarks.evaluate(model, encoder, benchmark.questions, settings)))


def _influence(
    model: PreTrainedModel, forget: list[Encoded], retain: list[Encoded], damping: float, seed: int
) -> list[TokenValues]:
    layers = find_layers(model, _DEFAULTS.influence.layers)
    difference = mean_gradient(model, layers, forget)
    for name, gradient in mean_gradient(model, layers, retain).items():
        difference[name] -= gradient
    direction = solve_direction(
        fit_factors(model, group_by_input(model, layers), retain, seed),
        lambda layer: layer.to_matrix({name: difference.pop(name) for name in layer.parameters()}),
        damping,
    )
    with _ready(model, "eager"):
        return join_windows(forget, token_scores(model, direction, forget))


def _examples(name: str, rows: Rows) -> list[Example]:
    if isinstance(rows, str | PathLike):
        return read_input(name, InputSettings.model_construct(file=str(Path(rows))), Path())
    if hasattr(rows, "columns") or isinstance(rows, Mapping):
        raise UnspanError(f"{name} would be read as its column names. Pass a list of dicts.")
    placed = ((f"row {number}", row) for number, row in enumerate(rows, 1))
    return to_examples(name, name, placed, ColumnSettings())


def _ranges(examples: Sequence[Example], spans: Sequence[Spans]) -> dict[str, list[Range]]:
    if [example.text for example in examples] != [row.text for row in spans]:
        raise UnspanError("The spans are of other texts. Pass one for each forget text, in order.")
    for row in spans:
        if outside := [(a, b) for a, b in row.ranges if not 0 <= a < b <= len(row.text)]:
            raise UnspanError(f"{outside[0]} is no span of {row.text[:60]!r}. Mend its offsets.")
    return {e.example_id: row.ranges for e, row in zip(examples, spans, strict=True)}


def _encoder(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, template: str | None
) -> Encoder:
    if not isinstance(model, PreTrainedModel):
        raise UnspanError("Pass a transformers model; for a PEFT one, `model.merge_and_unload()`.")
    require_family(model.config, "This")
    template = template or (CHAT if tokenizer.chat_template else PromptSettings().template)
    prompt = _changed(PromptSettings(), {"template": template})
    return Encoder(tokenizer, prompt, max_length(model.config), model.config.vocab_size)


def _changed(block: BlockT, changes: Mapping[str, Any]) -> BlockT:
    try:
        return block.model_validate(block.model_dump() | dict(changes))
    except ValidationError as error:
        raise UnspanError(explain(error, type(block))) from None


@contextmanager
def _ready(model: PreTrainedModel, attention: str = "sdpa") -> Iterator[None]:
    """No dropout, and an attention that obeys a packed batch's mask. Both are put back."""
    training, implementation = model.training, model.config._attn_implementation
    frozen = {name for name, weight in model.named_parameters() if not weight.requires_grad}
    model.eval().set_attn_implementation(attention)
    try:
        yield
    finally:
        model.train(training).set_attn_implementation(implementation)
        for name, weight in model.named_parameters():
            weight.requires_grad_(name not in frozen)
