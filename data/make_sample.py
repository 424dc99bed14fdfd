"""Draw the synthetic sample: small street scenes, their labels, and a week of a simulated detector.

Nothing here is a photograph or a real model. Occlusion is true: it is counted from the pixels that
later objects paint over. The last night hides one regression, in heavily occluded pedestrians.
"""

import argparse
import datetime
import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT, HORIZON = 640, 360, 130
CLASSES = {1: "car", 2: "pedestrian", 3: "cyclist"}
CAR, PEDESTRIAN, CYCLIST = CLASSES
SHAPES = {CAR: (0.85, 2.1), PEDESTRIAN: (1.0, 0.38), CYCLIST: (1.05, 0.95)}  # relative height, width / height
WEATHER = {"clear": ("#a9d3f2", 0.0), "rain": ("#8995a3", 0.2), "fog": ("#d5d8dc", 0.45)}  # sky, haze
PAINT = ["#b03a2e", "#21618c", "#1e8449", "#d4ac0d", "#6c3483", "#ecf0f1", "#ca6f1e", "#17a589"]
FIRST_NIGHT, NIGHTS = datetime.date(2026, 6, 1), 7


def figure(label, paint):
    """An object as shapes within its box: kind, left, top, right, bottom, colour."""
    dark, skin, glass = "#1c2126", "#d9a982", "#cfe5f2"
    if label == CAR:
        body = [("rounded_rectangle", 0.2, 0, 0.78, 0.5, paint), ("rounded_rectangle", 0, 0.38, 1, 0.85, paint)]
        windows = [("rectangle", left, 0.08, left + 0.22, 0.36, glass) for left in (0.25, 0.51)]
        return [*body, *windows, *(("ellipse", left, 0.62, left + 0.18, 1, dark) for left in (0.12, 0.7))]
    if label == PEDESTRIAN:
        legs = [("rectangle", left, 0.55, left + 0.27, 1, "#2c3e50") for left in (0.2, 0.53)]
        return [*legs, ("rounded_rectangle", 0, 0.17, 1, 0.6, paint), ("ellipse", 0.27, 0, 0.73, 0.18, skin)]
    wheels = [("ellipse", left, 0.6, left + 0.42, 1, dark) for left in (0, 0.58)]
    rider = [("rectangle", 0.42, 0.5, 0.54, 0.85, "#2c3e50"), ("rounded_rectangle", 0.36, 0.16, 0.66, 0.55, paint)]
    return [*wheels, ("rectangle", 0.2, 0.66, 0.8, 0.71, paint), *rider, ("ellipse", 0.45, 0, 0.63, 0.17, skin)]


