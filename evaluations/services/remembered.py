"""Keep what takes a pass over every label to work out, for just as long as it is true."""

from collections.abc import Callable
from typing import TypeVar, cast

from django.core.cache import cache
from django.db.models import Count, Max, QuerySet

from evaluations.models import JudgedSet, Label
from evaluations.models.packing import digest
from evaluations.services.labels import active_queries

KEPT_SECONDS = 24 * 3600

Result = TypeVar("Result")


def remembered(judged_set: JudgedSet, name: str, labels: QuerySet[Label], work: Callable[[], Result]) -> Result:
    """`labels` are those that the result depends on. They are only ever added, so their number shows a change."""
    queries = active_queries(judged_set)
    stamp = digest(
        [
            labels.filter(query__in=queries).aggregate(Count("pk"), Max("pk")),
            list(queries.values_list("pk", "outside_id", "text")),
            list(judged_set.batches.order_by("pk").values_list("pk", "hidden", "set_aside", "authoritative")),
            judged_set.raters_set_aside,
        ]
    )
    key = f"{name}:{judged_set.pk}:{judged_set.created_at.timestamp()}"
    held, result = cache.get(key, (None, None))
    if held != stamp:
        result = work()
        cache.set(key, (stamp, result), KEPT_SECONDS)
    return cast(Result, result)
