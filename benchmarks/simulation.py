"""Do the verdicts, intervals and thresholds keep their promises? Counted on worlds where the truth is known."""

import argparse
import functools

import numpy as np
import polars as pl

import detslice
from benchmarks.histories import histories
from benchmarks.videos import Videos
from benchmarks.workloads import COCO, World
from detslice.model.slice_keys import SLICE_KEY, slice_name

SCALE = 0.3
TRUTH_SCALE = 20  # a test set this large stands in for the population


def evaluate(world, predictions, **settings):
    return detslice.evaluate(world.targets, predictions, images=world.images, **settings)


def false_alarms(nights):
    regressed = changed = 0
    for night in range(nights):
        world = World(COCO, SCALE, seed=night)
        verdicts = detslice.compare(*(evaluate(world, world.predictions(m), intervals=False) for m in (0, 1)))[
            "verdict"
        ]
        regressed += "regressed" in verdicts
        changed += "regressed" in verdicts or "improved" in verdicts
    print(f"Equally good models, {nights} nights: a regression on {regressed}, any verdict of change on {changed}")


def lost_targets(world):
    return world.predictions(1, blind_to=(pl.col("category_id") == 2) & (pl.col("occlusion") == "heavy"))


def new_false_positives(world):
    rng = np.random.default_rng(world.seed)
    extra = world.clutter(rng, rng.integers(1, world.size + 1, 200), np.full(200, 2), rng.uniform(0.7, 1, 200))
    return pl.concat([world.predictions(1), extra])


def in_class_two(world, **changes):
    changed = {name: pl.when(category_id=2).then(value).otherwise(name) for name, value in changes.items()}
    return world.predictions(1).with_columns(**changed)


FAULTS = {
    "Half of one class's heavily occluded targets lost": (lost_targets, "2, heavy occlusion"),
    "200 confident false positives in one class": (new_false_positives, "2"),
    "One class's boxes 15% wider": (functools.partial(in_class_two, w=pl.col("w") * 1.15), "2"),
    "One class's scores 15% lower": (functools.partial(in_class_two, score=pl.col("score") * 0.85), "2"),
}


def power(trials):
    for title, (damage, culprit) in FAULTS.items():
        found = first = 0
        for trial in range(trials):
            world = World(COCO, SCALE, seed=1000 + trial)
            pair = (evaluate(world, rows, intervals=False) for rows in (world.predictions(0), damage(world)))
            names = [slice_name(row) for row in detslice.compare(*pair).filter(verdict="regressed").to_dicts()]
            found += culprit in names
            first += names[:1] == [culprit]
        print(f"{title}, {trials} nights: found on {found}, named first on {first}")


def videos(trials):
    alarms = found = blind = 0
    for trial in range(trials):
        world = Videos(seed=trial)
        before, after = (evaluate(world, world.predictions(model), intervals=False) for model in (0, 1))
        alarms += "regressed" in detslice.compare(before, after)["verdict"]
        is_emptied = (pl.col("image_id") < 600) & (pl.col("image_id") % 2 == 0)
        harmed = evaluate(world, world.predictions(1).filter(~is_emptied), intervals=False)
        found += "regressed" in detslice.compare(before, harmed)["verdict"]
        harmed = evaluate(world, world.predictions(1).filter(pl.col("image_id") % 300 < 200), intervals=False)
        blind += "regressed" in detslice.compare(before, harmed)["verdict"]
    print(f"Five videos, {trials} nights: alarms on {alarms}")
    print(f"Every other frame of two emptied: found on {found}. The last third of each emptied: found on {blind}")


def operating_point(result):
    recall = result.slices.filter("deployed", iou_threshold=0.5).select(*SLICE_KEY, pl.col("^recall.*$"))
    return result.slice_ap.join(recall, on=SLICE_KEY)


def coverage(trials):
    world = World(COCO, TRUTH_SCALE, seed=2000)
    truth = operating_point(evaluate(world, world.predictions(), intervals=False))
    worlds = (World(COCO, SCALE, seed=3000 + trial) for trial in range(trials))
    rows = pl.concat(operating_point(evaluate(world, world.predictions())) for world in worlds)
    rows = rows.filter(~pl.col("low_support")).join(truth, on=SLICE_KEY, suffix="_true")
    covered = [
        pl.col(f"{name}_true").is_between(f"{name}_low", f"{name}_high").mean().alias(name)
        for name in ("recall", "ap", "ap50", "ap75")
    ]
    group = (
        pl.when(class_name="all").then(pl.lit("class all")).when(pl.col("targets") < 100).then(pl.lit("30-99 targets"))
    )
    by_group = rows.group_by(slices=group.otherwise(pl.lit("100+ targets"))).agg(pl.len(), *covered).sort("slices")
    print(f"Coverage of 95% intervals, {trials} test sets:")
    print(pl.concat([rows.select(pl.lit("every").alias("slices"), pl.len(), *covered), by_group]))


def promises(trials):
    kept = []
    for trial in range(trials):
        seen, fresh = (evaluate(w, w.predictions()) for w in (World(COCO, SCALE, s + trial) for s in (4000, 5000)))
        chosen = seen.thresholds.drop_nulls("bound").select("class_name", "goal", "wanted", "score_threshold")
        rows = fresh.predictions.filter(
            pl.col("outcome") != "ignored", pl.col("score") >= chosen["score_threshold"].min()
        )
        right = (pl.col("outcome") == "correct").filter(pl.col("score") >= pl.col("score_threshold"))
        seen_again = chosen.join(rows, on="class_name").group_by("class_name", "goal", "wanted")
        kept.append(seen_again.agg(precision=right.mean(), per_image=(~right).sum() / len(fresh.images)))
    held = pl.when(goal="precision").then(pl.col("precision") >= pl.col("wanted"))
    held = held.otherwise(pl.col("per_image") <= pl.col("wanted"))
    print(f"Thresholds at 95% confidence that held on a fresh test set, {trials} pairs of sets:")
    print(pl.concat(kept).group_by("goal").agg(thresholds=pl.len(), held=held.mean()).sort("goal"))


PARTS = {
    "false_alarms": (false_alarms, 200),
    "power": (power, 30),
    "histories": (histories, 20),
    "videos": (videos, 200),
    "coverage": (coverage, 60),
    "promises": (promises, 60),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--trials", type=int, help="in place of each part's own number")
    arguments = parser.parse_args()
    pl.Config(float_precision=3, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True)
    for part in arguments.only or PARTS:
        run, trials = PARTS[part]
        run(arguments.trials or trials)
