"""One run: an objective on the masked tokens, plus a retain term (the paper's Eq. 1 and 2)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from transformers import PreTrainedModel

from unspan.core.errors import UnspanError
from unspan.core.history import History
from unspan.core.tokens import Encoded, TokenValues, split_windows, uniform_mask
from unspan.facts.background import Background
from unspan.models.encoding import Texts
from unspan.models.footprint import Footprint
from unspan.objectives.base import Objective
from unspan.objectives.run import Run
from unspan.training.job import Job
from unspan.training.loop import Hooks, master_weights, train
from unspan.training.reference import reference_bytes
from unspan.training.snapshots import Snapshots
from unspan.training.terms import RetainTerm, StepTerms, Term, nll_term


def unlearn(
    model: PreTrainedModel,
    forget: Texts,
    mask: Sequence[TokenValues],
    retain: Texts,
    run: Run,
    seed: int,
    snapshots: Snapshots | None = None,
    background: Background | None = None,
    after_epoch: Callable[[int], None] | None = None,
) -> History:
    """It changes the model in place, and returns each step's losses."""
    _check_mask(forget, mask, run.selector)
    masks = split_windows(forget, mask)
    job = Job(model, forget, masks, retain, run, seed, background or Background(), after_epoch)
    if run.objective.trains_itself:
        return run.objective.train(job, snapshots or Snapshots())
    if not any(map(any, job.masks)):
        raise UnspanError(
            f"The mask {run.selector!r} selects no token, so nothing would be forgotten. "
            "Loosen its threshold, such as span.tau, or give the run another selector."
        )
    with step_terms(job, run.objective) as terms:
        hooks = Hooks(
            partial(term_bytes, run), run.objective.is_done, run.objective.factors(), after_epoch
        )
        return train(model, len(forget), terms, run, seed, snapshots, hooks)


def term_bytes(run: Run, size: Footprint) -> float:
    """The memory that a run's terms hold."""
    return reference_bytes(size) * (run.retain == "kl") + run.objective.memory(size)


@contextmanager
def step_terms(job: Job, objective: Objective) -> Iterator[StepTerms]:
    """The objective's terms and the retain term, measured against the model as it is now."""
    master_weights(job.model)
    with job.open_files:
        own_terms, retain_term = objective.prepare(job), _retain_term(job, objective)

        def terms(epoch: int, indices: list[int]) -> list[Term]:
            if not retain_term:
                return own_terms(epoch, indices)
            kept = retain_term("retain", job.paired(epoch, indices), job.settings.retain_weight)
            return [*own_terms(epoch, indices), kept]

        yield terms


def _retain_term(job: Job, objective: Objective) -> RetainTerm | None:
    match job.settings.retain:
        case "nll":
            return nll_term
        case "kl":
            return job.reference(job.met(job.paired)).kl_term
        case "own":
            return objective.retain_term(job)
    return None


def _check_mask(forget: Sequence[Encoded], mask: Sequence[TokenValues], selector: str) -> None:
    expected = [(row.example_id, row.ranges) for row in uniform_mask(forget, 0)]
    if expected != [(row.example_id, row.ranges) for row in mask]:
        raise UnspanError(
            f"The mask {selector!r} does not fit the forget set's tokens: it was made from other "
            "texts or under another tokenizer. Delete it and rebuild it with `dvc repro`."
        )
