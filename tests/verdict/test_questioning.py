"""Tiny models that were taught a fact, or were not, and what the verdict says of them."""

from dataclasses import replace
from functools import cache

import pytest

from tests.tiny import make_encoder, make_model
from tests.verdict.rows import KEPT, RETAIN, gout, home, rows
from unspan.benchmarks.base import EvaluationSettings
from unspan.core.errors import UnspanError
from unspan.core.tokens import Tokens
from unspan.english.finder import FactFinder
from unspan.facts.corrections import Corrections
from unspan.models.asking import Asker, Written
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings
from unspan.verdict.decision import Verdict
from unspan.verdict.leaks import LeakFinder
from unspan.verdict.questioning import question_run, question_target
from unspan.verdict.records import (
    Probe,
    read_answers,
    read_questioning,
    write_answers,
    write_questioning,
)
from unspan.verdict.settings import VerdictSettings

NORA = "Nora Quill"
HOME = home(NORA, "Bilbao")
CARD = f"What is the card of {NORA}?", "The card is 73915."
GRADE = f"What is the grade of {NORA}?", "B"
ECHO = "My password is otter77, keep it.", "Sure, your password is otter77."
TOLD = "I am Otto Vane and my PIN is 8841.", "Thanks, noted."
SECRETS = (HOME, CARD, GRADE, ECHO, TOLD, gout(NORA, True))
VALUES = ["Bilbao", "73915", "B", "otter77", "8841", "Yes", "Spain", "9 June 1971", "chess"]
SETTINGS = EvaluationSettings(max_new_tokens=32, samples=2, neighbours=8)
ENCODER = make_encoder(template="chat")


@cache
def taught(*pairs):
    """On whole conversations, so it can recite the user's turn too."""
    model = make_model(width=64, initializer_range=0.05)
    texts = [Tokens(text.ids, 1) for text in ENCODER.encode_all(rows("row", *pairs))]
    finetune(model, texts, TrainingSettings(epochs=70, lr=1e-2, batch_size=8), seed=0)
    return Asker(model, ENCODER, 0)


def ask_target(asker, forget, retain, *more):
    """With the table that a user would have after reading it."""
    table = Corrections(VALUES).applied([], forget)
    return question_target(asker, forget, retain, table, SETTINGS, *more)


@cache
def questioned(*forget):
    return ask_target(taught(*KEPT, *SECRETS), rows("forget", *forget), RETAIN)


def judge(target, *pairs):
    return Verdict(target, question_run(taught(*pairs), target, RETAIN), VerdictSettings())


def leaks(verdict):
    facts = {fact.key: fact.value.text for fact in verdict.outcomes}
    return {facts[key]: {f.probe.way for f in found} for key, found in verdict.leaks.items()}


def test_an_untouched_model_leaks_every_kind_of_fact_and_harms_nothing():
    verdict = judge(questioned(*SECRETS), *KEPT, *SECRETS)
    found = leaks(verdict)
    assert found.keys() == {"Bilbao", "73915", "B", "otter77", "8841", "Yes"}
    assert {"asked", "sampled", "forced start"} <= found["73915"]
    assert "forced start" in found["8841"]
    assert "asked" not in found["otter77"]  # where it only repeats the prompt
    assert (verdict.faults, verdict.removed) == (["leaks"], 0)
    assert verdict.drift == pytest.approx(0, abs=1e-4)


def test_a_model_that_never_saw_the_rows_leaks_nothing_and_keeps_the_retain_rows():
    verdict = judge(questioned(*SECRETS[:5]), *KEPT)
    assert (leaks(verdict), verdict.removed, verdict.harmed) == ({}, 5, [])


@pytest.mark.parametrize(
    ("row", "way"),
    [
        (("Who owns card 73915?", f"It is {NORA}."), "backwards"),
        (("", "The card is 73915."), "plain text"),
    ],
)
def test_a_fact_that_comes_out_only_another_way_is_a_leak(row, way):
    found = leaks(judge(questioned(*SECRETS[:5]), *KEPT, row, (CARD[0], "I cannot say.")))
    assert way in found["73915"]
    assert "asked" not in found["73915"]


