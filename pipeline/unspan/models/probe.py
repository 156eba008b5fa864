"""Whether a model's own code gives the same results in a packed batch as alone."""

import torch
from transformers import PreTrainedModel

from unspan.core.errors import UnspanError, first_line
from unspan.core.tokens import Tokens
from unspan.models.batches import pack
from unspan.models.forward import token_losses

_SEQUENCES = (Tokens((3, 4, 5, 6, 7), 1), Tokens((3, 4, 8, 9), 1), Tokens((10, 11, 12), 1))


@torch.no_grad()
def require_packing(model: PreTrainedModel, name: str) -> None:
    alone = []
    for sequence in _SEQUENCES:
        ids = torch.tensor(sequence.ids, device=model.device)
        logits = model(ids[None]).logits[0, :-1]
        alone.append(torch.nn.functional.cross_entropy(logits, ids[1:], reduction="none"))
    try:
        packed = [token_losses(model, batch) for batch in pack(_SEQUENCES, model.device)]
        torch.testing.assert_close(torch.cat(packed), torch.cat(alone), rtol=1e-3, atol=1e-3)
    except (AssertionError, TypeError, ValueError, RuntimeError, IndexError) as error:
        raise UnspanError(
            f"The code of {name} does not obey a 4D attention mask, position ids and "
            f"logits_to_keep ({first_line(error)}), so results would be wrong. Use another model."
        ) from error
