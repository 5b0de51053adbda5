"""The documents that raters are shown."""

from collections.abc import Collection

from evaluations.models import Document, JudgedSet

PART = 500


def documents_for(judged_set: JudgedSet, doc_ids: Collection[str]) -> dict[str, Document]:
    """The row that counts for each id that has one."""
    ids, found = list(doc_ids), {}
    for start in range(0, len(ids), PART):
        rows = judged_set.documents.filter(doc_id__in=ids[start : start + PART])
        # Sorted here, since SQLite would rather scan the whole set in order than use the index.
        found |= {row.doc_id: row for row in sorted(rows, key=lambda row: (row.origin, row.pk))}
    return found
