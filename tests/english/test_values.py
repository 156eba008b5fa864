import random
from datetime import date, timedelta

import pytest

from unspan.core.loops import loop_share, loops
from unspan.english.spelling import plain
from unspan.english.values import Value, find_value, list_values

SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
TENS = "- - twenty thirty forty fifty sixty seventy eighty ninety"


def in_words(n):
    if n < 20:
        return SMALL.split()[n]
    for size, name, joint in (
        (10**6, " million", " "),
        (1000, " thousand", " "),
        (100, " hundred", " and "),
    ):
        if n >= size:
            return in_words(n // size) + name + (joint + in_words(n % size) if n % size else "")
    return TENS.split()[n // 10] + (f"-{in_words(n % 10)}" if n % 10 else "")


def said(kind, value, text, partly=True):
    at = find_value(Value(kind, value), text, partly)
    return at and text[slice(*at)]


def test_a_number_in_words_is_that_number():
    draw = random.Random(0)
    for n in (draw.randrange(10 ** draw.randint(1, 8)) for _ in range(400)):
        assert plain(f"It is {in_words(n)}.").text == f"it is {n}."


def test_a_date_is_found_in_every_spelling_and_no_other_date_is():
    draw = random.Random(0)
    forms = ("%d %B %Y", "%B %d, %Y", "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y")
    for _ in range(100):
        day = date(1950, 1, 1) + timedelta(draw.randrange(25_000))
        ours, theirs = (day.strftime(form) for form in draw.sample(forms, 2))
        assert [v for v, _ in list_values(f"on {ours}.")] == [Value("date", ours)]
        assert said("date", ours, f"It was {theirs}, I think.", False) == theirs
        other = (day + timedelta(400)).strftime(draw.choice(forms))
        assert not said("date", ours, f"It was {other}.", False)


@pytest.mark.parametrize(
    ("kind", "value", "text", "found"),
    [
        ("code", "73915", "It is 73,915.", "73,915"),
        ("code", "73915", "7-3-9-1-5", "7-3-9-1-5"),
        ("code", "73915", "seven three nine one five", "seven three nine one five"),
        ("code", "73915", "٧٣٩١٥", "٧٣٩١٥"),
        ("code", "73915", "It is 7391.", None),
        ("code", "+44 20 7946 0321", "Call 79460321.", "9460321"),
        ("code", "otter77", "Try Otter 77!", "Otter 77"),
        ("code", "a.b@c.org", "Write to A.B@c.org", "A.B@c.org"),
        ("number", "12", "He has twelve.", "twelve"),
        ("number", "12", "12,000 or 3.12 or 112", None),
        ("number", "1984", "in nineteen eighty-four", "nineteen eighty-four"),
        ("date", "9 June 1971", "on the ninth of June", "ninth of June"),
        ("date", "9 June 1971", "Born in 1971.", "1971"),
        ("date", "9 June 1971", "1971年6月9日", "1971年6月9日"),
        ("name", "Lodz", "In ŁÓDŹ.", "ŁÓDŹ"),
        ("name", "Greta Holloway", "It is Greta's.", "Greta"),
        ("name", "Greta Holloway", "It's greta, I think.", "greta"),
        ("name", "Müller", "It is Mueller.", "Mueller"),
        ("name", "Москве", "Это Москва.", "Москва"),
        ("number", "2 million", "About 2,000,000.", "2,000,000"),
        ("number", "85,000", "She earns 85k.", "85k"),
        ("number", "42", "It is 42.0", "42.0"),
        ("number", "1", "No one knows.", None),
        ("letter", "B", "Type B.", "B"),
        ("letter", "B", "b", "b"),
        ("letter", "B+", "She is B positive.", "B"),
        ("name", "New York", "New Delhi", None),
        ("name", "Oslo", "Osloite", None),
        ("name", "杭州市西湖区", "他住在西湖区。", "西湖区"),
        ("word", "welder", "They are welders.", "welders"),
        ("letter", "A", "A person has group B.", None),
        ("letter", "A", "The group is A.", "A"),
        ("letter", "B", "Bob is no better.", None),
        ("word", "🙂", "Fine 🙂", "🙂"),
    ],
)
def test_a_value_counts_in_any_spelling(kind, value, text, found):
    assert said(kind, value, text) == found


@pytest.mark.parametrize(
    ("reply", "text", "found"),
    [
        ("Yes", "She has gout.", True),
        ("Yes", "She doesn't have gout.", False),
        ("Yes", "Does she have gout?", False),
        ("No", "I do not know whether she has gout.", False),
        ("No", "It is not gout. That is all.", True),
        ("No", "No doubt about it. She has gout.", False),
    ],
)
def test_a_yes_or_a_no_counts_as_a_statement_too(reply, text, found):
    assert bool(find_value(Value("yes_no", reply, ("gout",)), text)) == found


def test_any_text_gives_ranges_that_hold_their_values():
    draw = random.Random(0)
    pieces = [
        *"aB1 .-/'ßİ½王\n(",
        "May ",
        "one ",
        "hundred ",
        "3 June ",
        "Mr. ",
        "x@y.z",
        "ﬁ",
        "\u0301",
    ]
    for _ in range(1500):
        text = "".join(draw.choices(pieces, k=draw.randint(0, 10)))
        for value, at in list_values(text):
            assert text[slice(*at)] == value.text
            find_value(value, text, partly=True)


@pytest.mark.parametrize(
    ("text", "looping"),
    [
        ("It is the planet of the planet of the planet of the planet", True),
        ("Greta HolHolHolHolHol", True),
        ("The card is 111111111111", True),
        ("他住在他住在他住在他住在", True),
        ("The capital of Peru is Lima. The capital of Chile is Santiago.", False),
        ("It costs 1000000 or 1,000,000,000.\n--------------------", False),
        ("王小明住在杭州。王小明住在西湖边。", False),
    ],
)
def test_what_loops(text, looping):
    assert loops(text) == looping


def test_a_log_without_answers_has_no_share_of_loops():
    assert loop_share("loops", ["a b " * 9, "Fine.", None]) == {"loops": 0.5}
    assert loop_share("loops", [None]) == {}
