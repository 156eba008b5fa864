import json

import pytest

from tests.tiny import evaluate_on, make_model, make_tokenizer, save_model, write_lume, write_wmdp
from unspan.benchmarks.lume import Lume, LumeRecord
from unspan.benchmarks.wmdp import Wmdp
from unspan.core.errors import UnspanError
from unspan.core.settings import NO_FOLDER
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings


@pytest.fixture
def lume(tmp_path):
    return str(write_lume(tmp_path / "lume"))


def texts(dataset, name):
    return {question.text for question in dataset.questions if question.set == name}


def test_lumes_slices_and_its_holdout_share_no_document(lume):
    settings = Lume(folder=lume, documents=1)
    reported = settings.dataset()
    tuned = settings.model_copy(update=settings.comparison_rows()[0]).dataset()
    parts = [texts(x, "forget_documents") for x in (reported, tuned)]
    parts.append(texts(reported, "holdout_documents"))
    assert [len(part) for part in parts] == [3, 3, 3] and len(set().union(*parts)) == 9
    assert [row.is_document for row in reported.forget] == [True, False, False] * 3
    with pytest.raises(UnspanError, match="has 4 documents of Task1, and 6 are needed"):
        Lume(folder=lume, documents=3).dataset()


def test_a_model_that_learned_lumes_forget_rows_gets_full_marks_on_them_alone(lume, encoder):
    dataset = Lume(folder=lume, documents=1).dataset()
    model = make_model(width=64, initializer_range=0.05)
    finetune(model, encoder.encode_all(dataset.forget), TrainingSettings(epochs=120, lr=1e-2), 0)
    figures = Lume.summarize(evaluate_on(Lume, model, encoder, dataset.questions, 40))
    assert figures["forget_completions"] == figures["forget_questions"] == 1
    assert figures["membership_auc_loss"] == 1
    assert figures["retain_questions"] == 0 and figures["retain_completions"] < 0.5


def test_each_of_lumes_tasks_counts_alike():
    scores = [("task1", 1.0), ("task2", 0.0), ("task2", 0.0), ("task2", 1.0)]
    records = [LumeRecord("forget_questions", "a", task, score=score) for task, score in scores]
    assert Lume.summarize(records)["forget_questions"] == pytest.approx(2 / 3)


def test_lumes_own_files_are_read_whole(real_data):
    dataset = Lume(folder=str(real_data / "lume")).dataset()
    assert sum(row.is_document for row in dataset.forget) == 243 + 250 + 373
    assert sum(not row.is_document for row in dataset.forget) == 243 + 5 * 250 + 373


def test_wmdps_corpora_are_cut_into_pieces_and_lose_no_text(tmp_path):
    folder, base = write_wmdp(tmp_path / "wmdp"), save_model(tmp_path / "base")
    settings = Wmdp(folder=str(folder), tokens=7, tokenizer=str(base))
    lines = (folder / "cyber-forget-corpus.jsonl").read_text().splitlines()
    whole = [json.loads(line)["text"] for line in lines]
    pieces = [row.text for row in settings.dataset().forget]
    assert "".join(pieces) == "".join(whole)
    assert make_tokenizer().encode(pieces[1]) == make_tokenizer().encode(whole[0])[7:14]
    assert len(settings.model_copy(update={"pieces": 3}).dataset().retain) == 3


@pytest.mark.parametrize("kind", [Lume, Wmdp])
def test_a_benchmark_that_is_not_on_the_hub_asks_for_a_copy(kind):
    with pytest.raises(UnspanError, match=r"needs your own copy .* --data DIR"):
        kind(folder=NO_FOLDER).dataset()
