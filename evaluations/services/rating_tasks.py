"""Put pairs in front of raters, and keep count of their answers."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Case, Count, Min, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce

from evaluations.models import Claim, JudgedSet, RatingTask, Run

PART = 2000


def ask_people(judged_set: JudgedSet, pairs: Sequence[tuple[int, str]], run: Run | None = None) -> None:
    """Each pair is a query's primary key and a document's id. They go to the front of the queue, in this order."""
    first = (judged_set.tasks.aggregate(least=Min("position"))["least"] or 0) - len(pairs)
    tasks = [
        RatingTask(judged_set=judged_set, query_id=query, doc_id=doc_id, run=run, position=first + place)
        for place, (query, doc_id) in enumerate(dict.fromkeys(pairs))
    ]
    for start in range(0, len(tasks), PART):
        RatingTask.objects.bulk_create(
            tasks[start : start + PART],
            update_conflicts=True,
            unique_fields=["query", "doc_id"],
            update_fields=["position", "run"] if run else ["position"],
        )
    recount(judged_set, judged_set.tasks.filter(position__lt=first + len(pairs)))


@transaction.atomic
def recount(judged_set: JudgedSet, tasks: QuerySet[RatingTask] | None = None) -> None:
    """Open the tasks that lack answers and close the others. A rater who is set aside has given none."""
    tasks = judged_set.tasks.all() if tasks is None else tasks
    silenced = [rater for source, rater in judged_set.raters_set_aside if source == "person"]
    answered = Claim.objects.filter(task=OuterRef("pk"), state=Claim.State.ANSWERED, expected=None).exclude(
        user__username__in=silenced
    )
    tasks.update(answers=Coalesce(Subquery(answered.values("task").annotate(count=Count("pk")).values("count")), 0))
    lacking = When(
        answers__lt=judged_set.raters_per_pair,
        known_grade=None,
        query_id__in=judged_set.queries.filter(retired=False),
        then=Value(True),
    )
    tasks.update(is_open=Case(lacking, default=Value(False)))


def tally(tasks: QuerySet[RatingTask]) -> dict[str, int]:
    """How many pairs there are to rate in `all`, and how many are `done`, `open`, and open but `begun`."""
    return tasks.filter(Q(known_grade=None) | Q(answers__gt=0), query__retired=False).aggregate(
        all=Count("pk"),
        done=Count("pk", filter=Q(is_open=False)),
        open=Count("pk", filter=Q(is_open=True)),
        begun=Count("pk", filter=Q(is_open=True, answers__gt=0)),
    )
