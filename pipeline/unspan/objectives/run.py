"""The entries of `runs`, and the `unlearn` block that holds their shared defaults."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeInt,
    ValidationError,
    field_validator,
    model_validator,
)

from unspan.core.settings import fault_at, require_known
from unspan.objectives.base import Objective
from unspan.training.settings import UnlearningSettings

DEFAULT_OBJECTIVE = "token_npo"
# What only the usual training loop reads.
LOOP_KEYS = UnlearningSettings.model_fields.keys() - {"compute_dtype", "save_dtype"}


class SharedDefaults(UnlearningSettings):
    """It may hold any objective's settings. Each goes to the runs whose objective has it."""

    model_config = ConfigDict(extra="allow")

    objective: str = DEFAULT_OBJECTIVE

    @model_validator(mode="after")
    def _objectives_take_the_rest(self) -> Self:
        Objective.named(self.objective)
        extra = self.model_extra or {}
        require_known(extra, [*type(self).model_fields, *_objectives_by_key()])
        for key, value in extra.items():
            faults = [_fault(kind, key, value) for kind in _objectives_by_key()[key]]
            if all(faults) and faults[0]:
                raise faults[0]
        return self


class Run(UnlearningSettings):
    """In params.yaml the objective is a name, and its settings stand beside the run's own."""

    selector: str
    objective: Objective
    seeds: list[NonNegativeInt] = Field(default_factory=list)

    def as_block(self, defaults: bool = True) -> dict[str, Any]:
        """Every setting that it uses, with the keys of params.yaml.

        Without `defaults`, the objective's settings that have their default values are left out.
        """
        own = self.objective.model_dump(mode="json", exclude_defaults=not defaults)
        open_keys = set() if self.named_dtype else {"compute_dtype"}
        unused = LOOP_KEYS | open_keys if self.objective.trains_itself else set()
        return self.model_dump(exclude={"objective", *unused}) | {
            "objective": self.objective.name,
            **own,
        }

    @field_validator("seeds")
    @classmethod
    def _differ(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is there twice, which would hide the spread; remove one")
        return seeds


def read_run(own: Any, shared: Mapping[str, Any]) -> Run:
    """From a run's own keys and the defaults. It raises pydantic's errors.

    They are merged here and not by YAML anchors, which `dvc exp run -S` would freeze.
    """
    if not isinstance(own, dict):
        return Run.model_validate(own)
    for key, reason in unused_keys(own, shared).items():
        raise fault_at(key, f"{{key}} would have no effect, because {reason}. Remove it.")
    kind, merged = _merged(own, shared)
    if clash := [key for key in kind.model_fields if key in Run.model_fields]:
        message = f"{{key}} is a setting of every run. Rename the one of {kind.__name__}."
        raise fault_at(clash[0], message)
    if merged.get("retain") == "own" and kind.retain_term is Objective.retain_term:
        message = f"{{key}} is `own`, but {kind.name} has none. Use nll, kl or none."
        raise fault_at("retain", message)
    require_known(own, [*Run.model_fields, *kind.model_fields])
    objective = kind.model_validate({k: v for k, v in merged.items() if k in kind.model_fields})
    rest = {key: value for key, value in merged.items() if key in Run.model_fields}
    return Run.model_validate(rest | {"objective": objective})


def unused_keys(own: Mapping[str, Any], shared: Mapping[str, Any]) -> dict[str, str]:
    """The settings on a run that it does not use, each with the reason."""
    kind, merged = _merged(own, shared)
    reasons = {
        key: f"it is a setting of {', '.join(other.name for other in kinds)}, not of {kind.name}"
        for key, kinds in _objectives_by_key().items()
        if key not in kind.model_fields and key not in Run.model_fields
    }
    if merged.get("optimizer") != "sophia":
        reasons["rho"] = "it is a setting of `optimizer: sophia`"
    if merged.get("retain") == "none":
        reasons["retain_weight"] = "the run has `retain: none`"
    if kind.trains_itself:
        reasons |= dict.fromkeys(LOOP_KEYS, f"`objective: {kind.name}` chooses its own steps")
    return {key: reasons[key] for key in own if key in reasons}


def _merged(
    own: Mapping[str, Any], shared: Mapping[str, Any]
) -> tuple[type[Objective], dict[str, Any]]:
    kind = Objective.named({**shared, **own}.get("objective", DEFAULT_OBJECTIVE))
    usual = {"retain": kind.usual_retain} if kind.usual_retain else {}
    return kind, {**shared, **usual, **own}


def _objectives_by_key() -> dict[str, list[type[Objective]]]:
    kinds: dict[str, list[type[Objective]]] = {}
    for kind in Objective.registered.values():
        for key in kind.model_fields:
            kinds.setdefault(key, []).append(kind)
    return kinds


def _fault(kind: type[Objective], key: str, value: Any) -> ValidationError | None:
    """Why an objective refuses this value, whatever else it lacks."""
    try:
        kind.model_validate({key: value})
    except ValidationError as error:
        if any(details["loc"][:1] == (key,) for details in error.errors()):
            return error
    return None
