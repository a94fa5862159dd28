"""The report's figures. One whose data is not stored is left out."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bench.judging.ablations import ablations
from bench.judging.results import Results
from bench.judging.summary import Summary
from bench.report.figures.drawing import Drawing
from bench.store.formats import slug
from bench.store.own_files import REPORT, has_form, require_ours
from tasks.files import written_whole

NAMES = ("differences", "trade-off", "alpha", "loss", "reliability")  # those that any task may get


def draw(summary: Summary) -> dict[str, Drawing]:
    """By name."""
    with _collecting_no_garbage():
        from bench.report.figures import accuracy, canvas, training
        from bench.report.figures.ablation import ablation
        from bench.report.figures.recovery import recovery

        painters = (accuracy.differences, accuracy.trade_off, accuracy.alpha, training.loss, training.reliability)
        with canvas.house_style():
            drawings = {"recovery": recovery(summary)}
            for one in ablations(summary.rows):
                drawings[_ablation_name(one.method, one.setting)] = ablation(summary, one)
            drawings |= {name: paint(summary) for name, paint in zip(NAMES, painters, strict=True)}
        return {name: drawing for name, drawing in drawings.items() if drawing}


def write(folder: Path, drawings: Mapping[str, Drawing], stored: Results) -> None:
    """As PDF files. Earlier ones are removed: left from another protocol, they would pass for this one's."""
    paths = {folder / f"{name}.pdf": drawing for name, drawing in drawings.items()}
    require_ours(paths, REPORT, "Move it, and use the report command.")
    for path in (folder / f"{name}.pdf" for name in {*NAMES, "recovery", *_possible_ablations(stored)}):
        if path not in paths and has_form(path, REPORT):
            path.unlink()
    for path, drawing in paths.items():
        with written_whole(path) as temporary:
            temporary.write_bytes(drawing.pdf)


def _ablation_name(method: str, setting: str) -> str:
    return slug(f"ablation-{method}-{setting}")


def _possible_ablations(stored: Results) -> Iterator[str]:
    """Of any protocol of the task. A pattern would also match a copy that the user keeps."""
    for protocol in stored.store.protocols():
        if protocol.task == stored.protocol.task:
            for row in stored.store.records(protocol, skip_damaged=True):
                yield from (_ablation_name(row.method, setting) for setting in row.settings)


@contextmanager
def _collecting_no_garbage() -> Iterator[None]:
    """Matplotlib makes so many small objects that searching them for cycles takes a tenth of a report's time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
