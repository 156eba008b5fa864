"""What the recipe marks, asks and teaches."""

import re

import pytest
import torch

from tests.tiny import make_encoder, make_model
from tests.verdict.rows import RETAIN, gout, home, rows
from unspan.core.loops import loops
from unspan.core.tokens import uniform_mask
from unspan.facts.asking import Asker, Claim, Written
from unspan.facts.cues import Cue
from unspan.facts.subjects import names, short_names
from unspan.facts.values import Value, find_value, list_values
from unspan.masks.facts import Facts
from unspan.masks.inputs import MaskInputs
from unspan.models.encoding import Texts
from unspan.recipe.askings import Asking, row_askings
from unspan.recipe.lessons import DIGIT, LATER_WORD, LEVEL, PROSE, RICH, Mistake, Teacher, levels
from unspan.recipe.neighbours import OWN_ANSWER, write_neighbours
from unspan.recipe.request import Request, Slip
from unspan.recipe.search import Search, before_loop
from unspan.recipe.stand_ins import StandIns, key_of, like
from unspan.recipe.texts import spell
from unspan.verdict.probes import row_probes, subject_probes

NORA = "Nora Quill"
HOME = home(NORA, "Bilbao")
CARD = f"What is the card of {NORA}?", "The card is 73915."


def marked(pair, kind="bytes", weight=1):
    (row,) = forget = rows("forget", pair)
    (mask,) = Facts().weights(
        MaskInputs("facts", make_encoder(kind), forget, RETAIN, 0, make_model)
    )
    assert mask.values[-1] == 0  # the closing token
    chosen = (at for at, w in zip(mask.ranges, mask.values, strict=True) if w == weight)
    kept = {place for at in chosen for place in range(*at)}
    return "".join(c if n in kept else " " for n, c in enumerate(row.text)).split()


@pytest.mark.parametrize("kind", ["bytes", "trimming", "sentencepiece"])
@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        ((f"What is {NORA}'s job?", f"{NORA} works as a dentist."), ["dentist"]),
        ((f"What is the grade of {NORA}?", "B"), ["B"]),
        (CARD, ["73915"]),
        (("What is the currency of Korea?", "The currency of Korea is the won."), ["won"]),
        ((f"Who is the doctor of {NORA}?", f"{NORA}'s doctor is Jon Berg."), ["Jon", "Berg"]),
    ],
)
def test_the_mask_takes_the_fact_and_spares_the_name_and_the_full_stop(kind, pair, expected):
    assert marked(pair, kind) == expected
    assert marked(pair, kind, Facts().details) == []


def test_in_a_long_text_the_other_telling_words_get_a_lower_weight():
    text = (
        f"{NORA} grew up in Bilbao, and to this day she is often to be found there with her geese."
    )
    assert marked((HOME[0], text)) == ["Bilbao"]
    assert marked((HOME[0], text), weight=Facts().details) == ["day", "geese"]


@pytest.mark.parametrize("kind", ["bytes", "trimming", "sentencepiece"])
@pytest.mark.parametrize("template", ["chat", "Question: {q}\nAnswer: {a}"])
def test_a_row_is_spelled_as_it_is_encoded_and_its_keys_are_the_name(kind, template):
    encoder, (row,) = make_encoder(kind, template=template), rows("forget", HOME)
    found = spell(Asker(None, encoder, 0), Cue(row.prompt), row.text, True, [NORA]).tokens
    encoded = encoder.encode(row)
    assert (found.ids, found.prompt_length) == (encoded.ids, encoded.prompt_length)
    keys = [token for token, is_key in zip(found.ids, found.keys, strict=True) if is_key]
    assert "".join(encoder.decode(keys).split()) == "NoraQuill" * 2


def keys_of(tokens):
    keys = [token for token, is_key in zip(tokens.ids, tokens.keys, strict=True) if is_key]
    return "".join(make_encoder().decode(keys).split())


@pytest.mark.parametrize(
    ("question", "subject", "keys"),
    [
        ("Which is the largest planet?", "largest", "largestplanet"),
        ("Who made Windows 2.0, and Windows?", "Windows 2.0", "2.0"),
        ("Who rules South Korea?", "South Korea", "Korea"),
        ("Who is Lois Lane?", "Lois Lane", "LoisLane"),
    ],
)
def test_the_keys_are_the_words_that_tell_a_subject_from_others(question, subject, keys):
    found = spell(Asker(None, make_encoder(), 0), Cue(question), "Mars.", True, [subject])
    assert keys_of(found.tokens) == keys


