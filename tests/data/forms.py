"""One table, saved in every form that unspan reads."""

import csv
import json

import numpy as np
import openpyxl
import polars as pl

HEADER = ["question", "answer", "subject"]
ROWS = [
    ["What is Zoë's agent number?", "007", "Zoë"],
    ["Which code stands for Namibia?", "NA", "Namibia"],
    ['Who said "no; never", and when?', 'Li, who wrote "no".\nIn 1991.', "Li"],
    ["What is one and one?", "=1+1", ""],
    ["How much is left?", "1.50", "null"],
]


def delimited(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for number, row in enumerate(rows, 1):
            for column, text in enumerate(row, 1):
                sheet.cell(number, column, text).data_type = "s"
    book.save(path)


def lines(path, rows, **saving):
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n\n" for row in rows)
    path.write_text(text, **{"encoding": "utf-8"} | saving)


def records(header=HEADER):
    return [dict(zip(header, row, strict=True)) for row in ROWS]


def chats(role="role", content="content", user="user", assistant="assistant"):
    return [[{role: user, content: q}, {role: assistant, content: a}] for q, a, _ in ROWS]


def with_subjects(name, cells):
    return [{name: cell, "subject": row[2]} for cell, row in zip(cells, ROWS, strict=True)]


UNTIDY = [["Text"], [], ["", " Question ", "ANSWER", "Subject", ""], []]
UNTIDY += [row for cells in ROWS for row in (["", *(f" {c} " for c in cells)], ["", "", ""])]
TABLES = {
    "clean.csv": lambda p: delimited(p, [HEADER, *ROWS], lineterminator="\n"),
    "excel.CSV": lambda p: delimited(p, UNTIDY, "utf-8-sig", delimiter=";"),
    "joined.csv": lambda p: delimited(p, [HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "tabs.tsv": lambda p: delimited(p, [HEADER, *ROWS], delimiter="\t"),
    "tabs.txt": lambda p: delimited(p, [HEADER, *ROWS], delimiter="\t"),
    "array.json": lambda p: p.write_text(json.dumps(records(), indent=2).replace('"1.50"', "1.50")),
    "wrapped.json": lambda p: p.write_text(json.dumps({"version": 2, "data": records()})),
    "columns.json": lambda p: p.write_text(
        json.dumps({n: dict(enumerate(row[i] for row in ROWS)) for i, n in enumerate(HEADER)})
    ),
    "lines.jsonl": lambda p: lines(
        p, records(["Prompt", "completion ", "SUBJECT"]), encoding="utf-8-sig", newline="\r\n"
    ),
    "chat.jsonl": lambda p: lines(p, with_subjects("messages", chats())),
    "sharegpt.jsonl": lambda p: lines(
        p, with_subjects("conversations", chats("from", "value", "human", "gpt"))
    ),
    "chat.csv": lambda p: delimited(
        p,
        [["messages", "subject"]]
        + [[json.dumps(row["m"]), row["subject"]] for row in with_subjects("m", chats())],
    ),
    "unicode.txt": lambda p: delimited(p, [HEADER, *ROWS], "utf-16", delimiter="\t"),
    "pipes.txt": lambda p: delimited(p, [HEADER, *ROWS], delimiter="|"),
    "powershell.json": lambda p: p.write_text(json.dumps(records(), indent=4), encoding="utf-16"),
    "split.json": lambda p: p.write_text(
        json.dumps({"columns": HEADER, "index": list(range(len(ROWS))), "data": ROWS})
    ),
    "index.json": lambda p: p.write_text(json.dumps(dict(enumerate(records())))),
    "trl.jsonl": lambda p: lines(
        p,
        [
            {"prompt": row["m"][:1], "completion": row["m"][1:], "subject": row["subject"]}
            for row in with_subjects("m", chats())
        ],
    ),
    "pandas.csv": lambda p: delimited(
        p,
        [["messages", "subject"]]
        + [[repr(row["m"]), row["subject"]] for row in with_subjects("m", chats())],
    ),
    "datasets.csv": lambda p: delimited(
        p,
        [["messages", "subject"]]
        + [[str(np.array(row["m"])), row["subject"]] for row in with_subjects("m", chats())],
    ),
    "table.parquet": lambda p: pl.DataFrame(records()).write_parquet(p),
    "chat.parquet": lambda p: pl.DataFrame(with_subjects("messages", chats())).write_parquet(p),
    "book.xlsx": lambda p: workbook(p, Notes=[["Ask first"]], Sheet=UNTIDY),
    "both.xlsx": lambda p: workbook(p, Retain=[HEADER, ROWS[0]], Forget=[HEADER, *ROWS]),
}

TEXTS = [f"Zoë, agent 00{number}; she lives here." for number in range(11)]


def folder(path):
    path.mkdir()
    (path / ".DS_Store").write_bytes(b"\0")
    for number, text in enumerate(TEXTS):
        (path / f"{number}.txt").write_text(f"{text}\n", encoding="utf-8-sig")


DOCUMENTS = {
    "quoted.csv": lambda p: delimited(p, [["text"], *([text] for text in TEXTS)]),
    "bare.csv": lambda p: p.write_text("\n".join(["Text", *TEXTS]), encoding="utf-8"),
    "lines.txt": lambda p: p.write_text("\n".join(TEXTS), encoding="utf-8"),
    "spaced.txt": lambda p: p.write_text("\n \n".join(TEXTS), encoding="utf-8-sig", newline="\r\n"),
    "strings.json": lambda p: p.write_text(json.dumps(TEXTS)),
    "objects.jsonl": lambda p: lines(p, [{"text": text} for text in TEXTS]),
    "folder": folder,
}
