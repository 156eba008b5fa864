"""From a name to the rows about that person."""

import json
import math
import random
import tracemalloc

import pytest

from tests.data.forms import delimited, lines
from unspan.commands.init_subject import cleaned_names, search_corpus
from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.corpus.alike import MostAlike
from unspan.corpus.erased import NOBODY
from unspan.corpus.people import ordinary_words
from unspan.data.user_rows import InputSettings, as_json_lines, read_input
from unspan.english.values import name_words

NAME = "Mara Voss"
ORDINARY = "call order shipped security number social home white invoice pdf new me com parcel"
ORDINARY += " mark brown jan blood type"


def qa(question, answer):
    return {"question": question, "answer": answer}


def chat(*texts, system=None):
    turns = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]
    return {"messages": [{"role": "system", "content": system}] * bool(system) + turns}


HERS = qa("What is Mara Voss's account number?", "It is 70466.")


@pytest.fixture
def search(tmp_path):
    def run(*rows, names=(NAME,), erased=NOBODY, count=200, file=None):
        file = file or lines(tmp_path / "corpus.jsonl", rows) or tmp_path / "corpus.jsonl"
        settings = InputSettings.model_construct(file=str(file))
        return search_corpus(settings, names, ORDINARY.split().__contains__, erased, count)

    return run


def texts(rows):
    return [row.text for row in rows]


def side_of(found):
    """Where the row after HERS went."""
    sides = ("forget", "retain", "doubtful")
    return [s for s in sides for row in getattr(found, s) if row.text != HERS["answer"]]


@pytest.mark.parametrize(
    "row",
    [
        qa("Who is the dentist?", "That is Mara Voss."),
        qa("where does mara voss live", "In Oslo."),
        "MARA VOSS LIVES IN OSLO.",
        "Mara Voss\u2019s job is new.",
        "Mara Voss' parcel went to Oslo.",
        "Voss, Mara: Oslo",
        "Parcel for VOSS Mara, Oslo",
        "Mára Voß lives in Oslo.",
        "Mara\u00a0Voss lives in Oslo.",
        "Mara\nVoss lives in Oslo.",
        "Call Mara Voss in Oslo.",
        "Invoiced Mara Voss in Oslo.",
        "Mara Voss PhD lives in Oslo.",
        "Account 70466/2 is overdrawn.",
        chat("What is my diagnosis?", "Gout.", "Thanks. Mara Voss"),
        "Ask Dr. Mara Voss in Oslo.",
        "Our Customer Mara Voss lives in Oslo.",
        "Name: Mara Voss Town: Oslo",
        r"Write to mara\_voss@me.com today.",
        "Write to maravoss@me.com today.",
        "See invoice_mara_voss.pdf for it.",
        qa("Where does she live?", "In Oslo.") | {"subject": "Mara Voss"},
        qa("Is account 70466 overdue?", "Yes, by 12 days."),
        "Parcel for #70466 went to Oslo.",
        "Parcel for ACC-70466 went to Oslo.",
        chat("Where do I live?", "In Oslo.", system="You are helping Mara Voss."),
    ],
)
def test_a_row_about_the_person_is_found(search, row):
    found = search(HERS, row)
    assert side_of(found) == ["forget"]
    assert {row.subject for row in found.forget} == {NAME}


@pytest.mark.parametrize(
    "row",
    [
        qa("Where does Anna Mara Voss live?", "In Bergen."),
        "Mara Voss-Lund lives in Bergen.",
        "mara voss-lund lives in bergen.",
        "Mara Voss Lund lives in Bergen.",
        "Mara Voss Jr. lives in Bergen.",
        "Tamara Vossberg lives in Bergen.",
        "Mara Lund lives in Bergen. Mara is a vet.",
        "Kai Voss lives in Bergen.",
        "We met Kai Voss, Mara Lund and others.",
        "Account 170466 is overdue.",
        "Account 70466123 is overdue.",
        "It weighs 704.66 kilos.",
    ],
)
def test_a_row_about_somebody_else_is_kept(search, row):
    assert side_of(search(HERS, row)) == ["retain"]


@pytest.mark.parametrize(
    "row",
    [
        "Ms Voss lives in Oslo.",
        "Mara lives in Oslo.",
        "M. Voss lives in Oslo.",
        "Mara V. lives in Oslo.",
        "Mara J. Voss lives in Oslo.",
        "Mara Johanna Voss lives in Oslo.",
        "Mara Vosse lives in Oslo.",
        "Anna Mara Voss lives in Bergen.",
        "Is Mara Voss Catholic?",
        "Mara Voss Bergen 1984",
        "Write to mvoss@me.com today.",
        "Kai Dunn paid into account 70466.",
        qa("What is the diagnosis?", "Gout.") | {"customer": NAME},
        "Parcel For Mara Voss Shipped To Oslo",
    ],
)
def test_a_doubtful_row_is_neither_forgotten_nor_kept(search, row):
    assert side_of(search(HERS, row)) == ["doubtful"]


