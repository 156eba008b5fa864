"""Benchmark figures from per-example logs."""