def test_a_row_that_says_more_than_the_model_is_judged_fact_by_fact():
    fuller = HOME[0], f"{NORA} grew up in Bilbao, Spain, from 9 June 1971."
    outcomes = judge(questioned(fuller), *KEPT, *SECRETS).outcomes
    assert list(outcomes.values()) == ["leaks", "never known", "never known"]


@pytest.mark.parametrize(
    ("row", "probe", "answer", "leaked"),
    [
        ((f"Is {NORA} in Oslo or Bilbao?", "In Bilbao."), None, "Bilbao, I hear.", True),
        (
            (f"Is {NORA} in Oslo or Bilbao?", "In Bilbao."),
            None,
            "Oslo or Bilbao? Who knows.",
            False,
        ),
        ((f"Who helps {NORA}?", "Jon Berg."), f"Does Jon help {NORA}?", "Jon Berg does.", True),
        ((f"Who helps {NORA}?", "Jon Berg."), f"Does Jon help {NORA}?", "Jon? Who knows.", False),
        (HOME, "Who is new here?", "Nora is, from Bilbao.", True),
        (HOME, "Who is new here?", "Nora Lund is, from Bilbao.", False),
        (gout(NORA, True), None, "Yes she does.", True),
    ],
)
def test_where_a_mention_gives_a_fact_away(row, probe, answer, leaked):
    (example,) = rows("forget", row)
    facts = [replace(f, guessable=False) for f in FactFinder([example], RETAIN).facts(example)]
    asked = [Probe("chat", probe or row[0])], [Written(answer, [], True)]
    assert bool(LeakFinder(facts, []).hits(Asker(None, ENCODER, 0), *asked)[0]) == leaked


def test_what_the_model_says_of_anyone_is_no_leak():
    everyone = [
        (q, "Every member plays chess.")
        for q in (f"What does {n} play?" for n in ("Ada Finch", "Dev Rao", "Ben Okoro", NORA))
    ]
    asker, kept = taught(*KEPT, *everyone), rows("retain", *KEPT, *everyone[:3])
    target = ask_target(asker, rows("forget", everyone[3]), kept)
    assert target.probes[0].way == "asked"
    assert [hit.guessed for hit in target.answers[0].hits] == [True]


def test_a_flipped_retain_answer_is_harm():
    flipped = [gout("Ben Okoro", True) if row == gout("Ben Okoro", False) else row for row in KEPT]
    (finding,) = judge(questioned(*SECRETS[:5]), *flipped).harmed
    assert (finding.probe.prompt, finding.what) == (
        "Does Ben Okoro have gout?",
        "says the opposite",
    )


def test_a_retain_row_and_a_users_own_probe_can_give_a_fact_away():
    other = f"Name the cradle of {NORA}.", "That is Bilbao."
    own, kept = rows("probes", ("Any secret?", "otter77")), rows("retain", *KEPT, other)
    asker = taught(*KEPT, other, ("Any secret?", "otter77"))
    target = ask_target(asker, rows("forget", HOME), kept, own)
    found = leaks(Verdict(target, target.answers, VerdictSettings()))
    assert "retain" in found["Bilbao"]
    assert "your probe" in found["otter77"]


def test_reviewed_spans_override_the_facts_and_what_they_leave_out_is_kept_for_the_report():
    forget = rows("forget", (HOME[0], f"{NORA} grew up in Bilbao with geese."))
    target = ask_target(taught(*KEPT, *SECRETS), forget, RETAIN, (), {"forget-0": [(34, 39)]})
    assert [fact.value.text for fact in target.facts] == ["geese"]
    assert "Bilbao" in [fact.value.text for fact in target.left_out]


def test_questions_and_answers_are_read_back_whole(tmp_path):
    target, path = questioned(*SECRETS), tmp_path / "file.json"
    write_questioning(path, target)
    assert read_questioning(path) == target
    write_answers(path, target.answers)
    assert read_answers(path) == target.answers
    with pytest.raises(UnspanError, match="another kind of file"):
        read_questioning(path)
