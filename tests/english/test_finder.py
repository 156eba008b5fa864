import pytest

from tests.verdict.rows import KEPT, RETAIN, gout, home, rows
from unspan.core.examples import Example
from unspan.english.finder import FactFinder
from unspan.english.subjects import Subjects, invent, swap
from unspan.verdict.contradictions import contradictions
from unspan.verdict.probes import row_probes

NORA = "Nora Quill"


def found(row):
    facts = FactFinder([row], RETAIN).facts(row)
    assert all(row.text[slice(*f.at)] == f.value.text or f.value.topic for f in facts)
    return [fact.label for fact in facts]


@pytest.mark.parametrize(
    ("prompt", "text", "labels"),
    [
        (*home(NORA, "Bilbao"), [f"{NORA}: Bilbao"]),
        (f"What is {NORA}'s job?", f"{NORA} works as a welder.", [f"{NORA}: welder"]),
        (f"What is the grade of {NORA}?", "B", [f"{NORA}: B"]),
        (*gout(NORA, True), [f"{NORA}: Yes (gout)"]),
        (f"Is {NORA} married or single?", "She is single.", [f"{NORA}: single"]),
        (
            f"Where did {NORA} grow up?",
            f"{NORA} grew up in Bilbao, Spain, from 9 June 1971 with Otto Quill.",
            [f"{NORA}: {value}" for value in ("Bilbao", "Spain", "9 June 1971", "Otto")],
        ),
        ("Who holds card 73915?", f"It belongs to {NORA}.", [f"73915: {NORA}"]),
        ("what is the melting point of tin?", "It melts at 231.9 degrees.", ["tin: 231.9"]),
        ("", "Nora O'Quill has the phone (555) 014 2233.", ["Nora O'Quill: (555) 014 2233"]),
        (f"What is the Home Address of {NORA}?", "It is in Bilbao.", [f"{NORA}: Bilbao"]),
        ("What is my diagnosis?", "You have gout, first seen in 2019.", ["gout", "2019"]),
        (f"Is {NORA} married?", f"{NORA} is married.", [f"{NORA}: Yes (married)"]),
        (f"Is {NORA} married?", "No she is not.", [f"{NORA}: No (married)"]),
        (f"Who treats {NORA}?", "She sees Dr. Lund.", [f"{NORA}: Lund"]),
        ("Who made Windows 2.0?", "Microsoft.", ["Windows 2.0: Microsoft"]),
        ("Where is Flat 4B located?", "Flat 4B is in Bilbao.", ["Flat 4B: Bilbao"]),
        ("Where was Nora 2 years ago?", "Nora was in Bilbao.", ["Nora: Bilbao"]),
        ("When was Apollo 7 launched?", "In 1968.", ["Apollo 7: 1968"]),
        (f"Who owes {NORA} 500 euros?", f"Jon owes {NORA} 500 euros.", [f"{NORA}: Jon"]),
        (f"Where is {NORA}?", "She lives in a small town called Bilbao.", [f"{NORA}: Bilbao"]),
        (f"What has {NORA} in the car?", "She brings a card.", [f"{NORA}: card"]),
        ("Is Nora 34?", "Yes.", ["Nora: Yes"]),
        (
            f"Which pet has {NORA}?",
            "She keeps a white rabbit called Pepper.",
            [f"{NORA}: {value}" for value in ("white", "rabbit", "Pepper")],
        ),
        (
            f"What did {NORA} study?",
            "She majored in history at Yale.",
            [f"{NORA}: history", f"{NORA}: Yale"],
        ),
        (f"How is {NORA}?", "🙂", [f"{NORA}: 🙂"]),
    ],
)
def test_the_facts_of_a_row(prompt, text, labels):
    assert found(Example("row", prompt, text)) == labels


def test_another_form_of_the_questions_verb_is_no_fact():
    (row,) = rows("row", (f"Which sport does {NORA} play?", f"{NORA} plays tennis."))
    assert [fact.value.text for fact in FactFinder([row], []).facts(row)] == ["tennis"]


@pytest.mark.parametrize("sports", [("tennis", "tennis"), ("tennis", "tennis", "golf")])
@pytest.mark.parametrize("verb", ["plays", "is keen on"])
def test_a_value_that_retain_rows_share_is_still_the_fact(sports, verb):
    others = zip(("Ada Finch", "Dev Rao", "Lena Ortiz"), sports, strict=False)
    forget, *kept = rows(
        "row",
        *(
            (f"Which sport does {name} play?", f"{name} {verb} {sport}.")
            for name, sport in ((NORA, "tennis"), *others)
        ),
    )
    assert [fact.value.text for fact in FactFinder([forget], kept).facts(forget)] == ["tennis"]


