"""Draws the README's screen, docs/inspector.svg, by running the inspector on the fixture encoder."""

from collections.abc import Iterator
from itertools import groupby
from xml.sax.saxutils import escape

import pyte

from scripts.support.common import ROOT
from scripts.support.terminal import inspector

COLUMNS, ROWS = 164, 42
KEYS = ":/encoder/layer.0/attention/output/LayerNorm/Sub\r"
CELL_WIDTH, CELL_HEIGHT, FONT_SIZE = 8, 16, 13.3
INK, PAPER = "d8d8d8", "16181d"


def shapes(screen: pyte.Screen) -> Iterator[str]:
    """A rectangle for each run of one background, and a text for each word, placed on the grid."""
    for y in range(screen.lines):
        cells = [screen.buffer[y][x] for x in range(screen.columns)]
        x = 0
        for paper, run in groupby(cells, lambda cell: cell.bg):
            width = len(list(run)) * CELL_WIDTH
            if paper != "default":
                place = f'x="{x}" y="{y * CELL_HEIGHT}" width="{width}" height="{CELL_HEIGHT}"'
                yield f'<rect {place} fill="#{paper}"/>'
            x += width
        x = 0
        for (is_blank, ink, is_bold), run in groupby(
            cells, lambda cell: (cell.data == " ", cell.fg, cell.bold)
        ):
            word = "".join(cell.data for cell in run)
            width = len(word) * CELL_WIDTH
            if not is_blank:
                place = f'x="{x}" y="{y * CELL_HEIGHT + 12}" textLength="{width}"'
                look = ("" if ink == "default" else f' fill="#{ink}"') + (' font-weight="bold"' * is_bold)
                yield f"<text {place}{look}>{escape(word)}</text>"
            x += width


def svg(screen: pyte.Screen) -> str:
    width, height = screen.columns * CELL_WIDTH + 16, screen.lines * CELL_HEIGHT + 16
    font = f'font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="{FONT_SIZE}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {font}>',
            f'<rect width="{width}" height="{height}" rx="6" fill="#{PAPER}"/>',
            f'<g transform="translate(8 8)" fill="#{INK}">',
            *shapes(screen),
            "</g></svg>\n",
        ]
    )


def main() -> None:
    with inspector(ROOT / "fixtures/models/encoder.onnx", columns=COLUMNS, rows=ROWS) as (terminal, _):
        terminal.press(KEYS)
        (ROOT / "docs/inspector.svg").write_text(svg(terminal.screen))
        print("\n".join(line.rstrip() for line in terminal.screen.display))


if __name__ == "__main__":
    main()
