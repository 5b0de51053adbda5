"""Store a judged set, and read back the grades that count."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db import transaction

from evaluations.core import judged
from evaluations.core.spec import JudgedSetSpec
from evaluations.models import ImportBatch, JudgedSet, Label, Project, Query
from evaluations.models.packing import digest
from evaluations.services.labels import BATCH, active_queries, fill_batch, mark_changed, read_merged
from evaluations.services.rating_tasks import recount


@contextmanager
def staged_judged_set(
    project: Project, data: judged.JudgedData, files: JudgedSetSpec, experiment: str = ""
) -> Iterator[JudgedSet]:
    """An identical earlier import, or a new hidden one for the caller to publish. Unpublished, it is removed.

    If people have worked on the named experiment's set, it stays that experiment's, and the file updates it.
    """
    content, name = (
        digest([data.queries, data.labels, files.source]),
        Path(files.labels or files.queries or "").name[:255],
    )
    current = project.judged_sets.filter(experiments__name=experiment).first()
    if current and (
        current.changed_at or any(rows.exists() for rows in (current.tasks, current.events, current.documents))
    ):
        with transaction.atomic():
            if current.digest != content:
                current.batches.filter(from_experiment=True).update(hidden=True)
                _fill(current, data, files.source, name)
                JudgedSet.objects.filter(pk=current.pk).update(digest=content, notes=data.notes)
                recount(current)
                mark_changed(current, what=f"A changed {name} replaced the earlier one's queries and labels.")
            yield current
        return
    if earlier := project.judged_sets.filter(digest=content, published=True).first():
        yield earlier
        return
    judged_set = JudgedSet.objects.create(project=project, name=name, digest=content, notes=data.notes)
    try:
        _fill(judged_set, data, files.source, name)
        yield judged_set
    finally:
        JudgedSet.objects.filter(pk=judged_set.pk, published=False).delete()


def _fill(judged_set: JudgedSet, data: judged.JudgedData, source: str, name: str) -> None:
    rows = _queries(judged_set, data.queries)
    if data.labels:
        batch = ImportBatch.objects.create(judged_set=judged_set, file_name=name, source=source)
        labels = (
            Label(query_id=rows[key].pk, doc_id=doc, grade=grade, raw_value=raw, rater=rater)
            for key, doc, grade, raw, rater in data.labels
        )
        fill_batch(batch, labels)


def _queries(judged_set: JudgedSet, queries: list[judged.Query]) -> dict[str, Query]:
    """A query that the file has dropped, or given another text, is retired with its labels."""
    earlier = {(row.key, row.text): row for row in judged_set.queries.all()}
    keys, rows, changed = {query.key for query in queries}, {}, []
    for key, text, its_class, need in queries:
        new = Query(judged_set=judged_set, outside_id="" if key == text else key, text=text)
        row = rows[key] = earlier.pop((key, text), new)
        # One that a person retired stays so; one that an earlier file had dropped comes back.
        now = (its_class or row.query_class, need or row.need, row.retired and row.from_file, True)
        if now != (row.query_class, row.need, row.retired, row.from_file):
            row.query_class, row.need, row.retired, row.from_file = now
            changed += [row] if row.pk else []
    for row in earlier.values():
        if row.from_file or row.key in keys:
            row.retired, row.from_file = True, False
            changed.append(row)
    Query.objects.bulk_update(changed, ["query_class", "need", "retired", "from_file"], batch_size=500)
    Query.objects.bulk_create([row for row in rows.values() if not row.pk], batch_size=BATCH)
    return rows


def read_queries(judged_set: JudgedSet) -> dict[int, judged.Query]:
    return {row.pk: judged.Query(row.key, row.text, row.query_class, row.need) for row in active_queries(judged_set)}


def read_grades(judged_set: JudgedSet, queries: dict[int, judged.Query]) -> judged.Grades:
    return read_merged(judged_set).grades
