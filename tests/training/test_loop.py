import pytest
import torch

from tests.oracles import flat, plain_losses, relative_error
from tests.tiny import make_model
from unspan.core.errors import UnspanError
from unspan.training.loop import finetune
from unspan.training.schedule import lr_factor
from unspan.training.settings import TrainingSettings


def test_finetuning_equals_a_plain_adamw_loop(family, forget, micro_batch):
    micro_batch(60)
    model, plain = make_model(family).double(), make_model(family).double()
    settings = TrainingSettings(epochs=3, lr=1e-2, batch_size=len(forget), weight_decay=0.5)
    history = finetune(model, forget, settings, seed=0)

    groups = [{"params": [p], "weight_decay": 0.5 * (p.ndim > 1)} for p in plain.parameters()]
    optimizer = torch.optim.AdamW(groups)
    for step, lr in enumerate((1e-2, 1e-2, 5e-3)):
        loss = torch.cat([plain_losses(plain, example) for example in forget]).mean()
        assert history[step]["training"] == pytest.approx(loss.item())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
        for group in optimizer.param_groups:
            group["lr"] = lr
        optimizer.step()
        optimizer.zero_grad()
    assert relative_error(flat(model.parameters()), flat(plain.parameters())) < 1e-4


def test_the_rate_warms_up_and_then_falls_or_stays():
    assert [lr_factor(step, 6, 2, "linear") for step in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]
    assert [lr_factor(step, 4, 2, "constant") for step in range(4)] == [0.5, 1, 1, 1]


@pytest.mark.parametrize("freeze", [False, True])
def test_every_trainable_tensor_changes_in_two_steps(family, forget, freeze):
    model, before = make_model(family), dict(make_model(family).named_parameters())
    settings = TrainingSettings(epochs=2, lr=1e-3, weight_decay=0, freeze_embeddings=freeze)
    finetune(model, forget, settings, seed=0)
    same = {id(p) for name, p in model.named_parameters() if torch.equal(p, before[name])}
    embeddings = (model.get_input_embeddings(), model.get_output_embeddings())
    assert same == ({id(module.weight) for module in embeddings} if freeze else set())


@pytest.mark.parametrize(("compute_dtype", "tolerance"), [("float32", 1e-6), ("bfloat16", 0.2)])
def test_small_steps_from_a_bf16_checkpoint_track_fp32(forget, compute_dtype, tolerance):
    def moved(model, dtype):
        start = flat(model.parameters()).float()
        finetune(model, forget, TrainingSettings(epochs=20, lr=1e-5, compute_dtype=dtype), seed=0)
        return flat(model.parameters()) - start

    def rounded():
        model = make_model()
        for parameter in model.parameters():
            parameter.data = parameter.data.bfloat16()
        return model

    expected = moved(rounded().float(), "float32")
    assert relative_error(moved(rounded(), compute_dtype), expected) < tolerance


def test_the_seed_alone_decides_the_result_even_with_dropout(forget):
    def weights(seed):
        model = make_model("gpt2").train()
        torch.seed()
        finetune(model, forget, TrainingSettings(epochs=1, batch_size=2), seed)
        return flat(model.parameters())

    assert torch.equal(weights(0), weights(0))
    assert not torch.equal(weights(0), weights(1))


def test_a_non_finite_loss_stops_training(forget):
    model = make_model()
    model.model.norm.weight.data[0] = torch.nan
    with pytest.raises(UnspanError, match="The training loss is nan at step 1"):
        finetune(model, forget, TrainingSettings(), seed=0)
