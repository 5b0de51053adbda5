"""Many raters at once, over HTTP, against a real server."""

import http.client
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit
from uuid import uuid4

SET_UP = """
import json
from django.test import Client
from evaluations.models import Document, JudgedSet, Query
from evaluations.services.label_rows import store_labels
from evaluations.services.members import set_role
from evaluations.services.projects import ensure_project
from evaluations.services.rating_tasks import ask_people

project = ensure_project("default")
judged_set = JudgedSet.objects.create(project=project, name="crowd", published=True, raters_per_pair=2)
queries = Query.objects.bulk_create(Query(judged_set=judged_set, text=f"query {{n}}") for n in range({queries}))
labels = ((query.pk, f"d{{n}}", n % 4, "", "") for query in queries for n in range(100))
store_labels(judged_set.batches.create(file_name="earlier"), labels, {{query.pk: query.pk for query in queries}})
pairs = [(query.pk, f"new {{query.pk}} {{n}}") for n in range(10) for query in queries][:{pairs}]
documents = (Document(judged_set=judged_set, doc_id=doc, origin=3, text="words " * 200) for _, doc in pairs)
Document.objects.bulk_create(documents, batch_size=2000)
ask_people(judged_set, pairs)
judged_set.scale
sessions = {{}}
for number in range({raters}):
    client = Client()
    client.force_login(set_role("default", f"rater{{number}}", "rater"))
    sessions[f"rater{{number}}"] = client.cookies["jointdash_session"].value
print(json.dumps(sessions))
"""
STORED = """
import json
from evaluations.models import Label
print(json.dumps(list(Label.objects.filter(source="person").values_list("client_key", "rater", "doc_id", "grade"))))
"""
TOKEN, RUNNING_LOW = "x" * 32, 5


def set_up(product, queries, pairs, raters):
    """A set with 100 labels for each query, and a queue that wants two raters a pair. Gives each rater's session."""
    return json.loads(product.python(SET_UP.format(queries=queries, pairs=pairs, raters=raters)))


def stored(product):
    return sorted(map(tuple, json.loads(product.python(STORED))))


def rate(link, name, session, most, pause):
    """Grade a pair at a time, and send one request in ten twice. Gives what was sent and each wait in milliseconds."""
    connection, draw = http.client.HTTPConnection(urlsplit(link).netloc, timeout=60), random.Random(name)
    headers = {
        "Cookie": f"jointdash_session={session}; jointdash_csrf={TOKEN}",
        "X-CSRFToken": TOKEN,
        "Content-Type": "application/json",
        "Connection": "close",
    }
    sent, waits = [], []

    def exchange(*answers, stocked=False):
        began = time.perf_counter()
        connection.request(
            "POST", "/rate/1/exchange/", json.dumps({"rater": name, "answers": answers, "stocked": stocked}), headers
        )
        response = connection.getresponse()
        body = response.read()
        waits.append(1000 * (time.perf_counter() - began))
        assert response.status == 200, body[:200]
        return json.loads(body)["held"]

    held = exchange()
    while held and len(sent) < most:
        time.sleep(draw.uniform(0, 2 * pause))
        (pair, *rest), key, grade = held, uuid4().hex, draw.randrange(4)
        sent.append((key, name, pair["document"]["id"], grade))
        given, stocked = {"key": key, "task": pair["task"], "action": "grade", "grade": grade}, len(rest) > RUNNING_LOW
        for _ in range(1 + (draw.random() < 0.1)):
            more = exchange(given, stocked=stocked)
        held = rest if stocked else more
    return sent, waits


def rate_together(link, sessions, most, pause=0):
    with ThreadPoolExecutor(len(sessions)) as pool:
        each = list(pool.map(lambda rater: rate(link, *rater, most, pause), sessions.items()))
    return sorted(answer for sent, _ in each for answer in sent), [wait for _, waits in each for wait in waits]