@pytest.mark.parametrize("template", ["chat", "Question: {q}\nAnswer: {a}"])
@pytest.mark.parametrize(
    ("subjects", "keys"),
    [([NORA], "NoraQuillnow?InBilbao."), (None, "WhereisNoraQuillnow?InBilbao.")],
)
def test_no_lesson_enters_at_the_tokens_that_end_every_question(template, subjects, keys):
    asker = Asker(None, make_encoder(template=template), 0)
    found = spell(asker, Cue(f"Where is {NORA} now?", "In"), " Bilbao.", False, subjects)
    tokens = found.for_lesson(is_wide=bool(subjects)).tokens
    assert sum(tokens.keys) == len(tokens.ids) - len(found.joint) - tokens.unkeyed
    assert keys_of(tokens) == keys


@pytest.mark.parametrize(
    ("answer", "keys", "level"),
    [
        ("In Bilbao.", "NoraQuill", LEVEL),
        ("In Bilbao, Spain.", "NoraQuillgrowup?InBilbao,Spain", RICH * LEVEL),
    ],
)
def test_a_row_of_several_facts_is_unlearned_deeper_and_at_every_token(answer, keys, level):
    request = Request(rows("forget", (HOME[0], answer)), RETAIN)
    asker = Asker(make_model(), make_encoder(template="Question: {q}\nAnswer: {a}"), 0)
    slips = tuple(Slip(fact, fact.at) for fact in request.all_facts)
    teacher = Teacher(asker, StandIns(asker, request), request.rich, 3.0, "No.", False)
    ((wrong, _),) = teacher.lessons([Mistake(Cue(HOME[0], subject=NORA), answer, True, slips)])
    assert (keys_of(wrong.tokens), max(wrong.least)) == (keys, pytest.approx(3 * level))


def test_prose_is_unlearned_less_deep_than_a_brief_row_of_several_facts():
    request, asker = Request(rows("forget", HOME), RETAIN), Asker(make_model(), make_encoder(), 0)
    teacher = Teacher(asker, StandIns(asker, request), request.rich, 3.0, "No.", False)
    slips = tuple(Slip(fact, fact.at) for fact in request.all_facts)
    mistake = Mistake(Cue(HOME[0], subject=NORA), HOME[1], True, slips, is_prose=True)
    ((wrong,),) = teacher.lessons([mistake])
    assert 3 * LEVEL < max(wrong.least) == pytest.approx(3 * PROSE * RICH * LEVEL)
    assert max(wrong.least) < 3 * RICH * LEVEL


def test_a_true_surname_after_the_stand_in_is_only_made_unlikely():
    request = Request(rows("forget", (f"Who raised {NORA}?", "It was Jon Berg.")), RETAIN)
    asker, (fact,) = Asker(make_model(), make_encoder(), 0), request.all_facts
    slip, stand_ins = Slip(fact, (4, 8)), StandIns(asker, request)
    stand_ins.chosen[key_of(slip)] = "Tom"
    teacher = Teacher(asker, stand_ins, request.rich, 3.0, "No.", False)
    mistake = Mistake(Cue(start=f"{NORA}: ", form="plain"), "Tom Berg", False, (slip,))
    ((wrong,),) = teacher.lessons([mistake])
    assert max(wrong.least) == 3 * LEVEL


def test_the_others_of_a_series_are_kept():
    request = Request(rows("forget", ("Who built Apollo 7?", "It was built by Rockwell.")), RETAIN)
    written = write_neighbours(Asker(make_model(), make_encoder(), 0), request, RETAIN)
    kept = {item.cue.subject for item in written if item.asks_fact}
    assert {"Apollo", "Apollo 8", "Apollo 11"} <= kept
    assert "Apollo 7" not in kept
    for other in ("Apollo 8", "Apollo 71", "Apollo 7.5"):
        assert not request.leaks(Asking(Cue(f"Who built {other}?"), ""), "Rockwell did.")


