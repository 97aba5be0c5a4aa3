"""What a misspelt word may have meant."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache


@lru_cache(maxsize=1024)
def nearest(word: str, choices: tuple[str, ...], cutoff: float) -> str | None:
    folded = {choice.lower(): choice for choice in choices}
    return next((folded[match] for match in get_close_matches(word[:100].lower(), folded, 1, cutoff)), None)


def suggest(word: str, choices: Iterable[str]) -> str:
    """The fix for a word that is none of the choices."""
    known = tuple(choices)
    if near := nearest(word, known, 0.6):
        return f"did you mean {near!r}?" + (" Letter case matters" if near.lower() == word.lower() else "")
    return f"use one of {', '.join(known)}"
