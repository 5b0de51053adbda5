"""An experiment's settings: what the experiment file holds, and what a run freezes."""

import math
import re
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from evaluations.core.columns import SERVING_COLUMNS, Column, OwnColumn, column, is_class_loss
from evaluations.core.content import MAX_FIELDS
from evaluations.core.limits import Limit
from evaluations.core.measures import DEFAULT_MEASURES, parse_measure
from evaluations.core.patterns import holds
from evaluations.core.placeholders import is_a_secret, names_after

MAX_ARMS = 50
MAX_OWN_COLUMNS = 20
MAX_REQUESTS = 5_000_000
DEFAULT_ERROR_LIMIT = Limit(max=0.01)
ADDRESS_KEYS = frozenset(
    {"objective", "weighting", "baseline", "monthly_queries", "hosted_usd_per_1k"}
    | {"arm", "measure", "order", "outcome", "class", "q", "page", "points", "route", "one", "other"}
    # In a template, a dict's key of this name would hide its method.
    | {"items"}
    | {"rescore", "score_bar", "change_bar", "limit_on", "limit_at", "format"}
    | {"usd_per_1k_queries", "usd_per_1k_pairs", "usd_per_replica_hour", "pairs_per_second", "planned_utilisation"}
)


def _printable(name: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f]", name):
        raise ValueError("a name must be one line with no control characters")
    return name


def _own_so_far(info: ValidationInfo) -> list[OwnColumn]:
    return [each.as_own() for each in (info.data or {}).get("columns", [])]


def _column_name(name: str, info: ValidationInfo) -> str:
    return column(name, _own_so_far(info)).name


def _objective_name(name: str, info: ValidationInfo) -> str:
    own = [each.name for each in _own_so_far(info)]
    return name.lower() if name.lower() in own else parse_measure(name).name


def is_free_column_name(name: str) -> bool:
    """A column's name is also a key in a report's address, so it must be none of the others."""
    try:
        column(name)
    except ValueError:
        return re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name) is not None and name not in ADDRESS_KEYS
    return False


Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100), AfterValidator(_printable)
]
MeasureName = Annotated[str, AfterValidator(lambda name: parse_measure(name).name)]
ColumnName = Annotated[str, AfterValidator(_column_name)]
ObjectiveName = Annotated[str, AfterValidator(_objective_name)]
Weighting = Literal["plain", "traffic"]
Price = Annotated[float, Field(ge=0, le=1e9)]
Lower = BeforeValidator(lambda given: given.lower() if isinstance(given, str) else given)
Upper = BeforeValidator(lambda given: given.upper() if isinstance(given, str) else given)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ResponseSpec(Settings):
    """JMESPath expressions. `id`, `title`, `text`, `picture` and `fields` are read within a hit.

    None leaves a key to the engine's preset. A preset's values are never stored here: see `engines.presets.effective`.
    """

    hits: str | None = None
    id: str | None = None
    title: str | None = None
    text: str | None = None
    picture: str | None = None
    fields: dict[Name, str] = Field(default={}, max_length=MAX_FIELDS)
    pairs: str | None = None
    pairs_header: str | None = None
    server_ms: str | None = None
    server_seconds: str | None = None
    expect: str | None = None
    accept: list[str] = []
    """The engine's signs of a partial answer that this arm causes on purpose."""
    time_budget_ms: float | None = Field(default=None, ge=0)
    columns: dict[Annotated[str, Lower], str] = {}


def _from_a_secret(text: str) -> str:
    if not is_a_secret(text):
        raise ValueError('store this as a secret and write "{{secret.NAME}}" here, so that no page or export shows it')
    return text


FromSecret = Annotated[str, AfterValidator(_from_a_secret)]


class AuthSpec(Settings):
    """One of three: `user` with `password`, `bearer`, or `api_key`."""

    user: str | None = None
    password: FromSecret | None = None
    bearer: FromSecret | None = None
    api_key: FromSecret | None = None
    header: str | None = None
    """Where the API key goes, if not in the engine's own header."""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        given = {key for key, value in self if value is not None}
        if given not in ({"user", "password"}, {"bearer"}, {"api_key"}, {"api_key", "header"}):
            raise ValueError("give one of: 'user' and 'password'; 'bearer'; or 'api_key', with or without 'header'")
        return self


