"""Benchmarks. Each gives ratios between contenders that ran side by side."""
