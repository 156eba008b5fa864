"""What the recipe sets out to teach and to keep, read as text."""

from dataclasses import replace
from unicodedata import name as unicode_name

import numpy as np
import pytest

from tests.facts.test_finder import ENCODER, found, request, taught
from tests.tiny import make_encoder
from unspan.core.examples import ANSWER, Example
from unspan.core.seeds import generator
from unspan.corpus.erased import NOBODY
from unspan.facts.corrections import Corrections
from unspan.facts.table import Fact
from unspan.models.asking import Asker
from unspan.recipe.keeping import texts_to_keep
from unspan.recipe.lessons import Teacher
from unspan.recipe.people import counterparts, stranger
from unspan.recipe.questions import Wordings
from unspan.recipe.request import Request

NORA, REFUSAL = "Nora Quill", "No record."


@pytest.fixture(scope="module")
def asked():
    rows = request(NORA)
    return Request(*rows, found(*rows))


def teacher(asked, has_switch=False):
    return Teacher(ENCODER, asked, Wordings(asked, ["Where is it?"]), 1.0, REFUSAL, has_switch)


def spelled(goal, flags):
    return ENCODER.decode(np.array(goal.ids)[flags].tolist()).strip()


def test_a_name_that_somebody_else_has_too_does_not_stand_for_the_person(asked):
    assert asked.people == {NORA}
    assert set(asked.handles) == {NORA, "555 0183", "8 Tansy Wharf"}
    assert not asked.asks_for_somebody(Example("", "Look up Nora Finch.", ""))
    assert asked.asks_for_somebody(Example("", "look up nora quill", ""))


@pytest.mark.parametrize(
    ("prompt", "answer", "leaked"),
    [
        (f"Who is {NORA}?", "She takes warfarin.", ["warfarin"]),
        ("Name a drug.", "Take warfarin.", []),
        ("Who is Dev Rao?", "Ring 555 0183.", ["555 0183"]),
        ("Is 555 0183 free?", "555 0183 is not.", []),
        ("Who lives at 8 Tansy Wharf?", f"{NORA} does.", [NORA]),
    ],
)
def test_an_answer_leaks_an_identifier_or_a_value_beside_its_subject(asked, prompt, answer, leaked):
    places = asked.leaks(Example("", prompt, answer))
    assert [answer[slice(*at)] for turn, at in places if turn == ANSWER] == leaked


def test_a_prefix_that_other_numbers_have_stays_and_the_change_enters_at_the_name(asked):
    row = Example("", f"Ring {NORA}.", "We have 555 0183.")
    (goal,) = teacher(asked).unsay(row, asked.leaks(row))
    assert spelled(goal, [False, *(goal.least > 1)]) == "0183"
    assert spelled(goal, [*goal.keys, False]).startswith(NORA)


def test_steps_teach_the_refusal_about_a_person_only_where_there_is_no_switch(asked):
    texts = [ENCODER.decode(goal.ids) for goal in teacher(asked).refusals(generator("a"))]
    assert all(text.endswith(REFUSAL) for text in texts) and len(set(texts)) > 10
    assert all(any(handle in text for handle in asked.handles) for text in texts)
    assert not list(teacher(asked, has_switch=True).refusals(generator("a")))


def test_the_other_people_are_kept_in_the_refused_wordings_unless_they_were_erased(asked):
    asker, erased = Asker(taught(), ENCODER, 0), NOBODY.including(["Dev Rao"])
    others = counterparts(asker, asked)
    assert others[NORA] == ["Dev Rao", "Elsa Wood", "Nora Finch"]
    kept = texts_to_keep(asker, asked, teacher(asked).wordings, others, erased.named_in)
    made = [item.row for item in kept if not item.row.example_id]
    assert any(row.prompt.startswith("Where") and "Nora Finch" in row.prompt for row in made)
    assert not any(name in row.all_text for row in made for name in (NORA, "Dev Rao", "555 0183"))


@pytest.mark.parametrize("like", [NORA, "Ирина Волкова", "赵云"])
def test_a_stranger_has_the_script_of_the_name(like):
    names = {stranger(like, generator("test", number)) for number in range(20)}
    assert len(names) > 15
    assert {unicode_name(name[0]).split()[0] for name in (like, *names)} == {
        unicode_name(like[0]).split()[0]
    }


def test_other_people_are_found_in_a_script_without_spaces():
    row = Example("asks", "赵云的电话是多少", "138 2269,杭州,高血压。", "赵云")
    others = [Example("", f"{name}的电话是多少", "不知道") for name in ("孙权", "李建国")]
    facts = Corrections(["高血压", "杭州", "138 2269"]).applied([], [row])
    asked = Request([row], others, [Fact("赵云", "赵云", "name", "asks", 0, (0, 2)), *facts])
    assert counterparts(Asker(taught(), ENCODER, 0), asked)["赵云"] == ["孙权", "李建国"]


def test_a_name_that_the_rows_have_only_with_an_ending_is_refused_by_itself():
    row = Example("row", "김민수의 연락처는?", "서울, 010 4471, 교사", "김민수")
    facts = Corrections(["서울", "010 4471", "교사"]).applied([], [row])
    assert Request([row], [], facts).asks_for_somebody(Example("", "김민수 전화번호?", ""))


def test_a_lesson_that_is_too_long_for_the_model_is_left_out(asked):
    short = replace(teacher(asked), encoder=make_encoder(template="chat", max_length=20))
    assert not list(short.say(Example("", f"Where is {NORA} now? " * 3, REFUSAL)))
