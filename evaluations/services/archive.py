"""Put an experiment, a judged set or a traffic log away, or bring it back."""

from django.db import transaction
from django.utils import timezone

from evaluations.core.errors import InputError
from evaluations.core.wording import listed
from evaluations.models import Experiment, JudgedSet, TrafficLog


@transaction.atomic
def set_archived(thing: Experiment | JudgedSet | TrafficLog, archived: bool) -> None:
    if isinstance(thing, Experiment):
        if not archived:
            JudgedSet.objects.filter(experiments=thing).update(archived_at=None)
            TrafficLog.objects.filter(experiments=thing).update(archived_at=None)
    elif archived and (users := thing.experiments.filter(archived_at=None).values_list("name", flat=True)[:5]):
        raise InputError(f"{thing} is used by {listed(users)}. Archive that first, or give it another.")
    thing.archived_at = (thing.archived_at or timezone.now()) if archived else None
    type(thing).objects.filter(pk=thing.pk).update(archived_at=thing.archived_at)