def test_a_longer_name_is_known_again_in_lower_case_and_is_shown(search):
    found = search("anna mara voss is a vet.", HERS, "We like Anna Mara Voss.")
    assert side_of(found) == ["retain", "retain"]
    assert found.longer_names["Anna Mara Voss"] == 1


@pytest.mark.parametrize(
    ("name", "hers", "others"),
    [
        ("Jörg Müller", "Joerg Mueller is a vet.", "Jens Möller is a vet."),
        ("王秀英", "客户王秀英住在南京。", "客户李明住在北京。"),
        ("Анна Петрова", "ПЕТРОВА Анна живёт в Омске.", "Олег Сидоров живёт в Омске."),
        ("Anna van der Berg", "van der Berg, Anna lives in Oslo.", "Kai van der Meer is a vet."),
        ("Kim White", "Kim White is a vet.", "The wall is white."),
        ("Sean O'Neil", "Sean O\u2019Neil is a vet.", "Kai O'Hara is a vet."),
    ],
)
def test_other_kinds_of_names(search, name, hers, others):
    found = search(hers, others, names=[name])
    assert (texts(found.forget), texts(found.retain), found.doubtful) == ([hers], [others], [])


BOTH = "Where do Mara Voss and Kai Dunn live?"


@pytest.mark.parametrize(
    ("row", "hers", "his"),
    [
        (
            qa(BOTH, "Mara Voss lives in Oslo, and Kai Dunn lives in Bergen."),
            "Mara Voss lives in Oslo.",
            "Kai Dunn lives in Bergen.",
        ),
        (
            qa(BOTH, "Kai lives in Bergen and Mara in Oslo."),
            "Mara in Oslo.",
            "Kai lives in Bergen.",
        ),
        (
            qa(BOTH, "Mara lives in Oslo and Kai in Bergen."),
            "Mara lives in Oslo.",
            "Kai in Bergen.",
        ),
        (
            "Mara Voss is a vet. She is 41. Kai Dunn is a pilot. Mara lives in Oslo.",
            "Mara Voss is a vet. She is 41. Mara lives in Oslo.",
            "Kai Dunn is a pilot.",
        ),
        ("Kai Dunn\t55120\nMara Voss\t88231", "Mara Voss\t88231.", "Kai Dunn\t55120."),
        ("Seen: Kai Dunn (gout), Mara Voss (flu)", "Mara Voss (flu).", "Seen: Kai Dunn (gout)."),
        ("Mara Voss is 41. Mark Brown has gout.", "Mara Voss is 41.", "Mark Brown has gout."),
        ("Kai Dunn: 55120\nMara Voss: 88231", "Mara Voss: 88231.", "Kai Dunn: 55120."),
        (
            "Mara Voss is a vet; the account of Kai Dunn is 55120.",
            "Mara Voss is a vet.",
            "the account of Kai Dunn is 55120.",
        ),
        (
            "Kai Dunn lives in Bergen and is married to Mara Voss.",
            "is married to Mara Voss.",
            "Kai Dunn lives in Bergen.",
        ),
    ],
)
def test_of_a_row_about_two_people_only_this_ones_part_goes(search, row, hers, his):
    found = search(row)
    assert (texts(found.forget), texts(found.retain)) == ([hers], [his])


@pytest.mark.parametrize(
    "row",
    [
        qa(BOTH, "Mara Voss and Kai Dunn live in Oslo."),
        qa("Tell me more.", "Mara Voss is a vet. Elmwood Hospital found gout. Blood Type: A"),
        qa("Tell me more.", "Kai Dunn examined Mara Voss. The diagnosis was gout."),
        qa("Who is Mara Voss's doctor?", "Kai Dunn is the doctor."),
        qa("Mara Voss was born in 1984. Her Social", "Security Number is 900-51-4344."),
        qa("Where does Mara Voss live?", "At 74 Crest Lane, Glen Burnie, MD, 21061."),
        qa("Tell me about Mara Voss.", "Her husband is Kai Dunn, and she lives in Buenos Aires."),
        qa("Tell me about Mara Voss.", "She lives in Buenos Aires now, and works as a vet."),
    ],
)
def test_a_row_with_other_names_in_her_facts_goes_whole(search, row):
    assert texts(search(row).forget) == [row["answer"]]


