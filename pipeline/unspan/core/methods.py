"""The base of objectives, masks, scorers and benchmarks, which params.yaml chooses by name."""

import traceback
from typing import Any, ClassVar, Self

from unspan.core.errors import UnspanError
from unspan.core.settings import Settings, fault_at


class Method(Settings):
    """A class whose fields are its settings, and whose methods do its work.

    An interface names the key that chooses among its methods: `class Mask(Method, key="method")`.
    A method registers by giving its name: `class Seul(Mask, name="seul")`.
    """

    key: ClassVar[str]
    name: ClassVar[str]
    registered_by: ClassVar[str]  # the module whose import registered it
    registered: ClassVar[dict[str, Any]]  # its classes, by name

    def __init_subclass__(cls, *, key: str = "", name: str = "", **options: Any) -> None:
        super().__init_subclass__(**options)
        if key:
            cls.key, cls.registered = key, {}
        if not name and "name" in vars(cls):
            raise UnspanError(
                f'Give the name in the first line: class {cls.__name__}(…, name="…").'
            )
        if name:
            # Running one definition again, as in a notebook, is no clash.
            taken = cls.registered.get(name, cls)
            ours, theirs = (f"{kind.__module__}.{kind.__qualname__}" for kind in (cls, taken))
            if ours != theirs:
                raise UnspanError(
                    f"{ours} and {theirs} both register the {cls.key} {name!r}. Rename one."
                )
            frames = (frame for frame, _ in traceback.walk_stack(None))
            importing = (f.f_globals["__name__"] for f in frames if f.f_code.co_name == "<module>")
            cls.name, cls.registered_by = name, next(importing, cls.__module__)
            cls.registered[name] = cls

    @classmethod
    def undefined_parts(cls) -> list[str]:
        """What its interface asks for, and it does not define in the right form."""
        unset = (name for name in cls.__class_vars__ if not hasattr(cls, name))
        return sorted({*cls.__abstractmethods__, *unset})

    @classmethod
    def named(cls, name: object) -> type[Self]:
        if not isinstance(name, str) or name not in cls.registered:
            known = ", ".join(map(repr, cls.registered))
            raise fault_at(
                cls.key,
                f"{{key}} is {name!r}. It should be one of {known}, or a name that a file in "
                "pipeline/plugins registers.",
            )
        kind: type[Self] = cls.registered[name]
        return kind

    @classmethod
    def from_block(cls, block: Any) -> Any:
        """The method that a block of params.yaml names, with the block's other keys as settings."""
        if not isinstance(block, dict):
            return block  # a method already, or a value that pydantic goes on to refuse
        if cls.key not in block:
            raise fault_at(cls.key, "{key} is missing. Add it.")
        settings = {key: value for key, value in block.items() if key != cls.key}
        return cls.named(block[cls.key]).model_validate(settings)
