import pytest
import torch

from tests.tiny import DATASET
from unspan.core import files
from unspan.core.artifacts import (
    read_examples,
    read_mask,
    read_questions,
    read_spans,
    write_examples,
    write_mask,
    write_questions,
    write_spans,
)
from unspan.core.errors import UnspanError
from unspan.core.tensors import read_tensors, write_tensors
from unspan.core.tokens import UNMATCHED, Tokenization, TokenValues, as_samples

OURS = Tokenization("tokenizer-a", "template-a")
MASK = [TokenValues("b", ((0, 2), (2, 2)), (0.7, 0.0)), TokenValues("a", ((0, 1),), (1.0,))]


def test_tables_come_back_as_they_were_written(tmp_path):
    path = tmp_path / "[odd] name*.parquet"
    write_questions(path, DATASET.questions)
    assert read_questions(path) == DATASET.questions
    write_mask(path, MASK, OURS)
    assert read_mask(path, OURS) == MASK
    for spans in ({"a": {3: [(0, 4), None], 1: [UNMATCHED, None]}, "b": {0: [(1, 2)]}}, {}):
        write_spans(path, spans, OURS)
        assert {name: rows.tolist() for name, rows in read_spans(path, OURS).items()} == {
            name: as_samples(anchors).tolist() for name, anchors in spans.items()
        }


@pytest.mark.parametrize(
    ("other", "part"),
    [
        (Tokenization("x", "template-a"), "tokenizer"),
        (Tokenization("tokenizer-a", "x"), "template"),
    ],
)
def test_a_mask_made_under_another_tokenization_is_refused(tmp_path, other, part):
    write_mask(tmp_path / "mask.parquet", MASK, other)
    with pytest.raises(UnspanError, match=f"mask.parquet was made under another {part}"):
        read_mask(tmp_path / "mask.parquet", OURS)


@pytest.mark.parametrize(
    ("write", "read", "value"),
    [
        (write_examples, read_examples, DATASET.forget),
        (write_tensors, read_tensors, {"a": torch.ones(2)}),
    ],
)
def test_a_missing_damaged_or_later_artifact_is_explained(
    tmp_path, monkeypatch, write, read, value
):
    path = tmp_path / "artifact"
    with pytest.raises(UnspanError, match=r"does not exist.*dvc pull"):
        read(path)
    with monkeypatch.context() as later:
        later.setattr(files, "FORMAT", 99)
        write(path, value)
    with pytest.raises(UnspanError, match="has format version 99"):
        read(path)
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(UnspanError, match="is damaged"):
        read(path)


def test_a_failed_write_leaves_the_old_artifact_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"), files.replacing(tmp_path / "a") as scratch:
        scratch.write_text("ne")
        raise OSError("full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}
