"""WIDER FACE's easy, medium and hard subsets, which only the MATLAB files of its evaluation tools list."""

import io
import zlib

import polars as pl

from detslice.model.errors import InputError
from detslice.model.paths import Location
from detslice.read.files import read_bytes
from detslice.read.source import Source

SUBSETS = ("easy", "medium", "hard")  # each holds the one before it
DIFFICULTY = "difficulty"  # the property that names a face's easiest subset
UNSCORED = "unscored"  # the difficulty of a face that is in none


def files(source: Source) -> dict[str, Location]:
    """Each subset's file, if all lie beside the validation labels or in the tools' folder there."""
    home = source.path.parent
    for folder in (home, home / "ground_truth", home / "eval_tools" / "ground_truth"):
        paths = {name: folder / f"wider_{name}_val.mat" for name in SUBSETS}
        if source.suffix and "train" not in source.path.name and all(path.is_file() for path in paths.values()):
            return paths
    return {}


def difficulties(paths: dict[str, Location], images: pl.Series) -> pl.Series:
    """Each face's easiest subset. `images` has the image of each face, in the order of the labels."""
    faces = images.to_frame("image").select(stem=pl.col("image").str.extract(r"([^/]*?)(\.jpg)?$"))
    faces = faces.with_columns(number=pl.int_range(1, pl.len() + 1).over("stem"))
    members = pl.concat(_members(path).with_columns(difficulty=pl.lit(name)) for name, path in paths.items())
    easiest = members.unique(["stem", "number"], keep="first")
    found = faces.join(easiest, on=["stem", "number"], how="left", maintain_order="left")
    return found["difficulty"].fill_null(UNSCORED).alias(DIFFICULTY)


def _members(path: Location) -> pl.DataFrame:
    """Each face of the subset: its image's stem, and its number in that image, from 1."""
    from scipy.io import matlab  # only these files need SciPy, which is slow to import

    try:
        saved = matlab.loadmat(io.BytesIO(read_bytes(path)), variable_names=["file_list", "gt_list"])
        rows = [
            (str(stem[0][0]), int(number))
            for stems, lists in zip(saved["file_list"], saved["gt_list"], strict=True)
            for stem, numbers in zip(stems[0], lists[0], strict=True)
            for number in numbers[0].ravel()
        ]
    except (matlab.MatReadError, OSError, LookupError, TypeError, ValueError, zlib.error) as error:
        raise InputError(f"{path} is not one of WIDER FACE's lists of faces: {error}") from None
    return pl.DataFrame(rows, {"stem": pl.String, "number": pl.Int64}, orient="row")
