"""Made-up cgroups, as Slurm and containers lay them out. A real Ray under taskset is in test_ray.py."""

import os
from types import SimpleNamespace

import psutil
import pytest

from bench.execution import limits

GB = 2**30
SLURM = {
    "job/step/cpu.max": "max 100000",
    "job/step/memory.max": "max",
    "job/cpu.max": "450000 100000",
    "job/memory.max": 16 * GB,
    "job/memory.stat": f"anon {GB}\nfile {12 * GB}",
    "other/memory.max": GB,
}
VERSION_1 = {
    "cpu,cpuacct/cpu.cfs_quota_us": -1,
    "cpu,cpuacct/cpu.cfs_period_us": 100000,
    "cpu,cpuacct/job/cpu.cfs_quota_us": 50000,
    "cpu,cpuacct/job/cpu.cfs_period_us": 100000,
    "memory/memory.limit_in_bytes": 2**63 - 4096,
    "memory/job/memory.limit_in_bytes": 8 * GB,
    "memory/job/memory.stat": f"rss 0\ntotal_rss {2 * GB}",
}


@pytest.mark.parametrize(
    ("membership", "files", "cores", "gigabytes"),
    [
        ("0::/job/step", SLURM, 4, 15),
        ("4:memory:/job\n2:cpu,cpuacct:/job\n0::/", VERSION_1, 1, 6),
        ("0::/hidden/from/the/container", {"cpu.max": "200000 100000", "memory.max": 4 * GB}, 2, 4),
        ("0::/", {}, 8, 500),
    ],
)
def test_the_tightest_limit_counts(tmp_path, monkeypatch, membership, files, cores, gigabytes):
    for name, content in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(8)))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=500 * GB))
    assert (limits.usable_cores(), limits.usable_memory()) == (cores, gigabytes * GB)
