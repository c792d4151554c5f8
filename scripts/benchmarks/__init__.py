"""Measures mxray's speed and memory; docs/performance.md has the method."""