def draw_object(canvas, box, shapes, colour=None):
    x, y, w, h = box
    for kind, left, top, right, bottom, own in shapes:
        corners = [round(x + left * w), round(y + top * h), round(x + right * w), round(y + bottom * h)]
        rounding = {"radius": int(min(w, h) // 9)} if kind == "rounded_rectangle" else {}
        getattr(canvas, kind)(corners, fill=colour or own, **rounding)


def place_objects(rng):
    """From far to near, which is the order of drawing."""
    objects = []
    for _ in range(rng.integers(2, 7)):
        label, depth, left = int(rng.choice(list(CLASSES), p=[0.45, 0.4, 0.15])), rng.uniform(0.08, 0.9), rng.random()
        for _ in range(rng.integers(1, 5) if label == PEDESTRIAN else 1):  # people walk in groups
            own = depth + rng.normal(0, 0.015)
            h = (14 + 135 * own) * SHAPES[label][0] * rng.uniform(0.9, 1.1)
            w = h * SHAPES[label][1]
            x = np.clip(left * (WIDTH - w) + rng.normal(0, 0.8 * w) * (label == PEDESTRIAN), 0, WIDTH - w)
            objects.append((own, label, [round(float(v), 1) for v in (x, HORIZON + 18 + 205 * own - h, w, h)]))
    return [(label, box) for _, label, box in sorted(objects)]


def draw_scene(rng, weather):
    """The picture, and each visible object's class, box and visible share."""
    sky, haze = WEATHER[weather]
    picture, owners = Image.new("RGB", (WIDTH, HEIGHT), sky), Image.new("L", (WIDTH, HEIGHT))
    canvas = ImageDraw.Draw(picture)
    for left in range(-20, WIDTH, 70):
        wall = tuple(int(v) for v in rng.integers(135, 185) + np.array([12, 0, -10]))
        canvas.rectangle([left, rng.integers(15, 90), left + 64, HORIZON], fill=wall)
    canvas.rectangle([0, HORIZON, WIDTH, HEIGHT], fill="#6b7077")
    canvas.rectangle([0, HORIZON, WIDTH, HORIZON + 24], fill="#a6a9ad")
    for left in range(10, WIDTH, 90):
        canvas.rectangle([left, 268, left + 45, 271], fill="#e6e6e6")

    objects, painted = place_objects(rng), []
    for number, (label, box) in enumerate(objects, 1):
        shapes = figure(label, rng.choice(PAINT))
        draw_object(canvas, box, shapes)
        draw_object(ImageDraw.Draw(owners), box, shapes, number)
        painted.append(owners.histogram()[number])
    left_over = owners.histogram()[1:]
    seen = [(*thing, left / whole) for thing, whole, left in zip(objects, painted, left_over, strict=False)]
    return Image.blend(picture, Image.new("RGB", picture.size, sky), haze), [s for s in seen if s[2] >= 0.15]


def detect(rng, labels, *, regressed):
    """Small, hidden and foggy objects are found less often, more loosely, and with lower scores."""
    predictions = []

    def add(image, label, box, looseness, score):
        x, y, w, h = box
        dx, dy, dw, dh = rng.normal(0, looseness, 4)
        box = [x + w * dx, y + h * dy, w * np.exp(dw), h * np.exp(dh)]
        left, top = max(box[0], 0), max(box[1], 0)
        box = [left, top, min(box[2], WIDTH - left), min(box[3], HEIGHT - top)]
        if min(box[2:]) > 1:
            row = {"image_id": image, "category_id": label, "bbox": [round(float(v), 1) for v in box]}
            predictions.append({**row, "score": round(float(score), 4)})

    for target in labels["annotations"]:
        image, label, box, visible = (target[key] for key in ("image_id", "category_id", "bbox", "vis_ratio"))
        fog = labels["images"][image - 1]["weather"] == "fog"
        hard = 0.75 * (1 - visible) + 0.35 * (box[2] * box[3] < 32**2) + 0.2 * fog
        blind = regressed and label == PEDESTRIAN and visible < 0.65 and rng.random() < 0.45
        if rng.random() > 0.02 + 0.3 * hard and not blind:
            named = PEDESTRIAN if label == CYCLIST and rng.random() < 0.12 else label
            add(image, named, box, 0.03 + 0.045 * hard, rng.beta(7 - 3.5 * hard, 2))
            if rng.random() < 0.25:
                add(image, label, box, 0.18, rng.beta(1.5, 6))
    for image in labels["images"]:
        for label, box in place_objects(rng)[:2]:
            add(image["id"], label, box, 0.1, rng.beta(1, 6))
    return predictions


def make_sample(folder, images=300, nights=NIGHTS, seed=1):
    rng = np.random.default_rng(seed)
    labels = {
        "info": {"description": "Synthetic street scenes"},
        "categories": [{"id": label, "name": name} for label, name in CLASSES.items()],
        "images": [],
        "annotations": [],
    }
    for name in ("images", "predictions"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for image in range(1, images + 1):
        weather, name = str(rng.choice(list(WEATHER), p=[0.6, 0.25, 0.15])), f"street_{image:04}.jpg"
        picture, objects = draw_scene(rng, weather)
        picture.save(folder / "images" / name, quality=85)
        labels["images"].append({"id": image, "file_name": name, "width": WIDTH, "height": HEIGHT, "weather": weather})
        for label, box, visible in objects:
            row = {"id": len(labels["annotations"]) + 1, "image_id": image, "category_id": label, "bbox": box}
            labels["annotations"].append({**row, "vis_ratio": round(visible, 3)})
    for night in range(nights):
        predictions = detect(np.random.default_rng([seed, night]), labels, regressed=night == nights - 1)
        date = FIRST_NIGHT + datetime.timedelta(days=night)
        (folder / "predictions" / f"{date}.json").write_text(json.dumps(predictions))
    (folder / "labels.json").write_text(json.dumps(labels))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).with_name("sample"))
    make_sample(parser.parse_args().folder)
