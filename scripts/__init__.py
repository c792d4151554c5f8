"""Tools for working on mxray. Run one from the repository's root, as in `python -m scripts.checks.spec`."""
