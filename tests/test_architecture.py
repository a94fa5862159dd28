import ast

import pytest

from tests.support import ROOT, run_python


def imported_packages(package):
    names = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names.add(node.module)
    return {name.partition(".")[0] for name in names}


@pytest.mark.parametrize(
    ("package", "forbidden"), [("tasks", {"bench", "methods", "torch", "ray"}), ("methods", {"bench", "ray"})]
)
def test_packages_import_in_one_direction(package, forbidden):
    assert "tasks" in imported_packages(package)
    assert not imported_packages(package) & forbidden


def test_ray_is_started_in_one_place():
    sources = [path for package in ("bench", "methods", "tasks") for path in (ROOT / package).rglob("*.py")]
    assert [path.name for path in sources if "ray.init(" in path.read_text()] == ["local_ray.py"]


def test_help_imports_nothing_heavy():
    result = run_python("-X", "importtime", "-m", "bench", "--help")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "report" in result.stdout
    assert "typer" in imported
    assert not imported & {"torch", "transformers", "ray", "datasets", "nlpaug", "nltk", "sklearn", "scipy", "numpy"}


def test_a_users_own_tasks_and_methods_modules_do_not_get_in_the_way(tmp_path):
    for name in ("tasks.py", "methods.py"):
        (tmp_path / name).write_text("raise SystemExit('the user module was imported')")
    result = run_python("-m", "bench", "list", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "cicr-sum" in result.stdout
