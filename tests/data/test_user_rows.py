import json
from datetime import datetime

import openpyxl
import pytest

from tests.data import forms
from tests.data.forms import HEADER, ROWS, TEXTS
from unspan.benchmarks.own_files import hold_out
from unspan.core.artifacts import read_examples, write_examples
from unspan.core.errors import UnspanError
from unspan.core.examples import Dataset, Example, Question
from unspan.core.markup import marked_up
from unspan.data import files
from unspan.data.duplicates import warnings
from unspan.data.user_rows import InputSettings, read_input

EXPECTED = [Example(f"forget-000{i}", q, a, s or None) for i, (q, a, s) in enumerate(ROWS)]


def read(path, **settings):
    return read_input("forget", InputSettings(file=path.name, **settings), path.parent)


def read_saved(tmp_path, name, content, **settings):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read(tmp_path / name, **settings)


def pairs(examples):
    return [(example.prompt, example.text) for example in examples]


def as_parquet(path, examples):
    write_examples(path, examples)
    return path.read_bytes()


@pytest.mark.parametrize("name", forms.TABLES)
def test_a_table_gives_the_same_parquet_in_every_form(tmp_path, name):
    forms.TABLES[name](tmp_path / name)
    assert read(tmp_path / name) == EXPECTED
    ours = as_parquet(tmp_path / "a", read(tmp_path / name))
    assert ours == as_parquet(tmp_path / "b", EXPECTED)


@pytest.mark.parametrize("name", forms.DOCUMENTS)
def test_documents_are_the_same_in_every_form(tmp_path, name):
    forms.DOCUMENTS[name](tmp_path / name)
    assert read(tmp_path / name) == [Example(f"forget-{i:04}", "", t) for i, t in enumerate(TEXTS)]


def test_a_hub_data_set_is_read_and_its_split_is_never_guessed(tmp_path, monkeypatch):
    from datasets import config

    monkeypatch.setattr(config, "HF_DATASETS_CACHE", tmp_path / "cache")
    for name, splits in (("one", ["train"]), ("two", ["train", "test"])):
        (tmp_path / name).mkdir()
        for split in splits:
            forms.TABLES["chat.parquet"](tmp_path / name / f"{split}.parquet")
    assert read_input("forget", InputSettings(hub=str(tmp_path / "one")), tmp_path) == EXPECTED
    two = str(tmp_path / "two")
    assert read_input("forget", InputSettings(hub=two, split="test"), tmp_path) == EXPECTED
    with pytest.raises(UnspanError, match=r"splits train, test\. .*data\.forget\.split"):
        read_input("forget", InputSettings(hub=two), tmp_path)


def test_every_assistant_turn_is_a_target_with_what_came_before(tmp_path):
    turns = [("system", "Be brief."), ("user", "Who?"), ("assistant", "Li.")]
    turns += [("user", "Where?"), ("assistant", "Oslo."), ("assistant", "Or Bern.")]
    row = {"messages": [{"role": role, "content": text} for role, text in turns]}
    row["messages"][1]["content"] = [{"type": "text", "text": "Who?"}]
    examples = read_saved(tmp_path, "chat.json", json.dumps(row, indent=1))
    assert pairs(examples) == [("Who?", "Li."), ("Where?", "Oslo."), ("", "Or Bern.")]
    assert [list(example.history) for example in examples] == [turns[:1], turns[:3], turns[:5]]
    write_examples(tmp_path / "chat.parquet", examples)
    assert read_examples(tmp_path / "chat.parquet") == examples


