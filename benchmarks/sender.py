"""Does the sender hold 3,000 requests a second on one core? Exits 1 if not."""

import sys

from benchmarks.rig import run_product, server

RATE, SECONDS, SERVER_MS = 3000, 20, 20


def main() -> int:
    with server(SERVER_MS) as url:
        report = run_product(url, rate=RATE, requests=RATE * SECONDS, warmup=RATE)
    row = report["arms"][0]
    print(f"Asked for {RATE:,} a second for {SECONDS} s, against a server that takes {SERVER_MS} ms")
    print(f"  sent {row['rate']:,.0f} a second, {row['error_rate']:.2%} errors")
    print(f"  p50 {row['p50_ms']:.1f} ms, p99 {row['p99_ms']:.1f} ms, p99 send lag {row['send_lag_p99_ms']:.1f} ms")
    print(f"  sender's CPU {report['method']['sender_cpu']:.0%} of one core")
    held = row["rate"] >= 0.99 * RATE and not row["error_rate"] and not row["doubts"]
    print("Target met." if held else "Target missed.")
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
