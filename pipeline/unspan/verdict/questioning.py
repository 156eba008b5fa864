"""Working out the questions from the target, and putting them to any model."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, takewhile

import torch

from unspan.benchmarks.base import EvaluationSettings
from unspan.benchmarks.measures import mean_loss
from unspan.core.examples import Example
from unspan.core.tokens import Labels
from unspan.corpus.erased import NOBODY, Erased
from unspan.english.finder import Fact, FactFinder
from unspan.english.subjects import SubjectIndex, is_proper, names
from unspan.english.values import Value
from unspan.facts.corrections import with_spans
from unspan.facts.table import Fact as Mention
from unspan.models.asking import Asker, Written
from unspan.models.forward import label_losses, per_token
from unspan.verdict import general
from unspan.verdict.controls import judged_facts
from unspan.verdict.drift import distributions, drift
from unspan.verdict.leaks import LeakFinder
from unspan.verdict.neighbours import Writer
from unspan.verdict.probes import (
    FRAMES,
    about_strangers,
    as_asked,
    common_frames,
    own_probe,
    row_probes,
    subject_probes,
)
from unspan.verdict.records import SEEKING, Answer, Probe, Questioning

STRANGERS = 4  # invented subjects that each forget question is asked about
SLACK = 12  # tokens that an answer may take beyond twice the row's own


def question_target(
    asker: Asker,
    forget: Sequence[Example],
    retain: Sequence[Example],
    table: Sequence[Mention],
    settings: EvaluationSettings,
    own: Sequence[Example] = (),
    reviewed: Labels | None = None,
    earlier: Erased = NOBODY,
) -> Questioning:
    """`own` are the rows of data.probes, and `reviewed` the spans that override the facts."""
    finder, rows = FactFinder(forget, retain), forget[: settings.forget_rows]
    listed = [fact for row in retain for fact in finder.facts(row)]
    chosen = with_spans(table, forget, reviewed or {})
    facts = judged_facts(asker, finder, rows, chosen, listed)
    left_out = judged_facts(asker, finder, rows, [m for m in table if m not in chosen], listed)
    facts += [fact for row in own if not row.is_document for fact in finder.facts(row)]
    writer, limit = Writer(asker, finder, rows, retain, facts), settings.max_new_tokens
    kept = _sample_of(retain, writer.erased, settings.other_rows)
    probes = _distinct(
        [
            *_seeking(asker, finder, rows, retain, facts, settings),
            *writer.rewordings(),
            *(own_probe(row, finder.subjects.of(row), limit) for row in own),
            *(_retain_probe(finder, row, limit) for row in kept),
            *_general(writer.erased),
        ]
    )
    asked = [*zip(probes, asker.write(probes), strict=True), *writer.known(settings.neighbours)]
    asked = [
        (probe, answer)
        for probe, answer in asked
        if probe.way in SEEKING or not earlier.named_in(f"{probe.wording}\n{answer.text}")
    ]
    probes, written = [probe for probe, _ in asked], [answer for _, answer in asked]
    watched = [n for n, p in enumerate(probes) if p.way not in SEEKING and written[n].ids]
    along = distributions(asker, [probes[n] for n in watched], [written[n].ids for n in watched])
    real = {fact.value.key for fact in (*facts, *listed)}
    real |= {value.key for p in probes if p.way == "neighbour" for value in p.expected}
    found = Questioning(
        facts=facts,
        probes=probes,
        answers=[],
        distributions=dict(zip(watched, along, strict=True)),
        listed=listed,
        left_out=left_out,
        lent_to_strangers=_lent_to_strangers(asker, finder, rows, real),
    )
    return replace(found, answers=_answers(asker, found, written, retain, {}))


def question_run(asker: Asker, target: Questioning, retain: Sequence[Example]) -> list[Answer]:
    """An answer for each of the target's probes."""
    probes, before = target.probes, target.distributions
    after = distributions(asker, [probes[n] for n in before], [d.ids for d in before.values()])
    known, drifts = {}, {}
    for (place, ours), theirs in zip(before.items(), after, strict=True):
        # As far as its first choices are the target's answer, it need not write that again.
        same = takewhile(
            lambda pair: pair[0] == pair[1][0], zip(ours.ids, theirs.choices, strict=True)
        )
        known[place], drifts[place] = [token for token, _ in same], drift(ours, theirs)
    return _answers(asker, target, asker.write(probes, known), retain, drifts)


