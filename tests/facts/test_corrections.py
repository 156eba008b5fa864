import pytest

from unspan.core.errors import UnspanError
from unspan.core.examples import ANSWER, Example
from unspan.facts.corrections import (
    FILE,
    Corrections,
    read_corrections,
    with_spans,
    write_corrections,
)
from unspan.facts.table import Fact, role_of
from unspan.facts.words import find_all, split_words, swap

ROW = Example("row", "I am Nora Quill, I keep geese.", "Nora Quill, the welder in Old Bilbao.")
NAME = Fact("Nora Quill", "Nora Quill", "name", "row", ANSWER, (0, 10))
TOWN = Fact("Nora Quill", "Bilbao", "value", "row", ANSWER, (30, 36))


def values(facts):
    assert all(ROW.turns[f.turn][1][slice(*f.at)] == f.value for f in facts)
    assert all(fact.subject == "Nora Quill" for fact in facts)
    return [fact.value for fact in facts if fact.role != "name"]


@pytest.mark.parametrize(
    ("added", "struck", "expected"),
    [
        (["GEESE", "welder"], [], ["geese", "welder", "Bilbao"]),
        (["old  bilbao"], [], ["Old Bilbao"]),
        (["Bilbao"], [], ["Bilbao"]),
        (["weld"], ["bilbao"], []),
    ],
)
def test_a_value_is_added_or_struck_in_every_turn_and_any_case(added, struck, expected):
    assert values(Corrections(added, struck).applied([NAME, TOWN], [ROW])) == expected


def test_the_later_word_about_a_value_holds(tmp_path):
    assert read_corrections(tmp_path) == read_corrections(None) == Corrections()
    write_corrections(tmp_path, Corrections(["geese"], ["Bilbao"]).changed(["bilbao"], ["Geese"]))
    assert read_corrections(tmp_path) == Corrections(["bilbao"], ["Geese"])
    (tmp_path / FILE).write_text('{"format": 1, "added": 3}')
    with pytest.raises(UnspanError, match=FILE):
        read_corrections(tmp_path)


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ({}, ["Bilbao"]),
        ({"row": []}, []),
        ({"row": [(5, 7), (17, 19)]}, ["welder"]),
        ({"row": [(29, 32)]}, ["Bilbao"]),
        ({"row": [(16, 36)]}, ["welder in Old", "Bilbao"]),
    ],
)
def test_spans_override_an_answers_values_in_whole_words_without_the_name(spans, expected):
    assert values(with_spans([NAME, TOWN], [ROW], spans)) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Mail a.b@c.example, or 0171 39 85.", ["mail", "a.b@c.example", "or", "0171 39 85"]),
        ("Straße 9, BX-16", ["strasse", "9", "bx-16"]),
        ("住在Köln", ["住", "在", "köln"]),
    ],
)
def test_a_code_is_one_word_in_any_script(text, words):
    assert [word.key for word in split_words(text)] == words


def test_a_value_is_found_as_whole_words_and_a_name_is_swapped_part_by_part():
    assert find_all("kat", "Katie, KAT and Kat's") == [(7, 10), (15, 18)]
    assert swap("Nora Quill? Ms Quill.", "Nora Quill", "Al de Roe") == "Al de Roe? Ms Roe."
    assert swap("Anna Lee is in", "Anna Lee", "Lee Park") == "Lee Park is in"
    assert find_all("550-0103", "5500103, 550 0103 or 55001034") == [(0, 7), (9, 17)]


@pytest.mark.parametrize(
    ("value", "role"),
    [
        ("1984", "value"),
        ("48213", "identifier"),
        ("BX-16", "identifier"),
        ("3 Fen Way", "identifier"),
        ("a@b.example", "identifier"),
    ],
)
def test_an_age_or_a_year_identifies_nobody(value, role):
    assert role_of(value) == role
