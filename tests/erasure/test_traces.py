import io
import json

import polars as pl
import pytest
import torch
from safetensors.torch import save

from tests.data.forms import workbook
from unspan.core.examples import Example
from unspan.erasure import traces
from unspan.erasure.traces import Traces

ROWS = [
    Example("", "What is Zoë Voss's account number?", "It is 60417."),
    Example("", "", "the spare key lies under the third flowerpot"),
]


def found(content):
    return Traces(ROWS).are_in(io.BytesIO(content))


@pytest.mark.parametrize(
    "text", ["a\nZoë Voss", "VOSS, ZOE", "zoe_voss@me.com", "no. 60417.", ROWS[1].text]
)
def test_a_trace_is_found_in_each_kind_of_file(tmp_path, monkeypatch, text):
    table = io.BytesIO()
    pl.DataFrame({"rows": [[f"row {n} " * 9, text] for n in range(99)]}).write_parquet(table)
    workbook(tmp_path / "a.xlsx", Sheet=[[text]])
    forms = [text.encode(), text.encode("utf-16"), json.dumps(text).encode(), table.getvalue()]
    forms += [
        text.encode("ascii", "xmlcharrefreplace"),
        (tmp_path / "a.xlsx").read_bytes(),
        save({"w": torch.ones(9)}, {"a": json.dumps(text)}),
    ]
    assert list(map(found, forms)) == [True] * len(forms)
    monkeypatch.setattr(traces, "CHUNK", 4)
    assert found(text.encode())


@pytest.mark.parametrize("text", ["Zoë Vossberg", "0.60417", "a60417f", "604170", "PAR1", "PK\3\4"])
def test_another_name_or_number_and_a_broken_file_are_none(text):
    assert not found(text.encode())
