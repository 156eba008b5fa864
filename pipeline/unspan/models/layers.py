"""A model's blocks and linear layers, and hooks that read what passes through them."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from unspan.core.errors import UnspanError
from unspan.core.tokens import Tokens
from unspan.models.batches import Batch
from unspan.models.calls import at_least_fp32, model_inputs
from unspan.models.packing import UNSUPPORTED, micro_batches
from unspan.models.settings import Layers
from unspan.models.shapes import text_part

# Two come with their own mask, so that the pass also runs on a model without weights.
_TWO_TEXTS = (Tokens((0, 0), 1), Tokens((1, 0), 1))
MLP = re.compile(r"mlp|feed_?forward|ffn?\b|moe|\bfc\d", re.IGNORECASE)
# Not every token passes through these, or the model reads their weights without calling them.
_APART = re.compile(r"\bexperts\.|router|\bgate$|expert_gate|dt_proj")


def text_model(model: PreTrainedModel) -> nn.Module:
    """Without the parts that read images or sound."""
    return model if text_part(model.config) is model.config else model.get_decoder()


def find_blocks(model: PreTrainedModel) -> list[nn.Module]:
    lists = (module for module in text_model(model).modules() if isinstance(module, nn.ModuleList))
    return list(max(lists, key=lambda part: sum(p.numel() for p in part.parameters()), default=[]))


@contextmanager
def recomputing(model: PreTrainedModel, enabled: bool) -> Iterator[None]:
    """The backward pass runs each block again. transformers' own switch would turn dropout on."""
    blocks = find_blocks(model) if enabled else []
    for block in blocks:
        block.forward = partial(
            checkpoint, block.forward, use_reentrant=False, preserve_rng_state=False
        )
    try:
        yield
    finally:
        for block in blocks:
            del block.forward


@contextmanager
def hidden_states(
    model: PreTrainedModel, layers: Collection[int], batch: Batch
) -> Iterator[dict[int, Tensor]]:
    """A pass over `batch` fills it with the output of those blocks, as (predictors, hidden)."""
    states: dict[int, Tensor] = {}
    blocks = find_blocks(model) if layers else []
    if outside := [layer for layer in layers if not -len(blocks) <= layer < len(blocks)]:
        raise UnspanError(
            f"The objective reads the hidden states of block {outside[0]}, but the model's blocks "
            f"are numbered 0 to {len(blocks) - 1}. Choose one of those."
        )

    def record(layer: int, _: nn.Module, __: object, output: Tensor | tuple[Tensor, ...]) -> None:
        state = output[0] if isinstance(output, tuple) else output
        states[layer] = at_least_fp32(batch.by_node(state, batch.predictors))

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(blocks[layer].register_forward_hook(partial(record, layer)))
        yield states


@dataclass(frozen=True)
class Layer:
    """A linear layer, seen as one (outputs, inputs) matrix.

    A bias is the matrix's last column. GPT-2's Conv1D stores its weight transposed.
    """

    name: str
    module: nn.Linear | Conv1D

    @property
    def has_bias(self) -> bool:
        return self.module.bias is not None

    @property
    def shape(self) -> tuple[int, int]:
        outputs, inputs = self._oriented(self.module.weight).shape
        return outputs, inputs + self.has_bias

    @property
    def matrix(self) -> Tensor:
        """A view of the weight, without the bias."""
        return self._oriented(self.module.weight.detach())

    def parameters(self) -> dict[str, nn.Parameter]:
        return dict(self.module.named_parameters(prefix=self.name))

    def to_matrix(self, tensors: Mapping[str, Tensor]) -> Tensor:
        """From tensors that are named and shaped like the parameters."""
        weight = self._oriented(tensors[f"{self.name}.weight"])
        if not self.has_bias:
            return weight
        return torch.cat([weight, tensors[f"{self.name}.bias"][:, None]], dim=1)

    def from_matrix(self, matrix: Tensor) -> dict[str, Tensor]:
        if not self.has_bias:
            return {f"{self.name}.weight": self._oriented(matrix)}
        return {
            f"{self.name}.weight": self._oriented(matrix[:, :-1]),
            f"{self.name}.bias": matrix[:, -1],
        }

    def _oriented(self, weight: Tensor) -> Tensor:
        return weight.T if isinstance(self.module, Conv1D) else weight


Group = Sequence[Layer]  # layers that read one input


def find_layers(model: PreTrainedModel, which: Layers) -> list[Layer]:
    return [layer for own in layers_by_block(model, which) for layer in own]


def layers_by_block(model: PreTrainedModel, which: Layers) -> list[list[Layer]]:
    """Those that every token passes through. A block with no such MLP gives all that it has."""
    names, found = {module: name for name, module in model.named_modules()}, []
    for block in find_blocks(model):
        own = {
            name: Layer(names[module], module)
            for name, module in block.named_modules()
            if isinstance(module, nn.Linear | Conv1D) and not _APART.search(name)
        }
        mlp = [layer for name, layer in own.items() if which == "mlp" and MLP.search(name)]
        found.append(mlp or list(own.values()))
    return found


def expert_weights(model: PreTrainedModel) -> dict[str, Tensor]:
    """By name. transformers stacks a block's experts in one tensor."""
    weights = model.named_parameters()
    return {name: w for name, w in weights if ".experts." in name and "bias" not in name}


def matrix_bytes(layers: Sequence[Layer]) -> int:
    """Of one fp32 copy of the layers, such as a gradient."""
    return 4 * sum(outputs * inputs for outputs, inputs in (layer.shape for layer in layers))


def group_by_input(model: PreTrainedModel, layers: Sequence[Layer]) -> list[Group]:
    """Layers that read one input, such as gate and up, share its covariance."""
    batch = next(micro_batches(model, _TWO_TEXTS))
    try:
        with torch.no_grad(), tapped(layers) as taps:
            model(**model_inputs(model, batch))
    except UNSUPPORTED:
        if model.device.type != "meta":
            raise
        return [[layer] for layer in layers]  # its pass needs values, so estimate for the worst
    groups: dict[tuple[int, bool], list[Layer]] = {}
    for layer in layers:
        groups.setdefault((id(taps[layer.name].input), layer.has_bias), []).append(layer)
    return list(groups.values())


@dataclass(frozen=True)
class Tap:
    input: Tensor
    output: Tensor


@contextmanager
def tapped(layers: Sequence[Layer]) -> Iterator[dict[str, Tap]]:
    """Record each layer's input and output. An output can be differentiated against."""
    taps: dict[str, Tap] = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        # A block that is recomputed comes by a second time.
        taps.setdefault(name, Tap(inputs[0], output.requires_grad_()))
        return output.clone() if output.is_leaf else output  # some models add to it in place

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.module.register_forward_hook(partial(record, layer.name)))
        yield taps
    if unread := [layer.name for layer in layers if layer.name not in taps]:
        raise UnspanError(
            f"The model's code does not call its layer {unread[0]}, so unspan cannot read what "
            "passes through it. Use an objective and a mask that read no layers, such as `npo` "
            "with `all`."
        )
