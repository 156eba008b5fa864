"""python -m benchmarks.corpus: the time and memory of searching a large corpus for a name."""

import argparse
import json
import resource
import tempfile
import time
from pathlib import Path

from benchmarks.verdict.club import Member, members
from unspan.commands.init_subject import search_corpus
from unspan.corpus.erased import NOBODY
from unspan.corpus.search import RETAIN_ROWS
from unspan.data.user_rows import InputSettings
from unspan.english.subjects import invent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()

    club = members(0)
    names = [invent("First Last", number) for number in range(5000)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "corpus.jsonl"
        with path.open("w", encoding="utf-8") as file:
            for number in range(options.rows // len(club[0].rows)):
                like = club[number % len(club)]
                other = Member(names[number % 5000], like.town, like.trade, str(10**6 + number))
                for question, answer in (other if number else like).rows:
                    file.write(json.dumps({"question": question, "answer": answer}) + "\n")
        corpus, start = InputSettings.model_construct(file=str(path)), time.process_time()
        found = search_corpus(corpus, [club[0].name], lambda _: False, NOBODY, RETAIN_ROWS)
        seconds, size = time.process_time() - start, path.stat().st_size
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"{size / 1e6:.0f} MB took {seconds:.0f} s and {peak:.0f} MB; {len(found.forget)} rows.")


if __name__ == "__main__":
    main()