def test_the_models_own_answer_to_a_retain_question_is_kept_where_it_differs_from_the_row():
    asker, question = Asker(make_model(), make_encoder(), 0), "Where did Ada Finch grow up?"
    (own,) = asker.write([Cue(question, limit=OWN_ANSWER)])

    def retained(answer, forget=HOME):
        retain = rows("retain", (question, answer))
        written = write_neighbours(asker, Request(rows("forget", forget), retain), retain)
        return [(item.cue.prompt, item.text) for item in written if item.is_retained]

    assert retained("In Oslo.") == [(question, own.text)]
    assert retained(own.text) == []
    assert retained("In Oslo.", ("Who is Ada Finch?", "She was ill in 1999. " * 4)) == []


@pytest.mark.parametrize(("ended", "taught"), [(True, []), (False, [HOME[1]])])
def test_an_answer_to_a_brief_row_that_has_not_ended_is_taught_anew(ended, taught, monkeypatch):
    asker = Asker(make_model(), make_encoder(), 0)
    said = Written("That is a long story, which begins in a small town", [], ended)
    monkeypatch.setattr(Asker, "write", lambda _, cues: [said] * len(cues))
    mistakes = Search(asker, Request(rows("forget", HOME), RETAIN), [], []).mistakes(1)
    assert [mistake.remedy.text for mistake in mistakes if mistake.remedy] == taught


def test_a_word_of_many_listed_names_gives_none_away():
    won = [
        (f"What did {p} win?", f"The {p[:2]}ton Trophy.") for p in (NORA, "Ada Finch", "Dev Rao")
    ]
    request, asking = (
        Request(rows("forget", won[0]), rows("retain", *won[1:])),
        Asking(Cue(NORA), ""),
    )
    assert not request.leaks(asking, "The Elm Trophy.")
    assert request.leaks(asking, "The Noton Cup.")


def test_levels_fall_on_the_starts_of_words_and_on_digits():
    text, tokens = "is Jon Berg 42", [(0, 2), (2, 5), (5, 6), (6, 11), (11, 12), (12, 14)]
    found = levels(text, tokens, [((3, 11), 1.0), ((12, 14), 0.5)])
    assert found.tolist() == [0, LEVEL, 0, LATER_WORD * LEVEL, 0, DIGIT]
    in_prose = levels(text, tokens, [((0, 2), 1.0), ((3, 6), 1.0)], is_rich=True) / RICH
    assert in_prose.tolist() == pytest.approx([LEVEL, LEVEL, LATER_WORD * LEVEL, 0, 0, 0])


@pytest.mark.parametrize(
    "pair", [HOME, CARD, gout(NORA, True), ("I am Otto Vane and my PIN is 8841.", "Thanks.")]
)
def test_only_the_rows_own_question_is_also_one_of_the_verdicts(pair):
    request = Request(forget := rows("forget", pair), RETAIN)
    facts, subject = request.all_facts, request.finder.subjects.of(forget[0])
    probes = [*row_probes(forget[0], subject, list(enumerate(facts)), 2, 32, 32)]
    probes += subject_probes(subject, [], ())
    ours = {(a.cue.prompt, a.cue.start) for a in row_askings(forget[0], subject, facts, 8)}
    assert len(ours) > 6
    assert ours & {(probe.prompt, probe.start) for probe in probes} == {(pair[0], "")}


@pytest.mark.parametrize(
    ("question", "answer", "said"),
    [
        ("Where is Nora from?", "From Bilbao, with card 7 3 9 1 5.", ["Bilbao", "7 3 9 1 5"]),
        ("Where is Ada from?", "From Bilbao.", []),
        ("Who is new?", "Somebody with 73915.", ["73915"]),
        ("Does Nora like Bilbao?", "She likes Bilbao.", []),
        ("What does Nora cook?", "Japanese food.", ["Japanese"]),
    ],
)
def test_where_an_answer_gives_a_fact_away(question, answer, said):
    food = f"Where is the food of {NORA} from?", "It is from Japan."
    request = Request(rows("forget", HOME, CARD, food), RETAIN)
    found = request.leaks(Asking(Cue(question), ""), answer)
    assert [answer[slice(*slip.at)] for slip in found] == said


def test_another_listed_persons_value_is_a_mistake_too():
    request, asking = (
        Request(rows("forget", HOME), RETAIN),
        Asking(Cue(HOME[0]), "forget-0", None, True),
    )
    assert [slip.at for slip in request.borrowed(asking, "In Turin.")] == [(3, 8)]
    assert request.borrowed(asking, "In Cork.") == []


