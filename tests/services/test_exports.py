import csv
import io

import pytest
import pytrec_eval
from django.core.management import call_command

from evaluations.core.errors import InputError
from evaluations.core.judged import JudgedData, Label, Query
from evaluations.core.spec import ExperimentSpec
from evaluations.formats.exchange import write_quepid_labels
from evaluations.formats.experiment import ExperimentData
from evaluations.formats.rankings import read_rankings
from evaluations.models import Run
from evaluations.services.end_run import end_run
from evaluations.services.import_labels import import_judged, read_import
from evaluations.services.import_plan import Incoming
from evaluations.services.reports import OpenRun
from evaluations.services.save_experiment import save_experiment
from evaluations.services.start_run import start_run

pytestmark = pytest.mark.django_db
WIDE, SUM = 'desk, 48" wide', "=1+1"
GRADES = {WIDE: {"a": 3, "b": 1, "junk": -2}, SUM: {"=b": 2, "z": 1}, "nothing found": {"a": 1}}
RANKINGS = {WIDE: ["junk", "a", "a", "b"], SUM: ["x", "=b", "y", "z"], "nothing found": []}


def data_of(grades):
    labels = [Label(text, doc, grade) for text, of_query in grades.items() for doc, grade in of_query.items()]
    return JudgedData([Query(text, text) for text in [*grades, "unrated"]], labels)


@pytest.fixture
def export(tmp_path):
    def export(*arguments):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.txt"
        call_command("export", *arguments, "--output", str(path))
        return path

    return export


@pytest.fixture
def run():
    spec = ExperimentSpec(
        name="shop", jobs=["quality"], judged_set={"labels": "l.csv"}, arms=[{"name": "new one", "rankings": "r"}]
    )
    run = start_run(save_experiment("default", ExperimentData(spec, data_of(GRADES), None, {"new one": RANKINGS})))
    end_run(run, Run.Status.FINISHED)
    return Run.objects.get()


def test_trec_eval_scores_the_files_as_the_report_does(run, export):
    qrels = pytrec_eval.parse_qrel(export("labels", "--run", str(run.pk)).read_text().splitlines())
    hits = pytrec_eval.parse_run(export("rankings", str(run.pk)).read_text().splitlines())
    names = {"ndcg@10": "ndcg_cut_10", "ap": "map", "p@10": "P_10", "r@100": "recall_100", "rr@10": "recip_rank"}
    scores = pytrec_eval.RelevanceEvaluator(qrels, set(names.values())).evaluate(hits).values()
    for ours, theirs in names.items():
        assert OpenRun(run).report.arms[0].metrics[ours] == pytest.approx(sum(s[theirs] for s in scores) / len(scores))


@pytest.mark.parametrize("formats", [("quepid", None), ("trec", "trec"), ("trec", "csv")])
def test_texts_and_grades_come_back_unchanged(run, export, formats):
    labels = export("labels", "shop", "--format", formats[0])
    data = read_import(labels, formats[1] and export("queries", "shop", "--format", formats[1]))
    texts = {query.key: query.text for query in data.queries}
    assert list(texts.values()) == [*GRADES, "unrated"]
    assert {(texts[key], doc, grade) for key, doc, grade, *_ in data.labels} == {
        each[:3] for each in data_of(GRADES).labels
    }
    assert not import_judged("default", run.experiment.judged_set, Incoming(data, "back")).adds


def test_no_cell_is_a_formula_and_a_snapshot_reads_back(run, export):
    snapshot = export("rankings", str(run.pk), "--format", "quepid")
    assert read_rankings(snapshot) == RANKINGS
    for path in (
        snapshot,
        export("labels", "shop", "--format", "quepid"),
        export("queries", "shop", "--format", "csv"),
    ):
        cells = [cell for row in csv.reader(io.StringIO(path.read_text())) for cell in row]
        assert f" {SUM}" in cells
        assert not [cell for cell in cells if cell.startswith("=")]


def test_what_qrels_cannot_hold_is_refused_or_said(export, capsys):
    import_judged("default", "spaced", Incoming(data_of({"desk": {"oak desk": 1}}), "a"))
    with pytest.raises(InputError, match="cannot hold the id 'oak desk'"):
        export("labels", "spaced")
    import_judged("default", "halves", Incoming(data_of({"desk": {"a": 1.5}}), "b", "model"))
    with pytest.raises(InputError, match="1 grade with a fraction"):
        export("labels", "halves")
    assert export("labels", "halves", "--round-down").read_text().endswith(" 0 a 1\n")
    said = capsys.readouterr().err
    assert ("1 model-labelled grade" in said, "Rounded down" in said) == (True, True)
    assert ",1.5" not in export("labels", "halves", "--format", "quepid", "--without", "model").read_text()


def test_quepids_csv_says_that_it_drops_filters():
    written = write_quepid_labels([Query("1", "desk", filters='{"locale":"de"}')], {"1": {"a": 3}})
    assert written.notes == ["Quepid's files have no place for the filters of 1 query."]
