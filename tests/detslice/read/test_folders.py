"""No file of a folder goes unread, and a file that cannot be read says what it is."""

import zipfile

import polars as pl
import pytest

import detslice
from detslice.model.settings import Settings
from detslice.project.inputs import input_at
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
    "names", [("0.parquet", "rank=1/0.parquet"), ("rank=0/a=1/0.parquet", "rank=1/a=1/0.parquet"), ("a/0.pq", "b/0.pq")]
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

    folder = parts(tmp_path / "p", "class=a/0.parquet", "class=b/0.parquet")
    before = fingerprint()
    (folder / "class=b").rename(folder / "class=c")
    assert fingerprint() != before


def test_a_writers_unfinished_files_are_not_read(tmp_path):
    assert len(detslice.evaluate(TRUTH, parts(tmp_path, "0.parquet", "_temporary/0/1.parquet")).predictions) == 1


def test_a_plain_folder_among_the_files_is_read_and_suspected(tmp_path):
    result = detslice.evaluate(TRUTH, parts(tmp_path, "0.parquet", "old/0.parquet"))
    assert (len(result.predictions), "'old'" in result.account.suspicions[0]) == (2, True)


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
