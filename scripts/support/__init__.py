"""What the checks and the benchmarks share."""