class TlsSpec(Settings):
    """PEM text, or a secret that holds it. Never a file's name: workers share no disk, and theirs is not the user's."""

    ca: str | None = None
    certificate: str | None = None
    key: FromSecret | None = None

    @model_validator(mode="after")
    def _has_both_halves(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("a client certificate needs both 'certificate' and 'key'")
        return self


class CostSpec(Settings):
    usd_per_1k_queries: Price = 0
    usd_per_1k_pairs: Price = 0
    pairs_step: int = Field(default=1, ge=1)
    usd_per_replica_hour: Price = 0
    replicas: float = Field(default=1, ge=0, le=1e6)
    pairs_per_second: float | None = Field(default=None, ge=1e-3, le=1e9)
    planned_utilisation: float = Field(default=0.6, ge=0.01, le=1)


class ColumnSpec(Settings):
    """A number of the team's own for each query: from `file`, or from each arm's `response.columns`."""

    name: Annotated[str, Lower]
    label: Name | None = None
    better: Annotated[Literal["higher", "lower"], Lower]
    file: str | None = None

    @field_validator("name")
    @classmethod
    def _is_free(cls, name: str) -> str:
        if not is_free_column_name(name):
            raise ValueError(
                f"'{name}' cannot name a column. Use up to 40 letters, digits and underscores, starting with a letter, "
                "and no name that a report already uses; 'label' takes any words"
            )
        return name

    def as_own(self) -> OwnColumn:
        return OwnColumn(name=self.name, label=self.label or self.name, better=self.better)


Engine = Literal[
    "http", "elasticsearch", "opensearch", "solr", "typesense", "meilisearch", "vespa", "algolia", "qdrant"
]


class ArmSpec(Settings):
    name: Name
    description: str = ""
    engine: Annotated[Engine, Lower] = "http"
    url: str | None = None
    method: Annotated[Literal["GET", "POST"], Upper] | None = None
    params: dict[str, str | list[str]] = {}
    body: Any = None
    headers: dict[str, str] = {}
    auth: AuthSpec | None = None
    tls: TlsSpec | None = None
    response: ResponseSpec = ResponseSpec()
    rankings: str | None = None
    cost: CostSpec | None = None

    @field_validator("method", "response")
    @classmethod
    def _without_plain_defaults(cls, given: Any, info: ValidationInfo) -> Any:
        """With no preset they change nothing, and they would override the preset of an engine chosen later."""
        if info.data.get("engine") != "http":
            return given
        if isinstance(given, ResponseSpec):
            return given.model_copy(update={key: None for key in ("hits", "id") if getattr(given, key) == key})
        return None if given == "GET" else given

    @model_validator(mode="after")
    def _is_live_or_a_file(self) -> Self:
        if (self.url is None) == (self.rankings is None):
            raise ValueError("give either 'url', for a search endpoint, or 'rankings', for a ranking file")
        if self.body is not None and self.method != "POST" and (self.method or self.engine == "http"):
            raise ValueError("'body' is sent only with 'method: POST'")
        return self

    @property
    def row_names(self) -> set[str]:
        return names_after("row.", [self.url, self.params, self.body, self.headers])


class JudgedSetSpec(Settings):
    stored: str | None = None
    labels: str | None = None
    queries: str | None = None
    grades: dict[str, float] | Literal["as-is"] | None = None
    query_path: str | None = None
    only: dict[Literal["locale", "split", "version"], str] = {}
    source: Annotated[Literal["import", "clicks", "model"], Lower] = "import"
    without: list[Annotated[Literal["clicks", "model"], Lower]] = []

    @model_validator(mode="after")
    def _has_queries(self) -> Self:
        has_files = self.labels is not None or self.queries is not None
        if self.stored is None and not has_files:
            raise ValueError("give 'labels', or 'queries' alone to rate their results in the browser")
        if self.stored is not None and has_files:
            raise ValueError("give either 'stored', for a set that the project has, or files")
        return self


FieldName = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500), AfterValidator(_printable)]


