"""Time a command that prints JSON, as a whole process."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

JOINTDASH = [sys.executable, "-m", "jointdash"]


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Its own, and that of the children it waited for."""
    peak_mb: float
    printed: Any


def embedded(home: Path) -> dict[str, str]:
    return os.environ | {"JOINTDASH_HOME": str(home), "DATABASE_URL": "", "REDIS_URL": ""}


def measured(command: list[Any], env: dict[str, str], **options: Any) -> Measured:
    start = time.perf_counter()
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, **options) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"The command exited with status {os.waitstatus_to_exitcode(status)}.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measured(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6, json.loads(printed))
