"""Which images and targets of the baseline are the candidate's, by the rules of a comparison."""

import polars as pl

from detslice.comparing.labels import image_key, shared_labels
from detslice.query.evaluation import Evaluation
from detslice.slices.rows import Rows


class Pairing:
    """Its expressions are for rows of the candidate's per-object tables."""

    def __init__(self, baseline: Rows, candidate: Rows) -> None:
        self._shared = shared_labels([baseline, candidate])
        self._key = image_key([baseline.catalog, candidate.catalog])
        self._ours = candidate.catalog.images.select("id", key=self._key)
        self._theirs = baseline.catalog.images.select(baseline_id="id", key=self._key)

    @property
    def baseline_target(self) -> pl.Expr:
        """The baseline's number for each `target`. Null where the two sets of labels differ."""
        if self._shared.recodings is None:
            return pl.col("target")
        theirs, ours = self._shared.recodings
        return pl.lit(theirs.rows.gather(ours.target).cast(pl.Int64)).gather(pl.col("target"))

    @property
    def has_image(self) -> pl.Expr:
        """Whether the baseline was evaluated on the row's image too."""
        shared = self._ours.filter(pl.col("key").is_in(self._shared.images[self._key].implode()))
        return pl.col("image_id").is_in(shared["id"].implode())

    def compared(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Those that a comparison counts. It leaves out each class in an image whose labels have changed."""
        shared = self._shared
        if shared.changed_cells is None:
            return rows
        classes = pl.Series(shared.classes, dtype=pl.String)
        changed = pl.DataFrame(
            {
                "key": shared.images[self._key].gather(shared.changed_cells // len(classes)),
                "class_name": classes.gather(shared.changed_cells % len(classes)),
            }
        )
        cells = changed.join(self._ours, on="key").select("class_name", image_id="id")
        kept = rows.filter(self.has_image, pl.col("class_name").is_in(classes.implode()))
        return kept.join(cells.lazy(), on=cells.columns, how="anti")

    def with_our_image_ids(self, baseline: Evaluation) -> Evaluation:
        """Tools that export labels number the images anew."""
        ids = self._theirs.join(self._ours, on="key")
        if len(ids) == len(self._theirs) and ids["id"].equals(ids["baseline_id"]):
            return baseline
        our_id = pl.col("image_id").replace_strict(ids["baseline_id"], ids["id"], default=None)
        tables = {table: baseline.scan(table).with_columns(our_id) for table in baseline.object_tables}
        return baseline.with_tables({table: rows.drop_nulls("image_id") for table, rows in tables.items()})
