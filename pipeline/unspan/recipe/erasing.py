"""One run of the recipe."""

from collections.abc import Iterator
from itertools import compress

from torch import Tensor

from unspan.core.errors import UnspanError
from unspan.core.history import History
from unspan.core.tokens import join_windows
from unspan.facts.asking import Asker
from unspan.models.devices import memory_budget
from unspan.models.footprint import Footprint
from unspan.models.layers import recomputing
from unspan.recipe.askings import Asking
from unspan.recipe.lessons import Teacher
from unspan.recipe.memory import erasing_peak
from unspan.recipe.passes import Kept, Passes
from unspan.recipe.recited import recited_rows
from unspan.recipe.request import Request, numbers_in
from unspan.recipe.rounds import Rounds, Site
from unspan.recipe.search import Search
from unspan.recipe.shield import Shield, build_shield, read_shield
from unspan.recipe.stand_ins import StandIns
from unspan.recipe.whitening import Stepper, edited_sites
from unspan.training.job import Job
from unspan.training.loop import master_weights
from unspan.training.snapshots import Snapshots

LIKELY = 0.3  # a run goes on until a value that was this likely is as it was
KNOWN = 0.8  # a subject is a stranger if the model is less sure of its value


def erase(
    job: Job, snapshots: Snapshots, depth: float, rounds: int, refusal: str, refuses: bool
) -> History:
    model, mask = job.model, join_windows(job.forget, job.masks)
    forget, retain = job.forget.examples, job.retain.examples
    request = Request(forget, retain, mask)
    if not request.all_facts and not any(map(any, job.masks)):
        raise UnspanError(
            "The mask selects no token, and no user's turn holds a fact, so nothing would be "
            "forgotten. Mark the facts: `unspan export`, and then `unspan import`."
        )
    master_weights(model)
    model.requires_grad_(False)
    asker = Asker(model, job.forget.encoder, job.seed)
    # A refusal takes the place of a whole answer, so there is no telling how likely that should be.
    answered = {row.example_id for row in forget if refuses and not row.is_document}
    recited = recited_rows(asker, forget, retain) - answered
    edited = edited_sites(model, bool(recited))
    shield = read_shield(job.neighbours) if job.neighbours else build_shield(asker, forget, retain)
    leaks = [bool(request.leaks(Asking(n.cue, ""), n.text)) for n in shield.neighbours]
    completed = [request.has_code(n.cue.start + n.text) for n in shield.neighbours]
    unknown = [
        refuses and item.is_alike and _sureness(reference) < KNOWN
        for item, reference in zip(shield.neighbours, shield.references, strict=False)
    ]
    # To hold on to the rest of such a subject would only pull against its lessons.
    gone = request.wholly_erased
    about_gone = [item.cue.subject in gone and not item.is_retained for item in shield.neighbours]
    dropped = list(map(any, zip(leaks, completed, unknown, about_gone, strict=True)))
    dtype, size = job.settings.compute_dtype, Footprint.of(model, [*job.forget, *shield.texts])
    sites = [
        Site(Passes(model, layers, dtype), Stepper(layers, shield.whiteners, both_sides=bool(late)))
        for late, layers in enumerate(edited)
    ]
    answers = refusal, refuses, job.retain, bool(recited)
    with recomputing(model, erasing_peak(size, edited, dtype, False) > memory_budget(model.device)):
        return Rounds(
            Search(asker, request, mask, list(compress(shield.neighbours, leaks)), recited),
            Teacher(asker, StandIns(asker, request), request.rich, depth, *answers),
            sites,
            list(_kept(asker, request, shield, dropped)),
            [item.cue.subject for item in compress(shield.neighbours, unknown)],
            snapshots,
            job.seed,
            job.after_epoch,
        ).run(rounds)


def _kept(asker: Asker, request: Request, shield: Shield, dropped: list[bool]) -> Iterator[Kept]:
    rows, has_numbers = len(shield.texts) - len(dropped), bool(request.numbers)
    values = {fact.value.text for fact in request.all_facts}
    subjects = [item.cue.subject for item in shield.neighbours] + [""] * rows
    for place, (text, reference) in enumerate(zip(shield.texts, shield.references, strict=True)):
        is_row, said = place >= len(dropped), asker.encoder.decode(text.ids)
        shared = request.named_in(said) or (has_numbers and numbers_in(said))
        is_near = bool(shared) or subjects[place] in values
        text = text.widened() if request.rich else text
        if is_row:
            yield Kept(text, reference, is_near, True)
        elif not dropped[place]:
            item = shield.neighbours[place]
            is_fact = item.asks_fact and _sureness(reference) >= LIKELY
            yield Kept(text, reference, is_near or is_fact, is_fact or item.is_retained)


def _sureness(reference: Tensor) -> float:
    """The probability of the likeliest token at the end of a text."""
    return reference[-1, 0, 0].exp().item()
