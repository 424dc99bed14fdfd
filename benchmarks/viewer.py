"""How long the viewer takes from a click to its pictures, with five million predictions a night. It needs Chromium."""

import os
import random
import shutil
import socket
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import polars as pl
from PIL import Image
from playwright.sync_api import sync_playwright

import detslice
from benchmarks.harness import main
from benchmarks.workloads import COCO, World

DETSLICE = [sys.executable, "-m", "detslice"]
TRIALS, PHOTOGRAPHS = 10, 100
# Click, and wait until that part of the page has been filled anew and all its images have loaded.
TIMED_CLICK = """async (element, part) => {
  const root = document.querySelector(part), old = new Set(root.querySelectorAll("image"));
  const waiting = new Set();
  const loaded = new Promise((done) => {
    const observer = new MutationObserver(() => {
      for (const image of root.querySelectorAll("image")) {
        if (old.has(image) || waiting.has(image)) continue;
        observer.disconnect();
        waiting.add(image);
        image.addEventListener("load", () => waiting.delete(image) && !waiting.size && done());
      }
    });
    observer.observe(root, { childList: true, subtree: true });
  });
  const start = performance.now();
  element.click();
  await loaded;
  return (performance.now() - start) / 1000;
}"""


def store_two_nights(folder):
    """The images get a folder of their own afterwards, so that the nights need not measure 50,000 of them."""
    world = World(COCO, 10)
    world.targets.write_parquet(folder / "targets.parquet")
    world.images.write_parquet(folder / "images.parquet")
    for day, blind_to in enumerate((None, pl.col("category_id") == 2), 1):
        world.predictions(day, blind_to=blind_to).write_parquet(folder / f"{day}.parquet")
        options = ["--images", "images.parquet", "--model", "m", "--date", f"2026-01-0{day}", "--baseline", "previous"]
        command = [*DETSLICE, "evaluate", "targets.parquet", f"{day}.parquet", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    photographs, rng = folder / "photographs", np.random.default_rng(0)
    photographs.mkdir()
    for image in world.images["id"]:
        path = photographs / f"{image}.jpg"
        if image > PHOTOGRAPHS:
            os.link(photographs / f"{1 + image % PHOTOGRAPHS}.jpg", path)
        else:
            Image.fromarray(rng.integers(0, 256, (120, 160, 3), np.uint8)).resize((640, 480)).save(path, quality=90)


@contextmanager
def browsing(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*DETSLICE, "view", "--port", str(port), "--image-folder", "photographs"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as viewer, sync_playwright() as playwright:
        try:
            viewer.stdout.readline()
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1440, "height": 900}, base_url=f"http://127.0.0.1:{port}")
            page.goto("/")
            yield page
        finally:
            viewer.terminate()


def at_rest(page):
    page.wait_for_timeout(300)
    page.wait_for_selector("[aria-busy]", state="detached")


def spread(name, seconds):
    return name, f"{statistics.median(seconds):.2f} s", f"{max(seconds):.2f} s"


def cells(page, night, view, seed):
    """The times to a cell's first pictures, to its first page of objects, and to a whole image."""
    times = []
    for position in random.Random(seed).sample(range(1, 200), TRIALS):
        page.goto(f"/night/{night}#view=slices&{view}")
        at_rest(page)
        strip = page.locator("#heat .cell").nth(position).evaluate(TIMED_CLICK, "#cell-pictures")
        at_rest(page)
        objects = page.locator("#cell-pictures .more").evaluate(TIMED_CLICK, "#objects-list")
        times.append((strip, objects, page.locator("#objects-list .tile").first.evaluate(TIMED_CLICK, "#stage")))
    return zip(*times, strict=True)


def five_million(folder):
    store_two_nights(folder)
    night = detslice.load(folder / "results").id
    with browsing(folder) as page:
        start = time.perf_counter()
        page.goto(f"/night/{night}")
        page.locator("#regressed image").first.wait_for()
        yield "Opening the night, to its first pictures, once", f"{time.perf_counter() - start:.2f} s", ""
        strips, objects, images = cells(page, night, "", 0)
        yield spread("A cell's first pictures", strips)
        yield spread("Its first page of 24 objects", objects)
        yield spread("A whole image, beside the baseline's", images)
        yield spread("A cell's first pictures at IoU 0.75", next(cells(page, night, "iou=0.75", 1)))
        yield spread("A cell's first lost targets, beside the baseline's", next(cells(page, night, "change=ap", 2)))
        confusions = []
        for position in random.Random(3).sample(range(100), TRIALS):
            page.goto(f"/night/{night}#view=errors")
            at_rest(page)
            confusions.append(page.locator("#matrix a.false").nth(position).evaluate(TIMED_CLICK, "#objects-list"))
        yield spread("A confusion's first page", confusions)


if __name__ == "__main__":
    main({"five_million": five_million}, ["Work", "Median", "Slowest"], "viewer")
