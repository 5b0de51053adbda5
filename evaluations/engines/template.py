"""Turns an arm's template and a query into a request. The query is only ever data."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

import orjson
from yarl import URL

from evaluations.core.spec import ArmSpec

PLACEHOLDER = re.compile(r"\{\{\s*(.*?)\s*\}\}")
SECRET_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
ORIGIN = re.compile(r"https?://[^/?#]*", re.IGNORECASE)
DEFAULT_HEADERS = {"User-Agent": "jointdash", "Accept": "application/json", "Accept-Encoding": "gzip"}
FRAMING_HEADERS = ("content-length", "transfer-encoding")
URL_SYNTAX = "%/:@!$&'()*+,;=?~"


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _placeholders(value: Any) -> list[str]:
    return [name for text in _strings(value) for name in PLACEHOLDER.findall(text)]


def secret_names(arm: ArmSpec) -> set[str]:
    used = _placeholders([arm.url, arm.params, arm.body, arm.headers])
    return {name.removeprefix("secret.") for name in used if name.startswith("secret.")}


def _origin(url: str) -> URL:
    found = ORIGIN.match(url)
    if not found:
        raise ValueError("it must start with http:// or https://")
    if "{{" in found[0]:
        raise ValueError("placeholders belong after the host, so that no query can choose where it is sent")
    origin = URL(found[0])
    if not origin.raw_host or not re.fullmatch(r"[\w.:-]+", origin.raw_host):
        raise ValueError("it needs a host name, as in http://localhost:9200/search")
    if origin.user is not None or origin.password is not None:
        raise ValueError("put the user and password in an Authorization header, as a {{secret.NAME}}")
    return origin


def target(arm: ArmSpec) -> str:
    """The host and port that the arm's load falls on."""
    origin = _origin(arm.url or "")
    return f"{'127.0.0.1' if origin.raw_host in ('localhost', '::1') else origin.raw_host}:{origin.port}"


def template_faults(arm: ArmSpec) -> Iterator[tuple[str, str]]:
    """Each key of the arm that is wrong, with what to do."""
    try:
        _origin(arm.url or "")
    except ValueError as error:
        yield "url", f"this is not a usable address: {error}"
    if "#" in (arm.url or ""):
        yield "url", "nothing after '#' reaches a server. Write %23 for the character itself"
    parts = {"url": arm.url, "params": arm.params, "body": arm.body, "headers": arm.headers}
    for key, part in parts.items():
        for name in _placeholders(part):
            prefix, _, secret = name.partition(".")
            if name not in ("query", "depth") and not (prefix == "secret" and SECRET_NAME.fullmatch(secret)):
                yield (
                    key,
                    f"{{{{{name}}}}} is not a placeholder. Use {{{{query}}}}, {{{{depth}}}} or {{{{secret.NAME}}}}",
                )
    if "query" in _placeholders(arm.headers):
        yield "headers", "a header cannot carry every query faithfully. Put {{query}} in the url, params or body"
    elif "query" not in _placeholders(parts):
        yield "url", 'the query is never sent. Put "{{query}}" in the url, params or body'
    for name, value in arm.headers.items():
        if not HEADER_NAME.fullmatch(name) or not value.isprintable():
            yield "headers", f"'{name}' needs a name without spaces or colons, and a value on one line"
        if name.lower() in FRAMING_HEADERS:
            yield "headers", f"{name} is set for each request. Remove it"


def _escaped(text: str) -> str:
    return quote(text, safe="")


def _escaped_in_path(text: str) -> str:
    return _escaped(text).replace(".", "%2E")


class RequestTemplate:
    def __init__(self, arm: ArmSpec, secrets: Mapping[str, str], depth: int) -> None:
        self._values = {f"secret.{name}": value for name, value in secrets.items()} | {"depth": str(depth)}
        self._depth = depth
        self._body = None if arm.body is None else self._compile(arm.body)
        url = arm.url or ""
        self.origin, self._method = _origin(url), arm.method

        headers = {"Host": self.origin.host_port_subcomponent or "", **DEFAULT_HEADERS}
        if self._body:
            headers["Content-Type"] = "application/json"
        own = {name: "".join(self._pieces(value, str, str)) for name, value in arm.headers.items()}
        headers = {name: value for name, value in headers.items() if name.lower() not in map(str.lower, own)} | own
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in headers.items())

        path, _, query_string = ORIGIN.sub("", url, count=1).partition("?")
        self._path = self._pieces(path or "/", lambda text: quote(text, safe=URL_SYNTAX), _escaped)
        fields = [self._pieces(query_string, lambda text: quote(text, safe=URL_SYNTAX), _escaped)] * bool(query_string)
        for name, values in arm.params.items():
            for value in _strings(values):
                first, *rest = self._pieces(value, _escaped, _escaped)
                fields.append([f"{_escaped(name)}={first}", *rest])
        self._fields = fields

    def render(self, query: str) -> bytes:
        """The whole HTTP/1.1 request."""
        escaped = _escaped(query)
        path = _escaped_in_path(query).join(self._path) if len(self._path) > 1 else self._path[0]
        if self._fields:
            path += "?" + "&".join([escaped.join(pieces) for pieces in self._fields])
        body = orjson.dumps(self._body(query)) if self._body else b""
        length = f"Content-Length: {len(body)}\r\n" if self._method == "POST" else ""
        return f"{self._method} {path} HTTP/1.1\r\n{self._headers}{length}\r\n".encode() + body

    def _pieces(self, text: str, literal: Callable[[str], str], value: Callable[[str], str]) -> list[str]:
        """Fill in all but the query, and return the pieces between which it goes.

        The text is read once, so a query or a secret that holds {{…}} is never expanded.
        """
        pieces = [""]
        for place, part in enumerate(PLACEHOLDER.split(text)):
            if place % 2 == 0:
                pieces[-1] += literal(part)
            elif part == "query":
                pieces.append("")
            else:
                pieces[-1] += value(self._values[part])
        return pieces

    def _compile(self, node: Any) -> Callable[[str], Any]:
        """The query goes into the parsed body, where no quote of its own can end a string."""
        if not _placeholders(node):
            return lambda query: node
        if isinstance(node, dict):
            members = [(key, self._compile(item)) for key, item in node.items()]
            return lambda query: {key: build(query) for key, build in members}
        if isinstance(node, list):
            items = [self._compile(item) for item in node]
            return lambda query: [build(query) for build in items]
        if PLACEHOLDER.split(node) == ["", "depth", ""]:
            return lambda query: self._depth
        pieces = self._pieces(node, str, str)
        return lambda query: query.join(pieces)
