"""Steps that `submit` runs as jobs on the head node: python -m bench.execution.submit.on_head STEP OUT."""

import base64
import io
import shutil
import sys
import zipfile
from pathlib import Path

from bench.planning.suites import SUITES

TABLES_MARK = "tables:"
TUNING_FOLDER = "tuning"  # in the job's working directory


def tables(out: Path) -> None:
    """Print each task's and suite's report as a zip. A job's log is the only way back that the Jobs API has."""
    packed = io.BytesIO()
    tasks = {path.name for path in out.glob("runs/scores/*")} | {*SUITES}
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for task in tasks:
            for path in filter(Path.is_file, (out / task).rglob("[!.]*")):
                if not path.is_relative_to(out / task / "models"):  # exported weights would not fit in a log
                    archive.write(path, path.relative_to(out))
    print(TABLES_MARK + base64.b64encode(packed.getvalue()).decode())


def adopt_tuning(out: Path) -> None:
    shutil.copytree(TUNING_FOLDER, out / "runs" / "tuning", dirs_exist_ok=True)


if __name__ == "__main__":
    {"tables": tables, "adopt-tuning": adopt_tuning}[sys.argv[1]](Path(sys.argv[2]).expanduser())
