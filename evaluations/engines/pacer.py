"""Holds requests that follow no schedule to the cap on each target."""

from time import perf_counter


class Pacer:
    def __init__(self, max_rate: float | None) -> None:
        self._gap = 1 / max_rate if max_rate else 0.0
        self._next: dict[str, float] = {}

    def delay(self, target: str) -> float:
        """Take the target's next free moment, and give the seconds until then."""
        if not self._gap:
            return 0.0
        now = perf_counter()
        due = max(now, self._next.get(target, now))
        self._next[target] = due + self._gap
        return due - now
