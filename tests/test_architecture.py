import ast
from graphlib import TopologicalSorter

import pytest

from tests.support import ROOT, run_python

# Each may import only from those before it. docs/architecture.md lists the same order.
ORDER = [
    *("tasks.errors", "tasks.files", "tasks.network", "tasks.words", "tasks.schema", "tasks.rows", "tasks.coarse"),
    *("tasks.recipe", "tasks.spec", "tasks.reading", "tasks.sources", "tasks", "methods", "bench.names"),
    *("bench.wording", "bench.console", "bench.request", "bench.models", "bench.store", "bench.planning"),
    *("bench.training", "bench.stages", "bench.execution", "bench.judging", "bench.report", "bench.audit"),
    *("bench.tuning", "bench.running", "bench.export", "bench.evaluating", "bench.check", "bench.api", "bench.cli"),
    "bench.__main__",
]
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("bench", "methods", "tasks")
    for path in (ROOT / package).rglob("*.py")
}


def imports_of(module):
    """Also those inside functions."""
    for node in ast.walk(ast.parse(SOURCES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in SOURCES else node.module for name in names)


IMPORTS = {module: set(imports_of(module)) - {"bench"} for module in SOURCES if module != "bench"}


def within(module, part):
    return f"{module}.".startswith(f"{part}.")


def place(module):
    return ORDER.index(max((part for part in ORDER if within(module, part)), key=len))


def test_each_folder_imports_only_from_those_before_it():
    pairs = [(module, other) for module, others in IMPORTS.items() for other in others if other in SOURCES]
    assert len(pairs) > 500
    assert [(module, other) for module, other in pairs if place(other) > place(module)] == []


def test_no_modules_import_each_other_in_a_circle():
    assert set(TopologicalSorter(IMPORTS).static_order()) >= set(IMPORTS)


@pytest.mark.parametrize(
    ("part", "forbidden"),
    [
        ("tasks", ["torch", "transformers", "ray"]),
        ("methods", ["ray"]),
        *((part, ["typer"]) for part in ("bench.api", "bench.running", "bench.request", "bench.execution")),
        ("bench.store", ["bench.planning", "bench.models"]),
        ("bench.training.loop", ["bench.training.fast"]),
        ("bench.training.path", ["bench.training.fast"]),
    ],
)
def test_a_part_does_without_what_is_not_its_concern(part, forbidden):
    imported = {other for module, others in IMPORTS.items() if within(module, part) for other in others}
    assert imported
    assert not [other for other in imported for name in forbidden if within(other, name)]


def test_ray_is_started_in_one_place():
    assert [path.name for path in SOURCES.values() if "ray.init(" in path.read_text()] == ["local_ray.py"]


@pytest.mark.parametrize("command", [[], ["run"], ["evaluate"]])
def test_help_imports_nothing_heavy(command):
    result = run_python("-X", "importtime", "-m", "bench", *command, "--help")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "Usage:" in result.stdout
    assert "typer" in imported
    assert not imported & {"torch", "transformers", "ray", "datasets", "nlpaug", "nltk", "sklearn", "scipy", "numpy"}


def test_a_users_own_tasks_and_methods_modules_do_not_get_in_the_way(tmp_path):
    for name in ("tasks.py", "methods.py"):
        (tmp_path / name).write_text("raise SystemExit('the user module was imported')")
    result = run_python("-m", "bench", "list", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "cicr-sum" in result.stdout
