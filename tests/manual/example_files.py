"""The files that the manual names without showing, and a search service that knows their queries."""

import gzip
import json

from aiohttp import web

QUERIES = [f"{wood} {thing}" for wood in ("oak", "pine", "teak") for thing in ("desk", "shelf", "bed", "chair")]
GRADES = {"D-007": 3, "D-112": 1, "D-300": 0}
FIRST_STAGE, RERANKED = ["D-112", "D-007", "D-300"], list(GRADES)


async def search(request):
    ids = RERANKED if "rerank" in request.query else FIRST_STAGE
    return web.json_response({"results": [{"sku": each, "name": f"Product {each}"} for each in ids]})


def _lines(*lines):
    return "".join(f"{line}\n" for line in lines).encode()


def _ranking(ids):
    hits = [(query, rank, each) for query in range(len(QUERIES)) for rank, each in enumerate(ids, 1)]
    return _lines(*(f"{query} Q0 {each} {rank} {10 - rank} system" for query, rank, each in hits))


def _visit(second, query):
    request = f"GET /search?q={query.replace(' ', '+')}&locale=en HTTP/1.1"
    return f'192.0.2.1 - - [02/Mar/2026:09:15:{second:02} +0000] "{request}" 200 512 "-" "Mozilla/5.0"'


_LABELS = [(query, *label) for query in QUERIES for label in GRADES.items()]
FILES = {
    "labels.csv": _lines("query,doc_id,grade", *(f"{query},{doc},{grade}" for query, doc, grade in _LABELS)),
    "ratings.csv": _lines(
        "query,doc_id,grade,rater",
        *(f"{query},{doc},{grade},{rater}" for query, doc, grade in _LABELS for rater in ("first", "second")),
    ),
    "queries.csv": _lines("query", *QUERIES),
    "traffic.csv": _lines("query", *QUERIES * 5),
    "access.log.gz": gzip.compress(_lines(*(_visit(*each) for each in enumerate(QUERIES)))),
    "corpus.jsonl": _lines(*(json.dumps({"_id": each, "title": "A desk", "text": "Of oak."}) for each in GRADES)),
    "qrels.txt": _lines(*(f"{QUERIES.index(query)} 0 {doc} {grade}" for query, doc, grade in _LABELS)),
    "a.run": _ranking(FIRST_STAGE),
    "b.run": _ranking(RERANKED),
    "searches.csv": _lines(
        "user_id,arm,timestamp,query,clicked,zero_results,latency_ms",
        *(
            f"u{user},{'AB'[user % 2]},2026-03-0{2 + user % 7}T09:00:00Z,oak desk,{int(user % 5 <= user % 2)},0,200"
            for user in range(1000)
        ),
    ),
}
