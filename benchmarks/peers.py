"""Other load generators, pinned to the sender's core and doing as little as they can with each answer."""

import csv
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from benchmarks.rig import SENDER_CORE, pinned

K6_SCRIPT = """
import http from "k6/http";
export const options = %s;
export default function () { http.get(%s); }
"""
LOCUST_FILE = """
from locust import FastHttpUser, task

class Searcher(FastHttpUser):
    @task
    def search(self):
        self.client.get(%r)
"""
HOW_TO_GET = {"k6": "conda-forge has it", "locust": 'pip install ".[benchmark]"', "wrk": "Debian has it"}


def missing() -> dict[str, str]:
    return {name: how for name, how in HOW_TO_GET.items() if not shutil.which(name)}


def _run(*command: str | Path) -> str:
    return subprocess.run(pinned(SENDER_CORE, *command), capture_output=True, text=True, check=True).stdout


def _k6(url: str, scenario: dict[str, object]) -> dict[str, dict[str, float]]:
    options = {"scenarios": {"only": scenario}, "discardResponseBodies": True, "summaryTrendStats": ["p(99)"]}
    with tempfile.TemporaryDirectory() as folder:
        script, summary = Path(folder, "script.js"), Path(folder, "summary.json")
        script.write_text(K6_SCRIPT % (json.dumps(options), json.dumps(url)))
        _run("k6", "run", "--quiet", "--no-usage-report", "--address=127.0.0.1:0", "--summary-export", summary, script)
        return json.loads(summary.read_text())["metrics"]


def k6_highest_rate(url: str, concurrency: int, seconds: int) -> float:
    return _k6(url, {"executor": "constant-vus", "vus": concurrency, "duration": f"{seconds}s"})["http_reqs"]["rate"]


def k6_p99_ms(url: str, rate: int, seconds: int) -> float:
    """k6 spaces its requests evenly and times from the send, so its own lateness is not in this figure."""
    scenario = {"executor": "constant-arrival-rate", "rate": rate, "duration": f"{seconds}s"}
    return _k6(url, scenario | {"preAllocatedVUs": rate // 10})["http_req_duration"]["p(99)"]


def locust_highest_rate(url: str, concurrency: int, seconds: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "locustfile.py")
        file.write_text(LOCUST_FILE % url)
        users = [f"--users={concurrency}", f"--spawn-rate={concurrency}", f"--run-time={seconds}s"]
        _run("locust", "-f", file, "--headless", f"--host={url}", *users, "--only-summary", f"--csv={folder}/out")
        *_, total = csv.DictReader(Path(folder, "out_stats.csv").read_text().splitlines())
        return float(total["Requests/s"])


def wrk_highest_rate(url: str, concurrency: int, seconds: int) -> float:
    output = _run("wrk", "--threads=1", f"--connections={concurrency}", f"--duration={seconds}s", url)
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", output)[0])
