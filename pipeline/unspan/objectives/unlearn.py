"""One run: an objective on the masked tokens, plus a retain term (the paper's Eq. 1 and 2)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.errors import UnspanError
from unspan.core.history import History
from unspan.core.tensors import disk_tensors
from unspan.core.tokens import Encoded, TokenValues, split_windows, uniform_mask
from unspan.models.encoding import Texts
from unspan.models.footprint import Footprint
from unspan.objectives.base import Objective
from unspan.objectives.run import Run
from unspan.training.job import Job
from unspan.training.loop import master_weights, train
from unspan.training.reference import Reference, reference_bytes
from unspan.training.schedule import plan_steps
from unspan.training.snapshots import Snapshots
from unspan.training.terms import StepTerms, Term, nll_term


def unlearn(
    model: PreTrainedModel,
    forget: Texts,
    mask: Sequence[TokenValues],
    retain: Texts,
    run: Run,
    seed: int,
    snapshots: Snapshots | None = None,
    neighbours: Path | None = None,
) -> History:
    """It changes the model in place, and returns each step's losses."""
    _check_mask(forget, mask, run.selector)
    job = Job(model, forget, split_windows(forget, mask), retain, run, seed, neighbours)
    if run.objective.trains_itself:
        return run.objective.train(job, snapshots or Snapshots())
    if not any(map(any, job.masks)):
        raise UnspanError(
            f"The mask {run.selector!r} selects no token, so nothing would be forgotten. "
            "Loosen its threshold, such as span.tau, or give the run another selector."
        )
    with step_terms(job, run.objective) as terms:
        held, is_done = partial(term_bytes, run), run.objective.is_done
        return train(model, len(forget), terms, run, seed, snapshots, held, is_done)


def term_bytes(run: Run, size: Footprint) -> float:
    """The memory that a run's terms hold."""
    return reference_bytes(run, size) + run.objective.memory(size)


@contextmanager
def step_terms(job: Job, objective: Objective) -> Iterator[StepTerms]:
    """The objective's terms and the retain term, measured against the model as it is now."""
    master_weights(job.model)
    settings, own_terms = job.settings, objective.prepare(job)

    def paired(epoch: int, indices: list[int]) -> list[Encoded]:
        return [job.retain[index] for index in job.partners(epoch, indices)]

    def terms(epoch: int, indices: list[int]) -> list[Term]:
        if settings.retain == "none":
            return own_terms(epoch, indices)
        kept = retain_term("retain", paired(epoch, indices), settings.retain_weight)
        return [*own_terms(epoch, indices), kept]

    with disk_tensors() as store:
        retain_term: Callable[[str, Sequence[Encoded], float], Term] = nll_term
        if settings.retain == "kl":
            steps = plan_steps(len(job.forget), settings, job.seed)
            mine = {t.key: t for s in steps for t in processes.share(paired(s.epoch, s.indices))}
            reference = Reference(job.model, settings.compute_dtype, store)
            reference.read(list(mine.values()))
            retain_term = reference.kl_term
        yield terms


def _check_mask(forget: Sequence[Encoded], mask: Sequence[TokenValues], selector: str) -> None:
    expected = [(row.example_id, row.ranges) for row in uniform_mask(forget, 0)]
    if expected != [(row.example_id, row.ranges) for row in mask]:
        raise UnspanError(
            f"The mask {selector!r} does not fit the forget set's tokens: it was made from other "
            "texts or under another tokenizer. Delete it and rebuild it with `dvc repro`."
        )
