"""Holds SPEC.md, the reader written from it and mxray to each other. `__main__` lists the checks."""
