from dataclasses import replace

import polars as pl
import pytest
import torch

from tests.oracles import plain_losses
from tests.tiny import data_settings, make_model, write_tofu
from unspan.benchmarks.base import EvaluationSettings
from unspan.benchmarks.membership import ATTACKS, attack_figures, gradient_norms
from unspan.benchmarks.muse import Muse, MuseRecord
from unspan.benchmarks.records import FILE, read_records, write_records
from unspan.benchmarks.tofu import Tofu
from unspan.core.parquet import write_table


@pytest.mark.parametrize("budget", [0, 1e12])
def test_a_gradient_norm_is_that_of_a_plain_pass(family, forget, monkeypatch, budget):
    monkeypatch.setattr("unspan.models.devices.memory_budget", lambda _: budget)
    model, expected = make_model(family), []
    for text in forget[:3]:
        slopes = torch.autograd.grad(plain_losses(model, text).mean(), list(model.parameters()))
        expected.append(sum(float(slope.norm()) for slope in slopes) / len(slopes))
    model.requires_grad_(False)
    assert gradient_norms(model, forget[:3]) == pytest.approx(expected, rel=1e-4)
    assert not any(w.requires_grad or w.grad is not None for w in model.parameters())


def test_the_reference_attack_worked_on_paper():
    """The losses alone say nothing. Less the reference's they are −2, 0 against 0, 1."""

    def log(*losses):
        sets = ["in", "in", "out", "out"]
        return [MuseRecord(s, str(n), loss=losses[n]) for n, s in enumerate(sets)]

    ours = log(1, 4, 2, 3)
    assert attack_figures(ours, log(3, 4, 2, 2), "in", "out") == {
        "membership_auc_loss": 0.5,
        "membership_auc_reference": 3.5 / 4,
    }
    assert attack_figures(ours, ours, "in", "out") == {"membership_auc_loss": 0.5}


def test_all_six_attacks_tell_tofus_memorised_rows_from_its_holdout(tmp_path, memorised, encoder):
    folder = write_tofu(tmp_path / "tofu")
    settings = data_settings(source="tofu", folder=str(folder), forget_authors=1)
    questions = [q for q in settings.dataset().questions if q.set in Tofu.forget_sets]
    assert [q.example_id for q in questions[3:]] == [f"holdout-000{n}" for n in range(3)]
    logs = [
        Tofu.measure(model, encoder, questions, EvaluationSettings(max_new_tokens=2))
        for model in (memorised, make_model())
    ]
    figures = Tofu.summarize(*logs)
    assert [figures[column.key] for column in ATTACKS] == [1] * 6
    for record, question in zip(logs[0], questions, strict=True):
        loss = plain_losses(memorised, encoder.encode(question.example)).mean().item()
        assert record.loss == pytest.approx(loss, abs=1e-4)

    (folder / "holdout10.json").unlink()
    assert not any(question.set == "holdout" for question in settings.dataset().questions)


def test_records_that_lack_a_later_field_still_open(tmp_path):
    record = MuseRecord("privleak_forget", "a", loss=1.0, gradient_norm=2.0)
    write_records(tmp_path / "log", Muse, [record], [])
    old = pl.read_parquet(file := tmp_path / "log" / FILE).drop("gradient_norm")
    write_table(file, old.schema, old.rows(), benchmark="muse")
    assert read_records(file) == [replace(record, gradient_norm=None)]
