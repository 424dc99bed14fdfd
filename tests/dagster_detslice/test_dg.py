"""The files for `dg dev`. `dg` itself is not run, since it cannot be installed beside our oldest dependencies."""

import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]


def dg_project(folder):
    return tomllib.loads((folder / "dg.toml").read_text())["project"]


def code_location(folder):
    return yaml.safe_load((folder / "workspace.yaml").read_text())["load_from"][0]


@pytest.mark.parametrize("modules", [".", "src"])
def test_init_puts_the_module_where_dg_looks_and_names_the_workspaces_location(cli, tmp_path, modules):
    (tmp_path / modules).mkdir(exist_ok=True)
    assert cli("init").status == 0
    project = dg_project(tmp_path)
    assert (tmp_path / modules / f"{project['root_module']}.py").is_file()
    assert project["code_location_name"] == code_location(tmp_path)["python_module"]
    assert project["code_location_target_module"] == code_location(tmp_path)["python_module"]


def test_the_checkout_has_one_code_location_for_both_commands():
    project, location = dg_project(ROOT), code_location(ROOT)["python_file"]
    assert f"{project['root_module']}/definitions.py" == location["relative_path"]
    assert project["code_location_name"] == location["location_name"]


@pytest.mark.parametrize(("name", "table"), [("pyproject.toml", "[tool.dg]\n"), ("dg.toml", "")])
def test_init_adds_only_the_project_file_to_a_teams_dg_project(cli, tmp_path, name, table):
    (tmp_path / name).write_text(f'{table}directory_type = "project"\n')
    assert cli("init").status == 0
    assert {path.name for path in tmp_path.iterdir()} == {name, "detslice.toml"}
