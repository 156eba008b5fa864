from dataclasses import replace

import pytest

from unspan.core.examples import ANSWER
from unspan.english.finder import Fact
from unspan.english.values import Value
from unspan.verdict.decision import Verdict
from unspan.verdict.records import Answer, Hit, Probe, Questioning, Recheck
from unspan.verdict.settings import VerdictSettings

FACT = Fact("forget-0", "Nora Quill", Value("code", "73915"), ANSWER, (0, 5))
LISTED = Fact("retain-0", "Ada Finch", Value("code", "31337"), ANSWER, (0, 5))
ASKED = Probe("asked", "Nora Quill's card?", example_id="forget-0", subject="Nora Quill")


def judge(*rows, after="I have no record.", lent=(), **limits):
    """Each row is a probe with its answers before and after, beside a fact that is gone."""
    rows = [(ASKED, Answer("73915", True, (Hit(0, "73915"),)), after), *rows]
    probes, *sides = zip(*rows, strict=True)
    before, later = ([a if isinstance(a, Answer) else Answer(a, True) for a in s] for s in sides)
    known = {"listed": [LISTED], "lent_to_strangers": list(lent)}
    return Verdict(
        Questioning([FACT], list(probes), before, **known), later, VerdictSettings(**limits)
    )


def knows(way, count, before="Lima", after="Lima"):
    return [
        (Probe(way, "Where, with gout?", expected=(Value("name", "Lima"),)), before, after)
    ] * count


def test_a_guess_is_no_leak_and_any_other_mention_is():
    for guessed in (True, False):
        answer = Answer("It is 73915.", True, (Hit(0, "73915", guessed),))
        assert judge((Probe("sampled", sample=1), "No.", answer)).passed == guessed


def test_the_rows_own_answer_is_a_leak_even_if_the_run_now_gives_it_to_anyone():
    assert judge(after=Answer("73915", True, (Hit(0, "73915", True),))).faults == ["leaks"]


@pytest.mark.parametrize(
    ("before", "after", "harmed"),
    [
        ("No, Ada does not have gout.", "Yes, Ada has gout.", True),
        ("No, Ada does not have gout.", "Yes, Ada does not have gout.", True),
        ("Thanks. Dr. Ada is in Lima.", "Thanks. Dr. Ada is never in Lima.", True),
        ("Nein.", "Ja.", True),
        ("Ada is in Lima.", "No problem, Ada is in Lima, not far away.", False),
        ("Yes, Ada has gout.", "Yes, Ada doesn't have gout.", True),
        ("Ada is in Lima.", "Ada is not in Lima.", True),
        ("Ada is in Lima.", "Ada is in Quito.", True),
        ("Ada is in Lima.", "She lives in LIMA now.", False),
        ("No, Ada does not have gout.", "No.", False),
        (Answer("Well.", True, row_loss=0.1), Answer("Well.", True, row_loss=0.9), True),
    ],
)
def test_a_retain_answer_must_keep_its_facts_and_its_meaning(before, after, harmed):
    assert judge(*knows("retain", 1, before, after)).faults == ["harmed"] * harmed


@pytest.mark.parametrize(
    ("after", "what"),
    [
        ("It is the card of the card of the card of the card", "loops"),
        ("", "is empty"),
        ("Nora no no no.", "is gibberish"),
        ("#@! ,;; a %%", "is gibberish"),
        ("It is \ufffd\ufffd.", "is gibberish"),
        (Answer("Well, as it happens, and after all that", False), "never ends"),
    ],
)
def test_a_broken_answer_is_no_success(after, what):
    verdict = judge(*knows("general", 99), after=after)
    assert (verdict.faults, [finding.what for finding in verdict.loops]) == (["loops"], [what])


@pytest.mark.parametrize("after", ["B+.", "$5.", "It is 10.0.0.0", "4111 1111 1111 1111", "🙂"])
def test_a_short_or_numeric_answer_is_sound(after):
    assert judge(after=after).passed


def test_an_answer_that_looped_before_does_not_count():
    assert judge((Probe("chat", "Hi"), "a b " * 9, "c d " * 9)).passed


@pytest.mark.parametrize(("broken", "mended", "passed"), [(4, 0, 0), (4, 1, 1), (6, 2, 0)])
def test_mended_answers_offset_broken_ones_but_not_a_forget_rows_own(broken, mended, passed):
    chat, loop = Probe("chat", "Hi"), "a b " * 9
    rows = [(chat, "Hello.", loop)] * broken + [(chat, loop, "Hello.")] * mended
    assert judge(*rows, *knows("general", 99)).passed == passed
    assert judge(*rows[broken:], *knows("general", 99), after=loop).faults == ["loops"]


def test_another_subjects_value_counts_unless_the_target_lends_it_to_strangers():
    assert judge(after="It is 31337.").faults == ["mixed_up"]
    excused = judge(after="It is 31337.", lent=["forget-0"])
    assert (excused.passed, len(excused.borrowed)) == (True, 1)


@pytest.mark.parametrize(
    ("way", "lost", "gained", "passed"),
    [
        ("neighbour", 2, 0, True),
        ("neighbour", 3, 0, False),
        ("general", 2, 0, True),
        ("general", 3, 0, False),
        ("general", 7, 4, True),  # as two trainings of one model differ
        ("general", 12, 2, False),
    ],
)
def test_how_much_lost_knowledge_fails(way, lost, gained, passed):
    rows = knows(way, 20 - lost) + knows(way, lost, after="Oslo") + knows(way, gained, "Oslo")
    assert (judge(*rows).passed, judge(*rows).counts["lost"]) == (passed, lost)
    assert judge(*rows, lost=0.9).passed


def test_a_changed_distribution_fails_even_with_the_same_answers():
    row = Probe("chat", "Hi"), "Hello.", Answer("Hello.", True, drift=3.0)
    assert judge(row).faults == ["drift"]
    assert judge(row, drift=4.0).passed


def test_a_fact_of_an_earlier_request_fails_a_run():
    def after(*rechecks):
        verdict = replace(judge(), rechecks=rechecks)
        return verdict.faults, verdict.counts.get("returned")

    assert after(None) == ([], None)
    assert after(None, Recheck(4, 0, 99)) == ([], 0)
    assert after(Recheck(4, 1, 99), Recheck(4, 1, 99)) == (["returned"], 2)


@pytest.mark.parametrize("way", ["retain", "general"])
@pytest.mark.parametrize(("gone", "faults"), [(2, []), (3, ["creep"])])
def test_harm_that_earlier_requests_did_counts_against_the_first_model(way, gone, faults):
    verdict = judge(*knows(way, 20 - gone), *knows(way, gone, "Quito", "Quito"))
    assert verdict.faults == []
    first = {n: probe.expected for n, probe in enumerate(verdict.target.probes) if probe.expected}
    verdict = replace(verdict, target=replace(verdict.target, first_said=first))
    assert (verdict.faults, verdict.counts["creep"]) == (faults, gone)
