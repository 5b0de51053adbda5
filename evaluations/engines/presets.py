"""What is known of each search engine. docs/engines.md has the same in a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import parse_qs

from evaluations.core.placeholders import strings
from evaluations.core.spec import ArmSpec, ResponseSpec
from evaluations.engines import partial
from evaluations.engines.partial import Signs, at


@dataclass(frozen=True)
class Preset:
    title: str
    example: dict[str, Any]
    """The keys of an arm to start from."""
    response: dict[str, Any]
    method: Literal["GET", "POST"] = "GET"
    """For an arm with no body. One with a body is a POST."""
    signs: Callable[[dict[str, Any]], Signs] = partial.nothing
    acceptable: tuple[str, ...] = ()
    """The signs that an arm may cause on purpose."""
    fill_in: Callable[[dict[str, Any]], None] | None = None
    """Puts the hits where the mapping looks, in an answer of another shape."""
    key_header: tuple[str, str] | None = None
    """The header for an API key, and what comes before the key in it."""
    params: dict[str, str] = field(default_factory=dict)
    body: dict[str, Any] = field(default_factory=dict)
    """Like `params`, added to each request unless the arm sets the same name."""


def _typesense_hits(answer: dict[str, Any]) -> None:
    match answer.get("results"):
        case [dict() as only]:
            answer |= only
    if "hits" not in answer and "grouped_hits" in answer:
        answer["hits"] = [hit for group in answer["grouped_hits"] for hit in at(group, "hits")]


def _vespa_hits(answer: dict[str, Any]) -> None:
    if at(answer, "root", "fields", "totalCount") == 0:
        answer["root"].setdefault("children", [])


def _elasticsearch(title: str) -> Preset:
    return Preset(
        title,
        example={
            "url": "http://localhost:9200/products/_search",
            "method": "POST",
            "body": {
                "size": "{{depth}}",
                "_source": ["title"],
                "query": {"multi_match": {"query": "{{query}}", "fields": ["title^2", "description"]}},
            },
            "response": {"title": "_source.title"},
        },
        response={"hits": "hits.hits", "id": "_id", "server_ms": "took"},
        method="POST",
        signs=partial.elasticsearch,
        acceptable=("timed_out", "terminated_early", "_clusters.skipped"),
        key_header=("Authorization", "ApiKey "),
    )


PRESETS: dict[str, Preset] = {
    "http": Preset(
        "Any HTTP service",
        example={
            "url": "http://localhost:8080/search",
            "method": "GET",
            "params": {"q": "{{query}}", "size": "{{depth}}"},
            "response": {"title": "title"},
        },
        response={"hits": "hits", "id": "id"},
    ),
    "elasticsearch": _elasticsearch("Elasticsearch"),
    "opensearch": _elasticsearch("OpenSearch"),
    "solr": Preset(
        "Solr",
        example={
            "url": "http://localhost:8983/solr/products/select",
            "method": "GET",
            "params": {
                "q": "{{query}}",
                "defType": "edismax",
                "qf": "title^2 description",
                "fl": "id,title",
                "rows": "{{depth}}",
            },
            "response": {"title": "title"},
        },
        response={"hits": "response.docs", "id": "id", "server_ms": "responseHeader.QTime"},
        signs=partial.solr,
        acceptable=("partialResults", "segmentTerminatedEarly"),
    ),
    "typesense": Preset(
        "Typesense",
        example={
            "url": "http://localhost:8108/collections/products/documents/search",
            "method": "GET",
            "params": {"q": "{{query}}", "query_by": "title,description", "per_page": "{{depth}}"},
            "response": {"title": "document.title"},
        },
        response={"hits": "hits", "id": "document.id", "server_ms": "search_time_ms"},
        signs=partial.typesense,
        acceptable=("search_cutoff",),
        fill_in=_typesense_hits,
        key_header=("X-TYPESENSE-API-KEY", ""),
        params={"enable_analytics": "false"},
    ),
    "meilisearch": Preset(
        "Meilisearch",
        example={
            "url": "http://localhost:7700/indexes/products/search",
            "method": "POST",
            "body": {"q": "{{query}}", "limit": "{{depth}}"},
            "response": {"title": "title"},
        },
        response={"hits": "hits", "id": "id", "server_ms": "processingTimeMs", "time_budget_ms": 1500},
        signs=partial.meilisearch,
        acceptable=("skipped",),
        key_header=("Authorization", "Bearer "),
    ),
    "vespa": Preset(
        "Vespa",
        example={
            "url": "http://localhost:8080/search/",
            "method": "GET",
            "params": {"yql": "select * from sources * where userQuery()", "query": "{{query}}", "hits": "{{depth}}"},
            "response": {"title": "fields.title"},
        },
        response={"hits": "root.children", "id": "fields.id", "server_seconds": "timing.searchtime"},
        signs=partial.vespa,
        acceptable=partial.VESPA_DEGRADED,
        fill_in=_vespa_hits,
        key_header=("Authorization", "Bearer "),
        params={"presentation.timing": "true"},
    ),
    "algolia": Preset(
        "Algolia",
        example={
            "url": "https://APP_ID-dsn.algolia.net/1/indexes/products/query",
            "method": "POST",
            "headers": {"x-algolia-application-id": "APP_ID"},
            "body": {"query": "{{query}}", "hitsPerPage": "{{depth}}"},
            "response": {"title": "name"},
        },
        response={"hits": "hits", "id": "objectID", "server_ms": "processingTimeMS"},
        method="POST",
        signs=partial.algolia,
        acceptable=("exhaustive.typo", "exhaustive.rulesMatch"),
        key_header=("x-algolia-api-key", ""),
        # Otherwise the replay enters the team's analytics, and a live A/B test may serve it from another index.
        body={"analytics": False, "enableABTest": False, "percentileComputation": False},
    ),
    "qdrant": Preset(
        "Qdrant",
        example={
            "url": "http://localhost:6333/collections/products/points/query",
            "method": "POST",
            "body": {
                "query": {"text": "{{query}}", "model": "qdrant/bm25"},
                "using": "bm25",
                "limit": "{{depth}}",
                "with_payload": True,
            },
            "response": {"title": "payload.title"},
        },
        response={"hits": "result.points", "id": "id", "server_seconds": "time"},
        method="POST",
        key_header=("api-key", ""),
    ),
}


def effective_method(arm: ArmSpec) -> str:
    return arm.method or ("POST" if arm.body is not None else PRESETS[arm.engine].method)


def effective_response(arm: ArmSpec) -> ResponseSpec:
    own, filled = arm.response, dict(PRESETS[arm.engine].response)
    if own.server_ms is not None or own.server_seconds is not None:
        filled |= {"server_ms": None, "server_seconds": None}
    return own.model_copy(update={key: value for key, value in filled.items() if getattr(own, key) is None})


def effective(arm: ArmSpec) -> ArmSpec:
    """The arm as it is sent and read, with its preset filled in. Never store this: it would outlive its engine."""
    preset, own = PRESETS[arm.engine], parameters(arm)
    body = arm.body
    if isinstance(body, dict):
        body = body | {name: value for name, value in preset.body.items() if name not in body}
    params = arm.params | {name: value for name, value in preset.params.items() if name not in own}
    return arm.model_copy(
        update={"method": effective_method(arm), "response": effective_response(arm), "params": params, "body": body}
    )


def parameters(arm: ArmSpec) -> dict[str, Any]:
    """What the arm sets by name: in its url, its params, its body, or the `params` of its body."""
    body = arm.body if isinstance(arm.body, dict) else {}
    within = body.get("params")
    in_url = parse_qs((arm.url or "").partition("?")[2], keep_blank_values=True)
    return body | (within if isinstance(within, dict) else {}) | in_url | arm.params


def preset_faults(arm: ArmSpec) -> Iterator[tuple[str, str]]:
    preset, own = PRESETS[arm.engine], parameters(arm)
    for name in arm.response.accept:
        if name not in preset.acceptable:
            choices = ", ".join(preset.acceptable) or "none"
            yield "response", f"'{name}' is not a sign that can be accepted. This engine has {choices}"
    if arm.response.time_budget_ms and not _has_time(effective_response(arm)):
        yield "response", "time_budget_ms needs the engine's own time. Add server_ms"
    if arm.engine == "solr":
        omits = own.get("omitHeader", False)
        if omits is True or any(value.lower() not in ("false", "off", "no") for value in strings(omits)):
            yield "params", "omitHeader hides Solr's only sign of a partial answer. Remove it"
    kept = ",".join(strings(own.get("filter_path")))
    if kept and preset.signs is partial.elasticsearch and not ("timed_out" in kept and "_shards" in kept):
        yield "params", "filter_path hides the signs of a partial answer. Add timed_out and _shards to it"


def _has_time(response: ResponseSpec) -> bool:
    return bool(response.server_ms or response.server_seconds)
