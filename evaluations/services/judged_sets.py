"""Store a judged set, and read back the grades that count."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evaluations.core import judged
from evaluations.core.spec import JudgedSetSpec
from evaluations.models import ImportBatch, JudgedSet, Label, Project, Query
from evaluations.models.packing import digest
from evaluations.services.labels import BATCH, active_queries, read_merged


@contextmanager
def staged_judged_set(project: Project, data: judged.JudgedData, files: JudgedSetSpec) -> Iterator[JudgedSet]:
    """An identical earlier import, or a new hidden one for the caller to publish. Unpublished, it is removed."""
    content = digest([data.queries, data.labels, files.source])
    if earlier := project.judged_sets.filter(digest=content, published=True).first():
        yield earlier
        return
    name = Path(files.labels).name[:255]
    judged_set = JudgedSet.objects.create(project=project, name=name, digest=content, notes=data.notes)
    try:
        _fill(judged_set, data, files.source)
        yield judged_set
    finally:
        JudgedSet.objects.filter(pk=judged_set.pk, published=False).delete()


def _fill(judged_set: JudgedSet, data: judged.JudgedData, source: str) -> None:
    batch = ImportBatch.objects.create(judged_set=judged_set, file_name=judged_set.name, source=source)
    rows = {
        key: Query(judged_set=judged_set, outside_id="" if key == text else key, text=text, query_class=cls, need=need)
        for key, text, cls, need in data.queries
    }
    Query.objects.bulk_create(rows.values(), batch_size=BATCH)
    for start in range(0, len(data.labels), BATCH):
        Label.objects.bulk_create(
            Label(
                query_id=rows[key].pk, doc_id=doc, grade=grade, raw_value=raw, rater=rater, source=source, batch=batch
            )
            for key, doc, grade, raw, rater in data.labels[start : start + BATCH]
        )


def read_queries(judged_set: JudgedSet) -> dict[int, judged.Query]:
    return {row.pk: judged.Query(row.key, row.text, row.query_class, row.need) for row in active_queries(judged_set)}


def read_grades(judged_set: JudgedSet, queries: dict[int, judged.Query]) -> judged.Grades:
    return read_merged(judged_set).grades
