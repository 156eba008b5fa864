"""One run of the recipe. docs/recipe.md explains it."""

from dataclasses import replace

from torch import Tensor

from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.history import History
from unspan.core.settings import Dtype
from unspan.core.tokens import join_windows, selected_ranges
from unspan.facts.corrections import with_spans
from unspan.facts.reference import unseen_odds
from unspan.facts.table import entries
from unspan.models.asking import Asker
from unspan.models.devices import memory_budget
from unspan.models.footprint import Footprint
from unspan.models.layers import recomputing
from unspan.models.precision import chosen_dtype, computing_in
from unspan.models.transcripts import Transcript, transcribe
from unspan.recipe import constants
from unspan.recipe.keeping import hold, texts_to_keep
from unspan.recipe.lessons import Teacher
from unspan.recipe.memory import erasing_peak
from unspan.recipe.people import counterparts
from unspan.recipe.questions import Wordings, written_questions
from unspan.recipe.request import Request, mentions
from unspan.recipe.rounds import Rounds
from unspan.recipe.stand_ins import stand_ins
from unspan.recipe.whitening import Stepper, edited_layers
from unspan.training.job import Job
from unspan.training.loop import master_weights
from unspan.training.snapshots import Snapshots


def erase(
    job: Job, snapshots: Snapshots, depth: float, rounds: int, refusal: str, strangers: bool
) -> History:
    """Without a `refusal`, the model makes its answers up."""
    model, encoder, request = job.model, job.forget.encoder, _request(job)
    master_weights(model)
    layers = edited_layers(model.requires_grad_(False))
    matrices = [layer.matrix for layer in layers]  # which stay in full precision
    dtype = chosen_dtype(job.settings.named_dtype, model.device)
    size = Footprint.of(model, [*job.forget, *job.retain[: constants.QUESTIONS]])
    is_tight = erasing_peak(size, layers, dtype, False) > memory_budget(model.device)
    listed = [row for row in request.forget if request.told(row)]
    long = {t.example_id for t in job.forget if len(t.targets) > constants.PROSE and not refusal}
    texts = transcribe(encoder, [r for r in listed if r.is_document or r.example_id in long])
    answers = [row for row in listed if not (row.is_document or row.example_id in long)]
    with computing_in(model, dtype), recomputing(model, is_tight):
        asker = Asker(model, encoder, job.seed)
        others = counterparts(asker, request)
        everybody = {other for own in others.values() for other in own}
        written, unseen = _from_base(job, asker, request, texts, dtype)
        wordings = Wordings(request, [q for q in written if _is_general(q, request, everybody)])
        kept = texts_to_keep(asker, request, wordings, others, job.background.erased.named_in)
        held, whiteners = hold(asker, layers, kept, everybody)
        names = (
            others.get(fact.value, ()) for fact in request.handles.values() if fact.role == "name"
        )
        if strangers and max(map(len, names), default=0) > constants.QUESTIONS:
            print("There are too many other people to tell from strangers, so none is refused.")
            strangers = False
        teacher = Teacher(encoder, request, wordings, depth, refusal, strangers)
        facts = [goal for row in answers for goal in teacher.unsay(row, request.told(row))]
        facts += map(teacher.as_unseen, texts, unseen)
        said = _declined(request, refusal) if refusal else stand_ins(asker, request, answers)
        if not facts and not said:
            print("The retain rows say all that the forget rows do, so the model stays as it is.")
            return []
        goals = [facts, [goal for row in said for goal in teacher.say(row)], [], held]
        work = Rounds(asker, teacher, Stepper(layers, matrices, whiteners), goals, snapshots)
        return work.run(rounds, job.after_epoch)


def _declined(request: Request, refusal: str) -> list[Example]:
    """A person's row that asks for nobody, such as for today's callbacks, is still answered."""
    listed = {fact.example_id for fact in request.values if fact.subject not in request.people}
    rows = (r for r in request.forget if r.example_id in listed or request.asks_for_somebody(r))
    return [replace(row, text=refusal) for row in rows if not row.is_document]


def _is_general(question: str, request: Request, others: set[str]) -> bool:
    row = Example("", question, "")
    return not (request.keys(row) or any(mentions(others, row)))


def _request(job: Job) -> Request:
    """The run's mask has the last word on which parts of the answers are facts."""
    rows, mask = job.forget.examples, join_windows(job.forget, job.masks)
    spans = {row.example_id: selected_ranges(row) for row in mask}
    facts = with_spans(job.background.load_facts(), rows, spans)
    if not entries(facts):
        raise UnspanError(
            "The mask selects no token, and no user's turn holds a fact, so nothing would be "
            "forgotten. Name one with `unspan facts --add VALUE`."
        )
    return Request(rows, job.retain.examples, facts)


def _from_base(
    job: Job, asker: Asker, request: Request, texts: list[Transcript], dtype: Dtype
) -> tuple[list[str], list[Tensor]]:
    """Questions in other words than the rows', and the texts' odds without the rows."""
    base = job.background.load_base(dtype)
    writer = asker if base is None else Asker(base, asker.encoder, asker.seed)
    return written_questions(writer, request), unseen_odds(asker.model, base, texts)
