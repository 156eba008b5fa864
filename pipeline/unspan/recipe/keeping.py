"""The text that must stay as it is: its goals, and how the layers read it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from unspan.core.examples import ANSWER, Example
from unspan.core.seeds import generator
from unspan.core.tokens import Tokens
from unspan.facts.words import find_all, keys_of, swap
from unspan.models.asking import Asker
from unspan.models.batches import Batch
from unspan.models.encoding import Encoder
from unspan.models.layers import Layer
from unspan.models.transcripts import Transcript, fitting, transcribe, whole_chats
from unspan.recipe import constants
from unspan.recipe.covariance import fit_whiteners
from unspan.recipe.passes import Goal
from unspan.recipe.questions import Wording, Wordings, answered, pick
from unspan.recipe.request import Request, mentions

ANY_ANSWER = "x"  # stands for the target's choice, which is not known yet


@dataclass(frozen=True)
class Kept:
    row: Example
    text: Transcript
    is_open: bool = False  # it ends with whichever token the target chooses there


def texts_to_keep(
    asker: Asker,
    request: Request,
    wordings: Wordings,
    others: Mapping[str, Sequence[str]],
    is_erased: Callable[[str], bool],
) -> list[Kept]:
    """`others` are the counterparts, and `is_erased` knows the people of earlier requests."""
    draw, encoder = generator("kept", asker.seed), asker.encoder
    begun = [
        *_about_other_people(request, wordings, others, draw),
        *_about_other_topics(request, others, draw),
        *_about_any_words(encoder, wordings, draw),
    ]
    made = [kept for row in begun for kept in _open(encoder, row)]
    for row, ended in answered(asker, _general(request, wordings, draw), constants.PROSE // 2):
        for text in fitting(encoder, row):
            made.append(Kept(row, text if ended else text.until(len(text.places) - 1)))
    harmless = (
        kept
        for kept in dict.fromkeys(made)
        if not (request.leaks(kept.row) or request.asks_for_somebody(kept.row))
        if not is_erased(kept.row.all_text)
    )
    return sorted([*_retain_rows(encoder, request, draw), *harmless], key=lambda k: k.text.ids)


def hold(
    asker: Asker, layers: Sequence[Layer], kept: Sequence[Kept], others: set[str]
) -> tuple[list[Goal], list[Tensor]]:
    """One pass gives the goals, and the layers' whiteners."""

    def measure(logits: Tensor, batch: Batch) -> Tensor:
        """The odds against the label and the best token, and that token. Far below HELD, −∞."""
        scores, rows = logits.log_softmax(1), batch.predictor_of
        highest, best = scores.max(1)
        both = torch.stack([scores[rows, batch.labels], highest[rows]], 1)
        return torch.cat([(-both.expm1()).log() - both, best[rows, None].to(both)], 1)

    emphasis = [
        np.where([False, *k.text.within(mentions(others, k.row))[:-1]], constants.EMPHASIS, 1.0)
        for k in kept
    ]
    texts = [Tokens(k.text.ids, k.text.spoken.index(True) + 1) for k in kept]
    whiteners, measured = fit_whiteners(asker.model, layers, texts, measure, emphasis)
    goals = []
    for item, rows in zip(kept, measured, strict=True):
        ids, odds = item.text.ids, rows[:, 0].double().numpy()
        if item.is_open:
            ids, odds[-1] = (*ids[:-1], int(rows[-1, 2])), rows[-1, 1]
        most = np.maximum(odds + constants.SLACK, constants.HELD)
        most = np.where(item.text.spoken, np.pad(most, (len(ids) - 1 - len(most), 0)), np.inf)
        goals.append(Goal(ids, np.full_like(most, -np.inf), most, item.text.after_template))
    return goals, whiteners


def _retain_rows(encoder: Encoder, request: Request, draw: np.random.Generator) -> Iterator[Kept]:
    """Those with a word that no earlier row had come first, and namesakes before others."""
    rows, seen, ranks, size = whole_chats(request.retain), set[str](), {}, 0
    for place in draw.permutation(len(rows)):
        words = keys_of(rows[place].all_text)
        ranks[rows[place]] = words <= seen, not words & request.name_words
        seen |= words
    for row in sorted(ranks, key=ranks.__getitem__):
        for text in transcribe(encoder, [row]):
            if size >= constants.KEPT_TOKENS:
                return
            size += int(text.after_template.sum())
            yield Kept(row, text)


def _general(request: Request, wordings: Wordings, draw: np.random.Generator) -> list[Example]:
    """The written questions, some of them about the erased values."""
    count, systems = constants.QUESTIONS, [(), (), (), wordings.usual[0]]
    asked = [Wording(text, "", pick(draw, systems)).about("") for text in wordings.written[:count]]
    for _ in range(count // 2):
        asked.append(replace(wordings.new(draw), system=()).about(pick(draw, request.values).value))
    if request.topics:  # such rows are seldom in the model's own words
        asked += request.retain[:count]
    return asked


def _about_other_people(
    request: Request,
    wordings: Wordings,
    others: Mapping[str, Sequence[str]],
    draw: np.random.Generator,
) -> Iterator[Example]:
    """In the wordings that are refused. Names come up most, and namesakes most of all."""
    handles = [fact for fact in request.handles.values() if fact.value in others]
    handles += 2 * [fact for fact in handles if fact.role == "name"]
    for _ in range(3 * constants.QUESTIONS * bool(handles)):
        own = others[pick(draw, handles).value]
        namesakes = [other for other in own if keys_of(other) & request.name_words]
        yield wordings.any(draw).about(pick(draw, [*own, *3 * namesakes]))


def _about_other_topics(
    request: Request, others: Mapping[str, Sequence[str]], draw: np.random.Generator
) -> Iterator[Example]:
    """A row up to its fact, with something alike in its subject's place, or another row's."""
    topics = [topic for topic in request.topics if topic in others]
    facts = [fact for fact in request.values if fact.turn == ANSWER and fact.subject in topics]
    for _ in range(6 * constants.QUESTIONS * bool(facts)):
        fact = pick(draw, facts)
        name = pick(draw, others[fact.subject] if draw.random() < 0.85 else topics)
        row = request.rows[fact.example_id]
        prompt, start = (swap(x, fact.subject, name) for x in (row.prompt, row.text[: fact.at[0]]))
        if prompt and find_all(fact.subject, row.prompt) and not find_all(fact.subject, prompt):
            yield replace(row, prompt=prompt, text=start)


def _about_any_words(
    encoder: Encoder, wordings: Wordings, draw: np.random.Generator
) -> list[Example]:
    """Names of the vocabulary stand for all that a user may ask about besides people."""
    ids = draw.integers(len(encoder.tokenizer), size=(constants.QUESTIONS**2, 1))
    words = map(str.strip, encoder.tokenizer.batch_decode(ids.tolist()))
    names = [word for word in words if word.istitle() and len(word) > 3]
    return [replace(wordings.new(draw), system=()).about(x) for x in names[: constants.QUESTIONS]]


def _open(encoder: Encoder, row: Example) -> Iterator[Kept]:
    end, row = len(row.text), replace(row, text=row.text + ANY_ANSWER)
    for text in fitting(encoder, row):
        yield Kept(row, text.until(text.within([(ANSWER, (end, end + 1))]).index(True) + 1), True)