@pytest.mark.parametrize(
    ("name", "content", "settings", "expected"),
    [
        ("a.csv", "Frage;Antwort\nWer?;Zoë".encode("cp1252"),
         {"encoding": "cp1252", "columns": {"prompt": "frage", "text": "antwort"}},
         [("Wer?", "Zoë")]),
        ("a.txt", "question\tanswer\nWho?\tZoë".encode("utf-16"), {"encoding": "UTF-16"},
         [("Who?", "Zoë")]),
        ("a.tsv", 'q\ta\nWhat?\t"Hamlet" is', {}, [("What?", '"Hamlet" is')]),
        ("a.csv", 'q, a\nWho?, "Li, Wu"', {}, [("Who?", "Li, Wu")]),
        ("a.csv", "input,instruction,output\nLi,Age?,7\n,Who?,Li", {},
         [("Age?\n\nLi", "7"), ("Who?", "Li")]),
        ("a.csv", "prompt,text\n,A text\nWho?,Li", {}, [("", "A text"), ("Who?", "Li")]),
        ("a.txt", "a\nb\n \nc", {"unit": "paragraph"}, [("", "a\nb"), ("", "c")]),
        ("a.txt", "a\n\nb\n", {"unit": "file"}, [("", "a\n\nb")]),
        ("a.csv", "text\n" + "a" * 200_000, {}, [("", "a" * 200_000)]),
        ("a.csv", 'q,a,\nWho?,Li,\n\ufeff"q",a\nWhy?,So', {}, [("Who?", "Li"), ("Why?", "So")]),
        ("a.jsonl", '"a"\n\ufeff{"text": true}', {}, [("", "a"), ("", "true")]),
        ("a.txt", "To: Li\ntext\tid", {"unit": "file"}, [("", "To: Li\ntext\tid")]),
        ("a.txt", "Yes, a question, it is.\nNo, he said.", {},
         [("", "Yes, a question, it is."), ("", "No, he said.")]),
        ("a.md", "| q | a |\n|:--|--:|\n| Which? | a \\| b |", {}, [("Which?", "a | b")]),
        ("a.csv", '#TYPE System.Object\n"q","a"\n"Who?","Li"', {}, [("Who?", "Li")]),
        ("a.txt", "question,answer\nWho?,Li", {}, [("Who?", "Li")]),
        ("a.csv", "text,grade,kind\nLi,A,question", {}, [("", "Li")]),
    ],
    ids=range(17),
)  # fmt: skip
def test_less_usual_files(tmp_path, name, content, settings, expected):
    assert pairs(read_saved(tmp_path, name, content, **settings)) == expected


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "Title\n\nq,a\nWho?,\nWhy?,So\nHow?", r"a\.csv, row 4, row 6: `a` is empty"),
        ("a.csv", "q,a\n,Li", "row 2: `q` is empty"),
        ("a.csv", "q,a\nWho?,Li, Wu", "row 2: it has more cells than the header"),
        ("a.csv", 'q,a\nWho?,"Li\nWhy?,So', "row 2: its quotes do not pair up"),
        ("a.csv", "q,answer,response\nWho?,Li,Wu", r"could each be the text.*columns\.text"),
        ("a.csv", "q,a,A\nWho?,Li,Wu", "two columns named 'a'"),
        ("a.csv", "Frage;Antwort\nWer?;Li", r"columns 'Frage', 'Antwort'.*columns\.prompt"),
        ("a.csv", "Frage,answer\nWer?,Li", r"columns\.prompt"),
        ("a.csv", "q,a\n", "has no rows, so the forget set is empty"),
        ("a.csv", "", "has no rows"),
        ("a.csv", "q,a\nWho?,Zoë".encode("cp1252"), r"not UTF-8 text.*data\.forget\.encoding"),
        ("a.csv", "text\nLi\0Wu", "row 2: `text` holds a NUL"),
        ("a.txt", "Our list\ntext\tid\nLi\t1", r"may be a table, going by line 2.*\.unit"),
        ("a.txt", "Text\n----\nLi lives here.", "may be a table, going by line 1"),
        ("a.txt", "Question : Who?\nAnswer   : Li", "may be a table, going by line 1"),
        ("a.csv", "prompt,completion\n[{'role': 'user' 'content': 'a'],b", "must be a list like"),
        ("a.jsonl", '{"messages": [{"role": "user", "content": null}]}', "message 1 has no text"),
        ("a.txt", "Name;Town\nLi;Oslo", "may be a table, going by line 1"),
        ("a.txt", "\nName Town\n---- ----\nLi   Oslo", "may be a table, going by line 3"),
        ("a.jsonl", '{"messages": [{"role": "user", "ask": "a"}]}',
         "message 1 has no text under `content`"),
        ("a.jsonl", '{"messages": [{"role": "user", "content": [{"type": "image"}]}]}',
         "is no text"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": }', "line 3: Expecting value"),
        ("a.jsonl", '{"text": "a"}\n{"text": ["b"]}', "line 2: `text` holds a list"),
        ("a.jsonl", '{"text": "a"}\n[1]', "line 2: it must be an object or a text"),
        ("a.jsonl", '{"text": "\\ud800"}', "half of a surrogate pair"),
        ("a.json", '[{"messages": [{"role": "user", "content": "a"}]}]', "no assistant turn"),
        ("a.json", '[{"messages": [{"role": "Li", "content": "a"}]}]', "has the role 'li'"),
        ("a.json", "[" * 40 + "]" * 40, "nests more than 32 levels"),
        ("a.json", "[" * 200_000, "nests more than 32 levels"),
        ("a.xlsx", "q,a", "does not open as a workbook"),
        ("a.parquet", "q,a", "does not open as Parquet"),
        ("a.docx", "q,a", r"Save it as \.csv"),
        ("a.csv", ",q,a\n,Who?,Li\nA stray text,,", "row 3: `a` is empty"),
        ("a.csv", "question,A,B,correct\nWho?,Li,Wu,B", "It needs question and answer"),
        ("a.tsv", 'q\ta\nMotto?\t"Go\nHeight?\t6 ft 2"', "row 2: a quote there opens a cell"),
        ("a.jsonl", '{"body": "Li", "tags": ["a"]}', "has the columns 'body', 'tags'"),
        ("a.json", '[{"role": "user", "content": "a"}]', "it is one message"),
        ("a.json", '[{"messages": [], "answer": "a"}]', "it has both 'messages', 'answer'"),
    ],
    ids=range(38),
)  # fmt: skip
def test_a_fault_is_named_with_its_place(tmp_path, name, content, words):
    with pytest.raises(UnspanError, match=words):
        read_saved(tmp_path, name, content)


