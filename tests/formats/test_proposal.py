import pytest

from evaluations.formats.grades import ScaleError
from evaluations.formats.judged import read_judged


@pytest.mark.parametrize(
    ("rising", "grades"),
    [
        ("I C S E", [0, 1, 2, 3]),
        ("Irrelevant Partial Exact", [0, 1, 2]),
        ("irrelevant substitute exact", [0, 2, 3]),
        ("0.000 10.000 100.000", [0, 2, 3]),
        ("0 0.01 0.1 1", [0, 1, 2, 3]),
        ("0.1 0.4 0.7 0.9", [0, 1, 2, 3]),
        ("1 2 3 4 5", [0, 1, 2, 3, 4]),
        ("0 5 10", [0, 1, 2]),
        ("2 meh", []),
    ],
)
def test_a_proposal_is_offered_and_not_applied(write, rising, grades):
    spellings = rising.split()
    path = write("query,doc_id,grade\n" + "".join(f"desk,D{raw},{raw}\n" for raw in reversed(spellings)))
    with pytest.raises(ScaleError) as caught:
        read_judged(path)
    assert list(caught.value.histogram.items()) == [(raw, 1) for raw in spellings]
    assert caught.value.proposal == dict(zip(spellings, grades, strict=False))
