"""Add a further labels file to a judged set, as a batch of its own."""

from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.db.models import Max

from evaluations.core import judged
from evaluations.core.errors import InputError
from evaluations.core.wording import counted, listed, queries
from evaluations.formats.grades import GradeScale
from evaluations.formats.rated import read_any_labels
from evaluations.formats.text import show
from evaluations.models import ImportBatch, JudgedSet, Label, Query
from evaluations.services.labels import BATCH, add_batch
from evaluations.services.sources import labels_of
from evaluations.services.uploads import temporary_files

MOST_NAMED = 8

Given = dict[tuple[int, str, str], float | None]
"""A query's primary key, a document's id and a rater, to the last grade."""


def import_labels(
    judged_set: JudgedSet, upload: UploadedFile, source: str, rater: str, scale: GradeScale, by: User
) -> list[str]:
    """Give sentences that say what was done. `rater` names the labels that the file gives no rater."""
    name = str(upload.name)
    with temporary_files() as files:
        data = read_any_labels(files.path(upload), scale)
        notes = list(map(files.reword, data.notes))
    query_ids = _match(judged_set, data.queries, name)
    if scale != "as-is":
        _check_scale(judged_set, max(label.grade for label in data.labels), name)
    given: Given = {(query_ids[key], doc_id, who or rater): grade for key, doc_id, grade, _, who in data.labels}
    if twin := _twin(judged_set, source, given):
        aside = " That batch is set aside: restore it to make them count." if twin.set_aside else ""
        return [f"Nothing was added, since the set already has these labels from {twin}.{aside}"]
    labels = (
        Label(query_id=query_ids[key], doc_id=doc_id, grade=grade, raw_value=raw, rater=who or rater)
        for key, doc_id, grade, raw, who in data.labels
    )
    add_batch(judged_set, name, source, labels, by)
    if silenced := {who for kind, who in judged_set.raters_set_aside if kind == source} & {key[2] for key in given}:
        notes.append(f"Those of {listed(who or 'the unnamed rater' for who in sorted(silenced))} are set aside.")
    return [f"Added {counted(len(data.labels), 'label')} from {name}.", *notes]


def _match(judged_set: JudgedSet, wanted: list[judged.Query], name: str) -> dict[str, int]:
    """By key, or else by text. An id that the set gives to another text is no match."""
    by_key: dict[str, Query] = {}
    by_text: dict[str, list[Query]] = {}
    for row in judged_set.queries.order_by("-retired", "pk"):
        by_key[row.key] = row
        by_text.setdefault(_loose(row.text), []).append(row)
    found, unknown = {}, []
    for query in wanted:
        text, keyed = _loose(query.text or query.key), by_key.get(query.key)
        has_text = query.text not in ("", query.key)
        if keyed and (not has_text or keyed.text in ("", keyed.key) or _loose(keyed.text) == text):
            found[query.key] = keyed.pk
            continue
        alike = by_text.get(text, [])
        alike = [row for row in alike if not row.retired] or alike
        alike = [row for row in alike if row.text == query.text] or alike
        if len(alike) == 1:
            found[query.key] = alike[0].pk
        elif alike:
            raise InputError(
                f"{name}: {show(query.text or query.key)} could be query {show(alike[0].key)} or "
                f"{show(alike[1].key)}. Give the set's ids in a query_id column."
            )
        else:
            unknown.append(show(query.key) + (f" ({show(query.text)})" if has_text else ""))
    if unknown:
        more = [f"{len(unknown) - MOST_NAMED:,} more"] if len(unknown) > MOST_NAMED else []
        raise InputError(
            f"{name} has {queries(len(unknown))} that this set lacks: {listed(unknown[:MOST_NAMED] + more)}. "
            "Add them on the Queries tab, or remove their rows."
        )
    return found


def _loose(text: str) -> str:
    return " ".join(text.casefold().split())


def _check_scale(judged_set: JudgedSet, highest: float, name: str) -> None:
    stored = labels_of(judged_set).aggregate(top=Max("grade"))["top"]
    if stored is None and not judged_set.steps:
        return
    if highest > (top := max(stored or 0, *(step.grade for step in judged_set.scale))):
        raise InputError(
            f"{name} has grades up to {highest:g}, but this set's go up to {top:g}. Give a grade mapping "
            "onto the set's scale, or as-is if the two scales mean the same."
        )


def _twin(judged_set: JudgedSet, source: str, given: Given) -> ImportBatch | None:
    """A batch that says just the same, in whatever order or layout."""
    query, doc_id, _ = next(iter(given))
    alike = Label.objects.filter(query=query, doc_id=doc_id).values("batch")
    for batch in judged_set.batches.filter(hidden=False, source=source, pk__in=alike).order_by("set_aside", "-pk"):
        rows = batch.labels.order_by("id").values_list("query", "doc_id", "rater", "grade").iterator(BATCH)
        if {row[:3]: row[3] for row in rows} == given:
            return batch
    return None
