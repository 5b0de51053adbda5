"""An online test's error rates on simulated users, and its speed on a million searches. Exits 1 on a miss."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from evaluations.core.online.analysis import Standing, analyse
from evaluations.core.online.searches import day_of
from evaluations.demo.users import CLICK_RATE, simulate, write_searches
from tests.online.trials import START, ever_found, plan_of, trial

TRIALS, MOST_FALSE = 1000, 0.065
LIMIT_SECONDS, LIMIT_MB = 10, 1000


def first_verdict(seed: int) -> str | None:
    """Of a team that uploads each day's searches, and acts on the first verdict that is not to keep waiting."""
    plan, log = plan_of(), simulate(seed, (1000, 1000), START, 14)
    looks = (analyse(plan, log.select(day_of(log.time, plan) <= day), Standing()) for day in range(plan.days))
    return next((look.verdict for look in looks if look.verdict not in ("keep waiting", None)), None)


def error_rates() -> bool:
    met = True
    for users in (1000, 1000), (1000, 1000, 1000), (1800, 200):
        plan = plan_of("ABC"[: len(users)])
        plan = plan.model_copy(
            update={"arms": [a.model_copy(update={"share": n}) for a, n in zip(plan.arms, users, strict=True)]}
        )
        results = [trial(seed, users, plan=plan) for seed in range(TRIALS)]
        at_end = np.mean([any(arm.finding for arm in result.arms) for result in results])
        daily = np.mean([ever_found(result) for result in results])
        print(f"Equal arms of {users} users: a difference in {at_end:.1%} at the end, {daily:.1%} looked at daily")
        met &= bool(daily <= MOST_FALSE)
    verdicts = [first_verdict(seed) for seed in range(TRIALS)]
    ship, stop = (verdicts.count(each) / TRIALS for each in ("ship", "stop"))
    print(f"Acting on the first daily verdict: ship {ship:.1%}, stop {stop:.1%}")
    intervals = [trial(seed, lifts=[0, 0.1]).arms[1].interval for seed in range(TRIALS)]
    covered = np.mean([low <= 0.1 * CLICK_RATE <= high for low, high in intervals])
    print(f"A planted lift of 10% is within the interval in {covered:.1%}")
    return met and bool(0.93 <= covered <= 0.97)


def write_million(path: Path) -> None:
    log = simulate(0, (101_000, 101_000), START, 14, classes={"head": 0.6, "torso": 0.3, "tail": 0.1})
    write_searches(log.select(np.random.default_rng(0).permutation(len(log))[:1_000_000]), ("A", "B"), (200, 300), path)


def speed() -> bool:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        path = Path(folder) / "searches.csv"
        # A child's peak starts from its parent's, so the parent must not have held the rows.
        subprocess.run([sys.executable, "-m", "benchmarks.online", "--write", path], check=True)
        command = [sys.executable, "-m", "jointdash", "online", path, "--control=A", "--metric=clicked", "--json"]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, env=os.environ | {"JOINTDASH_HOME": folder})
        usage = os.wait4(process.pid, 0)[2]
        seconds, peak = time.perf_counter() - start, usage.ru_maxrss / 1024
        output.seek(0)
        searches = sum(arm["searches"] for arm in json.load(output)["arms"])
        size, cpu = path.stat().st_size / 1e6, usage.ru_utime + usage.ru_stime
    print(f"{searches:,} searches, {size:.0f} MB: {seconds:.1f} s ({cpu:.1f} s of CPU), peak {peak:.0f} MB")
    return searches == 1_000_000 and seconds < LIMIT_SECONDS and peak < LIMIT_MB


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write_million(Path(sys.argv[2]))
    else:
        met = speed() & error_rates()
        print("Targets met." if met else "A target was MISSED.")
        sys.exit(not met)
