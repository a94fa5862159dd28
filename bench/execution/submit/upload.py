"""Pack the code and the files that a `run` request names, and point the request at the packed copies."""

import os
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from bench.execution.ray.jobs import code_folders, wordnet_files
from bench.execution.submit.on_head import TUNING_FOLDER
from bench.planning.suites import SUITES
from bench.request import Request, is_plugin_file, task_bias
from tasks import InputError, Task
from tasks.loading import load_task
from tasks.sources.folders import local_files
from tasks.spec import names_data

ON_CLUSTER = "cluster:"  # before a path that is not to be uploaded
_MOST_BYTES = 100 * 2**20  # what a Jobs server accepts
_CHUNK_BYTES = 2**20


class Upload:
    def __init__(self) -> None:
        self.files: dict[str, Path] = {}  # by their names in the job's working directory
        for package in code_folders():
            self._add_tree(package.name, package)

    def add_request(self, request: Request) -> Request:
        """Returns the request as the job must be given it."""
        of_suite = (part.task for part in SUITES.get((request.suite or "").lower(), ()))
        names, added = request.task or list(dict.fromkeys(of_suite)), _local(request.also_test)
        tasks = [load_task(name, request.columns, added, request.source_preset) for name in _local(names)]
        for task in tasks:
            self._method(task_bias(task))
        return replace(
            request,
            data_dir=self._add_data(tasks, request.data_dir, every_task=len(tasks) == len(names)),
            task=tuple(map(self._task, request.task)),
            also_test=tuple(map(self._task, request.also_test)),
            model=self._model(request.model or _local_encoder(tasks)),
            methods=tuple(map(self._method, request.methods)),
            bias=tuple(map(self._bias, request.bias)),
            set=tuple(map(self._setting, request.set)),
        )

    def add_tuning(self, out: Path) -> bool:
        """The choices that `tune` made on this machine, if it made any."""
        return self._add_tree(TUNING_FOLDER, out.expanduser() / "runs" / "tuning")

    def write(self, path: Path) -> Path:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, source in self.files.items():
                if source.is_dir():
                    archive.mkdir(name)
                    continue
                with source.open("rb") as file, archive.open(name, "w", force_zip64=True) as packed:
                    while chunk := file.read(_CHUNK_BYTES):
                        packed.write(chunk)
                        if path.stat().st_size > _MOST_BYTES - _CHUNK_BYTES:
                            raise self._too_large()
        return path

    def _too_large(self) -> InputError:
        largest = max(self.files.values(), key=lambda path: path.stat().st_size)
        return InputError(
            f"The request's files pack to more than the {_MOST_BYTES // 2**20} MB that a Jobs server accepts, and the "
            f"largest is {largest}. Copy them to the head node, and name them there: --data-dir {ON_CLUSTER}/PATH, "
            f"--model {ON_CLUSTER}/PATH or --task {ON_CLUSTER}/PATH."
        )

    def _add(self, path: Path) -> str:
        """Copies keep their whole paths, so that files which refer to each other still find each other."""
        path = Path(os.path.normpath(path.absolute()))
        folder = path.parent.as_posix().rstrip("/").replace(",", "_")  # commas separate tasks and methods
        name = f"inputs{folder}/{path.name.replace(',', '_') if path.is_dir() else path.name}"
        self.files[name] = path
        return name

    def _add_tree(self, name: str, folder: Path) -> bool:
        paths = [path for path in sorted(folder.rglob("*")) if path.is_file() and "__pycache__" not in path.parts]
        self.files |= {f"{name}/{path.relative_to(folder).as_posix()}": path for path in paths}
        return bool(paths)

    def _add_data(self, tasks: Iterable[Task], data_dir: Path | None, *, every_task: bool) -> Path | None:
        if str(data_dir).startswith(ON_CLUSTER):
            return Path(_on_cluster(str(data_dir)))
        folder = data_dir.resolve() if data_dir else None
        if folder and not (folder.is_dir() and every_task):
            raise InputError(
                f"--data-dir {data_dir} must be a folder on this machine, for tasks that are here too. "
                f"For one on the cluster's head node, write {ON_CLUSTER}/PATH."
            )
        paths = [path for task in tasks for path in local_files(task, folder)]
        paths += [*wordnet_files(folder / "nltk_data"), *wordnet_files(folder.parent / "nltk_data")] if folder else []
        for path in paths:
            self._add(path)
        return Path(self._add(folder)) if folder else None

    def _task(self, name: str) -> str:
        if name.startswith(ON_CLUSTER):
            return _on_cluster(name)
        return self._add(Path(_anchored(name))) if _is_file(name) else name

    def _method(self, name: str) -> str:
        if name.startswith(ON_CLUSTER):
            return _on_cluster(name)
        if not is_plugin_file(name):
            return name
        if not _is_file(name):
            raise InputError(f"Cannot read the method file {name}: there is no such file.")
        from methods.plugins.sources import read_source  # here, as the package imports torch

        path = Path(_anchored(name))
        source = read_source(path)
        for helper in (*source.helpers, *source.data):
            self._add(path.parent / helper)
        return self._add(path)

    def _bias(self, typed: str) -> str:
        """A file, or a name that may have a model's folder after its colon."""
        name, colon, value = typed.partition(":")
        if is_plugin_file(typed) or not colon:
            return self._method(typed)
        return f"{name}:{self._model(value)}"

    def _model(self, name: str | None) -> str | None:
        if name and name.startswith(ON_CLUSTER):
            return _on_cluster(name)
        if not (name and _is_model_folder(name)):
            return name
        from methods.pretrained.checkpoints import find_checkpoint

        checkpoint = find_checkpoint(name)
        for path in checkpoint.files():
            self._add(path)
        return self._add(Path(checkpoint.location))

    def _setting(self, assignment: str) -> str:
        target, equals, value = assignment.partition("=")
        upload = self._bias if target.strip().lower().endswith(".bias") else self._model
        return f"{target}{equals}{upload(value.strip())}"


def _local(names: Iterable[str]) -> list[str]:
    return [_anchored(name) for name in names if not name.startswith(ON_CLUSTER)]


def _local_encoder(tasks: Iterable[Task]) -> str | None:
    """A task file that names a folder would not find it on the cluster, so the folder is given as --model."""
    models = {task.recipe.model for task in tasks}
    if not any(map(_is_model_folder, models)):
        return None
    if len(models) > 1:
        raise InputError("These tasks name different encoders, one of them a folder. Submit them one by one.")
    return models.pop()


def _on_cluster(name: str) -> str:
    if not (path := name.removeprefix(ON_CLUSTER)).startswith(("/", "~")):
        raise InputError(f"{name}: a path on the cluster must start with / or ~.")
    return path


def _anchored(name: str) -> str:
    """A file's path without links among its folders, so that .. means the same in the copy."""
    path = Path(name).expanduser()
    return str(path.parent.resolve() / path.name) if _is_file(name) else name


def _is_file(name: str) -> bool:
    return ("." in name or names_data(name)) and Path(name).expanduser().exists()  # a built-in task's name has no dot


def _is_model_folder(name: str) -> bool:
    return bool(name) and Path(name, "config.json").expanduser().is_file()
