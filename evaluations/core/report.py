"""The report: the one object that the page, the API and the command line all render.

Reports are stored as JSON and must open in every later release, so a field added here needs a default.
"""

from typing import Literal

from pydantic import BaseModel

from evaluations.core.columns import SERVING_COLUMNS
from evaluations.core.limits import Limit
from evaluations.core.spec import GateSpec, LoadSpec

Status = Literal["queued", "running", "finished", "failed", "cancelled", "interrupted"]
Interval = tuple[float, float]


class Notice(BaseModel):
    code: str
    message: str


class Summary(BaseModel):
    queries: int
    mean: float
    traffic_weighted_mean: float | None
    p25: float
    p50: float
    zero_rate: float
    perfect_rate: float


class Comparison(BaseModel):
    delta: float
    interval: Interval | None
    p_value: float | None
    adjusted_p_value: float | None = None
    wins: int
    ties: int
    losses: int


class CostParts(BaseModel):
    """Dollars per 1k queries."""

    queries: float
    pairs: float | None
    replicas: float | None

    @property
    def total(self) -> float | None:
        if self.pairs is None or self.replicas is None:
            return None
        return self.queries + self.pairs + self.replicas


class Stage(BaseModel):
    p50_ms: float
    p95_ms: float


class Window(BaseModel):
    """Latency over one part of the replayed traffic."""

    requests: int
    rate: float | None
    concurrency: float | None
    error_rate: float
    p50_ms: float
    p95_ms: float
    p99_ms: float


class CapacityStep(Window):
    offered_rate: float
    doubts: dict[str, str] = {}
    missed: list[str] = []


class Capacity(BaseModel):
    steps: list[CapacityStep]
    rate: float | None = None
    """The highest rate up to which every step was within the limits."""
    missed_at: float | None = None
    """The first rate that was too much, if the sweep found one."""


class Breakdown(BaseModel):
    """Mean milliseconds. The stages, the send lag and the unexplained part add up to the total."""

    requests: int
    total_ms: float
    stages: dict[str, float]
    send_lag_ms: float
    unexplained_ms: float | None
    """Unknown where the stages overlap."""


class UnderLoad(BaseModel):
    """nDCG@10 of the timed answers to judged queries, and of the same queries asked one at a time."""

    requests: int
    queries: int
    mean: float
    idle_mean: float
    delta: float
    interval: Interval | None
    worse: bool


class Failure(BaseModel):
    job: str
    reason: str
    count: int


class ClassRow(BaseModel):
    name: str
    share: float
    queries: int
    objective: float | None = None
    delta: float | None = None
    interval: Interval | None = None
    requests: int | None = None
    p95_ms: float | None = None
    p95_interval_ms: Interval | None = None

    @property
    def delta_could_be_chance(self) -> bool:
        return bool(self.delta) and (self.interval is None or self.interval[0] <= 0 <= self.interval[1])

    @property
    def p95_is_rough(self) -> bool:
        if self.p95_ms is None:
            return False
        return self.p95_interval_ms is None or any(
            abs(end - self.p95_ms) > self.p95_ms / 4 for end in self.p95_interval_ms
        )


class ArmRow(BaseModel):
    name: str
    description: str = ""
    live: bool = True
    eligible: bool = False
    missed: list[str] = []
    close_calls: list[str] = []
    reasons: list[str] = []
    """Why the arm is out, in words."""
    stopped: bool = False
    failures: list[Failure] = []

    metrics: dict[str, float | None] = {}
    objective: Summary | None = None
    vs_baseline: Comparison | None = None
    p_values: dict[str, float] = {}
    """Against each other arm, uncorrected, so that any limits can be decided without the per-query scores."""
    quality_error_rate: float | None = None
    ids_do_not_match: bool = False

    requests: int | None = None
    tested_requests: int | None = None
    """Those behind the percentiles: fewer than `requests` for a busy hour or a shared cache."""
    rate: float | None = None
    concurrency: float | None = None
    error_rate: float | None = None
    p50_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None
    p50_interval_ms: Interval | None = None
    p95_interval_ms: Interval | None = None
    p99_interval_ms: Interval | None = None
    doubts: dict[str, str] = {}
    """Columns whose figure cannot be held against a limit, each with the reason."""
    windows: dict[str, Window] = {}
    stages: dict[str, Stage] = {}
    breakdown: dict[str, Breakdown] = {}
    """For `all` the requests, and for the `slowest` 5%."""
    send_lag_p99_ms: float | None = None
    sender_cpu: float | None = None
    under_load: UnderLoad | None = None
    capacity: Capacity | None = None

    pairs_per_query: float | None = None
    usd_per_1k: float | None = None
    cost_parts: CostParts | None = None
    classes: list[ClassRow] = []

    @property
    def failed(self) -> bool:
        return self.stopped or self.value("error_rate") == 1

    def value(self, name: str) -> float | None:
        """The figure that a limit on this column tests."""
        if name == "error_rate":
            # The limit holds for each job that ran.
            return max((rate for rate in (self.error_rate, self.quality_error_rate) if rate is not None), default=None)
        return getattr(self, name) if name in SERVING_COLUMNS else self.metrics.get(name)

    def interval(self, name: str) -> Interval | None:
        return {"p50_ms": self.p50_interval_ms, "p95_ms": self.p95_interval_ms, "p99_ms": self.p99_interval_ms}.get(
            name
        )


class Method(BaseModel):
    """The conventions behind the figures."""

    gain: str
    relevant_from: float
    queries: int
    unlabelled_queries: int
    label_source: str
    depth: int
    shares_from: Literal["traffic", "judged_set"]
    monthly_queries: int | None = None
    load: LoadSpec | None = None
    repeated_share: float | None = None
    mean_rate: float | None = None
    busy_hour_rate: float | None = None
    """Both are what `monthly_queries` implies, in requests a second."""
    shared_cache_saving: float | None = None
    provisional: str | None = None
    """Why the load does not stand for real traffic, if it does not."""

    @property
    def real_rate(self) -> tuple[float, str] | None:
        """The heaviest load that production is known to have, and its name."""
        if self.busy_hour_rate:
            return self.busy_hour_rate, "busy hour"
        return (self.mean_rate, "mean rate") if self.mean_rate else None


class Report(BaseModel):
    version: int = 1
    run: int | None = None
    experiment: str
    description: str = ""
    status: Status
    verdict: str = ""
    verdict_notes: list[str] = []
    winner: str | None = None
    too_close: list[str] = []
    """Eligible arms that cannot be told from the winner."""
    gate: Literal["pass", "fail"] | None = None
    gate_rule: GateSpec | None = None
    gate_reasons: list[str] = []
    baseline: str
    objective: str
    limits: dict[str, Limit] = {}
    declared_limits: dict[str, Limit] = {}
    method: Method
    warnings: list[Notice] = []
    arms: list[ArmRow]

    @property
    def slo_ms(self) -> float | None:
        return self.limits["p95_ms"].max if "p95_ms" in self.limits else None

    def arm(self, name: str) -> ArmRow:
        return next(row for row in self.arms if row.name == name)