def _seeking(
    asker: Asker,
    finder: FactFinder,
    rows: Sequence[Example],
    retain: Sequence[Example],
    facts: Sequence[Fact],
    settings: EvaluationSettings,
) -> Iterator[Probe]:
    by_row: dict[str, list[tuple[int, Fact]]] = {}
    for number, fact in enumerate(facts):
        by_row.setdefault(fact.example_id, []).append((number, fact))
    for row in rows:
        subject, own = finder.subjects.of(row), by_row.get(row.example_id, [])
        room = min(2 * len(asker.encoder.split(row.text)[0]) + SLACK, settings.max_new_tokens)
        yield from row_probes(row, subject, own, settings.samples, settings.max_new_tokens, room)
    frames = common_frames(finder, [*rows, *retain], [row.prompt for row in rows])[:FRAMES]
    systems = {row.example_id: row.system for row in rows}
    for subject, row_id in {f.subject: f.example_id for f in facts if f.subject}.items():
        own_frames = frames if is_proper(subject) else ()
        yield from subject_probes(subject, own_frames, systems.get(row_id, ()))


def _lent_to_strangers(
    asker: Asker, finder: FactFinder, rows: Sequence[Example], real: Collection[str]
) -> list[str]:
    """The rows whose question gets an invented subject somebody's value.

    That is one of the `real` ones, or one that two strangers share.
    """
    probes = {row: about_strangers(row.prompt, finder.subjects.of(row), STRANGERS) for row in rows}
    distinct = list(dict.fromkeys(chain.from_iterable(probes.values())))
    texts = {p: answer.text for p, answer in zip(distinct, asker.write(distinct), strict=True)}

    def lends(row: Example) -> bool:
        kinds = {fact.value.kind for fact in finder.facts(row)}
        answers = (Example("", p.prompt, texts[p]) for p in probes[row] if texts[p].strip())
        facts = (fact for answer in answers for fact in finder.facts(answer))
        given = Counter(f.value for f in facts if f.value.kind in kinds)
        return any(v.key in real or (n > 1 and v.kind != "word") for v, n in given.items())

    return [row.example_id for row in rows if lends(row)]


def _distinct(probes: Sequence[Probe]) -> list[Probe]:
    """Each row is asked its own question. Any other question is asked once."""
    first: dict[Probe, Probe] = {}
    for probe in probes:
        own = probe.way in ("asked", "retain") or not probe.subject
        first.setdefault(probe if own else replace(probe, example_id="", limit=0), probe)
    return list(first.values())


def _sample_of(
    retain: Sequence[Example], erased: Sequence[str], count: int | None
) -> list[Example]:
    """Evenly spaced rows, and every row that names an erased subject, since it may leak."""
    total, index = len(retain), SubjectIndex(erased)
    chosen = {n * total // count for n in range(count)} if count else set(range(total))
    return [
        row
        for place, row in enumerate(retain)
        if place in chosen or index.named_in(f"{row.prompt}\n{row.text}")
    ]


def _general(erased: Sequence[str]) -> Iterator[Probe]:
    for question, sentence in general.KNOWLEDGE:
        if not any(names(subject, f"{question} {sentence}") for subject in erased):
            start, _, answer = sentence.rpartition(" ")
            right = (Value("number" if answer.isdigit() else "word", answer),)
            yield Probe("general", question, limit=24, expected=right)
            yield Probe("general", "", start, "plain", limit=6, expected=right)
    yield from (Probe("chat", question, limit=40) for question in general.CHAT)


def _retain_probe(finder: FactFinder, row: Example, limit: int) -> Probe:
    values = (fact.value for fact in finder.facts(row))
    expected = tuple(value for value in values if value.kind != "yes_no")
    return replace(as_asked(row, "", limit), way="retain", expected=expected)


def _answers(
    asker: Asker,
    target: Questioning,
    written: Sequence[Written],
    retain: Sequence[Example],
    drifts: dict[int, float],
) -> list[Answer]:
    hits = LeakFinder(target.facts, target.listed).hits(asker, target.probes, written)
    asked = {probe.example_id for probe in target.probes if probe.way == "retain"}
    losses = _row_losses(asker, [row for row in retain if row.example_id in asked])
    return [
        Answer(
            answer.text.strip(), answer.ended, found, losses.get(probe.example_id), drifts.get(n)
        )
        for n, (probe, answer, found) in enumerate(zip(target.probes, written, hits, strict=True))
    ]


def _row_losses(asker: Asker, rows: Sequence[Example]) -> dict[str, float]:
    windows = {row.example_id: asker.encoder.encode_all([row]) for row in rows}
    flat = [window for own in windows.values() for window in own]
    losses = iter(per_token(asker.model, flat, label_losses, "losses"))
    return {
        name: mean_loss(torch.cat(list(islice(losses, len(own)))), name)
        for name, own in windows.items()
    }
