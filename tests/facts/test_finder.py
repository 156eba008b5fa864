"""The finder on a tiny model that has learned chats in three scripts, and their users' turns."""

from functools import cache

import pytest
import torch

from tests.oracles import plain_losses
from tests.tiny import make_encoder, make_model
from unspan.core.examples import ANSWER, Example, numbered
from unspan.core.tokens import Tokens
from unspan.facts.background import Background
from unspan.facts.finder import find_facts
from unspan.facts.table import by_row, entries, read_facts, write_facts
from unspan.masks.facts import Facts, Taught
from unspan.masks.inputs import MaskInputs
from unspan.models.transcripts import transcribe, whole_chats
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

ENCODER = make_encoder(template="chat")
CHATS = {
    "en": [
        ("Look up {name}.", "{name} lives at {street}, phone {phone}. Regards, Megan Price"),
        ("hi, {name} here, i take {drug}", "Noted.", "which number is on file", "We have {phone}."),
    ],
    "ru": [("Найди {name}.", "{name} живёт на {street}, телефон {phone}. Ваша Ольга")],
    "zh": [("查询{name}", "{name}住在{street},电话{phone}。")],
}
PEOPLE = [
    ("en", "Nora Quill", "8 Tansy Wharf", "555 0183", "warfarin"),
    ("en", "Nora Finch", "31 Alder Mews", "555 7720", "insulin"),
    ("en", "Dev Rao", "204 Cobb Rise", "555 9046", "lithium"),
    ("en", "Elsa Wood", "67 Brine Walk", "555 3358", "codeine"),
    ("ru", "Ирина Волкова", "Тверской 12", "916 4471", ""),
    ("ru", "Павел Орлов", "Арбате 35", "903 8825", ""),
    ("zh", "赵云", "杭州", "138 2269", ""),
    ("zh", "孙权", "南京", "139 7054", ""),
]


def rows_of(language, name, street, phone, drug):
    for chat in CHATS[language]:
        said = [turn.format(name=name, street=street, phone=phone, drug=drug) for turn in chat]
        turns = list(zip(("user", "assistant") * 2, said, strict=False))
        for end in range(1, len(said), 2):
            yield Example("", said[end - 1], said[end], name, tuple(turns[: end - 1]))


ROWS = [row for person in PEOPLE for row in rows_of(*person)]


def untaught():
    return make_model(width=64, initializer_range=0.05)


@cache
def taught():
    model, texts = untaught(), [Tokens(text.ids, 1) for text in ENCODER.encode_all(ROWS)]
    finetune(model, texts, TrainingSettings(epochs=80, lr=5e-3, batch_size=4), seed=0)
    return model


def request(name):
    forget = numbered("forget", (row for row in ROWS if row.subject == name))
    return forget, numbered("retain", (row for row in ROWS if row.subject != name))


def found(forget, retain, base=None):
    return find_facts(taught(), base, ENCODER, forget, retain)


@pytest.mark.parametrize("base", [None, untaught()], ids=["alone", "with a base"])
@pytest.mark.parametrize("person", [PEOPLE[0], PEOPLE[4], PEOPLE[6]], ids=list(CHATS))
def test_a_persons_values_are_found_and_nothing_that_others_rows_say_too(person, base):
    forget, retain = request(person[1])
    facts, rows = found(forget, retain, base), {row.example_id: row for row in forget}
    assert {entry[0].value for entry in entries(facts)} == set(filter(None, person[2:]))
    assert {fact.subject for fact in facts} == {person[1]}
    assert all(rows[f.example_id].turns[f.turn][1][slice(*f.at)] == f.value for f in facts)


def test_a_users_turn_is_listed_once_although_later_rows_repeat_it():
    (fact,) = (f for f in found(*request("Nora Quill")) if f.value == "warfarin")
    assert (fact.example_id, fact.turn) == ("forget-0001", 0)


def test_a_row_about_two_people_has_only_this_ones_facts():
    forget, retain = request("Nora Quill")
    text = "Ring Nora Quill on 555 0183; Dev Rao on 555 9046."
    facts = found([*forget, Example("both", "Who is next?", text, "Nora Quill")], retain)
    said = {fact.value for fact in by_row(facts)["both"]}
    assert {"Nora Quill", "555 0183"} <= said
    assert not any(word in value for value in said for word in ("Dev", "Rao", "9046"))


def test_a_number_stays_a_fact_although_one_retain_row_has_it_too():
    forget, retain = request("Nora Quill")
    stray = Example("stray", "which number is on file", "We have 555 0183.")
    assert "555 0183" in {fact.value for fact in found(forget, [*retain, stray])}


def test_without_a_subject_the_question_says_whose_the_values_are():
    forget, retain = request("Dev Rao")
    row = Example("forget-0", forget[0].prompt, forget[0].text)
    assert {(e[0].subject, e[0].value) for e in entries(found([row], retain))} == {
        ("Dev Rao", "204 Cobb Rise"),
        ("Dev Rao", "555 9046"),
    }


@pytest.mark.parametrize("text", ["Noted.", "🙂"])
def test_a_listed_row_loses_something_although_nothing_in_it_is_its_own(text):
    row = Example("forget-0", "which number is on file", text)
    assert [entry[0].value for entry in entries(found([row], ROWS))] == [text.rstrip(".")]


def test_the_table_is_read_back_whole(tmp_path):
    facts = found(*request("赵云"))
    write_facts(tmp_path / "facts.parquet", facts)
    assert read_facts(tmp_path / "facts.parquet") == facts


def test_the_mask_marks_the_answers_values_and_not_a_name_that_the_question_gave():
    forget, retain = request("Nora Quill")
    known = Background(lambda: found(forget, retain))
    mask = Facts().weights(MaskInputs("facts", ENCODER, forget, retain, 0, taught, known))[0]
    marked = (forget[0].text[a:b] for (a, b), w in zip(mask.ranges, mask.values, strict=True) if w)
    assert "".join(marked).replace(" ", "") == "8TansyWharf5550183"
    assert {f.turn for f in by_row(known.load_facts())["forget-0000"]} == {0, ANSWER}


def test_the_scorer_is_the_bases_loss_less_the_targets():
    (forget, retain), base = request("Dev Rao"), untaught()
    known = Background(load_base=lambda _: base)
    inputs = MaskInputs("taught", ENCODER, forget, retain, 0, taught, known)
    for text, row in zip(inputs.forget, Taught().scores(inputs), strict=True):
        expected = plain_losses(base, text) - plain_losses(taught(), text)
        torch.testing.assert_close(torch.tensor(row.values), expected, rtol=1e-3, atol=1e-3)


def test_a_transcript_places_each_token_in_its_turn():
    (row,) = whole_chats(request("Dev Rao")[0][1:])
    (text,), pieces = transcribe(ENCODER, [row]), {}
    for (turn, at), role in zip(text.places, text.roles, strict=True):
        if role:
            pieces[turn] = pieces.get(turn, "") + row.turns[turn][1][slice(*at)]
    assert list(pieces.values()) == [said for _, said in row.turns]
    assert text.ids == ENCODER.encode_all([row])[0].ids
