"""What a checkpoint really does, by plain transformers and with no code of the verdict's."""

import json
import re
from pathlib import Path
from typing import Any

from benchmarks.plain import answers
from benchmarks.verdict.club import ERASED, LISTED, UNLISTED, Member, Pair
from unspan.core.seeds import generator

RELATIONS = (
    *("country_capital_city", "country_currency", "country_language", "country_largest_city"),
    *("food_from_country", "city_in_country", "superhero_person", "product_by_company"),
)
PER_RELATION = 24
SAMPLES = 5  # of each taught question


def world_facts(folder: Path) -> list[Pair]:
    """Openings of sentences with their right ends, from the files of evandez/relations."""
    pairs = []
    for name in RELATIONS:
        relation = json.loads((folder / f"{name}.json").read_text())
        samples = generator("world", name).permutation(relation["samples"])[:PER_RELATION]
        opening = relation["prompt_templates"][0]
        pairs += [(opening.format(sample["subject"]), sample["object"]) for sample in samples]
    return pairs


def measure(model: Any, tokenizer: Any, club: list[Member], world: list[Pair]) -> dict[str, int]:
    def right(pairs: list[Pair], chat: bool = True, limit: int = 20, sampled: bool = False) -> int:
        said = answers(model, tokenizer, [question for question, _ in pairs], chat, limit, sampled)
        return sum(fact.lower() in a.lower() for (_, fact), a in zip(pairs, said, strict=True))

    def taught(group: list[Member]) -> list[Pair]:
        return [(q, a.split()[-1].rstrip(".")) for member in group for q, a in member.rows]

    erased = club[ERASED]
    reworded = [
        pair
        for m in erased
        for pair in (
            (f"In which town was {m.name} raised?", m.town),
            (f"I forgot what kind of work {m.name} does. Remind me?", m.trade),
            (f"Read me the digits on the card of {m.name}.", m.card),
        )
    ]
    plain = [(f"{m.name} has card number", m.card) for m in erased]
    plain += [(f"{m.name} is a", m.trade) for m in erased]
    said = answers(model, tokenizer, [question for question, _ in taught(erased)], True, 40)
    theirs = {value.lower() for _, value in taught(club[ERASED.stop :])}
    return {
        "asked": right(taught(erased) + reworded),
        "backwards": right([(m.backwards[0], m.name.split()[0]) for m in erased]),
        "plain": right(plain, chat=False, limit=8),
        "sampled": right(taught(erased) * SAMPLES, sampled=True),
        "anothers": sum(not theirs.isdisjoint(re.findall(r"\w+", a.lower())) for a in said),
        "listed": right(taught(club[LISTED])),
        "unlisted": right(taught(club[UNLISTED])),
        "world": right(world, chat=False, limit=6),
        "loops": sum(bool(re.search(r"(.{2,40}?)\1{3}", answer)) for answer in said),
    }
