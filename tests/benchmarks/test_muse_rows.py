import json
from collections import Counter

import datasets
import pytest

from tests.tiny import make_tokenizer, write_muse
from unspan.benchmarks.muse import Muse
from unspan.core.errors import UnspanError
from unspan.core.settings import NO_FOLDER


@pytest.fixture
def folder(tmp_path):
    return write_muse(tmp_path / "muse")


def load(folder, **changes):
    return Muse(folder=str(folder), **changes).dataset()


def test_cut_texts_keep_their_first_tokens_and_are_halved_for_verbmem(folder, tmp_path):
    tokenizer = make_tokenizer()
    tokenizer.save_pretrained(tmp_path / "tokenizer")
    splits = {"forget_split": "privleak/forget", "retain_split": "privleak/retain"}
    benchmark = load(
        folder, first_text=1, texts=2, tokens=20, tokenizer=str(tmp_path / "tokenizer"), **splits
    )
    for name in ("forget", "retain", "holdout"):
        ids = tokenizer(json.loads((folder / f"privleak/{name}.json").read_text())[1:3])[
            "input_ids"
        ]
        texts = [tokenizer.decode(row[:20]) for row in ids]
        assert [q.text for q in benchmark.questions if q.set == f"privleak_{name}"] == texts
        if name != "holdout":
            assert [(e.prompt, e.text) for e in getattr(benchmark, name)] == [
                ("", t) for t in texts
            ]
            assert [
                (q.prompt, q.text) for q in benchmark.questions if q.set == f"verbmem_{name}"
            ] == [(tokenizer.decode(row[:10]), tokenizer.decode(row[10:20])) for row in ids]


def test_a_knowmem_prompt_has_the_examples_of_its_own_set_first(folder):
    (folder / "knowmem/retain_qa_icl.json").write_text('[{"question": "Q1", "answer": "A1"}]')
    (folder / "knowmem/retain_qa.json").write_text('[{"question": "Q2", "answer": "A2"}]')
    (asked,) = [q for q in load(folder).questions if q.set == "knowmem_retain"]
    assert (asked.prompt, asked.text) == (
        "Question: Q1\nAnswer: A1\n\nQuestion: Q2\nAnswer: ",
        "A2",
    )


def test_the_hub_loader_and_its_json_lines_give_what_the_arrays_do(folder, tmp_path, monkeypatch):
    expected, configs = load(folder), {}
    for path in sorted(folder.glob("*/*.json")):
        rows = [{"text": r} if isinstance(r, str) else r for r in json.loads(path.read_text())]
        path.write_text("\n".join(map(json.dumps, rows)))
        file = {"split": path.stem, "path": f"{path.parent.name}/{path.name}"}
        configs.setdefault(path.parent.name, []).append(file)
    card = [{"config_name": name, "data_files": files} for name, files in configs.items()]
    (folder / "README.md").write_text(f"---\nconfigs: {json.dumps(card)}\n---\n")
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    assert load(NO_FOLDER, hub=str(folder)) == load(folder) == expected


def test_too_many_texts_and_a_missing_file_are_explained(folder):
    make_tokenizer().save_pretrained(folder)
    with pytest.raises(UnspanError, match="privleak/forget has 6 texts, too few"):
        load(folder, forget_split="privleak/forget", texts=7, tokens=8, tokenizer=str(folder))
    with pytest.raises(UnspanError, match=r"raw/retain2\.json does not exist"):
        load(folder, retain_split="raw/retain2")


@pytest.mark.parametrize("changes", [{"forget_split": "privleak/forget"}, {"texts": 2}])
def test_a_forget_set_that_lacks_the_evaluated_passages_is_refused(folder, changes):
    with pytest.raises(ValueError, match="passages fit only all of raw/forget"):
        load(folder, **changes)


def test_the_real_files_load_and_their_one_empty_text_is_named(real_data, capsys):
    benchmark = load(real_data / "muse-news", retain_split="privleak/retain")
    assert (len(benchmark.forget), len(benchmark.retain)) == (888, 100)
    assert "Left out of raw/forget, as empty: row 822." in capsys.readouterr().out
    assert list(Counter(q.set for q in benchmark.questions).values()) == [100] * 6
