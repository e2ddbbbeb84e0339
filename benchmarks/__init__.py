"""Timings beside a peer: python -m benchmarks.NAME."""
