"""A judged set's labels and queries, and a run's rankings, as files for other tools."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from django.utils.text import slugify

from evaluations.core.errors import InputError
from evaluations.core.judged import Grades, Query
from evaluations.core.wording import counted, listed
from evaluations.formats import exchange
from evaluations.models import JudgedSet, Run
from evaluations.services.judged_sets import read_queries
from evaluations.services.labels import read_merged
from evaluations.services.reports import OpenRun

FORMATS = ("trec", "quepid")
INFERRED = {"model": "model-labelled", "clicks": "click-derived"}


@dataclass(frozen=True)
class Exported:
    name: str
    text: Iterable[str]
    notes: list[str]

    @property
    def media_type(self) -> str:
        return f"text/{'csv' if self.name.endswith('.csv') else 'plain'}; charset=utf-8"


@dataclass(frozen=True)
class Judged:
    """Queries with the one grade that counts for each pair."""

    stem: str
    queries: list[Query]
    grades: Grades
    inferred: Mapping[str, Mapping[str, str]]


def judged_now(judged_set: JudgedSet, without: Collection[str] = ()) -> Judged:
    if unknown := set(without) - INFERRED.keys():
        raise InputError(f"Only model and clicks can be left out, not {listed(sorted(unknown))}.")
    merged, queries = read_merged(judged_set, without), list(read_queries(judged_set).values())
    return Judged(slugify(judged_set.name)[:80] or "judged-set", queries, merged.grades, merged.inferred)


def judged_in(opened: OpenRun) -> Judged:
    """As a run's report, or one of its rescores, has them."""
    facts = opened.facts()
    stem = f"run-{opened.run.pk}{'-rescored' * bool(opened.rescore)}"
    return Judged(stem, list(facts.queries), facts.grades, facts.inferred or {})


def export_labels(judged: Judged, form: str = "trec", round_down: bool = False) -> Exported:
    """Neither format can mark a grade that no person gave, so the file's name does."""
    if _is_trec(form):
        if not judged.grades:
            raise InputError("There are no labels yet.")
        written, ending = exchange.write_qrels(judged.queries, judged.grades, round_down), "qrels.txt"
    else:
        written, ending = exchange.write_quepid_labels(judged.queries, judged.grades), "quepid.csv"
    counts = Counter(tier for of_query in judged.inferred.values() for tier in of_query.values())
    kinds = {words: counts[tier] for tier, words in INFERRED.items() if counts[tier]}
    notes = [f"It holds {counted(count, f'{words} grade')}, not marked as such." for words, count in kinds.items()]
    name = "-".join([judged.stem, *(f"with-{words}" for words in kinds), ending])
    return Exported(name, written.text, notes + written.notes)


def export_queries(judged: Judged, form: str = "trec") -> Exported:
    if form not in ("trec", "csv"):
        raise InputError("Queries are exported as trec or csv.")
    write, ending = (exchange.write_topics, "topics.txt") if form == "trec" else (exchange.write_queries, "queries.csv")
    written = write(judged.queries)
    return Exported(f"{judged.stem}-{ending}", written.text, written.notes)


def ranked_arms(run: Run) -> list[str]:
    """Those that answered the judged queries to the end, in the experiment's order."""
    whole = set() if run.is_active else set(run.answers.filter(stopped=False).values_list("arm", flat=True))
    return [arm.name for arm in run.spec.arms if arm.name in whole]


def export_rankings(run: Run, judged: Judged, arm: str | None, form: str = "trec") -> Exported:
    """`arm` may be left out where there is only one."""
    if not (arms := ranked_arms(run)):
        raise InputError(f"{run} has no complete rankings.")
    if (arm := arms[0] if arm is None and len(arms) == 1 else arm) is None or arm not in arms:
        raise InputError(f"Name an arm. {run} has the rankings of {listed(map(repr, arms))}.")
    rankings, stem = run.answers.get(arm=arm).read().rankings, f"run-{run.pk}-{slugify(arm) or arms.index(arm) + 1}"
    if _is_trec(form):
        written = exchange.write_trec_run(judged.queries, judged.grades, rankings, arm)
        return Exported(f"{stem}.run", written.text, written.notes)
    written = exchange.write_quepid_snapshot(judged.queries, rankings, f"{run}, {arm}", run.created_at)
    return Exported(f"{stem}-snapshot.csv", written.text, written.notes)


def _is_trec(form: str) -> bool:
    if form not in FORMATS:
        raise InputError("Labels and rankings are exported as trec or quepid.")
    return form == "trec"
