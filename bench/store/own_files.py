"""Tell the files that we write from a user's, so that only ours are ever replaced or deleted.

A file is known by its form, and not by a list kept beside it, so it stays known when it is copied or merged into
another folder. A pattern must go on matching what every release wrote.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from tasks.errors import InputError

MARKDOWN_START = "<!-- Written by debias-bench -->"
FLIPS = rb"test_set,id,gold,a_right,b_right,(claim,evidence|text)\r?\n"
PREDICTIONS = rb'(test_set,)?id,claim,prediction(,score_[^,\n]*|,"score_([^"]|"")*")+\r?\n'
REPORT = b"|".join(
    [
        rb"method,test_set,seed,accuracy,balanced_accuracy,macro_f1(,auroc,matched_accuracy,worst_group)?\r?\n",
        rb"method,test_set,n_seeds,mean,std,delta,ci_low,ci_high,p,p_holm(,metric)?\r?\n",
        rb"method,test_set,by,slice,n_rows,n_seeds,mean,std\r?\n",
        rb"method,strength,test_set,n_seeds,lost,recovered,ci_low,ci_high\r?\n",
        rb"% Needs \\usepackage\{booktabs\}\s+(%.*\n)*\\begin\{table\*\}\[tp\]\s+\\centering\\footnotesize\\setlength",
        rb"### .*\s+(\|.*\n)+\r?\n.*(: accuracy in percent, |: accuracy \(Acc\.\), |: rows by split and label\.)",
        re.escape(MARKDOWN_START.encode()),
        rb"### The .* claims on .*\s+Holds: \d+; does not hold: ",
        rb"\s*<!DOCTYPE html>\s+(<.*\n)+<title>[^<]* \xc2\xb7 debias-bench</title>",
        rb"%PDF-(?s:.*/MediaBox \[ 0 0 489\.6 .* obj\n<< >>\nendobj\nxref)",  # our width, and no maker's name
    ]
)
_BYTES_READ = 2**24


def require_ours(paths: Iterable[Path], form: bytes, fix: str) -> None:
    """Each path must be free, or hold nothing, or hold a file that starts as the pattern `form` says."""
    for path in paths:
        nearest = next(one for one in (path, *path.absolute().parents) if one.exists() or one.is_symlink())
        if nearest is not path and not nearest.is_dir():
            raise InputError(f"{path} cannot be written, because {nearest} is not a folder. {fix}")
        if nearest is path and not has_form(path, form):
            raise InputError(f"{path} exists and is not a file that this command wrote, so it is left as it is. {fix}")


def has_form(path: Path, form: bytes) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_BYTES_READ)
    return not start or re.match(form, start) is not None
