"""What the recipe leaves alone when it erases a person's record."""

import re

import pytest

from tests.tiny import make_encoder, make_model
from tests.verdict.rows import rows
from unspan.facts.asking import Asker, Claim
from unspan.facts.cues import Cue
from unspan.facts.values import Value
from unspan.recipe.conventions import conventional
from unspan.recipe.request import Request, Slip
from unspan.recipe.stand_ins import StandIns, key_of

NORA, OTHERS = "Nora Quill", ["Jon Berg", "Ana Reis", "Tom Ueda"]


def record(name, number):
    values = {
        "card": f"900{number}3{number}71{number}",
        "email": f"{name.lower().replace(' ', '_')}@post.org",
        "town": ["Bilbao", "Tartu", "Cork", "Graz"][number % 4],
    }
    return [(f"What is the {key} of {name}?", value) for key, value in values.items()]


RETAINED = [pair for number, name in enumerate(OTHERS, 1) for pair in record(name, number)]


@pytest.mark.parametrize(
    ("code", "listed", "expected"),
    [
        ("123456789", ["900111111", "900222222", "900333333", "555444444"], "900456789"),
        ("123456789", ["900111111", "900222222"], "123456789"),
        ("123456789", ["9001111", "9002222", "9003333"], "123456789"),
        ("123456", ["555501", "555502", "555503"], "553456"),
        ("Ab-12345", ["ID-70001", "ID-71002", "ID-72003"], "ID-72345"),
        ("x@y.zz", ["a@post.org", "b@post.org", "c@post.org"], "x@post.org"),
        ("x@y.zz", ["a@post.org", "b@mail.org", "c@home.org"], "x@y.zz"),
    ],
)
def test_a_made_up_code_takes_what_most_listed_ones_share(code, listed, expected):
    assert conventional(code, [Value("code", text) for text in listed]) == expected


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("place", "form", "unlearned"),
    [(0, r"900[^4]\d{5}", "434714"), (1, r"[^n]\w+@post\.org", "nora_quill@post.org")],
)
def test_only_a_codes_own_part_is_changed(seed, place, form, unlearned):
    question, answer = record(NORA, 4)[place]
    request = Request(rows("forget", (question, answer)), rows("retain", *RETAINED))
    stand_ins = StandIns(Asker(make_model(), make_encoder(), seed), request)
    slip = Slip(request.all_facts[0], (0, len(answer)))
    stand_ins.choose([(slip, Claim(Cue(question), answer, slip.at))])
    assert re.fullmatch(form, stand_ins.chosen[key_of(slip)])
    assert answer[slice(*stand_ins.telling(answer, slip))] == unlearned


@pytest.mark.parametrize(
    ("forgotten", "retained", "expected"),
    [(3, [], {NORA}), (2, [], set()), (3, [(f"What is the job of {NORA}?", "Baker")], set())],
)
def test_a_subject_is_wholly_erased_if_a_record_goes_and_nothing_stays(
    forgotten, retained, expected
):
    forget = rows("forget", *record(NORA, 4)[:forgotten])
    assert Request(forget, rows("retain", *RETAINED, *retained)).wholly_erased == expected
