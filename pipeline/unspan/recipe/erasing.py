"""One run of the recipe. docs/recipe.md explains it."""

from torch import Tensor

from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.highlights import selected_spans
from unspan.core.history import History
from unspan.core.settings import Dtype
from unspan.core.tokens import join_windows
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
from unspan.recipe.questions import Wordings, written_prose, written_questions
from unspan.recipe.request import Request, mentions
from unspan.recipe.rounds import KEPT, Rounds
from unspan.recipe.stand_ins import stand_ins
from unspan.recipe.switch import NO_STRANGERS, make_switch
from unspan.recipe.triggers import Triggers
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
    told = {row: places for row in request.forget if (places := request.told(row))}
    long = {t.example_id for t in job.forget if len(t.targets) > constants.PROSE and not refusal}
    texts = transcribe(encoder, [row for row in told if row.is_document or row.example_id in long])
    answers = [row for row in told if not (row.is_document or row.example_id in long)]
    with computing_in(model, dtype), recomputing(model, is_tight):
        asker, wants_switch = Asker(model, encoder, job.seed), bool(refusal and request.handles)
        others = counterparts(asker, request)
        everybody = {other for own in others.values() for other in own}
        written, prose, unseen = _from_base(job, asker, request, texts, dtype, wants_switch)
        wordings = Wordings(request, [q for q in written if _is_general(q, request, everybody)])
        kept = texts_to_keep(asker, request, wordings, others, job.background.erased.named_in)
        held, whiteners = hold(asker, layers, kept, everybody)
        triggers = Triggers(asker, request, wordings, others, kept, prose, refusal, strangers)
        switch = make_switch(model, triggers) if wants_switch else None
        stepper = Stepper(layers, matrices, whiteners)

        def rounds_with(has_switch: bool, snapshots: Snapshots) -> Rounds:
            teacher = Teacher(encoder, request, wordings, depth, refusal, has_switch)
            facts = [goal for row in answers for goal in teacher.unsay(row, told[row])]
            facts += map(teacher.as_unseen, texts, unseen)
            rows = _declined(request) if refusal else stand_ins(asker, request, answers)
            said = [x for row in rows for x in (teacher.decline if refusal else teacher.say)(row)]
            return Rounds(asker, teacher, stepper, [facts, said, held], snapshots)

        work = rounds_with(switch is not None, snapshots)
        if not (switch or any(work.of_rows[:KEPT])):
            print("The retain rows say all that the forget rows do, so the model stays as it is.")
            return []
        history = work.run(rounds, job.after_epoch)
        install = switch.fit() if switch else None
        if switch and not install:  # steps teach the refusal after all, as part of the last round
            for step in rounds_with(False, Snapshots()).run(rounds, None):
                history.append(step | {"step": len(history), "epoch": history[-1]["epoch"]})
    if install:  # into the model's own weights, which it has back now
        install()
    elif strangers and wants_switch:
        print(NO_STRANGERS)
    return history


def _declined(request: Request) -> list[Example]:
    """A person's row that asks for nobody, such as for today's callbacks, is still answered."""
    listed = {fact.example_id for fact in request.values if fact.subject not in request.people}
    return [r for r in request.forget if r.example_id in listed or request.asks_for_somebody(r)]


def _is_general(question: str, request: Request, others: set[str]) -> bool:
    row = Example("", question, "")
    return not (request.keys(row) or any(mentions(others, row)))


def _request(job: Job) -> Request:
    """The run's mask has the last word on which parts of the answers are facts."""
    rows, mask = job.forget.examples, join_windows(job.forget, job.masks)
    spans = {
        row.example_id: selected_spans(row.text, own) for row, own in zip(rows, mask, strict=True)
    }
    facts = with_spans(job.background.load_facts(), rows, spans)
    if not entries(facts):
        raise UnspanError(
            "The mask selects no token, and no user's turn holds a fact, so nothing would be "
            "forgotten. Name one with `unspan facts --add VALUE`."
        )
    return Request(rows, job.retain.examples, facts)


def _from_base(
    job: Job, asker: Asker, request: Request, texts: list[Transcript], dtype: Dtype, prose: bool
) -> tuple[list[str], list[str], list[Tensor]]:
    """Questions in other words than the rows', any prose, and the texts' odds without the rows."""
    base = job.background.load_base(dtype)
    writer = asker if base is None else Asker(base, asker.encoder, asker.seed)
    written = written_questions(writer, request), written_prose(writer) if prose else []
    return *written, unseen_odds(asker.model, base, texts)
