"""Every operator that graphs are made of: a row for each, in a file for each family."""

from scripts.checks.differential.operators import (
    activations,
    attention,
    constants,
    control,
    elementwise,
    indexing,
    matrices,
    normalisation,
    quantisation,
    recurrent,
    reductions,
    resampling,
    selection,
    sequences,
    shapes,
    signals,
    windows,
)

ROWS = [
    *elementwise.ROWS,
    *activations.ROWS,
    *constants.ROWS,
    *shapes.ROWS,
    *indexing.ROWS,
    *reductions.ROWS,
    *normalisation.ROWS,
    *matrices.ROWS,
    *windows.ROWS,
    *resampling.ROWS,
    *attention.ROWS,
    *recurrent.ROWS,
    *quantisation.ROWS,
    *signals.ROWS,
    *control.ROWS,
    *sequences.ROWS,
]
FREE_ROWS = [*selection.ROWS, *control.FREE_ROWS]
"""Those whose shapes always depend on data."""
