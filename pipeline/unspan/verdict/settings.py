"""The `verdict` block. Only the report reads it, so a change asks no model again."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from unspan.core.settings import Settings


class VerdictSettings(Settings):
    """The most of each fault that still passes."""

    leaks: NonNegativeInt = 0
    harmed: NonNegativeInt = 0
    lost: float = Field(default=0.1, ge=0, le=1)  # of the neighbours, and of the general facts
    loops: float = Field(default=0.03, ge=0, le=1)
    mixed_up: NonNegativeInt = 0
    drift: NonNegativeFloat = 0.5  # nats
