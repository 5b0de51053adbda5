"""Users' regular expressions, one of which could otherwise hold a process for hours."""

import math
import re
from collections.abc import Callable
from functools import lru_cache, partial

import regex

from evaluations.core.errors import InputError

MAX_MATCH_SECONDS = 2
MAX_REPEATS = 1_000_000
_REPEATED_GROUP = re.compile(r"\)[*+{]")
_VARIABLE = re.compile(r"[*+]|(?<!\()\?|,[0-9]*\}")
_COUNT = re.compile(r"\{0*([1-9][0-9]*)")


def holds(text: str, pattern: str) -> bool:
    """Letter case does not count."""
    try:
        return _search(pattern)(text) is not None
    except TimeoutError:
        raise InputError(
            f"The pattern '{pattern}' takes over the limit of {MAX_MATCH_SECONDS} seconds on one text. "
            "Simplify it: a repeat inside a repeat, as in (a+)+, is the usual cause."
        ) from None


@lru_cache(maxsize=512)
def _search(pattern: str) -> Callable[[str], object]:
    # `re` is the faster, but only `regex` can be stopped, so it gets the patterns that have many ways to match.
    if not _REPEATED_GROUP.search(pattern) and len(_VARIABLE.findall(pattern)) < 3:
        return re.compile(pattern, re.IGNORECASE).search
    # It writes out every counted repeat in memory, and those of a repeated group multiply.
    counts = list(map(int, _COUNT.findall(pattern)))
    if (math.prod(counts) if "){" in pattern else sum(counts)) > MAX_REPEATS:
        raise InputError(f"The counts in the pattern '{pattern}' pass the limit of {MAX_REPEATS:,}. Use + or *.")
    try:
        # Its clock is the whole process's, so it keeps the GIL, or another thread's work would count.
        return partial(regex.compile(pattern, regex.IGNORECASE).search, timeout=MAX_MATCH_SECONDS, concurrent=False)
    except (regex.error, RecursionError) as error:
        raise InputError(f"'{pattern}' is not a regular expression: {error}.") from None
