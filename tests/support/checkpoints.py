"""A project whose model gives checkpoints. Each holds the predictions that the command is to write for it."""

import json
import sys

from tests.support import small_project

# It notes each call, so that a test can count them.
PREDICT = """
import json, shutil, sys
checkpoint, output = sys.argv[1:3]
with open("calls", "a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
print("loading the weights")
shutil.copy(checkpoint, output)
"""


def model_lines(checkpoint="runs/{date}/best.pt", *words):
    command = [sys.executable, "predict.py", "{checkpoint}", "{output}", *words]
    return f"checkpoint = {json.dumps(checkpoint)}\npredict = {json.dumps(command)}"


def configure(folder, more="", script=PREDICT, lines=None):
    config = small_project.configure(folder, more)
    config.write_text(config.read_text().replace('predictions = "predictions/{date}.json"', lines or model_lines(), 1))
    (folder / "predict.py").write_text(script)
    return config


def train(folder, day, predictions, path="runs/2026-03-{day:02}/best.pt"):
    checkpoint = folder / path.format(day=day)
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    checkpoint.write_text(json.dumps(predictions))
    return checkpoint


def calls(folder):
    path = folder / "calls"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
