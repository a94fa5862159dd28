"""What a process must know about Ray's clusters and jobs without importing Ray or torch."""

import os
from pathlib import Path

import bench
from tasks.errors import InputError

HIDING_GPUS = {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1"}  # else a worker that asks for no GPU sees them all
JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"
TOKEN_REFUSED = (
    "The cluster at {address} refused this machine's token, or there is none. Put what ray get-auth-token prints on "
    "its head into RAY_AUTH_TOKEN or ~/.ray/auth_token. If the cluster runs without tokens, set RAY_AUTH_MODE=disabled."
)


def cluster_address(given: str | None) -> str | None:
    """Inside a Ray job, that job's cluster. Elsewhere RAY_ADDRESS is ignored, so that `run` is local unless told."""
    return given or (os.environ.get("RAY_ADDRESS") if JOB_VARIABLE in os.environ else None)


def code_folders() -> list[Path]:
    return [Path(bench.__file__).parent.with_name(package) for package in ("bench", "methods", "tasks")]


def wordnet_files(nltk_data: Path) -> list[Path]:
    return list(filter(Path.is_file, [nltk_data / "corpora/wordnet.zip", *nltk_data.glob("corpora/wordnet/*")]))


def worker_variables() -> dict[str, str]:
    from bench.store.provenance import software

    commit = software()["commit"]  # a copy of the code has no repository to ask
    return {"HF_HUB_DISABLE_TELEMETRY": "1", **HIDING_GPUS} | ({"DEBIAS_BENCH_COMMIT": commit} if commit else {})


def require_lasting(out: Path) -> str | None:
    """Refuse a results folder that goes with the job. Returns a warning if it goes with the container."""
    if JOB_VARIABLE not in os.environ:
        return None
    out = out.resolve()
    if "runtime_resources" in out.parts:
        raise InputError(
            "--out lies in the job's working directory, which Ray deletes when the job ends. "
            "Give a lasting folder on the head node, such as --out '~/debias-bench/results'."
        )
    nearest = next(filter(Path.exists, [out, *out.parents]))
    if "KUBERNETES_SERVICE_HOST" in os.environ and nearest.stat().st_dev == Path("/").stat().st_dev:
        return f"{out} is not on a volume, so it goes when the head's pod does. Fetch the tables before then."
    return None
