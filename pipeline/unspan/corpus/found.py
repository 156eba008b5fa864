"""What a search of a corpus gives."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from unspan.core.examples import Example

MOST_HELD = 1000  # doubtful rows, and rows with one identifier


@dataclass
class Found:
    """Each example's `origin` says where it stood, and why it is here."""

    forget: list[Example] = field(default_factory=list)
    retain: list[Example] = field(default_factory=list)
    doubtful: list[Example] = field(default_factory=list)  # in neither of those
    more_doubtful: int = 0
    longer_names: Counter[str] = field(default_factory=Counter)  # and their numbers of rows
    erased: int = 0  # rows that were left out, for they are about somebody who was erased earlier

    def doubt(self, rows: Iterable[Example], subject: str, where: str, why: str) -> None:
        for row in rows:
            if len(self.doubtful) < MOST_HELD:
                self.doubtful.append(replace(row, subject=subject, origin=f"{where}: {why}"))
            else:
                self.more_doubtful += 1
