"""Everything a report is derived from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evaluations.core.changes import Paired, Served
from evaluations.core.judged import ColumnValues, Grades, Query
from evaluations.core.limits import Limit
from evaluations.core.quality import Scored, labelled
from evaluations.core.report import Status
from evaluations.core.samples import Chunk
from evaluations.core.spec import ExperimentSpec
from evaluations.core.traffic import Traffic
from evaluations.core.workload import KeptClasses, Workload, build_workload


@dataclass(frozen=True)
class RunFacts:
    spec: ExperimentSpec
    queries: Sequence[Query]
    grades: Grades
    log: Traffic | None = None
    quality: Mapping[str, Scored] = field(default_factory=dict)
    samples: Mapping[str, Sequence[Chunk]] = field(default_factory=dict)
    sweep: Mapping[str, Sequence[Chunk]] = field(default_factory=dict)
    """By arm, a chunk for each step of the capacity sweep that it was sent."""
    notes: Sequence[str] = ()
    """What the readers had to say about the files."""
    run: int | None = None
    status: Status = "finished"
    traffic_log: int | None = None
    paired: Paired | None = None
    """The gate's arm beside the baseline, or beside the pinned run's arm."""
    pinned: Served | None = None
    inferred: Mapping[str, Mapping[str, str]] | None = None
    """By query key and document, "model" or "clicks" for each grade that no person gave."""
    column_files: Mapping[str, ColumnValues] = field(default_factory=dict)
    """By column, for those of the team's own that come from a file."""
    untested_limits: Mapping[str, Limit] = field(default_factory=dict)
    kept_classes: KeptClasses | None = None
    """Set if `log` was pruned, and has its arrival times but no queries."""

    @cached_property
    def workload(self) -> Workload:
        if self.log and (kept := self.kept_classes):
            return Workload(self.log, True, kept.query_classes, {}, kept.shares)
        return build_workload(self.queries, self.log, self.spec.classes, self.spec.row_names)

    @cached_property
    def scored_queries(self) -> list[Query]:
        """The labelled queries, in the order of their scores, each with its class filled in."""
        classes = self.workload.query_classes
        filled = [query._replace(query_class=name) for query, name in zip(self.queries, classes, strict=True)]
        return labelled(filled, self.grades)