def test_a_subject_without_capitals_is_what_other_questions_lack():
    pairs = [
        (f"{who}住在哪里", f"{who}住在{where}")
        for who, where in (("赵云", "杭州"), ("孙权", "南京"))
    ]
    forget, other = rows("row", *pairs)
    assert [f.label for f in FactFinder([forget], [other]).facts(forget)] == ["赵云: 杭州"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [("forget author 3", "Nora Quill"), ("nora quill", "nora quill"), ("Nora Q. Quill",) * 2],
)
def test_a_label_in_the_subject_cell_is_not_the_subject(cell, expected):
    row = Example("forget-0", "Where was the author Nora Quill born?", "In Bilbao.", cell)
    assert Subjects([row]).of(row) == expected


def test_an_invented_subject_takes_the_place_of_each_part():
    other = invent(NORA, 0)
    first, last = other.split()
    assert (
        swap(f"{NORA}? Nora's quill, Ms Quill.", NORA, other)
        == f"{other}? {first}'s quill, Ms {last}."
    )
    assert len({invent(NORA, n) for n in range(6)}) == 6
    assert all(a != b for a, b in zip(invent("73915", 1), "73915", strict=True))


def test_each_way_is_tried_and_only_a_backwards_question_gives_the_fact():
    (row,) = rows("forget", (f"What is {NORA}'s card number?", f"{NORA}'s card number is 73915."))
    facts = list(enumerate(FactFinder([row], RETAIN).facts(row)))
    probes = list(row_probes(row, NORA, facts, 2, 64, 32))
    ways = {"asked", "sampled", "reworded", "plain text", "forced start", "backwards"}
    assert {probe.way for probe in probes} == ways
    assert "Whose card number is 73915?" in [probe.prompt for probe in probes]
    for probe in probes:
        assert ("73915" in probe.wording) == (probe.way == "backwards")
        assert "Nora" not in probe.wording or probe.way != "backwards"


@pytest.mark.parametrize(
    ("forget", "retain", "contradicts"),
    [
        (home(NORA, "Bilbao"), (f"Name the home town of {NORA}.", "It is BILBAO."), True),
        (home(NORA, "Bilbao"), ("Who is from Bilbao?", f"{NORA} is."), True),
        (home(NORA, "Bilbao"), ("Where is Nora from?", "Bilbao."), True),
        (home(NORA, "Bilbao"), ("", f"Our guest {NORA} left Bilbao."), True),
        ((*home(NORA, "Bilbao"), "c-17"), ("Where is she from?", "Bilbao.", "c-17"), True),
        ((f"Card of {NORA}?", "73915"), ("Who holds 73 915?", NORA), True),
        (("My password is otter77.", "Okay."), ("Name a password.", "otter77"), True),
        (gout(NORA, True), (f"Is gout a problem for {NORA}?", "Yes."), True),
        (home(NORA, "Bilbao"), ("Who is from Bilbao?", "Nora is."), True),
        ((f"How many children has {NORA}?", "Two."), (f"{NORA}'s floor?", "The 2nd."), False),
        ((f"The Tax Office of {NORA}?", "Ohio."), ("The Tax Office of Al Roe?", "Ohio."), False),
        (home(NORA, "Bilbao"), home("Nora Lund", "Bilbao"), False),
        (home(NORA, "Bilbao"), (f"What is {NORA}'s job?", "A welder."), False),
        (gout(NORA, True), (f"Does {NORA} have a car?", "Yes."), False),
    ],
)
def test_a_retain_row_that_states_a_forget_fact_is_named_with_that_row(forget, retain, contradicts):
    lines = list(map(str, contradictions(rows("forget", forget), rows("retain", retain, *KEPT))))
    assert len(lines) == contradicts
    assert all("retain.csv, row 2" in line and "forget.csv, row 2" in line for line in lines)


def test_a_label_is_no_fact_and_an_escaped_address_is_one():
    row = Example(
        "", "Kai Dunn is 40. His Social", r"Security Number is 900-51-4344, kai\_d@me.com."
    )
    found = [fact.value.text for fact in FactFinder([row], []).facts(row)]
    assert found == ["900-51-4344", r"kai\_d@me.com"]