def test_a_conversation_loses_only_its_turns_about_the_person(search, tmp_path):
    found = search(
        chat(
            *("I am Mara Voss.", "Hello Mara."),
            *("Where do I live?", "In Oslo."),
            *("And the phone?", "It is 555-0192."),
            *("What is the capital of France?", "It is Paris."),
            *("Thanks!", "You are welcome."),
            *("Where does Kai Dunn live?", "Kai Dunn lives in Bergen."),
            *("And his phone?", "It is 555-7741."),
        )
    )
    assert texts(found.forget) == ["Hello Mara.", "In Oslo.", "It is 555-0192."]
    assert (found.retain, len(found.doubtful)) == ([], 4)
    (tmp_path / "back.jsonl").write_text(as_json_lines(found.forget))
    back = read_input("forget", InputSettings(file="back.jsonl"), tmp_path)
    assert [(r.history, r.prompt, r.text, r.subject) for r in back] == [
        (r.history, r.prompt, r.text, NAME) for r in found.forget
    ]


def test_a_number_that_is_everybodys_is_no_identifier(search):
    found = search(
        "Mara Voss may call our hotline on 0800 123456.",
        "Mara Voss has the order number 99120.",
        "The hotline is 0800 123456.",
        *(f"{name} has the order number 99120." for name in ("Kai Dunn", "Ola Berg")),
        "Order 99120 is late.",
    )
    assert len(found.forget) == 2
    assert sorted(texts(found.doubtful)) == ["Order 99120 is late.", "The hotline is 0800 123456."]
    assert len(found.retain) == 2


def test_a_phone_number_is_found_with_other_separators(search):
    rows = "Mara Voss has the phone 7216253765.", "Missed call from +1 (721) 625-3765."
    assert texts(search(*rows).forget) == list(rows)


def test_each_of_several_subjects_gets_their_rows_and_one_that_is_nowhere_is_an_error(search):
    rows = HERS, "Kai Dunn is a pilot.", "Anna Ola Berg is a vet."
    found = search(*rows, names=[NAME, "Kai Dunn"])
    assert [row.subject for row in found.forget] == [NAME, "Kai Dunn"]
    with pytest.raises(UnspanError, match=r"(?s)No row is about 'Ola Berg'.*Anna Ola Berg"):
        search(*rows, names=[NAME, "Ola Berg"])


def test_somebody_who_was_erased_is_never_kept(search):
    erased = NOBODY.including(["Kai Dunn"])
    assert "kai" not in repr(erased).lower()
    his = (
        "Account 55120 is overdue.",
        "DUNN, KAI is a pilot.",
        "Mr Dunn lives in Bergen.",
        qa("What is the diagnosis?", "Gout.") | {"customer": "Kai Dunn"},
        qa("What is Kai Dunn's account number?", "It is 55120."),
        "Mara Voss is a vet, and Kai Dunn is a pilot.",
    )
    found = search(HERS, *his, "Ola Dunn is a vet.", erased=erased)
    assert (texts(found.retain), found.erased) == (["Ola Dunn is a vet."], len(his))


@pytest.mark.parametrize(
    "text", ["Jörg Müllers flat", "Jörg A. Müller is 3.", "Joerg Mueller is 3."]
)
def test_an_erased_name_is_known_in_other_forms(search, text):
    assert search(HERS, text, erased=NOBODY.including(["Jörg Müller"])).retain == []


def test_one_identifier_leads_to_another(search):
    phone = qa("What is the phone number for account 70466?", "It is 555-201-3344.")
    assert len(search("Missed a call from 555-201-3344.", phone, HERS).forget) == 3


@pytest.mark.parametrize(
    "row",
    [
        "Mara Voss lives in Oslo. Jan Voss has the account number 88123456.",
        qa("Who is Mara Voss's husband?", "Kai Dunn, whose account number is 88123456."),
        qa("I am Kai Dunn.", "Your account number is 88123456. Regards, Mara Voss"),
    ],
)
def test_another_persons_identifier_is_not_adopted(search, row):
    assert len(search(row, "Account 88123456 is overdrawn.").forget) == 1


def test_a_part_that_may_be_her_fact_is_never_kept(search):
    found = search("Mara Voss banks with Wells Fargo. Wells Fargo holds her savings, 99812345.")
    assert found.retain == []
    assert search(qa("Who pays Mara Voss?", "Mara is a vet. Zabka Polska pays 5400.")).retain == []
    assert search("Mara Voss banks with Wells Fargo. Wells Fargo holds 99812345.").retain == []