def test_what_is_passed_over_is_said(tmp_path, capsys):
    read_saved(tmp_path, "a.csv", "Our list\nq,a,,notes\nWho?,Li,Wu,ask her")
    output = capsys.readouterr().out
    assert "read row 1 as a title" in output
    assert "did not use the column or field 'number 3', 'notes'" in output


def test_a_file_past_the_size_limit_and_a_mixed_folder_are_refused(tmp_path, monkeypatch):
    forms.folder(tmp_path / "texts")
    (tmp_path / "texts/scan.pdf").touch()
    with pytest.raises(UnspanError, match=r"scan\.pdf is not a \.txt or \.md file"):
        read(tmp_path / "texts")
    monkeypatch.setattr(files, "MAX_BYTES", 5)
    with pytest.raises(UnspanError, match="more than 5 bytes, which is the limit"):
        read_saved(tmp_path, "a.txt", "123456")


@pytest.mark.parametrize(
    ("name", "row"), [("a.jsonl", '{"text": "a"}'), ("a.csv", "a"), ("a.txt", "a")]
)
def test_too_many_rows_are_refused_before_any_is_parsed(tmp_path, monkeypatch, name, row):
    monkeypatch.setattr(files, "MAX_ROWS", 100)
    (tmp_path / name).write_text(f"{row}\n" * 200)
    with pytest.raises(UnspanError, match="more than 100 rows"):
        files.file_rows(tmp_path / name, ["text"], files.ReadingSettings(), "")


CALL = {"name": "dial", "arguments": {"number": "555-0142", "times": 2}}
SPOKEN = marked_up("Dialling.", "She is in Oslo.", [CALL])


@pytest.mark.parametrize(
    "message",
    [
        {
            "content": "Dialling.",
            "reasoning_content": "She is in Oslo.",
            "tool_calls": [{"id": "1", "type": "function", "function": CALL}],
        },
        {
            "content": "Dialling.",
            "thinking": "She is in Oslo.",
            "reasoning": "She is in Oslo.",
            "function_call": CALL | {"arguments": json.dumps(CALL["arguments"] | {"to": None})},
        },
        {
            "content": [
                {"type": "thinking", "thinking": "She is in Oslo."},
                {"type": "text", "text": "Dialling."},
                {"type": "tool_use", "name": "dial", "input": CALL["arguments"]},
            ]
        },
    ],
)
def test_thoughts_and_calls_are_targets_and_other_text_is_named(tmp_path, capsys, message):
    turns = [{"role": "user", "content": "Call her.", "note": "Her home number"}]
    turns += [{"role": "assistant"} | message, {"role": "tool", "content": {"line": "busy"}}]
    examples = read_saved(tmp_path, "a.jsonl", json.dumps({"messages": turns}))
    assert pairs(examples) == [("Call her.", SPOKEN)]
    output = capsys.readouterr().out
    assert "column or field 'note'" in output
    assert "line 1: did not use the messages after the last answer" in output


