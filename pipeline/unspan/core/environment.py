"""Settings that come from the environment, where DVC does not look."""

import os

from unspan.core.errors import UnspanError


def count_setting(variable: str, default: int) -> int:
    value = os.environ.get(variable) or str(default)
    if not value.isdecimal() or int(value) < 1:
        raise UnspanError(f"{variable} is {value!r}. Set it to a whole number above 0.")
    return int(value)
