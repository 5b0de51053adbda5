"""The report as Markdown, for a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence

from evaluations.core.columns import UNKNOWN, whole_shares
from evaluations.core.conventions import describe_run
from evaluations.core.firmness import describe_firmness
from evaluations.core.gate import describe_gate
from evaluations.core.layout import figure_in_cell, standing, table_columns
from evaluations.core.report import ArmRow, ClassRow, Report
from evaluations.core.verdict import describe_decision, describe_plainly, describe_what_if

MOST_CLASSES = 12
MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#!]|:(?=[^\s\d])|(?<=www)\.|^[-+=]", re.IGNORECASE)


def write_markdown(report: Report) -> str:
    return "\n\n".join(_blocks(report)) + "\n"


def _text(words: str) -> str:
    """One line that is neither markup, a link, nor a mention that would notify someone."""
    escaped = MARKUP.sub(r"\\\g<0>", " ".join(words.split()))
    escaped = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", escaped)
    # Hosts look for mentions, references and addresses after the escapes are undone. A word joiner stops them.
    return re.sub(r"@(?!\d+(?![\w-]))|#(?=\d)", "\\g<0>\u2060", escaped)


def _blocks(report: Report) -> Iterator[str]:
    yield f"### {_text(report.experiment)}" + (f", run {report.run}" if report.run else "")
    if what_if := describe_what_if(report):
        yield f"> {_text(what_if)}"
    notes: Sequence[str | None] = [*report.verdict_notes, describe_plainly(report)]
    yield f"**{_text(report.verdict)}** {_text(' '.join(filter(None, notes)))}".rstrip()
    yield _arms(report)
    if report.decision:
        chose, *notes = describe_decision(report.decision)
        yield f"**Decision:** {_text(' '.join([f'{chose} on {report.decision.at:%Y-%m-%d}.', *notes]))}"
        yield f"> {_text(report.decision.reason)}"
    if gate := describe_gate(report):
        yield _text(gate)
    points = describe_firmness(report) + [(report.challenger.name, each.message) for each in report.challenger.findings]
    points += [("Warning", notice.message) for notice in report.warnings]
    if points:
        yield "\n".join(f"- **{_text(title)}**: {_text(words)}" for title, words in points)
    if len(report.arms[0].classes) > 1 and any(row.objective for row in report.arms):
        yield from _classes(report)
    yield _text(" ".join(filter(None, [describe_run(report), report.description])))


def _table(header: list[str], rows: Iterable[list[str]], left: int) -> str:
    rule = ["---" if column < left else "--:" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def _arms(report: Report) -> str:
    heads, shown = table_columns(report), report.column(report.objective)

    def cells(row: ArmRow) -> list[str]:
        figures = []
        for name in (head.column.name for head in heads):
            doubt = " (unreliable)" * (name in row.doubts) + " (close call)" * (name in row.close_calls)
            figures.append("✕ " * (name in row.missed) + _text(figure_in_cell(report, row, name)) + doubt)
        if row.name == report.baseline or row.vs_baseline:
            figures[0] += f" ({shown.show_change(row.vs_baseline.delta) if row.vs_baseline else 'baseline'})"
        verdict = "; ".join(row.reasons) if report.status == "finished" and row.reasons else standing(report, row)
        name = _text(row.name)
        return [f"**{name}**" if row.name == report.winner else name, _text(verdict), *figures]

    titles = [_text(f"{head.column.label} {head.bounds}") for head in heads]
    return _table(["Arm", "Verdict", *titles], map(cells, report.arms), left=2)


def _classes(report: Report) -> Iterator[str]:
    shown, classes = report.column(report.objective), report.arms[0].classes

    def cell(row: ArmRow, own: ClassRow) -> str:
        if row.name == report.baseline:
            return shown.show(own.objective)
        return UNKNOWN if own.delta is None else "≈ " * own.delta_could_be_chance + shown.show_change(own.delta)

    shares = whole_shares([each.share for each in classes])
    rows = (
        [_text(each.name), _text(shares[place]), *(cell(row, row.classes[place]) for row in report.arms)]
        for place, each in enumerate(classes[:MOST_CLASSES])
    )
    yield _table(["Class", "Share", *(_text(row.name) for row in report.arms)], rows, left=1)
    more = f" {len(classes) - MOST_CLASSES} smaller classes are left out." * (len(classes) > MOST_CLASSES)
    yield _text(f"By class: the baseline's {shown.label}, and each other arm's change. ≈ could be chance.{more}")
