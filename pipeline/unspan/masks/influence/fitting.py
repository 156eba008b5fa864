"""Fitting EK-FAC on the examples, as many layers at a time as there is memory for."""

from collections.abc import Callable, Iterator, Sequence

from torch import Tensor
from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.processes import progress
from unspan.core.settings import Dtype
from unspan.core.tokens import Encoded
from unspan.masks.influence import ekfac
from unspan.masks.influence.ekfac import Fit, Signals, signals
from unspan.masks.influence.memory import bases_at_once, plan_factors
from unspan.models.devices import factor_budget, memory_budget
from unspan.models.footprint import Footprint
from unspan.models.forward import require_finite
from unspan.models.layers import Group, recomputing
from unspan.models.packing import micro_batches
from unspan.training.snapshots import Snapshots


def fit_factors(
    model: PreTrainedModel,
    groups: Sequence[Group],
    examples: Sequence[Encoded],
    seed: int,
    dtype: Dtype = "float32",
    snapshots: Snapshots | None = None,
) -> Iterator[tuple[Group, Fit]]:
    """Each fit is emptied once the next is asked for."""
    size, memory = Footprint.of(model, examples), memory_budget(model.device)
    parts, recompute = plan_factors(size, groups, dtype, memory, factor_budget())
    for number, part in enumerate(parts, 1):
        if len(parts) > 1:
            print(f"To fit in memory: part {number} of {len(parts)} of the layers.", flush=True)
        with recomputing(model, recompute):
            fits = _Fitting(model, part, examples, seed, dtype, snapshots or Snapshots()).run()
        for group, fit in zip(part, fits, strict=True):
            yield group, fit
            fit.clear()


class _Fitting:
    """Two passes over the examples. Each process adds its micro-batches to sums of its own."""

    def __init__(
        self,
        model: PreTrainedModel,
        groups: Sequence[Group],
        examples: Sequence[Encoded],
        seed: int,
        dtype: Dtype,
        snapshots: Snapshots,
    ) -> None:
        self.model, self.groups, self.examples = model, groups, examples
        self.seed, self.dtype, self.snapshots = seed, dtype, snapshots
        self.names = [group[0].name for group in groups]
        tensors, fields = snapshots.load(groups=self.names)
        if not fields:
            self.done = {"covariances": 0, "eigenvalues": 0}  # examples, in each pass
            self.fits = list(map(ekfac.start_fit, groups))
            return
        self.done, self.fits = fields["done"], [{} for _ in groups]
        for key in sorted(tensors):
            index, name = key.split("/")
            self.fits[int(index)][name] = tensors.pop(key).to(model.device, copy=True)
        self._leave_sums_to_the_first()

    def run(self) -> list[Fit]:
        self._read("covariances", ekfac.add_covariances)
        self._find_bases()
        self._read("eigenvalues", ekfac.add_squared_gradients)
        processes.all_reduce(self._sums())
        for group, fit in zip(self.groups, self.fits, strict=True):
            for name in (layer.name for layer in group):
                mean = fit[f"{name}.eigenvalues"].div_(len(self.examples))
                require_finite(mean, f"curvature of {name}")
        return self.fits

    def _read(self, label: str, add: Callable[[Group, Fit, Signals], None]) -> None:
        layers = [layer for group in self.groups for layer in group]
        left = self.examples[self.done[label] :]
        with progress(label, len(self.examples), done=self.done[label]) as bar:
            for batches in processes.rounds(micro_batches(self.model, left, share=False)):
                for batch in batches[processes.rank() :][:1]:
                    texts = left[batch.members]
                    seen = signals(self.model, layers, batch, texts, self.seed, self.dtype)
                    for group, fit in zip(self.groups, self.fits, strict=True):
                        add(group, fit, seen)
                    del seen
                self.done[label] += sum(map(len, batches))
                bar.update(sum(map(len, batches)))
                self._keep()

    def _find_bases(self) -> None:
        pairs = zip(self.groups, self.fits, strict=True)
        waiting = [(group, fit) for group, fit in pairs if "input_basis" not in fit]
        for group, fit in waiting:
            ekfac.check_covariances(group, fit)
        # Groups of one size go together, so that no process waits for another.
        waiting.sort(key=lambda pair: sum(len(matrix) ** 3 for matrix in pair[1].values()))
        each = processes.from_first(bases_at_once(self.groups, self.model.device))
        with progress("eigenvectors", len(waiting), "group") as bar:
            for this_round in processes.rounds(waiting, each):
                processes.all_reduce(matrix for _, fit in this_round for matrix in fit.values())
                if mine := this_round[processes.rank() :: processes.count()]:
                    ekfac.find_bases([fit for _, fit in mine])
                for place, (group, fit) in enumerate(this_round):
                    for basis in fit.values():
                        processes.broadcast(place % processes.count(), basis)
                    ekfac.name_bases(group, fit)
                bar.update(len(this_round))
                self._keep()

    def _keep(self) -> None:
        if self.snapshots.due():
            processes.all_reduce(self._sums())
            self._leave_sums_to_the_first()
            named = {f"{i}/{name}": t for i, fit in enumerate(self.fits) for name, t in fit.items()}
            self.snapshots.save(named, groups=self.names, done=self.done)

    def _sums(self) -> list[Tensor]:
        return [t for fit in self.fits for name, t in fit.items() if not name.endswith("basis")]

    def _leave_sums_to_the_first(self) -> None:
        if not processes.is_first():
            for tensor in self._sums():
                tensor.zero_()
