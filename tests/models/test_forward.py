import numpy as np
import pytest
import torch

from tests.oracles import flat, plain_greedy, plain_log_probs, plain_losses
from tests.tiny import make_model
from unspan.core.errors import UnspanError
from unspan.core.tokens import Tokens
from unspan.models import devices
from unspan.models.batches import pack
from unspan.models.calls import LONG_TEXT, model_inputs, read_prefix
from unspan.models.forward import teacher_force, token_losses
from unspan.models.generation import greedy

CPU = torch.device("cpu")


def random_sequences(count):
    """From three token ids, so that many share a prefix, contain another or are equal."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(2, 9, count)
    return [
        Tokens(tuple(rng.integers(3, size=n).tolist()), int(rng.integers(1, n))) for n in lengths
    ]


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("tokens", [1, 30, 10_000])
def test_packed_losses_equal_those_of_each_sequence_alone(family, attention, tokens, micro_batch):
    micro_batch(tokens)
    # A packed row is longer than this context, although no sequence is.
    model = make_model(family, attention=attention, max_position_embeddings=8)
    sequences = random_sequences(40)
    losses, hits = teacher_force(model, sequences, "")
    torch.testing.assert_close(flat(losses), flat(plain_losses(model, s) for s in sequences))
    assert [hit.tolist() for hit in hits] == [
        (plain_log_probs(model, s).argmax(-1) == torch.tensor(s.targets)).tolist()
        for s in sequences
    ]


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_a_long_text_needs_no_mask_unless_another_branches_off(family, attention, micro_batch):
    micro_batch(1000)
    model = make_model(family, attention=attention)
    text = Tokens(tuple(np.random.default_rng(0).integers(3, size=LONG_TEXT + 1).tolist()), 9)
    for texts in ([text], [text, Tokens((*text.ids[:5], 7, 7), 1)]):
        (batch,) = pack(texts, CPU)
        assert ("attention_mask" in model_inputs(model, batch)) == (len(texts) == 2)
        expected = flat(plain_losses(model, text) for text in texts)
        torch.testing.assert_close(token_losses(model, batch), expected)


def test_a_cached_prefix_equals_writing_it_out_and_can_be_used_again(family, micro_batch):
    micro_batch(20)
    model, sequences, start = make_model(family), random_sequences(20), (5, 6, 7)
    prefix = read_prefix(model, start)
    losses = [token_losses(model, batch, prefix) for batch in pack(sequences, CPU)]
    whole = [Tokens(start + s.ids, len(start) + s.prompt_length) for s in sequences]
    assert len(losses) > 1
    torch.testing.assert_close(flat(losses), flat(plain_losses(model, s) for s in whole))


def test_a_shared_start_is_read_once_unless_sharing_is_off():
    sequences = [Tokens((1, 2, 3, 4), 2), Tokens((1, 2, 5, 6), 2)]
    assert next(pack(sequences, CPU)).input_ids.tolist() == [1, 2, 3, 5]
    assert next(pack(sequences, CPU, share=False)).input_ids.tolist() == [1, 2, 3, 1, 2, 5]


def test_micro_batches_keep_to_the_budget(micro_batch):
    micro_batch(12)
    assert max(len(batch.input_ids) for batch in pack(random_sequences(60), CPU)) == 12


@pytest.mark.parametrize("rows", [1, 4, 64])
def test_batched_answers_equal_those_of_each_prompt_alone(family, rows, monkeypatch):
    monkeypatch.setenv("UNSPAN_GENERATION_ROWS", str(rows))
    model = make_model(family)
    model.generation_config.repetition_penalty = 5.0
    prompts = [s.ids for s in random_sequences(9)]
    prompts[0] = prompts[8] = prompts[6]  # read once, for three limits
    limits = [1 + row % 7 for row in range(9)]
    stop = {plain_greedy(model, prompts[6], 7, ())[-2]}
    expected = [plain_greedy(model, p, n, stop) for p, n in zip(prompts, limits, strict=True)]
    assert len(expected[6]) < limits[6]
    assert greedy(model, prompts, limits, stop) == expected


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("UNSPAN_DEVICE", "tpu"),
        ("UNSPAN_MICRO_BATCH_TOKENS", "0"),
        ("UNSPAN_MICRO_BATCH_TOKENS", "a"),
    ],
)
def test_a_bad_speed_setting_is_named(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UnspanError, match=f"{variable} is '{value}'"):
        devices.micro_batch_tokens(devices.device())
