import shutil
import zipfile

import pytest

from tests.support import ROOT, run_python, save_encoder

PACKAGES = ("bench", "methods", "tasks")


@pytest.mark.trains
def test_the_wheel_is_whole_and_runs_the_demo_beside_a_users_own_tasks_module(tmp_path):
    source, site, home = (tmp_path / name for name in ("source", "site", "home"))
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
    files = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    built = run_python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, cwd=source)
    assert built.returncode == 0, built.stdout + built.stderr
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert files <= set(wheel.namelist())
        wheel.extractall(site)

    home.mkdir()
    for name in ("tasks.py", "methods.py"):
        (home / name).write_text("raise SystemExit('the user module was imported')")
    encoder = save_encoder(tmp_path / "encoder", spells=True)
    flags = "--methods", "bert", "--seeds", 1, "--max-train", 64, "--model", encoder, "--executor", "inline"
    result = run_python("-m", "bench", "run", *flags, cwd=home, env={"PYTHONPATH": str(site)})
    assert result.returncode == 0, result.stderr
    assert (home / "results/demo/report.html").is_file()
