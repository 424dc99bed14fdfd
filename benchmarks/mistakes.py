"""How many of the top 50 label mistakes are planted ones, beside cleanlab's on the same labels and predictions.

    python -m benchmarks.mistakes TARGETS PREDICTIONS [MORE_PREDICTIONS ...]

Of the labels, 5% are removed, given another class or shifted, a third each. The data's own mistakes count against both.
"""

import argparse

import numpy as np
import polars as pl

import detslice

SHARE, TOP, SEEDS = 0.05, 50, 10
SHIFTS = (0.15, 0.5)  # of the box's width and height, each way
BOX = list("xywh")


def spoil(targets, classes, seed):
    """The spoiled labels, and each planted mistake as the boxes at which it counts as found."""
    rng = np.random.default_rng(seed)
    chosen = rng.choice(len(targets), round(SHARE * len(targets)), replace=False)
    removed, swapped, shifted = np.array_split(chosen, 3)
    boxes, names = targets.select(BOX).to_numpy().copy(), targets["class_name"].to_list()
    for row in swapped:
        names[row] = str(rng.choice([name for name in classes if name != names[row]]))
    boxes[shifted, :2] += (
        boxes[shifted, 2:] * rng.uniform(*SHIFTS, (len(shifted), 2)) * rng.choice([-1, 1], (len(shifted), 2))
    )
    spoiled = targets.with_columns(pl.DataFrame(boxes, BOX, orient="row"), class_name=pl.Series(names))
    planted = pl.concat(rows.with_row_index("planted")[chosen] for rows in (targets, spoiled))
    return spoiled.filter(~pl.int_range(pl.len()).is_in(removed.tolist())), planted


def precision(ranked, planted):
    """The share of the top rows that lie on a planted mistake, at IoU 0.5. Each mistake counts once."""
    pairs = ranked.head(TOP).with_row_index().join(planted, on="image_id", suffix="2")
    width = pl.min_horizontal(pl.col("x") + pl.col("w"), pl.col("x2") + pl.col("w2")) - pl.max_horizontal("x", "x2")
    height = pl.min_horizontal(pl.col("y") + pl.col("h"), pl.col("y2") + pl.col("h2")) - pl.max_horizontal("y", "y2")
    shared = width.clip(0) * height.clip(0)
    iou = shared / (pl.col("w") * pl.col("h") + pl.col("w2") * pl.col("h2") - shared)
    return pairs.filter(iou >= 0.5).sort(-iou).unique("index", keep="first")["planted"].n_unique() / TOP


def by_cleanlab(labels, predictions, image_ids, classes):
    """Its three scores per box in one ranking, and its own ranking of images. It is asked with its defaults."""
    from cleanlab.object_detection import rank

    corners = [pl.col("x"), pl.col("y"), (pl.col("x") + pl.col("w")).alias("r"), (pl.col("y") + pl.col("h")).alias("b")]
    truths = [labels.filter(image_id=image) for image in image_ids]
    guesses = [
        predictions.filter(image_id=image).sort(pl.col("class_name").cast(pl.Enum(classes)), maintain_order=True)
        for image in image_ids
    ]
    given = {
        "labels": [
            {
                "bboxes": rows.select(corners).to_numpy(),
                "labels": np.array([*map(classes.index, rows["class_name"])], int),
            }
            for rows in truths
        ],
        "predictions": [
            [rows.filter(class_name=name).select(*corners, "score").to_numpy() for name in classes] for rows in guesses
        ],
    }
    of_labels = np.minimum(
        *(np.concatenate(score(**given)) for score in (rank.compute_badloc_box_scores, rank.compute_swap_box_scores))
    )
    of_predictions = np.concatenate(rank.compute_overlooked_box_scores(**given))
    boxes = pl.concat(rows.select("image_id", *BOX) for rows in (*truths, *guesses))
    ranked = boxes[np.concatenate([of_labels, of_predictions]).argsort(kind="stable")]  # NaN, for no score, sorts last
    return ranked, [image_ids[n] for n in rank.get_label_quality_scores(**given, verbose=False).argsort(kind="stable")]


def image_precision(ranked_images, planted):
    """The share of the top images that hold a planted mistake."""
    return len(set(ranked_images[:TOP]) & set(planted["image_id"])) / TOP


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("targets")
    parser.add_argument("predictions", nargs="+", help="with several, detslice is also asked what they agree on")
    parser.add_argument("--image-folder", help="so that detslice can fold near-identical frames, as it would in use")
    arguments = parser.parse_args()
    clean = [detslice.evaluate(arguments.targets, path) for path in arguments.predictions]
    targets = clean[0].targets.filter(pl.col("outcome") != "ignored").select("image_id", "class_name", *BOX)
    runs = [result.predictions.select("image_id", "class_name", *BOX, "score") for result in clean]
    images, classes = clean[0].images.select("file_name", "width", "height", id="image_id"), clean[0].catalog.classes

    figures = {}
    for seed in range(SEEDS):
        labels, planted = spoil(targets, classes, seed)
        results = [
            detslice.evaluate(labels, predictions, images=images, image_folder=arguments.image_folder)
            for predictions in runs
        ]
        ours = {"detslice": results[0].label_mistakes}
        if len(runs) > 1:
            ours[f"detslice, {len(runs)} runs together"] = detslice.label_mistakes(results)
        rankings = {
            name: (rows.select("image_id", *BOX), rows["image_id"].unique(maintain_order=True))
            for name, rows in ours.items()
        }
        rankings["cleanlab"] = by_cleanlab(labels, runs[0], images["id"].to_list(), classes)
        for name, (boxes, image_ids) in rankings.items():
            figures.setdefault(name, []).append((precision(boxes, planted), image_precision(image_ids, planted)))

    print(f"| Over {SEEDS} seeds | Top {TOP} boxes | Top {TOP} images |\n|---|---|---|")
    for name, per_seed in figures.items():
        cells = [f"{column.mean():.2f} ({column.min():.2f} to {column.max():.2f})" for column in np.array(per_seed).T]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
