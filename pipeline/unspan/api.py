"""Find spans, unlearn and evaluate, on a model in memory. docs/python.md describes these."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import torch
from pydantic import BaseModel
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from unspan.benchmarks.own_files import OwnFiles, as_dataset
from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.highlights import selected_spans
from unspan.core.settings import Dtype, faults_explained
from unspan.core.tokens import Range, TokenValues, as_samples, uniform_mask
from unspan.data.columns import ColumnSettings
from unspan.data.span_files import mark
from unspan.data.user_rows import InputSettings, read_input, to_examples
from unspan.facts.background import Background
from unspan.facts.finder import find_facts
from unspan.masks.base import compute_mask, compute_scores
from unspan.masks.facts import Facts
from unspan.masks.influence.fitting import fit_factors
from unspan.masks.influence.gradients import mean_gradient
from unspan.masks.influence.scorer import Influence
from unspan.masks.influence.scores import solve_direction
from unspan.masks.inputs import Direction, MaskInputs
from unspan.masks.samplers import draw_spans
from unspan.masks.votes import vote
from unspan.models.encoding import Encoder, Texts
from unspan.models.kernels import using_attention, usual_attention
from unspan.models.layers import find_layers, group_by_input
from unspan.models.products import fast_products
from unspan.models.settings import CHAT, PromptSettings
from unspan.models.shapes import vocabulary, width
from unspan.models.sources import require_unquantised
from unspan.objectives import unlearn as unlearning
from unspan.objectives.base import Objective
from unspan.objectives.erase import Erase
from unspan.objectives.run import Run, read_run
from unspan.project.edits import Draft
from unspan.project.presets import OWN_FILES, fitted_training, preset_text
from unspan.training.loop import master_weights

__all__ = ["Spans", "UnspanError", "evaluate", "find_spans", "unlearn"]

Rows = str | PathLike[str] | Iterable[str | Mapping[str, Any]]
BlockT = TypeVar("BlockT", bound=BaseModel)
_DEFAULTS = Draft(preset_text(OWN_FILES)).validated()


@dataclass
class Spans:
    """One forget text, and the half-open character ranges to unlearn, which you may edit.

    `mask` holds the weight that `find_spans` gave each token, of which the ranges show those from
    0.5 up. `unlearn` uses it for as long as the ranges are unedited.
    """

    text: str
    ranges: list[Range]
    mask: TokenValues | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        joined: list[Range] = []
        for start, end in sorted(self.ranges):
            if joined and start <= joined[-1][1]:
                start, end = joined[-1][0], max(end, joined.pop()[1])
            joined.append((start, end))
        return mark(self.text, joined)


@fast_products()
def find_spans(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    forget: Rows,
    retain: Rows,
    *,
    scorer: str | None = None,
    template: str | None = None,
    seed: int = 0,
    base: PreTrainedModel | None = None,
    **settings: Any,
) -> list[Spans]:
    """Without a `scorer`, it finds the facts. With one, `settings` are keys of the `span` block.

    It works on an fp32 copy of the model. `base` is the one that it was fine-tuned from.
    """
    if scorer not in (None, *_DEFAULTS.scorers):
        raise UnspanError(f"scorer is {scorer!r}. Choose from {', '.join(_DEFAULTS.scorers)}.")
    if settings and not scorer:
        raise UnspanError(
            f"{next(iter(settings))} is a setting of a scorer's spans. Remove it, or add "
            'scorer="influence" for the paper\'s.'
        )
    encoder = _encoder(model, tokenizer, template)
    examples, others = _examples("forget", forget), _examples("retain", retain)
    model = copy.deepcopy(model)
    master_weights(model)
    model.set_attn_implementation(usual_attention(model))

    def load_model(dtype: Dtype = "float32") -> PreTrainedModel:
        model.to(getattr(torch, dtype))
        return model

    known = _background(model, base, encoder, examples, others)
    inputs = MaskInputs(scorer or "facts", encoder, examples, others, seed, load_model, known)
    mask = _voted(inputs, load_model, settings) if scorer else compute_mask(Facts(), inputs)
    rows = zip(examples, mask, strict=True)
    return [Spans(example.text, selected_spans(example.text, row), row) for example, row in rows]


@fast_products()
def unlearn(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    forget: Rows,
    rows_to_keep: Rows | None = None,
    spans: Sequence[Spans] | None = None,
    *,
    template: str | None = None,
    seed: int = 0,
    base: PreTrainedModel | None = None,
    **settings: Any,
) -> list[dict[str, float]]:
    """Changes the model in place, which ends in fp32, and returns each step's losses.

    Without `spans`, the recipe finds the facts, and any other objective takes every token.
    `settings` are keys of a run. Without a fourth argument, `retain` names the rows to keep.
    """
    retain = settings.pop("retain", None) if rows_to_keep is None else rows_to_keep
    if retain is None:
        raise UnspanError("Pass the rows to keep after the forget rows, or as `retain`.")
    encoder = _encoder(model, tokenizer, template)
    ours = Texts(encoder, _examples("forget", forget))
    kept = Texts(encoder, _examples("retain", retain))
    run = _run(settings, fitted_training(width(model.config), len(ours)))
    mask: Sequence[TokenValues] = uniform_mask(ours, 1) if spans is None else _mask(ours, spans)
    rows = ours.examples, kept.examples
    known = _background(model, base, encoder, *rows)
    with _ready(model):
        if isinstance(run.objective, Erase):
            master_weights(model)
            inputs = MaskInputs("facts", encoder, *rows, seed, lambda: model, known)
            mask = compute_mask(Facts(), inputs) if spans is None else mask
        return unlearning.unlearn(model, ours, mask, kept, run, seed, None, known)


@fast_products()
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
    dataset = as_dataset(_examples("forget", forget), _examples("retain", retain), 0)
    settings = _changed(
        _DEFAULTS.evaluation, {"other_rows": None, "max_new_tokens": max_new_tokens}
    )
    with _ready(model):
        records = OwnFiles.measure(model, encoder, dataset.questions, settings)
    return list(map(asdict, records))


def _background(
    model: PreTrainedModel,
    base: PreTrainedModel | None,
    encoder: Encoder,
    forget: Sequence[Example],
    retain: Sequence[Example],
) -> Background:
    """The facts are found when they are first needed, which is before the model changes."""
    if base is model or (base is not None and vocabulary(base.config) != vocabulary(model.config)):
        raise UnspanError("Pass the model that this one was fine-tuned from as `base`, or none.")

    @cache
    def ready() -> PreTrainedModel | None:
        if base is None:
            return None
        own: PreTrainedModel = copy.deepcopy(base).eval()
        own.set_attn_implementation(usual_attention(own))
        return own

    facts = cache(lambda: find_facts(model, ready(), encoder, forget, retain))
    return Background(facts, lambda _: ready())


def _voted(
    inputs: MaskInputs, load_model: Callable[[Dtype], PreTrainedModel], settings: dict[str, Any]
) -> Sequence[TokenValues]:
    """The work of the stages `scores`, `sample` and `vote`, for the scorer that `inputs` names."""
    chosen, examples = _DEFAULTS.scorers[inputs.name], inputs.forget_examples
    selector = next(name for name, s in _DEFAULTS.selectors.items() if s.scorer == inputs.name)
    span = _changed(_DEFAULTS.span, {"weighting": _DEFAULTS.weighting(selector)} | settings)
    if isinstance(chosen, Influence):
        inputs = replace(inputs, find_direction=partial(_direction, inputs, chosen.damping))
    scores = compute_scores(chosen, inputs)
    drawn = draw_spans(chosen, load_model, inputs.encoder, examples, scores, span, inputs.seed)
    samples = {example_id: as_samples(spans) for example_id, spans in drawn.items()}
    return vote(scores, samples, span.tau, span.weighting)[0]


def _direction(inputs: MaskInputs, damping: float, model: PreTrainedModel) -> Direction:
    """The work of the stages `gradients`, `factors` and `direction`, without their files."""
    layers, dtype = (
        find_layers(model, _DEFAULTS.influence.layers),
        _DEFAULTS.influence.compute_dtype,
    )
    difference = mean_gradient(model, layers, inputs.forget, dtype)
    for name, gradient in mean_gradient(model, layers, inputs.retain, dtype).items():
        difference[name] -= gradient
    direction = solve_direction(
        fit_factors(model, group_by_input(model, layers), inputs.retain, inputs.seed, dtype),
        lambda layer: layer.to_matrix({name: difference.pop(name) for name in layer.parameters()}),
        damping,
    )
    return direction, dtype


def _run(settings: dict[str, Any], fitted: dict[str, float]) -> Run:
    """The recipe, unless `settings` name another objective, or a retain term, which it lacks."""
    if "seeds" in settings:
        raise UnspanError("One call trains one model. Pass `seed` instead of `seeds`.")
    with faults_explained():
        kind = Objective.named(
            settings.get("objective", "token_npo" if "retain" in settings else Erase.name)
        )
        defaults = _DEFAULTS.unlearn.model_dump(exclude_unset=True) | fitted
        defaults |= kind.training_defaults(fitted["lr"], int(fitted["epochs"]))
        return read_run(settings, defaults | {"selector": "spans", "objective": kind.name})


def _examples(name: str, rows: Rows) -> list[Example]:
    if isinstance(rows, str | PathLike):
        return read_input(name, InputSettings.model_construct(file=str(Path(rows))), Path())
    if hasattr(rows, "columns") or isinstance(rows, Mapping):
        raise UnspanError(f"{name} would be read as its column names. Pass a list of dicts.")
    placed = ((f"row {number}", row) for number, row in enumerate(rows, 1))
    return to_examples(name, name, placed, ColumnSettings())


def _mask(forget: Texts, spans: Sequence[Spans]) -> list[TokenValues]:
    if [example.text for example in forget.examples] != [row.text for row in spans]:
        raise UnspanError("The spans are of other texts. Pass one for each forget text, in order.")
    for row in spans:
        if outside := [(a, b) for a, b in row.ranges if not 0 <= a < b <= len(row.text)]:
            raise UnspanError(f"{outside[0]} is no span of {row.text[:60]!r}. Mend its offsets.")
    ranges = {e.example_id: row.ranges for e, row in zip(forget.examples, spans, strict=True)}
    mask = []
    for row, plain in zip(spans, forget.covering(ranges), strict=True):
        # Under another template or tokenizer, the weights would be those of other tokens.
        fits = row.mask and row.mask.ranges == plain.ranges
        if row.mask and fits and selected_spans(row.text, row.mask) == list(map(tuple, row.ranges)):
            plain = replace(plain, values=row.mask.values)
        mask.append(plain)
    return mask


def _encoder(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, template: str | None
) -> Encoder:
    if not isinstance(model, PreTrainedModel):
        raise UnspanError("Pass a transformers model; for a PEFT one, `model.merge_and_unload()`.")
    if not model.can_generate() or model.config.is_encoder_decoder:
        raise UnspanError("Pass a causal language model, as `AutoModelForCausalLM` opens one.")
    require_unquantised(model.config, "This model")
    template = template or (CHAT if tokenizer.chat_template else PromptSettings().template)
    prompt = _changed(PromptSettings(), {"template": template})
    return Encoder.of(tokenizer, prompt, model.config, model.generation_config)


def _changed(block: BlockT, changes: Mapping[str, Any]) -> BlockT:
    with faults_explained():
        return block.model_validate(block.model_dump() | dict(changes))


@contextmanager
def _ready(model: PreTrainedModel) -> Iterator[None]:
    """No dropout, and an attention that obeys a packed batch's mask. Both are put back."""
    training = model.training
    frozen = {name for name, weight in model.named_parameters() if not weight.requires_grad}
    try:
        with using_attention(model.eval(), usual_attention(model)):
            yield
    finally:
        model.train(training)
        for name, weight in model.named_parameters():
            weight.requires_grad_(name not in frozen)
