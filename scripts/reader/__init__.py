"""Reads and runs .mxray files by SPEC.md alone, to show that it is enough. It shares no code with mxray.

`decode.read_program` is the place to start reading.
"""
