"""Prices mxray's GPU code and IREE's alike, without a GPU. Its figures are ceilings, and never speeds."""
