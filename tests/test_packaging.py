import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_both_packages_and_their_templates(tmp_path):
    for name in ("pipeline", "assets"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    sources = {"/".join(p.relative_to(tmp_path).parts[1:]) for p in tmp_path.glob("*/**/*") if p.is_file()}
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=tmp_path, check=True, capture_output=True
    )
    packed = zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))).namelist()
    assert {name for name in packed if ".dist-info" not in name} == sources
