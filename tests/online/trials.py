"""Simulated tests, for the checks of the statistics and for their benchmark."""

from datetime import date

from evaluations.core.online.analysis import Standing, analyse
from evaluations.core.online.plan import Plan
from evaluations.demo.users import simulate

START = date(2025, 3, 3)


def plan_of(arms="AB", days=14, **settings):
    return Plan(arms=[{"name": name} for name in arms], starts_on=START, days=days, **settings)


def trial(seed, users=(1000, 1000), lifts=None, plan=None, **standing):
    plan = plan or plan_of("ABCDE"[: len(users)])
    log = simulate(seed, users, START, plan.days, lifts and [[lift] for lift in lifts])
    return analyse(plan, log, Standing(**standing))


def ever_found(result):
    """Whether any day's look, the last included, called a candidate better or worse."""
    return any(each.finding for day in result.days for each in day.so_far)
