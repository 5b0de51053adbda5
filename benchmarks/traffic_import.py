"""Time `jointdash ingest traffic` on large logs. Exits 1 if it is too slow, too large or worse than linear. Linux only.

python -m benchmarks.traffic_import [ROWS ...]
"""

import json
import random
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote_plus

from benchmarks.process import JOINTDASH, Measured, embedded, measured

SIZES = [100_000, 300_000, 1_000_000]
MOST_SECONDS, MOST_MEGABYTES, MOST_GROWTH = 60, 500, 1.5
START, WEEK = 1_772_409_600, 7 * 86_400
SYLLABLES = ["ka", "lo", "mi", "ren", "tor", "vé", "sha", "pun", "dri", "os", "bel", "nu", "fa", "gi", "wex", "ya"]
BOT = "Mozilla/5.0 (compatible; Googlebot/2.1)"


class Search(NamedTuple):
    moment: datetime
    query: str
    locale: str
    agent: str


def searches(rows: int) -> Iterator[Search]:
    """A week in which about half the queries are distinct, from 5,000 browsers. One search in 50 is a bot's."""
    draw = random.Random(0)
    words = ["".join(draw.choices(SYLLABLES, k=draw.randint(2, 4))) for _ in range(20_000)]
    popular = [" ".join(draw.choices(words, k=2)) for _ in range(20_000)]
    for row in range(rows):
        query = popular[int(20_000 ** draw.random()) - 1] if row % 2 else " ".join(draw.choices(words, k=3))
        browser = f"Chrome/131.0.{draw.randrange(5000)}.0 Safari/537.36"
        agent = f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) {browser}"
        moment = datetime.fromtimestamp(START + row * WEEK / rows, UTC)
        yield Search(moment, query, draw.choice(["en", "en", "de", "fr"]), BOT if row % 50 == 49 else agent)


def as_csv(search: Search) -> str:
    return f'{search.moment.isoformat()},{search.query},{search.locale},"{search.agent}"\n'


def as_json(search: Search) -> str:
    inner = {"query": search.query, "locale": search.locale}
    return json.dumps({"@timestamp": search.moment.isoformat(), "search": inner, "user_agent": search.agent}) + "\n"


def as_access_log(search: Search) -> str:
    request = f"GET /search?q={quote_plus(search.query)}&locale={search.locale}&page=1 HTTP/1.1"
    return f'192.0.2.7 - - [{search.moment:%d/%b/%Y:%H:%M:%S %z}] "{request}" 200 5120 "-" "{search.agent}"\n'


LAYOUTS = {
    "CSV": ("timestamp,query,locale,user_agent\n", as_csv, "locale"),
    "JSON lines": ("", as_json, "search.locale"),
    "access log": ("", as_access_log, "locale"),
}


def ingest(path: Path, home: Path, *options: str) -> Measured:
    return measured([*JOINTDASH, "ingest", "traffic", path, "--json", *options], embedded(home))


def measure(layout: str, rows: int) -> Measured:
    header, line, extra = LAYOUTS[layout]
    with tempfile.TemporaryDirectory() as name:
        path, home = Path(name) / "log", Path(name) / "home"
        # The first use of a home makes its tables, which is no part of an import.
        path.write_text("query\ndesk\n")
        ingest(path, home)
        with path.open("w", encoding="utf-8") as file:
            file.write(header)
            file.writelines(map(line, searches(rows)))
        size, trial = path.stat().st_size, ingest(path, home, "--extra-field", extra)
    if trial.printed["requests"] != rows - rows // 50:
        sys.exit(f"{layout}: {trial.printed['requests']:,} requests were stored of {rows:,} rows.")
    print(
        f"{layout:<11}{rows:>10,} rows {size / 1e6:4.0f} MB {trial.printed['queries']:>8,} distinct: "
        f"{trial.seconds:5.1f} s, {trial.cpu_seconds:5.1f} s of CPU, peak {trial.peak_mb:4.0f} MB",
        flush=True,
    )
    return trial


def misses(layout: str, sizes: list[int]) -> Iterator[str]:
    results = [measure(layout, rows) for rows in sizes]
    if results[-1].seconds >= MOST_SECONDS or results[-1].peak_mb >= MOST_MEGABYTES:
        yield f"{layout} is over {MOST_SECONDS} s or {MOST_MEGABYTES} MB."
    if len(sizes) >= 3:
        # The cost of each further row, so that the fixed cost of starting does not hide a curve.
        early, late = (
            (results[n].cpu_seconds - results[n - 1].cpu_seconds) / (sizes[n] - sizes[n - 1]) for n in (1, -1)
        )
        print(f"{layout:<11}a further row takes {early * 1e6:.1f} µs at first, and {late * 1e6:.1f} µs at last")
        if late > MOST_GROWTH * early:
            yield f"{layout} grows faster than linearly."


def main() -> None:
    sizes = sorted({int(rows) for rows in sys.argv[1:]}) or SIZES
    if missed := [miss for layout in LAYOUTS for miss in misses(layout, sizes)]:
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
