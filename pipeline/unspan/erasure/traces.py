"""Searching files for what a purge should have removed."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from unspan.core.examples import Example
from unspan.corpus.identifiers import codes_in, key_of
from unspan.data.duplicates import TELLING_LENGTH
from unspan.english.spelling import fold
from unspan.erasure.handover import people_in

CHUNK, OVERLAP = 2**24, 2**12  # bytes
CODE_LENGTH = 5  # a shorter one is in any table of figures by chance

_GAP = r"[\W_]{0,3}"


class Traces:
    """The forget rows' people, their identifiers, and the text of any row that names nobody."""

    def __init__(self, rows: Sequence[Example]) -> None:
        people = people_in(rows)
        codes = {key_of(c) for row in rows for c, own in codes_in(row.prompt, row.text) if own}
        codes = {code for code in codes if len(code) >= CODE_LENGTH}
        texts = [row.text for row in rows if not people_in([row])]
        texts = [text for text in texts if len(text) >= TELLING_LENGTH]
        turned = [" ".join([name.split()[-1], *name.split()[:-1]]) for name in people]
        spellings = sorted({text.lower() for text in (*people, *turned, *texts)})
        patterns = [_GAP.join(map(_spelled, text.split()[:12])) for text in spellings]
        patterns += [r"[-. ()_@\\]{0,2}".join(map(re.escape, code)) for code in sorted(codes)]
        self.count = len(people) + len(codes) + len(texts)
        self._pattern = re.compile("|".join(patterns) or "(?!)")

    def are_in(self, file: IO[bytes]) -> bool:
        return any(self._is_in(text.lower()) for text in _texts(file))

    def _is_in(self, text: str) -> bool:
        for match in self._pattern.finditer(text):
            around = text[max(match.start() - 2, 0) : match.start()], text[match.end() :][:1]
            is_part = re.search(r"(?<!\\)[a-z\d]\Z|\d\.\Z", around[0]) or re.match(
                r"[a-z\d]", around[1]
            )
            if not is_part:
                return True
        return False


def _spelled(word: str) -> str:
    """A letter may lack its accent, be escaped for JSON or XML, or be lost in an encoding."""

    def letter(character: str) -> str:
        if character.isascii():
            return re.escape(character)
        escaped = (
            json.dumps(c)[1:-1].replace("\\", r"\\+") for c in (character, character.upper())
        )
        plain = [re.escape(fold(character)), "\ufffd"] if fold(character).isascii() else []
        numbered = (f"&#(?:{ord(c[0])}|x0*{ord(c[0]):x});" for c in (character, character.upper()))
        return f"(?:{'|'.join([re.escape(character), *escaped, *numbered, *plain])})"

    return "".join(map(letter, word))


def _texts(file: IO[bytes]) -> Iterator[str]:
    """Tables and workbooks are unpacked, and of a tensor file only the header can hold text."""
    start = file.read(9)
    file.seek(0)
    size = int.from_bytes(start[:8], "little")
    try:
        if start.startswith(b"PAR1"):
            yield from (str(batch.to_pylist()) for batch in pq.ParquetFile(file).iter_batches(1024))
        elif start.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(file) as archive:
                for member in archive.infolist():
                    with archive.open(member) as inner:
                        yield from _chunks(inner)
        elif start.endswith(b"{") and size < 8 * CHUNK:
            file = io.BytesIO(file.read(8 + size))
    except (pa.ArrowException, zipfile.BadZipFile, zlib.error, RuntimeError):
        pass  # its bytes are searched all the same
    file.seek(0)
    yield from _chunks(file)


def _chunks(file: IO[bytes]) -> Iterator[str]:
    """Without zero bytes, Latin letters in UTF-16 read as UTF-8."""
    end = b""
    while chunk := file.read(CHUNK):
        yield (end + chunk).replace(b"\0", b"").decode(errors="replace")
        end = (end + chunk)[-OVERLAP:]
