"""Store a traffic log."""

from evaluations.core.traffic import Traffic
from evaluations.models import Project, TrafficLog
from evaluations.models.packing import digest, pack


def store_log(project: Project, traffic: Traffic, name: str) -> TrafficLog:
    """A log that the project has already is not stored again."""
    # Rows are left out where there are none, so that a log stored without them is still recognised.
    content = digest({key: value for key, value in vars(traffic).items() if key != "rows" or value})
    return project.traffic_logs.defer("data").filter(digest=content).first() or project.traffic_logs.create(
        name=name[:255], digest=content, requests=len(traffic.requests), data=pack(traffic)
    )