class ExcludeRule(Settings):
    """Leaves out the requests whose field has this value, or holds this pattern. Letter case does not count."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    field: FieldName = Field(min_length=1)
    equals: str | None = Field(default=None, max_length=2000)
    matches: str | None = Field(default=None, min_length=1, max_length=2000)

    @model_validator(mode="after")
    def _has_one_test(self) -> Self:
        if (self.equals is None) == (self.matches is None):
            raise ValueError("give either 'equals', for a value, or 'matches', for a regular expression")
        try:
            re.compile(self.matches or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"'{self.matches}' is not a regular expression: {error}") from None
        return self

    def __str__(self) -> str:
        return f"{self.field} matches '{self.matches}'" if self.matches else f"{self.field} equals '{self.equals}'"

    def applies_to(self, value: str) -> bool:
        if self.matches:
            return holds(value, self.matches)
        return value.casefold() == (self.equals or "").strip().casefold()


class TrafficMapping(Settings):
    """How to read a traffic log. What is None is proposed from the file, and "" says that there is no such field."""

    query_field: FieldName | None = None
    timestamp_field: FieldName | None = None
    date_field: FieldName | None = None
    class_field: FieldName | None = None
    count_field: FieldName | None = None
    url_field: FieldName | None = None
    path_field: FieldName | None = None
    status_field: FieldName | None = None
    agent_field: FieldName | None = None
    search_path: FieldName | None = None
    extra_fields: list[FieldName] = Field(default=[], max_length=50)
    time_zone: FieldName | None = None
    date_order: Annotated[Literal["day_first", "month_first"] | None, Lower] = None
    keep_bots: bool = False
    keep_failed: bool = False
    skip_unreadable: bool = False
    exclude: list[ExcludeRule] = Field(default=[], max_length=50)

    @field_validator("time_zone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        try:
            return ZoneInfo(name).key if name else None
        except (KeyError, ValueError, OSError):
            raise ValueError(f"'{name}' is not a time zone. Name one such as Europe/Berlin") from None


class TrafficSpec(TrafficMapping):
    stored: str | None = None
    log: str | None = None
    monthly_queries: int | None = Field(default=None, gt=0)
    confirmed: bool = False

    @model_validator(mode="after")
    def _has_one_log(self) -> Self:
        if self.stored and self.log:
            raise ValueError("give either 'stored', for a log that the project has, or 'log', for a file")
        if not self.log and (given := self.mapping.model_dump(exclude_defaults=True)):
            raise ValueError(f"'{next(iter(given))}' says how to read a file, so it needs 'log'. Remove it")
        return self

    @property
    def mapping(self) -> TrafficMapping:
        return TrafficMapping(**{key: getattr(self, key) for key in TrafficMapping.model_fields})

    @property
    def has_log(self) -> bool:
        return bool(self.stored or self.log)


class ClassRule(Settings):
    """Gives its class to a query that has none and meets every condition."""

    name: Name
    matches: str | None = Field(default=None, max_length=2000)
    min_words: int = Field(default=0, ge=0)
    max_words: int | None = Field(default=None, ge=1)

    @field_validator("matches")
    @classmethod
    def _is_a_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"this is not a regular expression: {error}") from None
        return pattern

    def applies_to(self, text: str) -> bool:
        words = len(text.split())
        fits = self.min_words <= words <= (self.max_words or words)
        return fits and (self.matches is None or holds(text, self.matches))


class LoadSpec(Settings):
    mode: Annotated[Literal["rate", "replay", "concurrency"], Lower] = "rate"
    rate: float = Field(default=10, gt=0, le=100_000)
    concurrency: int = Field(default=10, ge=1, le=10_000)
    window: Annotated[Literal["all", "busy_hour", "curve"], Lower] = "curve"
    scale: float = Field(default=1, gt=0, le=1e6)
    requests: int = Field(default=1000, ge=1, le=MAX_REQUESTS)
    warmup: int = Field(default=50, ge=0, le=100_000)
    interleave: Annotated[Literal["blocks", "mirror", "split"], Lower] = "blocks"
    block_seconds: float | None = Field(default=None, ge=0.05)
    timeout_ms: float = Field(default=5000, ge=1, le=600_000)
    max_minutes: float = Field(default=60, gt=0, le=60 * 24 * 31)
    max_in_flight: int = Field(default=1000, ge=1, le=10_000)
    max_rate: float | None = Field(default=None, gt=0)
    workers: int = Field(default=1, ge=1, le=64)
    slo_window: Annotated[Literal["busy_hour", "all"], Lower] = "busy_hour"
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _every_worker_has_a_share(self) -> Self:
        if self.workers > min(self.max_in_flight, self.concurrency if self.mode == "concurrency" else self.workers):
            raise ValueError("the workers share max_in_flight and concurrency, so neither can be under workers")
        return self


class QualitySpec(Settings):
    rate: float | None = Field(default=None, ge=0.01, le=100_000)
    batch_size: int = Field(default=1, ge=1, le=50)


class CapacitySpec(Settings):
    rates: Annotated[
        list[Annotated[float, Field(gt=0, le=100_000)]], AfterValidator(lambda rates: sorted(set(rates)))
    ] = Field(min_length=1, max_length=50)
    seconds: float = Field(default=30, ge=0.5)


class GateSpec(Settings):
    arm: Name
    run: int | None = Field(default=None, ge=1, lt=2**63)
    run_arm: Name | None = None
    max_drop: float = Field(default=0, ge=0)
    max_class_drop: float | None = Field(default=None, ge=0)
    max_p95_rise: float | None = Field(default=None, ge=0)
    max_class_p95_rise: float | None = Field(default=None, ge=0)
    max_cost_rise: float | None = Field(default=None, ge=0)
    min_class_queries: int = Field(default=5, ge=1)
    min_shared: float = Field(default=0.8, gt=0, le=1)

    @field_validator("max_p95_rise", "max_class_p95_rise", "max_cost_rise")
    @classmethod
    def _is_a_share(cls, rise: float | None) -> float | None:
        if rise is not None and rise >= 5:
            raise ValueError("a rise is a share of the figure before, under 5, so 10% is 0.1")
        return rise

    @model_validator(mode="after")
    def _arm_has_its_run(self) -> Self:
        if self.run_arm and not self.run:
            raise ValueError("'run_arm' names an arm of a pinned run. Give that run's number under 'run'")
        return self

    @property
    def checks_latency(self) -> bool:
        return self.max_p95_rise is not None or self.max_class_p95_rise is not None


JobKind = Literal["quality", "latency"]


class ExperimentSpec(Settings):
    name: Name
    description: str = ""
    jobs: list[Annotated[JobKind, Lower]] = Field(default=["quality", "latency"], min_length=1)
    depth: int = Field(default=100, ge=1, le=10_000)
    judged_set: JudgedSetSpec
    traffic: TrafficSpec = TrafficSpec()
    quality: QualitySpec = QualitySpec()
    load: LoadSpec = LoadSpec()
    capacity: CapacitySpec | None = None
    classes: list[ClassRule] = Field(default=[], max_length=200)
    # Before the objective and the constraints, which may name one of them.
    columns: list[ColumnSpec] = Field(default=[], max_length=MAX_OWN_COLUMNS)
    objective: ObjectiveName = "ndcg@10"
    weighting: Annotated[Weighting, Lower] = "plain"
    metrics: list[MeasureName] = Field(default=[], max_length=50)
    gain: Annotated[Literal["linear", "exponential"], Lower] = "linear"
    relevant_from: float = Field(default=1, gt=0)
    constraints: dict[ColumnName, Limit] = {}
    baseline: Name | None = None
    gate: GateSpec | None = None
    hosted_usd_per_1k: Price | None = None
    arms: list[ArmSpec] = Field(min_length=1, max_length=MAX_ARMS)

    @field_validator("arms", "columns")
    @classmethod
    def _names_differ(cls, named: list[Any], info: ValidationInfo) -> list[Any]:
        names = [each.name for each in named]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two {info.field_name} are named '{name}'. Give each its own name")
        return named

    def column(self, name: str) -> Column:
        return column(name, [each.as_own() for each in self.columns], self.objective)

    @property
    def baseline_name(self) -> str:
        return self.baseline or self.arms[0].name

    @property
    def live_arms(self) -> list[ArmSpec]:
        return [arm for arm in self.arms if arm.url]

    @property
    def row_names(self) -> set[str]:
        return {name for arm in self.live_arms for name in arm.row_names}

    @property
    def sends_load(self) -> bool:
        return "latency" in self.jobs and bool(self.live_arms)

    @property
    def sweep(self) -> list[LoadSpec]:
        """The load of each step of the capacity sweep. Every arm gets the whole rate, in one unbroken stretch."""
        if not self.capacity or not self.sends_load:
            return []
        same = {"mode": "rate", "interleave": "mirror" if self.load.interleave == "mirror" else "blocks"}
        return [
            self.load.model_copy(
                update=same
                | {"rate": rate, "requests": math.ceil(rate * self.capacity.seconds), "seed": self.load.seed + step}
                | ({"warmup": 0} if step > 1 else {})
            )
            for step, rate in enumerate(self.capacity.rates, start=1)
        ]

    @property
    def measures(self) -> list[str]:
        others = {*SERVING_COLUMNS, *(each.name for each in self.columns)}
        named = dict.fromkeys([*DEFAULT_MEASURES, self.objective, *self.metrics, *self.constraints])
        return [name for name in named if name not in others and not is_class_loss(name)]

    @property
    def limits(self) -> dict[str, Limit]:
        limits = dict(self.constraints)
        if self.live_arms:
            limits.setdefault("error_rate", DEFAULT_ERROR_LIMIT)
        return {name: limit for name, limit in limits.items() if limit.bounds}
