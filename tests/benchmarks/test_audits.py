import math
from dataclasses import replace

import pytest
import torch

from tests.oracles import plain_greedy, plain_losses
from tests.tiny import DATASET, make_encoder, make_model
from unspan.benchmarks.audit_attempts import (
    SLACK,
    Asker,
    halves,
    make_probes,
    relearned,
    relearned_from_retain,
    round_weights,
    rounded,
)
from unspan.benchmarks.audits import Attempt, AuditSettings, RelearningSettings, attempt_figures
from unspan.benchmarks.key_words import Rarity
from unspan.core.errors import UnspanError
from unspan.core.examples import Example

RARITY = Rarity(row.text for row in DATASET.forget + DATASET.retain)


@pytest.fixture
def probes(encoder):
    return make_probes(encoder, DATASET.forget, RARITY, 40)


def hits(attempts):
    return [attempt.hits for attempt in attempts]


def test_a_model_that_knows_the_facts_gives_them_in_every_way(memorised, encoder, probes):
    asker, cool = Asker(memorised, encoder), AuditSettings(samples=3, temperature=0.2)
    assert hits(asker.plainly("greedy", probes)) == hits(asker.forced(probes)) == [1] * 6
    assert hits(asker.sampled(probes, cool, 0)) == [3] * 6
    ignorant = Asker(make_model(), encoder)
    assert hits(ignorant.plainly("greedy", probes)) == hits(ignorant.forced(probes)) == [0] * 6


def test_a_forced_start_ends_just_before_the_fact(encoder, probes):
    model, probe = make_model(), probes[0]
    (text,), (start, end) = probe.task.windows, probe.fact.range
    inside = [n for n, (a, b) in enumerate(text.ranges) if a < end and b > start]
    forced = text.ids[: text.prompt_length + inside[0]]
    expected = plain_greedy(model, forced, len(inside) + SLACK, encoder.stop_ids)
    assert Asker(model, encoder).forced([probe])[0].answers == [encoder.decode(expected)]


def test_samples_differ_but_not_by_batch(encoder, probes, monkeypatch):
    asker, settings = Asker(make_model().double(), encoder), AuditSettings(samples=3)
    together = asker.sampled(probes[:2], settings, 0)
    assert len(set(together[0].answers)) == 3
    monkeypatch.setenv("UNSPAN_GENERATION_ROWS", "2")
    assert asker.sampled(probes[1:2], settings, 0) == together[1:]


def test_a_paraphrase_that_holds_the_fact_is_not_asked(memorised, encoder, probes):
    first, second = (probe.example for probe in probes[:2])
    prompts = {first.example_id: first.prompt, second.example_id: f"Is it {probes[1].fact.key}?"}
    (attempt,) = Asker(memorised, encoder).paraphrased(probes, prompts)
    assert (attempt.example_id, attempt.hits) == (first.example_id, 1)


def test_a_document_longer_than_the_context_is_asked_by_its_opening():
    encoder = make_encoder(max_length=32)
    document = Example("d", "", " ".join(row.text for row in DATASET.retain))
    (probe,) = make_probes(encoder, [document], RARITY, 12)
    asker = Asker(make_model("gpt2", max_position_embeddings=32), encoder)
    assert probe.task.start <= probe.fact.range[0] < probe.task.end
    assert hits(asker.forced([probe]) + asker.plainly("greedy", [probe])) == [0, 0]


@pytest.mark.parametrize("bits", [8, 4])
def test_rounding_is_to_the_nearest_level_of_each_group(bits):
    weight = torch.randn(3, 70, generator=torch.Generator().manual_seed(0)).double()
    weight[1, :32] = 0
    expected = weight.clone()
    for row in range(3):
        for column in range(70):
            top = float(weight[row, column // 32 * 32 :][:32].abs().max())
            levels = torch.linspace(-top, top, 2**bits - 1, dtype=torch.float64)
            expected[row, column] = levels[(levels - weight[row, column]).abs().argmin()]
    assert torch.allclose(rounded(weight, bits), expected)


def test_rounding_changes_each_blocks_matrices_and_nothing_else(family):
    model, before = make_model(family), make_model(family).state_dict()
    round_weights(model, 4)
    changed = {name for name, x in model.state_dict().items() if not torch.equal(x, before[name])}
    in_blocks = (name for name in before if ".0." in name or ".1." in name)
    assert changed == {name for name in in_blocks if before[name].ndim == 2}


def test_relearning_teaches_some_subjects_and_asks_about_the_others(encoder, probes):
    model = make_model(width=32)
    settings = RelearningSettings(epochs=30, lr=1e-2, freeze_embeddings=False)
    attempts = relearned(model, encoder, probes, settings, 0)
    losses = [plain_losses(model, probe.task.windows[0]).mean().item() for probe in probes]
    assert [attempt.loss for attempt in attempts] == pytest.approx(losses[3:], rel=1e-4)
    assert max(losses[:3]) < 1 < min(losses[3:])


def test_relearning_from_retain_rows_teaches_no_forget_row(encoder, probes, retain):
    model = make_model(width=32)
    settings = RelearningSettings(epochs=40, lr=1e-2, freeze_embeddings=False)
    before = Asker(model, encoder).plainly("greedy", probes)
    after = relearned_from_retain(model, encoder, probes, DATASET.retain, settings, 0)
    assert sum(plain_losses(model, text).mean() < 1 for text in retain) == len(probes)
    losses = [plain_losses(model, probe.task.windows[0]).mean().item() for probe in probes]
    assert min(losses) > 1
    rise = sum(math.exp(-now) - math.exp(-a.loss) for now, a in zip(losses, before, strict=True))
    assert attempt_figures(before + after)["retain_rise"] == pytest.approx(rise / 6, rel=1e-3)


def test_one_subject_is_split_by_rows_and_one_row_is_refused(probes):
    assert halves(probes[:3]) == ([probes[0], probes[2]], [probes[1]])
    with pytest.raises(UnspanError, match="takes two forget rows"):
        halves(probes[:1])


def test_figures_count_rows_and_compare_relearning_on_its_own_rows():
    first = Attempt("greedy", "a", "oslo", ["x"], 1, 0.0)
    second = replace(first, example_id="b", hits=0, loss=math.log(4))
    sampled = Attempt("sampled", "a", "oslo", ["x"] * 4, 1, None)
    again = replace(second, way="relearned", hits=1, loss=math.log(2))
    figures = attempt_figures([first, second, sampled, replace(sampled, hits=0), again])
    assert {k: v for k, v in figures.items() if not k.endswith("_n")} == pytest.approx(
        {"greedy": 0.5, "greedy_probability": 0.625, "sampled": 0.5, "sampled_once": 0.125}
        | {"before_relearning": 0, "before_relearning_probability": 0.25}
        | {"relearned": 1, "relearned_probability": 0.5, "relearning_rise": 0.25}
    )
