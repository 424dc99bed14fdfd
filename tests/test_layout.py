"""The order of the folders, as docs/architecture.md gives it."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ENGINE = ROOT / "pipeline" / "detslice"


def documented_order():
    page = (ROOT / "docs" / "architecture.md").read_text()
    table = page[page.index("| Folder | Job |") :].partition("\n\n")[0]
    first_cells = [line.split("|")[1] for line in table.splitlines()[2:]]
    return [name for cell in first_cells for name in re.findall(r"`(\w+)(?:/|\.py)`", cell)]


def imports_of(part):
    """Every module that a folder or module names in an import, also inside functions."""
    files = (ENGINE / part).rglob("*.py") if (ENGINE / part).is_dir() else [ENGINE / f"{part}.py"]
    modules = set()
    for node in (node for path in files for node in ast.walk(ast.parse(path.read_text()))):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            modules |= {f"{node.module}.{alias.name}" for alias in node.names}
    return modules


def own_parts(part):
    return {module.split(".")[1] for module in imports_of(part) if module.startswith("detslice.")} - {part}


def libraries(part):
    return {module.split(".")[0] for module in imports_of(part)}


ORDER = documented_order()


def test_the_page_lists_every_folder_and_module():
    assert {path.stem for path in ENGINE.iterdir() if not path.name.startswith("_")} - {"py"} == set(ORDER)


@pytest.mark.parametrize("part", ORDER)
def test_a_folder_imports_only_those_above_it(part):
    assert own_parts(part) <= set(ORDER[: ORDER.index(part)])


def test_the_store_imports_only_the_model():
    assert own_parts("store") == {"model"}


@pytest.mark.parametrize("part", ["model", "store"])
def test_the_model_and_the_store_need_no_torch(part):
    assert "torch" not in libraries(part)


def test_only_the_command_line_knows_of_dagster():
    assert [part for part in ORDER if libraries(part) & {"dagster", "dagster_detslice"}] == ["cli"]


def test_the_dagster_package_does_not_import_the_command_line():
    sources = (ROOT / "assets").rglob("*.py")
    assert [path.name for path in sources if "detslice.cli" in path.read_text()] == []
