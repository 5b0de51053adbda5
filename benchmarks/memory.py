"""Memory and CPU of five arms at 84,000 requests each, and at ten times that. Exits 1 if a target is missed."""

import subprocess
import sys

from benchmarks.process import measured
from benchmarks.rig import experiment, server

ARMS, RATE = 5, 1600
MOST_MB = {84_000: 300, 840_000: 1000}
SAME_COST = 1.2


def measure(url: str, requests: int) -> tuple[float, float]:
    """The peak of the largest process in MB, and microseconds of CPU a request, storage and the report included."""
    # A mirror is one block, so every sample is in memory at once: the worst case.
    with experiment(url, ARMS, rate=RATE, requests=requests, interleave="mirror") as (command, env):
        run = measured(command, env, stderr=subprocess.DEVNULL)
    report = run.printed
    if [(row["requests"], row["error_rate"]) for row in report["arms"]] != [(requests, 0)] * ARMS:
        sys.exit(f"The run did not deliver its requests: {report['warnings']}")
    return run.peak_mb, run.cpu_seconds / (requests * ARMS) * 1e6


def main() -> int:
    results = {}
    with server(0) as quick:
        for requests in MOST_MB:
            megabytes, microseconds = results[requests] = measure(quick.url, requests)
            print(
                f"{requests:,} × {ARMS} arms: peak {megabytes:.0f} MB, {microseconds:.0f} µs of CPU a request",
                flush=True,
            )
    (_, small_cost), (_, large_cost) = results.values()
    met = all(results[size][0] < most for size, most in MOST_MB.items()) and large_cost <= SAME_COST * small_cost
    print("Targets met." if met else "A target was MISSED.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
