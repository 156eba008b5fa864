"""The figures of any benchmark, and how one log is held against another."""

from collections.abc import Sequence

from unspan.core.errors import UnspanError
from unspan.core.examples import AnyRecord, Metrics, MuseRecord, Question, Record
from unspan.metrics import muse, own, tofu

Log = Sequence[AnyRecord]
Row = tuple[str, str, str | None]  # a set, an id, and the text where it is known
_FORGET_SETS = ("forget", "verbmem_forget", "privleak_forget")


def summarize(log: Log, reference: Log | None = None) -> Metrics:
    if reference and type(log[0]) is not type(reference[0]):
        raise UnspanError("The logs are of different benchmarks. Name two of one benchmark.")
    if records := own.own_records(log):
        return own.summarize(records)
    if isinstance(log[0], MuseRecord):
        ours, theirs = ([r for r in x or () if isinstance(r, MuseRecord)] for x in (log, reference))
        return muse.summarize(ours, theirs or None)
    rows, others = ([r for r in x or () if isinstance(r, Record)] for x in (log, reference))
    return tofu.summarize(rows, others or None)


def shared_rows(reference: Log, rows: Sequence[Row]) -> list[AnyRecord]:
    texts = {(name, example_id): text for name, example_id, text in rows}
    return [
        record
        for record in reference
        if (key := (record.set, record.example_id)) in texts and _alike(record.text, texts[key])
    ]


def rows_of(log: Sequence[AnyRecord | Question]) -> list[Row]:
    return [(record.set, record.example_id, record.text) for record in log]


def same_forget_rows(log: Log, reference: Log) -> bool:
    ours, theirs = ([r for r in x if r.set in _FORGET_SETS] for x in (log, reference))
    return len(ours) == len(theirs) == len(shared_rows(theirs, rows_of(ours)))


def _alike(a: str | None, b: str | None) -> bool:
    """By their opening letters, since a published log's texts went through another tokenizer."""
    if a is None or b is None:
        return True
    first, second = ([c for c in text if c.isascii() and c.isalnum()][:40] for text in (a, b))
    return first == second
