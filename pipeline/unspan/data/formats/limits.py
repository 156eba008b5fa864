"""How much is read. Each limit is far above what can be unlearned."""

from unspan.core.errors import UnspanError

MAX_BYTES = 2**30
MAX_SHEET_BYTES = 2**28  # a workbook, unzipped, takes many times this in memory
MAX_ROWS = 2_000_000
MAX_DEPTH = 32


def require_within(source: object, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise UnspanError(
            f"{source} holds more than {limit:,} {unit}, which is the limit. Use a sample of it."
        )
