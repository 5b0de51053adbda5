"""Whether labels could still change a report's winner."""

from collections.abc import Collection

from evaluations.core.judged import Rankings
from evaluations.core.report import Notice, Report
from evaluations.core.unjudged import Outlook, describe_outlook, outlook
from evaluations.services.reports import OpenRun, rankings_of
from evaluations.services.rescoring import live_queries


def outlook_of(opened: OpenRun, report: Report) -> Outlook:
    facts = opened.facts(with_log=report.weighting == "traffic")
    top = max((max(grades.values()) for grades in facts.grades.values() if grades), default=0)
    top = max([top, *(grade for grade, *_ in opened.run.experiment.judged_set.steps)]) or 1
    # A ranking file may hold other queries too, and those that were retired cannot be rated.
    keys = live_queries(opened.run.experiment.judged_set, facts.queries)
    return outlook(report, facts, only_queries(rankings_of(opened.run), keys), top)


def with_outlook(opened: OpenRun, report: Report) -> Report:
    """For a saved copy, which has no Labels tab: a warning if labels could still change the winner."""
    if not report.winner or not (seen := outlook_of(opened, report)).rivals:
        return report
    notice = Notice(code="labels_could_change_winner", message=" ".join(describe_outlook(report, seen)))
    return report.model_copy(update={"warnings": [notice, *report.warnings]})


def only_queries(rankings: dict[str, Rankings], keys: Collection[str]) -> dict[str, Rankings]:
    return {arm: {key: its[key] for key in keys if key in its} for arm, its in rankings.items()}