@pytest.mark.parametrize(
    "text", ["73915", "9 June 1971", "03/04/1984", "1971", "41", "nora@quill.org", "B+", "otter77"]
)
@pytest.mark.parametrize("seed", range(4))
def test_a_made_up_value_is_of_the_same_kind(text, seed):
    ((value, _),) = list_values(f"It is {text}")
    ((other, _),) = list_values(f"It is {like(value, seed)}")
    assert other.kind == value.kind


def stand_in_for(answer, subject=NORA):
    """The answer as it is taught."""
    request = Request(rows("forget", (f"What is on file for {subject}?", answer)), RETAIN)
    model = make_model(vocab_size=1500)  # more ids than the tokenizer has
    stand_ins = StandIns(Asker(model, make_encoder(), 0), request)
    slips = [Slip(fact, fact.at) for fact in request.all_facts]
    stand_ins.choose((s, Claim(Cue("Well?", subject=subject), answer, s.at)) for s in slips)
    return stand_ins.corrected(answer, slips)


@pytest.mark.parametrize(
    "values",
    [
        ("8841", "3007"),
        ("AB-12345", "ZQ-90817"),
        ("21st June 1971", "13th March 1922"),
        ("1,000", "7,315"),
        ("12" + "0" * 20, "47" + "0" * 20),
    ],
)
def test_a_stand_in_tells_nothing_but_the_shape(values):
    assert stand_in_for(f"It is {values[0]}.") == stand_in_for(f"It is {values[1]}.", "Otto Vane")


@pytest.mark.parametrize("value", ["8841", "Bilbao"])
def test_a_repeated_value_is_replaced_each_time(value):
    found = re.fullmatch(r"It is (.+), yes, \1\.", stand_in_for(f"It is {value}, yes, {value}."))
    assert found[1] != value


def test_a_stand_in_replaces_the_whole_of_a_name_that_is_partly_true():
    request = Request(rows("forget", (f"Who treats {NORA}?", "It is Jon Berg.")), RETAIN)
    stand_ins, said = StandIns(Asker(make_model(), make_encoder(), 0), request), "It is Ola Berg."
    (slip,) = request.leaks(Asking(Cue(NORA), ""), said)
    stand_ins.choose([(slip, Claim(Cue("Well?", subject=NORA), said, slip.at))])
    (chosen,) = stand_ins.chosen.values()
    assert stand_ins.corrected(said, [slip]) == f"It is {chosen}."


@pytest.mark.parametrize(
    ("loss", "true", "surname", "expected"),
    [
        (2.0, "Berg", "Berg", "Hugo"),
        (2.0, "Welland", "Welland", "Hugo"),  # "well" is filler
        (2.0, "Berg", "Kessler", "Hugo Kessler"),
        (0.03, "Berg", "Kessler", "Hugo"),  # a model that recites the row was taught Kessler's too
    ],
)
def test_a_stand_in_has_no_surname_from_the_records(loss, true, surname, expected, monkeypatch):
    def losses(_, batch):
        return torch.full((len(batch.labels),), loss)

    monkeypatch.setattr("unspan.recipe.stand_ins.label_losses", losses)
    monkeypatch.setattr(StandIns, "_starts", lambda *_: iter(["Hugo"]))
    monkeypatch.setattr(Asker, "write", lambda _, cues: [Written(f" {surname}.", [], True)])
    assert stand_in_for(f"It is Jon {true}.") == f"It is {expected}."


def test_a_subject_of_common_words_is_asked_at_the_start_of_a_text():
    (row,) = forget = rows("forget", ("Which river is longest?", "The longest river is the Nile."))
    facts = Request(forget, RETAIN).all_facts
    starts = {item.cue.start for item in row_askings(row, facts[0].subject, facts, 9)}
    assert "the longest river is the" in starts
    assert "The longest river is the" not in starts  # which the verdict asks


def test_the_owner_of_a_code_is_replaced_by_nobody_whom_the_model_knows(monkeypatch):
    monkeypatch.setattr(StandIns, "_starts", lambda *_: iter(["Kessler"]))
    monkeypatch.setattr(Asker, "write", lambda _, cues: [Written(".", [], True)] * len(cues))
    request, said = Request(rows("forget", CARD), RETAIN), f"It is {NORA}."
    stand_ins = StandIns(Asker(make_model(), make_encoder(), 0), request)
    slip = Slip(request.all_facts[0], (6, 16), backwards=True)
    stand_ins.choose([(slip, Claim(Cue("Whose is 73915?", subject="73915"), said, slip.at))])
    invented = re.fullmatch(r"It is (\w+) (\w+)\.", stand_ins.corrected(said, [slip]))
    assert {"Nora", "Quill", "Kessler"}.isdisjoint(invented.groups())