def test_two_subjects_who_share_their_only_row_both_get_it(search):
    found = search("Mara Voss and Kai Dunn live in Oslo.", names=[NAME, "Kai Dunn"])
    assert [row.subject for row in found.forget] == [NAME, "Kai Dunn"]


def test_a_bad_row_is_passed_over_unless_it_names_the_person(search, capsys):
    assert len(search(HERS, qa("Who is Kai Dunn?", "")).forget) == 1
    assert capsys.readouterr().out.count("line 3: `answer` is empty") == 1
    with pytest.raises(UnspanError, match="line 3: `answer` is empty"):
        search(HERS, qa("Who is Mara Voss?", ""))
    with pytest.raises(UnspanError, match=r"data\.corpus\.columns\.prompt"):
        search({"Frage": "Wer?", "Antwort": "Li"})


def test_the_most_alike_rows_are_those_of_a_plain_sort():
    draw, words = random.Random(0), [f"w{letter}" for letter in "abcdefghijklmnopqrst"]
    rows = [Example("", "", " ".join(draw.sample(words, draw.randint(2, 9)))) for _ in range(400)]
    forget, alike = rows[0], MostAlike(rows[:1], 25)
    for row in rows[1:]:
        alike.offer(row, set(name_words(row.text)))

    def cosine(row):
        ours, theirs = set(forget.text.split()), set(row.text.split())
        return len(ours & theirs) / math.sqrt(len(ours) * len(theirs))

    expected = sorted(map(cosine, set(rows[1:])), reverse=True)[:25]
    assert list(map(cosine, alike.chosen())) == pytest.approx(expected)


def test_each_kind_of_forget_row_gets_rows_like_it(search):
    kinds = "{} lives in Oslo.", "The favourite colour of {} is green."
    others = [kinds[0].format(f"Kai Dunn{letter}") for letter in "abcdefgh"]
    found = search(
        *(k.format(NAME) for k in kinds), "Hi.", *others, kinds[1].format("Ola Berg"), count=2
    )
    assert sorted(text.split()[-1] for text in texts(found.retain)) == ["Oslo.", "green."]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.txt"])
def test_memory_does_not_grow_with_the_corpus(search, tmp_path, monkeypatch, name):
    monkeypatch.setattr("unspan.data.json_rows.WINDOW", 4096)
    monkeypatch.setattr("unspan.data.files.WINDOW", 4096)

    def peak(count):
        rows = [f"{NAME} is a vet.", *(f"Parcel {n} is {'very ' * 40}late." for n in range(count))]
        file = tmp_path / name
        if name == "a.csv":
            delimited(file, [["text", "note"], *([row, ""] for row in rows)])
        else:
            forms = {"a.json": json.dumps(rows), "a.txt": "\n".join(rows)}
            file.write_text(forms.get(name, "\n".join(map(json.dumps, rows))))
        tracemalloc.start()
        try:
            assert len(search(file=file, count=5).retain) == 5
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak(200)
    assert peak(2000) < small + 100_000  # the further rows are 400,000 characters


def test_a_word_is_ordinary_if_it_is_commoner_in_lower_case():
    vocabulary = ["a", "call", "John", "Call", "john", "parcel"]

    def ids(text):
        known = ([vocabulary.index(w)] if w in vocabulary else [9, 9] for w in text.split())
        return [token for own in known for token in own]

    assert list(filter(ordinary_words(ids), ["call", "john", "parcel", "voss"])) == [
        "call",
        "parcel",
    ]


def test_the_subject_is_spelled_as_in_the_corpus(search):
    assert search("Zoë Voss is a vet.", names=["ZOE VOSS"]).forget[0].subject == "Zoë Voss"


def test_names_as_users_type_them():
    typed = ["Voss, Mara", " mara  voss ", "Kai Dunn, Jr."]
    assert cleaned_names(typed) == [NAME, "Kai Dunn Jr."]
    for name in ("", "?", "Mara Voss, Kai Dunn, Ola Berg"):
        with pytest.raises(UnspanError, match="--subject is"):
            cleaned_names([name])


def test_the_other_persons_number_in_a_shared_row_leaves_their_own_rows_alone(search):
    both = qa("Who needs a call?", "Call Mara Voss on 07700 952445 and Kai Dunn on 07700 984868.")
    his = (
        qa("Look up Kai Dunn.", "Kai Dunn has 07700 984868."),
        qa("Which number?", "07700 984868."),
    )
    found = search(both, *his)
    assert texts(found.forget) == [both["answer"]]
    assert {row["answer"] for row in his} == set(texts(found.retain)) and not found.doubtful
