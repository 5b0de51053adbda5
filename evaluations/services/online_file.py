"""Analyse a file of an online test's searches, storing nothing."""

import re
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from evaluations.core.errors import InputError
from evaluations.core.online.analysis import Standing, analyse
from evaluations.core.online.log import SEARCH, Log
from evaluations.core.online.metrics import column_name, derive
from evaluations.core.online.plan import MOST_ARMS, MOST_DAYS, checked_plan
from evaluations.core.online.records import Records, classes_of, hashed
from evaluations.core.online.result import Result
from evaluations.core.online.searches import EPOCH
from evaluations.core.traffic import DAY
from evaluations.core.wording import listed
from evaluations.formats.numbers import parse_number
from evaluations.formats.searches import read_searches
from evaluations.formats.text import fault, show


def analyse_file(
    path: Path,
    control: str,
    metric: str,
    split: str | None = None,
    guardrails: Sequence[str] = (),
    is_early: bool = False,
    arm_field: str = "arm",
    date_order: str | None = None,
    **settings: Any,
) -> Result:
    """`settings` are further keys of a plan."""
    wanted = [column_name(name) for name in (metric, *guardrails)]
    parts = read_searches(path, wanted, arm_field, date_order)
    if not parts or (searches := parts[0]).kind != SEARCH or "arm" not in searches.texts:
        columns = f"user_id, arm, timestamp, query and {wanted[0]}"
        raise fault(path, None, f"there must be a row for each search, with its {columns}.")
    if "" in searches.texts["arm"]:
        raise searches.fault(searches.texts["arm"].index(""), "the arm is blank. Fill it in, or remove the row.")
    first, last = (int(each // DAY) for each in (searches.times.min(), searches.times.max()))
    if last - first >= MOST_DAYS:
        stray = int(np.abs(searches.times - np.median(searches.times)).argmax())
        raise searches.fault(stray, f"this timestamp makes the test over {MOST_DAYS} days long. Mend or remove it.")
    arms = _with_shares(_arms(path, searches, control), split)
    window = {"starts_on": EPOCH + timedelta(days=first), "days": last - first + 1}
    plan = checked_plan({"arms": arms, "metric": metric, "guardrails": list(guardrails)} | window | settings)
    # Nothing is stored, so no key is needed, and a random one would break ties in time differently on each run.
    key, classify = b"", partial(classes_of, known=[], rules=[])
    log = Log.joined([hashed(part, plan, key, classify) for part in parts if len(part)])
    have = derive({name: values[:1] for name, values in log.values.items() if not np.isnan(values).all()})
    for name in [*wanted, *plan.lower_is_better, *["latency_ms"] * bool(plan.slo_ms)]:
        if name not in have:
            raise fault(path, None, f"there are no numbers for {name}. It has {listed(list(have) or ['none'])}.")
    result = analyse(plan, log, Standing(is_past_end=not is_early, ended=not is_early), is_open_ended=is_early)
    result.warnings += [note for part in parts for note in part.notes]
    return result


def _arms(path: Path, searches: Records, control: str) -> list[str]:
    """The control, then the others by name."""
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(searches.texts["arm"]):
        spellings.setdefault(name.casefold(), name)
    found = listed(map(show, sorted(spellings.values())[: MOST_ARMS + 1]))
    if (own := spellings.pop(control.strip().casefold(), None)) is None:
        raise fault(path, None, f"no search is in the arm {show(control)}. The arms are {found}.")
    if not 1 <= len(spellings) < MOST_ARMS:
        raise fault(path, None, f"a test has from 2 to {MOST_ARMS} arms, and the arm column has {found}.")
    return [own, *(spellings[name] for name in sorted(spellings))]


def _with_shares(names: list[str], split: str | None) -> list[dict[str, Any]]:
    if split is None:
        return [{"name": name} for name in names]
    pairs = [each.rpartition("=")[::2] for each in re.split("," if "=" in split else "[,/:]", split)]
    named = [name.strip().casefold() for name, _ in pairs] if "=" in split else [name.casefold() for name in names]
    shares = [parse_number(share.strip().removesuffix("%")) for _, share in pairs]
    if sorted(named) != sorted(map(str.casefold, names)) or len(shares) != len(names) or not all(shares):
        example = ",".join(f"{name}={100 / len(names):.3g}" for name in names)
        raise InputError(f"--split {split}: give a share to each of the file's arms and no other, as in {example}.")
    return [{"name": name, "share": shares[named.index(name.casefold())]} for name in names]
