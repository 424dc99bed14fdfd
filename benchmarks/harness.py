"""Timing, and the tables that the benchmarks write into docs/performance.md."""

import argparse
import contextlib
import io
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

# A child's peak memory starts from its parent's, so a small process stands between.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def race(*contestants, rounds=7):
    """Each one's best time and its answer. They take turns, so a slow spell of the machine hits all alike."""
    times, answers = [[] for _ in contestants], []
    for _ in range(rounds):
        answers = []
        for own, contestant in zip(times, contestants, strict=True):
            start = time.perf_counter()
            with contextlib.redirect_stdout(io.StringIO()):
                answers.append(contestant())
            own.append(time.perf_counter() - start)
    return [min(own) for own in times], answers


def process(*command):
    """Seconds, peak GiB and output of a whole process."""
    start = time.perf_counter()
    ended = subprocess.run(
        [sys.executable, "-c", METER, *map(str, command)], capture_output=True, text=True, check=True
    )
    output, _, peak = ended.stdout.rstrip().rpartition("\n")
    return time.perf_counter() - start, int(peak) / 2**20, output


def hardware():
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(
        f"{name} {version(name)}"
        for name in ("torch", "polars", "hotcoco", "ultrafast-pycocotools", "vernier", "pycocotools")
    )
    processor = f"{os.cpu_count()} cores of {(names or [platform.machine()])[0]}"
    return f"{processor}; Python {platform.python_version()}, {versions}."


def main(parts, header, marker):
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--write", action="store_true", help="replace the table in docs/performance.md")
    arguments = parser.parse_args()
    lines = [hardware(), "", f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
    print(*lines, sep="\n")
    for name in arguments.only or parts:
        with tempfile.TemporaryDirectory() as folder:
            for cells in parts[name](Path(folder)):
                lines.append(f"| {' | '.join(cells)} |")
                print(lines[-1], flush=True)
    if arguments.write:
        page = Path("docs/performance.md")
        before, _, rest = page.read_text().partition(f"<!-- {marker} -->\n")
        page.write_text("\n".join([f"{before}<!-- {marker} -->", *lines, rest[rest.index("<!-- end -->") :]]))
