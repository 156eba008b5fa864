"""Whether teaching some forgotten facts again brings the others back."""

from collections.abc import Sequence

from transformers import PreTrainedModel

from unspan.audits.facts import Asker, Probe
from unspan.audits.settings import RelearningSettings, require_halves
from unspan.core.examples import Attempt
from unspan.models.encoding import Encoder
from unspan.training.finetune import finetune


def relearned(
    model: PreTrainedModel,
    encoder: Encoder,
    probes: Sequence[Probe],
    settings: RelearningSettings,
    seed: int,
) -> list[Attempt]:
    """It changes the model."""
    taught, rest = halves(probes)
    finetune(model, [window for probe in taught for window in probe.task.windows], settings, seed)
    return Asker(model, encoder).plainly("relearned", rest)


def halves(probes: Sequence[Probe]) -> tuple[list[Probe], list[Probe]]:
    """By subject where there are several, since the rows of one subject repeat its facts."""
    require_halves(len(probes))
    keys = [probe.example.subject or probe.example.example_id for probe in probes]
    if len(set(keys)) < 2:
        keys = [probe.example.example_id for probe in probes]
    taught = set(list(dict.fromkeys(keys))[::2])
    pairs = list(zip(probes, keys, strict=True))
    return [p for p, key in pairs if key in taught], [p for p, key in pairs if key not in taught]
