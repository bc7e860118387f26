"""Benchmarks: one registry of cases, tracked by asv (`suite`) and raced against peers (`compare`)."""
