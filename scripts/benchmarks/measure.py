"""Timing whole commands, and finding their peak memory."""

import re
import statistics
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scripts.support.common import Argument, execute, require, scratch_folder

LEAST_RUNS, MOST_RUNS, ENOUGH_SECONDS = 3, 200, 1.0


@dataclass(frozen=True)
class Cost:
    seconds: float
    """The median of several runs, from start to exit."""
    megabytes: float
    """The peak resident memory of the command's largest process, mapped files included."""

    def __str__(self) -> str:
        return f"{duration(self.seconds)}, {self.megabytes:.0f} MB"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def measure(*command: Argument) -> Cost:
    """The first run, which also warms the page cache, gives the memory. Later ones give the time."""
    with scratch_folder() as folder:
        # A child of this process would inherit its peak memory; a child of `time` does not.
        execute("time", "--format=%M", f"--output={folder / 'usage'}", *command)
        kibibytes = int((folder / "usage").read_text())
    times: list[float] = []
    while len(times) < LEAST_RUNS or (sum(times) < ENOUGH_SECONDS and len(times) < MOST_RUNS):
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return Cost(statistics.median(times), kibibytes * 1024 / 1e6)


def seconds_of(*command: Argument) -> float:
    """One run, from start to exit."""
    start = time.perf_counter()
    execute(*command)
    return time.perf_counter() - start


def peak_megabytes(field: str, *command: Argument) -> float:
    """The greatest sum of a field of `smaps_rollup` over the command and its children, by sampling."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        family = (
            p
            for p in Path("/proc").glob("[0-9]*")
            if process.pid in (int(p.name), number(p / "status", "PPid"))
        )
        peak = max(peak, sum(number(member / "smaps_rollup", field) for member in family))
        time.sleep(0.002)
    require(process.returncode == 0, f"{command} gave status {process.returncode}")
    return peak * 1024 / 1e6


def number(file: Path, field: str) -> int:
    """A field of a file in /proc, or 0 if the process has ended."""
    with suppress(OSError):
        if found := re.search(rf"^{field}:\s+(\d+)", file.read_text(), re.MULTILINE):
            return int(found[1])
    return 0
