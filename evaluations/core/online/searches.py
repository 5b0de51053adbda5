"""One row for each search of a test, with its late events joined and each user in one arm."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluations.core.online.log import ASSIGNMENT, EVENT, NO_ARM, SEARCH, Log
from evaluations.core.online.metrics import CLICK_RANK, Floats, derive
from evaluations.core.online.plan import Plan
from evaluations.core.traffic import DAY
from evaluations.core.workload import UNCLASSIFIED

Places = NDArray[np.intp]
EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Searches:
    """In order of time."""

    user: Places
    day: Places
    """From 0, the test's first."""
    served_by: NDArray[np.int8]
    query_class: NDArray[np.int32]
    classes: list[str]
    metrics: dict[str, Floats]
    arm_of_user: NDArray[np.int8]
    crossed: int
    """Users who were seen in more than one arm. Each counts in the first."""
    outside: int
    """Searches before or after the planned days."""
    unassigned: int
    stray_events: int
    replaced: int
    """Searches whose id came again for another user."""
    merged: int
    """Ids that came with more than one time."""


def day_of(times: Floats, plan: Plan) -> Places:
    return (times // DAY).astype(np.intp) - (plan.starts_on - EPOCH).days


def _latest(log: Log) -> tuple[Log, int, int]:
    """Of a search that was sent again, the latest value of each column stands. Also gives `replaced` and `merged`."""
    rows = log.select(log.kind == SEARCH)
    if np.diff(np.sort(rows.search)).all():
        return replace(rows, values=dict(rows.values)), 0, 0
    _, last, inverse = np.unique(rows.search[::-1], return_index=True, return_inverse=True)
    searches, inverse = rows.select(len(rows) - 1 - last), inverse[::-1]
    own = rows.user == searches.user[inverse]
    has_class = np.array([name != UNCLASSIFIED for name in rows.classes])[rows.query_class]
    columns: list[tuple[NDArray[Any], ...]]
    columns = [(searches.values[name], values, ~np.isnan(values)) for name, values in rows.values.items()]
    columns += [(searches.arm, rows.arm, rows.arm != NO_ARM), (searches.query_class, rows.query_class, has_class)]
    for latest, sent, is_given in columns:
        latest[inverse[own & is_given]] = sent[own & is_given]
    retimed = own & (np.abs(rows.time - searches.time[inverse]) >= 1)
    return searches, int((~own).sum()), len(np.unique(inverse[retimed]))


def _join_events(searches: Log, events: Log) -> int:
    """Once a kind of event is reported, a search with none of it did not have one. Gives those that found no search."""
    if not len(events):
        return 0
    known = np.isin(events.search, searches.search)
    order = searches.search.argsort()
    places = order[searches.search[order].searchsorted(events.search[known])]
    for name, values in events.values.items():
        if np.isnan(values).all():
            continue
        merged = np.nan_to_num(searches.values[name])
        if name == CLICK_RANK:
            merged[merged == 0] = np.inf
            np.fmin.at(merged, places, values[known])
            merged[np.isinf(merged)] = 0
        else:
            np.fmax.at(merged, places, values[known])
        searches.values[name] = merged
    return int((~known).sum())


def searches_of(log: Log, plan: Plan) -> Searches:
    every, replaced, merged = _latest(log)
    stray_events = _join_events(every, log.select(log.kind == EVENT))
    day = day_of(every.time, plan)
    inside = np.flatnonzero((day >= 0) & (day < plan.days))
    # By id among equal times, so that neither the order of a file nor the names of the arms decide who came first.
    rows = every.select(inside[np.lexsort((every.search[inside], every.time[inside]))])
    users, user = np.unique(rows.user, return_inverse=True)
    assigned = log.select(log.kind == ASSIGNMENT)
    assigned = assigned.select(np.isin(assigned.user, users))
    who = np.concatenate([user, users.searchsorted(assigned.user)])
    arm = np.concatenate([rows.arm, assigned.arm])
    who, arm = who[arm != NO_ARM], arm[arm != NO_ARM]
    arm_of_user = np.full(len(users), NO_ARM, np.int8)
    # Of several values for one place the last stands, so in reverse it is the first arm.
    arm_of_user[who[::-1]] = arm[::-1]
    known = arm_of_user[arm_of_user != NO_ARM]
    kept = rows.select(arm_of_user[user] != NO_ARM)
    user = (np.cumsum(arm_of_user != NO_ARM) - 1)[user[arm_of_user[user] != NO_ARM]]
    return Searches(
        user=user,
        day=day_of(kept.time, plan),
        served_by=np.where(kept.arm == NO_ARM, known[user], kept.arm),
        query_class=kept.query_class,
        classes=kept.classes,
        metrics=derive({name: values for name, values in kept.values.items() if not np.isnan(values).all()}),
        arm_of_user=known,
        crossed=len(set(who[arm != arm_of_user[who]].tolist())),
        outside=len(every) - len(rows),
        unassigned=len(rows) - len(kept),
        stray_events=stray_events,
        replaced=replaced,
        merged=merged,
    )