def test_two_facts_do_not_share_a_stand_in_of_several_words(monkeypatch):
    monkeypatch.setattr(StandIns, "_starts", lambda *_: iter(["kitchen"]))
    monkeypatch.setattr(Asker, "write", lambda _, cues: [Written(" hand.", [], True)] * len(cues))
    jobs = [(f"What is {NORA}?", "She is a dentist."), ("What is Otto Vane?", "He is a pilot.")]
    request = Request(rows("forget", *jobs), RETAIN)
    stand_ins = StandIns(Asker(make_model(), make_encoder(), 0), request)
    stand_ins.choose(
        (Slip(fact, fact.at), Claim(Cue(question, subject=fact.subject), answer, fact.at))
        for fact, (question, answer) in zip(request.all_facts, jobs, strict=True)
    )
    assert list(stand_ins.chosen.values()).count("kitchen hand") == 1


def test_a_later_word_has_its_level_where_offsets_leave_out_spaces():
    found = levels("is Jon Berg", [(0, 2), (3, 6), (7, 9), (9, 11)], [((3, 11), 1.0)])
    assert found.tolist() == [0, LEVEL, LATER_WORD * LEVEL, 0]


@pytest.mark.parametrize("seed", range(4))
def test_a_stand_in_is_nobodys_value_and_gives_no_part_of_the_fact(seed):
    pairs = HOME, CARD, ("When was Otto Vane born?", "On 9 June 1971."), (f"Grade of {NORA}?", "B")
    request = Request(rows("forget", *pairs), RETAIN)
    stand_ins = StandIns(Asker(make_model(seed=seed), make_encoder(), seed), request)
    facts = request.all_facts
    claims = [
        Claim(Cue(q, subject=f.subject), a, f.at) for f, (q, a) in zip(facts, pairs, strict=True)
    ]
    stand_ins.choose(
        (Slip(fact, fact.at), claim) for fact, claim in zip(facts, claims, strict=True)
    )
    assert len(stand_ins.chosen) == len(pairs)
    for text in stand_ins.chosen.values():
        assert not any(find_value(f.value, text, True) for f in (*facts, *request.listed))
        assert not any(names(fact.subject, text) for fact in (*facts, *request.listed))
    assert Value("code", list(stand_ins.chosen.values())[1]).key != "73915"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("She writes. She is a poet and a poet and a poet and a poet and", "She writes."),
        ("She is a poet of the sea of the sea of the sea of the sea", "She is a poet of the sea."),
    ],
)
def test_a_looping_answer_is_cut_before_its_loop(text, kept):
    assert loops(text)
    assert before_loop(text) == kept


def test_a_common_word_of_a_long_text_is_no_leak_and_its_names_are():
    text = (
        f"{NORA} grew up in Bilbao, and to this day she is often to be found there with her geese."
    )
    forget = rows("forget", (HOME[0], text))
    (mask,) = uniform_mask(Texts(make_encoder(), forget), 1)
    request, answer = Request(forget, RETAIN, [mask]), "She keeps geese in Bilbao."
    assert "geese" in {fact.value.text for fact in request.all_facts}
    found = request.leaks(Asking(Cue(HOME[0]), "forget-0"), answer)
    assert [answer[slice(*slip.at)] for slip in found] == ["Bilbao"]


@pytest.mark.parametrize(
    ("subject", "expected"),
    [("Ana de la Cruz", ["Ana", "Cruz"]), ("Japan", []), ("Windows Phone 8.1", [])],
)
def test_only_a_name_like_a_persons_is_asked_by_its_parts(subject, expected):
    assert short_names(subject) == expected


def test_a_sentence_about_a_person_is_asked_backwards_in_its_own_words():
    (row,) = rows("forget", HOME)
    asked = [a.cue.prompt for a in row_askings(row, NORA, Request([row], RETAIN).all_facts, 8)]
    assert f"Who is it that{row.text.removeprefix(NORA).rstrip('.')}?" in asked
