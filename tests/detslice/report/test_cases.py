import detslice
from detslice.query import cases
from detslice.report import words
from tests.support.small_project import bad, document, good


def test_the_pictured_run_has_found_each_lost_target_that_is_shown_beside_it():
    # Most runs find every hidden target, but the last one only those in the images from 51 on.
    *others, pictured, candidate = (
        detslice.evaluate(document(), predictions)
        for predictions in (good(0.8), good(0.7), good(0.75), good(), bad() + good()[101::2], bad())
    )
    runs = [*others, pictured]
    lead = {**words.findings(detslice.compare(others, candidate), "regressed")[0], "metric": "recall"}
    shown = cases.of_regression(candidate, pictured, lead, detslice.lost(runs, candidate), most=6)
    assert [int(case.image_id) > 50 for case in shown] == [True] * 6