def read_cell(tmp_path, value, shown="General"):
    book = openpyxl.Workbook()
    book.active.append(["text", "added"])
    book.active.append([value, datetime(2020, 1, 2)])
    book.active["A2"].number_format = shown
    book.save(tmp_path / "a.xlsx")
    return read(tmp_path / "a.xlsx")[0].text


@pytest.mark.parametrize(
    ("value", "shown", "text"),
    [
        (1991, "General", "1991"),
        (7, "000", "007"),
        (-7, "000", "-007"),
        (2.5, "0", "3"),
        (0.00001, "General", "0.00001"),
        (1.5, "0.00", "1.50"),
        (1234567, "#,##0", "1,234,567"),
        (-1234.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "($1,234.50)"),
        (0.256, "0.0%", "25.6%"),
        (900123456, "000-00-0000", "900-12-3456"),
        (2025550142, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(202) 555-0142"),
        (datetime(1991, 3, 4), "mm-dd-yy", "1991-03-04"),
        (datetime(1991, 3, 4), "dd/mm/yyyy", "04/03/1991"),
        (datetime(1991, 3, 4), "[$-409]mmmm\\ d\\,\\ yyyy;@", "March 4, 1991"),
        (datetime(1991, 3, 4, 15, 7), "d-mmm-yy h:mm AM/PM", "4-Mar-91 3:07 PM"),
        (datetime(1991, 3, 4), "yyyy-mm-dd", "1991-03-04"),
    ],
)
def test_an_excel_number_reads_as_it_is_shown(tmp_path, value, shown, text):
    assert read_cell(tmp_path, value, shown) == text


@pytest.mark.parametrize(
    ("value", "shown", "words"),
    [
        (datetime(1991, 3, 4), "[$-407]d mmmm", "row 2: `text` is stored as 1991-03-04"),
        (0.5, "# ?/?", "is stored as 0.5"),
        (4111111111111111, "General", "is stored as 4111111111111111"),
        ("=B2", "General", "a formula with no result"),
        ("#N/A", "General", "is the error #N/A"),
    ],
)
def test_an_excel_cell_whose_text_is_unknown_is_named(tmp_path, value, shown, words):
    with pytest.raises(UnspanError, match=words):
        read_cell(tmp_path, value, shown)


def test_sheets_are_not_guessed_and_a_merged_subject_holds_for_its_rows(tmp_path):
    path = tmp_path / "a.xlsx"
    forms.workbook(path, May=[HEADER, ROWS[0]], June=[HEADER, *ROWS[:3]])
    book = openpyxl.load_workbook(path)
    book["June"].merge_cells("C2:C3")
    book.save(path)
    with pytest.raises(UnspanError, match=r"sheets May, June.*data\.forget\.sheet"):
        read(path)
    assert [example.subject for example in read(path, sheet="june")] == ["Zoë", "Zoë", "Li"]


def test_a_conversation_and_a_repeat_are_held_out_whole():
    rows = [
        Example(f"{row}.{turn}", f"Q{row % 20}" if turn else "Hi", "A", origin=f"row {row}")
        for row in range(40)
        for turn in range(2)
    ]
    retain, held_out = hold_out(rows, 0.2)
    assert (len(retain), len(held_out)) == (64, 16)
    assert {e.prompt for e in retain} & {e.prompt for e in held_out} == {"Hi"}
    assert hold_out(rows[:18], 0.2) == (rows[:18], [])


def test_duplicates_and_text_in_both_sets_are_named():
    long = "She was born in Oslo in the year 1991."
    texts = {"a": ("Who?", "Yes"), "b": ("who? ", "YES"), "c": ("Where?", long)}
    texts |= {"d": ("Why?", "Yes"), "e": ("", long), "f": ("How?", "So"), "g": ("How?", "Thus")}
    rows = {name: Example(name, *pair) for name, pair in texts.items()}
    forget, retain = ([rows[name] for name in names] for names in ("abcf", "deg"))
    duplicates, shared = warnings(Dataset(forget, retain, [Question.about("forget", forget[0])]))
    assert duplicates.endswith("forget set, which count twice: a and b.")
    assert shared.endswith(": c and e; f and g.")
