"""A search with no event counts as 0, so events that were never sent look like users who did nothing."""

from collections.abc import Iterator

import numpy as np

from evaluations.core.online.metrics import CLICKED, CONVERTED
from evaluations.core.online.plan import Plan
from evaluations.core.online.searches import Searches
from evaluations.core.wording import counted, listed

FEWEST_EXPECTED = 20
_EVENTS = {
    **dict.fromkeys(("click_through", "reciprocal_rank", *CLICKED), "click"),
    **dict.fromkeys(("conversion_rate", *CONVERTED), "purchase"),
}


def missing_events(plan: Plan, searches: Searches) -> Iterator[str]:
    """A warning for the days, and the arms, that have none where the rest of the test says there would be many."""
    planned = {_EVENTS[name]: name for name in plan.wanted if name in _EVENTS and name in searches.metrics}
    for event, name in planned.items():
        happened, advice = searches.metrics[name] > 0, "If those are still to be sent, the figures are wrong."
        if days := _empty(searches.day, happened):
            which = f"{counted(len(days), 'day')} of the test, from day {days[0] + 1}"
            yield f"The searches of {which}, have no {event}. {advice}"
        if arms := _empty(searches.served_by, happened):
            yield f"The searches of {listed(plan.arms[place].name for place in arms)} have no {event}. {advice}"


def _empty(group: np.ndarray, happened: np.ndarray) -> list[int]:
    sizes, events = np.bincount(group), np.bincount(group, happened)
    rate = events.sum() / max(sizes[events > 0].sum(), 1)
    return np.flatnonzero((events == 0) & (sizes * rate >= FEWEST_EXPECTED)).tolist()
