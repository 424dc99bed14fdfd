"""Run a Hugging Face detector on a folder of images, and write its predictions as JSON Lines.

It needs transformers, torch, torchvision, timm and pillow, and nothing of detslice or Dagster.
"""

import argparse
import json
from pathlib import Path

import torch
from PIL import Image, ImageOps
from transformers import AutoImageProcessor, AutoModelForObjectDetection

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp"}
LOWEST_SCORE = 0.01  # AP needs the unsure predictions too


def predictions(checkpoint: Path, images: list[Path]):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    processor = AutoImageProcessor.from_pretrained(checkpoint)
    model = AutoModelForObjectDetection.from_pretrained(checkpoint).to(device).eval()
    for number, path in enumerate(images, 1):
        image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        with torch.inference_mode():
            outputs = model(**processor(images=image, return_tensors="pt").to(device))
        (found,) = processor.post_process_object_detection(outputs, LOWEST_SCORE, [(image.height, image.width)])
        for box, label, score in zip(*(found[key].tolist() for key in ("boxes", "labels", "scores")), strict=True):
            corners = dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
            yield {"file_name": path.name, "class_name": model.config.id2label[label], "score": score, **corners}
        print(f"{number} of {len(images)}: {path.name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="a folder that `save_pretrained` wrote")
    parser.add_argument("images", type=Path, help="the folder of the images")
    parser.add_argument("output", type=Path, help="the .jsonl file to write")
    arguments = parser.parse_args()
    images = sorted(path for path in arguments.images.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES)
    if not images:
        parser.error(f"{arguments.images} holds no images.")
    with arguments.output.open("w", encoding="utf-8") as output:
        for prediction in predictions(arguments.checkpoint, images):
            print(json.dumps(prediction), file=output)


if __name__ == "__main__":
    main()
