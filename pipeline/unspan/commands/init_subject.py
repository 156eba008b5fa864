"""`unspan init --subject`: the rows about some people, and what is shown of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from unspan.core.errors import UnspanError, printable
from unspan.core.examples import Example, numbered
from unspan.corpus.erased import Erased
from unspan.corpus.found import Found
from unspan.corpus.people import IsCommon, People
from unspan.corpus.rows import Corpus
from unspan.corpus.search import search
from unspan.data.user_rows import InputSettings
from unspan.english.spelling import fold
from unspan.english.values import name_words
from unspan.project import paths
from unspan.verdict.contradictions import contradictions, quote

SHOWN = 12  # rows
QUOTED = 110  # characters


def cleaned_names(subjects: Sequence[str]) -> list[str]:
    """ "Voss, Mara" is Mara Voss."""
    for name in subjects:
        if not name_words(name):
            raise UnspanError(f"--subject is {name!r}. Give a person's name.")
        if name.count(",") > 1 or ";" in name:
            raise UnspanError(f"--subject is {name!r}. Give each person a --subject of their own.")
    parts = ([" ".join(part.split()) for part in name.split(",")] for name in subjects)
    names = (" ".join(own if own[-1].lower() in ("jr", "jr.") else own[::-1]) for own in parts)
    return list(dict.fromkeys(n.title() if n.islower() else n for n in map(str.strip, names)))


def search_corpus(
    corpus: InputSettings, subjects: Sequence[str], is_common: IsCommon, erased: Erased, count: int
) -> Found:
    people = People(subjects, is_common)
    found = search(Corpus(corpus, people), people, erased, count)
    for subject in subjects:
        if not any(row.subject == subject for row in found.forget):
            near = [f"{name!r} is taken for another person." for name in found.longer_names]
            near += [f"{row.origin}." for row in found.doubtful if row.subject == subject]
            raise UnspanError(
                "\n".join([f"No row is about {subject!r}. Check the spelling.", *near[:SHOWN]])
            )
    stating = contradictions(numbered("forget", found.forget), numbered("retain", found.retain))
    for item in stating:
        row = replace(item.retain, example_id="")
        found.retain.remove(row)
        why = f"it states {item.fact.value.text!r} too"
        found.doubt([row], str(item.forget.subject), str(row.origin), why)
    spelled = {name: _as_in(found.forget, people, name) for name in subjects}
    for rows in (found.forget, found.doubtful):
        rows[:] = [replace(row, subject=spelled[str(row.subject)]) for row in rows]
    return found


def _as_in(rows: Sequence[Example], people: People, name: str) -> str:
    """The model knows "Zoë Voss", however the user typed her name."""
    texts = (row.all_text for row in rows)
    forms = Counter(text[slice(*m.at)] for text in texts for m in people.mentions(text))
    same = (form for form, _ in forms.most_common() if fold(form) == fold(name))
    return next((form for form in same if not form.islower() and not form.isupper()), name)


def show_found(found: Found) -> None:
    for subject in dict.fromkeys(row.subject for row in found.forget):
        rows = [row for row in found.forget if row.subject == subject]
        _show(f"To forget about {subject}", rows, len(rows))
    if found.doubtful:
        total = len(found.doubtful) + found.more_doubtful
        _show("Doubtful, and neither forgotten nor kept", found.doubtful, total)
    if found.more_doubtful:
        print(f"Only the first {len(found.doubtful):,} doubtful rows are written.")
    if names := [f"{name} ({n})" for name, n in found.longer_names.most_common(SHOWN)]:
        print(
            printable(f"Taken for other people, with their numbers of rows: {'; '.join(names)}."),
            "If one is the same person, start again with that name as a further --subject.",
        )
    if found.erased:
        print(f"Left out {found.erased:,} rows about people whom an earlier request erased.")
    print(
        f"Read {paths.INPUT}/forget.jsonl in the project before you go on, and delete or add lines."
        + " A line of doubtful.jsonl can be moved there as it is." * bool(found.doubtful)
    )


def _show(title: str, rows: Sequence[Example], total: int) -> None:
    lines = [f"{title}, {total:,} rows:"]
    lines += [f"  {quote(row, QUOTED)} ({row.origin})" for row in rows[:SHOWN]]
    lines += [f"  and {total - SHOWN:,} more"] * (total > SHOWN)
    print(printable("\n".join(lines)))
