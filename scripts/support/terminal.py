"""Drives the inspector in a pseudo-terminal, as a user at a keyboard would."""

import os
import select
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyte

from scripts.support.common import MXRAY, Argument, require

END_OF_FRAME = b"\x1b[?2026l"
BUSY = "⋯"
"""Ends the header while background work is under way."""
PATIENCE = 120


class Terminal:
    def __init__(self, process: int, descriptor: int, columns: int, rows: int) -> None:
        self.process, self.descriptor = process, descriptor
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)

    def frame(self, since: float) -> float:
        """Waits for a whole frame, and gives the seconds that it took to come."""
        output = b""
        while not output.endswith(END_OF_FRAME):
            require(select.select([self.descriptor], [], [], PATIENCE)[0], "the inspector draws nothing")
            output += os.read(self.descriptor, 1 << 16)
        seconds = time.perf_counter() - since
        self.stream.feed(output)
        return seconds

    def settle(self) -> None:
        """Waits until all background work is drawn."""
        while BUSY in self.screen.display[0] or select.select([self.descriptor], [], [], 0.02)[0]:
            self.frame(0)

    def press(self, keys: str) -> list[float]:
        """Types each character, and gives the seconds from each to its first frame."""
        times = []
        for key in keys:
            self.settle()
            start = time.perf_counter()
            os.write(self.descriptor, key.encode())
            times.append(self.frame(start))
        self.settle()
        return times

    def processor_seconds(self) -> float:
        """What all of the inspector's threads have used so far."""
        user, system = Path(f"/proc/{self.process}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def inspector(*arguments: Argument, columns: int, rows: int) -> Iterator[tuple[Terminal, float]]:
    """Gives the terminal, and the seconds from starting the process to its first frame."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (rows, columns))
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    command, start = [MXRAY, "inspect", *arguments], time.perf_counter()
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, env=environment, start_new_session=True)
    os.close(theirs)
    terminal = Terminal(process.pid, ours, columns, rows)
    try:
        yield terminal, terminal.frame(start)
    finally:
        process.terminate()
        process.wait()
        os.close(ours)
