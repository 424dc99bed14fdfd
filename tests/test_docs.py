"""The manual's examples run, and its references are whole."""

import ast
import re
from pathlib import Path
from typing import get_args

import pytest

import detslice
from detslice.attributes.columns import SCOPES
from detslice.model.expression import FUNCTIONS
from detslice.model.selection import Cause, Outcome
from detslice.model.shapes import Angles, Shape
from detslice.model.tables import JOINT_OUTCOMES
from detslice.project import config
from detslice.protocols import PROTOCOLS
from detslice.read import FORMATS
from detslice.report import exports
from detslice.validate.rules import RULES
from docs import write_tables
from tests.support.projects import NIGHTS, evaluated

ROOT = Path(__file__).parents[1]


def blocks(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_opening_example(capsys):
    exec(blocks("counting.md")[0])
    assert re.search(r"0\.64.*0\.666667 +┆ 1\.0", capsys.readouterr().out, re.DOTALL)


def test_the_cookbooks_queries_find_the_samples_regression(sample, tmp_path, monkeypatch):
    for day, night in enumerate(NIGHTS[1:], 1):
        paths = sample / "labels.json", sample / "predictions" / f"{night}.json"
        evaluated(tmp_path, paths, day, "simulated", baseline="previous")
    monkeypatch.chdir(tmp_path)
    (setup, *queries), names = blocks("cookbook.md"), {}
    exec(setup, names)
    answers = [eval(compile(ast.parse(query, mode="eval"), "cookbook", "eval"), names) for query in queries]
    assert [len(answer) > 0 for answer in answers] == [True] * 10
    assert answers[1]["recall"][1] < 0.7 * answers[1]["recall"][0]
    assert answers[2].select("class_name", "occlusion").rows() == [("pedestrian", "heavy")]


def test_the_project_files_in_the_docs_and_the_sample_are_valid(tmp_path):
    (tmp_path / "a.toml").write_text(blocks("nightly.md", "toml")[0])
    for path in (tmp_path / "a.toml", ROOT / "data" / "detslice.toml"):
        assert config.Project.load(path).config.models[0].gates


def test_the_examples_of_own_slices_run_on_the_sample(sample, tmp_path, monkeypatch):
    (tmp_path / "a.toml").write_text(blocks("slices.md", "toml")[0])
    project = config.Project.load(tmp_path / "a.toml")
    (model,) = project.config.models
    paths = sample / "labels.json", sample / "predictions" / f"{NIGHTS[0]}.json"
    result = detslice.evaluate(*paths, attributes=project.settings(model).attributes)
    assert [floor.targets > 0 for floor in detslice.judge(None, result, floors=model.gates).floors] == [True, True]
    assert len(eval(blocks("slices.md")[1], {"result": result})) > 0


def test_the_notebook_examples_run_on_the_sample(sample, tmp_path, monkeypatch):
    for name, source in (
        ("labels", "labels"),
        ("old", f"predictions/{NIGHTS[0]}"),
        ("new", f"predictions/{NIGHTS[2]}"),
    ):
        (tmp_path / f"{name}.json").symlink_to(sample / f"{source}.json")
    monkeypatch.chdir(tmp_path)
    exec(blocks("objects.md")[0], {"detslice": detslice})
    assert "pedestrian, heavy occlusion" in (tmp_path / "report.html").read_text()


def test_the_project_files_with_checkpoints_are_valid(tmp_path):
    (tmp_path / "a.toml").write_text(blocks("checkpoints.md", "toml")[0])
    for path in (tmp_path / "a.toml", ROOT / "examples" / "hugging_face" / "detslice.toml"):
        assert config.Project.load(path).has_checkpoints


def test_the_project_file_with_two_shapes_has_two_datasets(tmp_path):
    (tmp_path / "a.toml").write_text(blocks("shapes.md", "toml")[0])
    assert list(config.Project.load(tmp_path / "a.toml").config.datasets) == ["street", "street-mask"]


def test_the_checkouts_dagster_yaml_is_the_template():
    template = (ROOT / "assets" / "dagster_detslice" / "templates" / "dagster.yaml").read_text()
    assert (ROOT / "dagster.yaml").read_text() == template.replace("$storage", "data/results/_dagster")


def test_the_column_reference_is_current():
    assert write_tables.PAGE.read_text() == write_tables.page()


@pytest.mark.parametrize(
    ("page", "names"),
    [
        (
            "settings.md",
            [
                n
                for m in (config.DatasetEntry, config.ModelEntry, config.Nightly, config.Execution)
                for n in m.model_fields
            ],
        ),
        ("slices.md", [*SCOPES, *sorted(set(FUNCTIONS) - {"coalesce", "cast"})]),
        ("inputs.md", FORMATS),
        ("objects.md", [*get_args(Outcome), *get_args(Cause), *exports.FORMATS]),
        ("shapes.md", [*get_args(Shape), *get_args(Angles), *JOINT_OUTCOMES]),
        ("checking.md", RULES),
        ("protocols.md", PROTOCOLS),
    ],
)
def test_every_name_is_documented(page, names):
    text = (ROOT / "docs" / page).read_text()
    assert [name for name in names if f"`{name}`" not in text] == []


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [page.parent / link for page in pages for link in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())]
    assert [link for link in links if not link.exists()] == []
