"""No file of a folder goes unread, and a file that cannot be read says what it is."""

import zipfile

import polars as pl
import pytest

import detslice
from detslice.model.reading import Options
from detslice.model.settings import Settings
from detslice.project.inputs import input_at
from detslice.read import input_files
from detslice.store.folder import Store
from tests.support.kitti import line, write_folder
from tests.support.scenes import A, B, advised, figure, file, found, labels, target

TRUTH = labels([target(A, 1), target(B, 2, 2)], [1, 2], [1, 2])
GUESSES = pl.DataFrame([found(A, image=1), found(B, image=2, label=2)])


def parts(folder, *names):
    for name, row in zip(names, GUESSES.iter_slices(1), strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        row.write_parquet(folder / name)
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ("0.parquet", "rank=1/0.parquet"),
        ("rank=0/a=1/0.parquet", "rank=1/a=1/0.parquet"),
        ("a/0.pq", "b/0.pq"),
        ("rank=0/000000_0", "rank=1/000000_0"),
    ],
)
def test_a_table_is_read_with_its_subfolders(tmp_path, names):
    result = detslice.evaluate(TRUTH, parts(tmp_path, *names))
    assert (figure(result), result.account.suspicions) == (1, [])


@pytest.mark.parametrize("column", ["category_id", "image_id"])
def test_a_column_may_be_only_in_the_names_of_the_folders(tmp_path, column):
    for (value,), part in GUESSES.partition_by(column, as_dict=True, include_key=False).items():
        (tmp_path / f"{column}={value}").mkdir()
        part.write_parquet(tmp_path / f"{column}={value}" / "0.parquet")
    assert figure(detslice.evaluate(TRUTH, tmp_path)) == 1


def test_renaming_a_partition_changes_the_fingerprint(tmp_path):
    def fingerprint():
        return input_at(folder, "predictions", Settings(), Store(tmp_path / "results")).fingerprint

    folder = parts(tmp_path / "p", "class=b/0.parquet", "class=b/1.parquet")
    before = fingerprint()
    (folder / "class=b").rename(folder / "class=c")
    assert fingerprint() != before


def test_a_writers_unfinished_files_are_not_read(tmp_path):
    assert len(detslice.evaluate(TRUTH, parts(tmp_path, "0.parquet", "_temporary/0/1.parquet")).predictions) == 1


def test_a_plain_folder_among_the_files_is_read_and_suspected(tmp_path):
    result = detslice.evaluate(TRUTH, parts(tmp_path, "0.parquet", "old/0.parquet"))
    assert (len(result.predictions), "'old'" in result.account.suspicions[0]) == (2, True)


def two_runs(folder, *names):
    for position, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        GUESSES.with_columns(score=position / 2).write_parquet(folder / name)
    return folder


@pytest.mark.parametrize("names", [("run1/0.parquet", "run2/0.parquet"), ("best.parquet", "last.parquet")])
def test_files_that_cover_the_same_images_are_suspected(tmp_path, names):
    assert "may hold other runs" in detslice.evaluate(TRUTH, two_runs(tmp_path, *names)).account.suspicions[0]


def test_partitions_by_date_are_runs_only_if_they_cover_the_same_images(tmp_path):
    names = "date=2026-01-01/0.parquet", "date=2026-01-02/0.parquet"
    assert figure(detslice.evaluate(TRUTH, parts(tmp_path, *names))) == 1
    with pytest.raises(detslice.InputError, match="several runs"):
        detslice.evaluate(TRUTH, two_runs(tmp_path, *names))


def test_a_column_that_names_two_models_is_suspected():
    both = pl.concat(GUESSES.with_columns(model=pl.lit(name), score=len(name) / 9) for name in ("a", "bb"))
    assert "whose 'model' is 'a', 'bb'" in detslice.evaluate(TRUTH, both).account.suspicions[0]


def test_a_column_of_splits_is_suspected_until_one_is_chosen():
    truth = GUESSES.drop("score").with_columns(split=pl.Series(["val", "train"]))
    suspicion = detslice.evaluate(truth, GUESSES.head(1)).account.suspicions[0]
    assert figure(detslice.evaluate(truth, GUESSES.head(1), **advised(suspicion))) == 1


def test_the_labels_split_does_not_rename_the_predictions_files(tmp_path):
    assert figure(detslice.evaluate(TRUTH, parts(tmp_path, "eval_0.parquet", "eval_1.parquet"), split="val")) == 1


def test_an_id2label_beside_a_parquet_file_is_one_of_its_input_files(tmp_path):
    pl.DataFrame([{"objects": {"bbox": [A], "category": [0]}}]).write_parquet(tmp_path / "t.parquet")
    assert file(tmp_path / "id2label.json", {"0": "cat"}) in input_files(tmp_path / "t.parquet", Options("targets"))


def test_partitions_of_several_models_are_not_pooled(tmp_path):
    with pytest.raises(detslice.InputError, match="several runs: 'model=a', 'model=b'"):
        detslice.evaluate(TRUTH, parts(tmp_path, "model=a/0.parquet", "model=b/0.parquet"))


@pytest.mark.parametrize(
    ("ending", "text"),
    [
        ("txt", line("Car", [0, 0, 9, 9])),
        ("txt", "10,10,20,20,1,4,0,0"),
        ("xml", "<annotation/>"),
        ("json", '{"shapes": []}'),
    ],
)
def test_files_per_image_in_a_subfolder_are_not_passed_over(tmp_path, ending, text):
    file(tmp_path / f"a.{ending}", text)
    file(tmp_path / "more" / f"b.{ending}", text)
    with pytest.raises(detslice.InputError, match="more inside it"):
        detslice.evaluate(tmp_path, [])


@pytest.mark.parametrize(
    ("name", "inside", "message"),
    [
        ("export.zip", "labels/a.txt", "a zip archive that holds 'labels/a.txt'. Unpack it"),
        ("export.json", "labels/a.txt", "a zip archive"),
        ("boxes.csv", "xl/workbook.xml", "a workbook. Save the sheet of boxes as CSV"),
        ("boxes.xlsx", "xl/workbook.xml", "a workbook"),
        ("model.pt", "data.pkl", "a pickle, which is never opened"),
    ],
)
def test_archives_and_workbooks_are_named_for_what_they_are(tmp_path, name, inside, message):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr(inside, "x")
    with pytest.raises(detslice.InputError, match=message):
        detslice.evaluate(tmp_path / name, [])


def test_unknown_records_show_their_keys_and_the_setting_that_reads_them(tmp_path):
    path = file(tmp_path / "p.json", [{"pic": 1, "kind": 1, "where": A, "p": 0.9}])
    with pytest.raises(detslice.InputError, match="the keys 'pic', 'kind', 'where', 'p'") as refusal:
        detslice.evaluate(TRUTH, path)
    keys = dict(zip(advised(str(refusal.value))["prediction_columns"], ["pic", "kind", "where", "p"], strict=True))
    assert figure(detslice.evaluate(TRUTH, path, prediction_columns=keys), class_name="c1") == 1


def test_an_unknown_folder_shows_what_it_holds(tmp_path):
    write_folder(tmp_path / "data", {"a": [line("Car", [0, 0, 9, 9])]})
    file(tmp_path / "log.html", "")
    with pytest.raises(detslice.InputError, match=r"holds 1 \.html file, the folders 'data'"):
        detslice.evaluate(tmp_path, [])
