"""Read the digest of a run's samples that the latency charts draw."""

from evaluations.core.profile import Profile, profile_of
from evaluations.models import Run
from evaluations.services.reports import measured_facts, report_of


def profile_for(run: Run) -> Profile:
    first_turns_only = report_of(run).method.shared_cache_saving is not None
    return profile_of(measured_facts(run, Run.Status(run.status)), first_turns_only)
