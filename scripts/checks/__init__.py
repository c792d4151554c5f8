"""Checks of mxray against independent references. Each module is a command; docs/testing.md lists them."""
