"""Time `jointdash ingest labels` as a whole process, on files of growing size, each imported twice.

Run it as `python -m benchmarks.imports`. It exits 1 if an import takes 60 s or 500 MB, if the cost of a label grows
with the file, or if the second import adds anything.
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.process import JOINTDASH, Measured, embedded, measured

LIMIT_SECONDS, LIMIT_MB = 60, 500
MOST_GROWTH = 1.5
"""Processor time for each label in the largest file, over that in the next largest. Start-up is taken off both."""
LABELS_A_QUERY, COLLECTION_SIZE = 50, 8_000_000
LINES = {"csv": "q{0},oak desk with {0} drawers,D{1},{2},rater {3}\n", "qrels": "q{0} 0 D{1} {2}\n"}


def write_labels(path: Path, labels: int, layout: str) -> None:
    """The queries take turns, which is the worst order for the database's indexes."""
    rng, queries = random.Random(0), max(labels // LABELS_A_QUERY, 1)
    step = COLLECTION_SIZE // (labels // queries + 1)
    with path.open("w") as file:
        file.write("query_id,query,doc_id,grade,rater\n" if layout == "csv" else "")
        for number in range(labels):
            turn, query = divmod(number, queries)
            file.write(LINES[layout].format(query, turn * step + rng.randrange(step), rng.randrange(4), turn % 5))


def ingest(path: Path, home: Path, into: str) -> Measured:
    return measured([*JOINTDASH, "ingest", "labels", path, "--into", into, "--json"], embedded(home))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 300_000, 1_000_000])
    parser.add_argument("--layout", choices=LINES, default="csv")
    options = parser.parse_args()

    met, costs = True, {"first": [], "again": []}
    with tempfile.TemporaryDirectory() as name:
        path, home = Path(name) / "labels", Path(name) / "home"
        write_labels(path, 1, options.layout)
        ingest(path, home, "makes the database")
        start_up = ingest(path, home, "start-up").cpu_seconds
        for size in sorted(options.sizes):
            write_labels(path, size, options.layout)
            for turn, of_turn in costs.items():
                trial = ingest(path, home, f"{size} labels")
                of_turn.append((trial.cpu_seconds - start_up) / size)
                right = (trial.printed["labels"], trial.printed["new_labels"]) == (size, size if turn == "first" else 0)
                met &= right and trial.seconds < LIMIT_SECONDS and trial.peak_mb < LIMIT_MB
                print(
                    f"{size:>9,} labels, {turn}: {trial.seconds:5.1f} s ({trial.cpu_seconds:.1f} s of processor), "
                    f"peak {trial.peak_mb:.0f} MB{'' if right else ', WRONG COUNTS'}",
                    flush=True,
                )
    growth = max(each[-1] / each[-2:][0] for each in costs.values())
    met &= growth <= MOST_GROWTH
    print(f"Cost of a label, largest file over the next: {growth:.2f}. Target {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
