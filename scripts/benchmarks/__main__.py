"""Builds mxray, measures it, and prints a Markdown table. Inputs (14 GB) are kept in target/models."""

import argparse
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from scripts.benchmarks import caches, synthetic, traces
from scripts.benchmarks.checking import checking
from scripts.benchmarks.gpu import iree, kernels, networks
from scripts.benchmarks.host import host
from scripts.benchmarks.measure import Cost, duration, measure, peak_megabytes
from scripts.benchmarks.python import python
from scripts.benchmarks.table import KernelRow, Row, print_tables
from scripts.support import models, terminal
from scripts.support.common import (
    MXRAY,
    ROOT,
    Argument,
    Failure,
    execute,
    mxray,
    records,
    require,
    scratch_folder,
)

FOLDER = models.FOLDER / "benchmark"
GIGABYTE_WIDTH, MEGABYTE_WIDTH = 2048, 64
"""The widths that give 192 nodes that many weights."""

# Each prints the seconds that its work took, without Python's start and imports.
CREATE_SESSION = """import onnxruntime, sys, time
start = time.perf_counter()
onnxruntime.InferenceSession(sys.argv[1])
print(time.perf_counter() - start)"""
DECODE_MSGPACK = """import msgpack, sys, time
start = time.perf_counter()
msgpack.unpackb(open(sys.argv[1], "rb").read())
print(time.perf_counter() - start)"""


Rows = Iterator[Row]
Maker = Callable[[Path, int, int], None]


def made(make: Maker, count: int, width: int, suffix: str = ".onnx") -> Path:
    path = FOLDER / f"{make.__name__}-{count}x{width}{suffix}"
    if not path.exists():
        make(partial := path.with_stem(f"{path.stem}-partial"), count, width)
        partial.rename(path)
    return path


def compiling(model: Path, *flags: str) -> list[Argument]:
    return ["compile", model, "--arch", "gfx942", "-o", FOLDER / f"{model.stem}.mxray", *flags]


def program_of(model: Path, *flags: str) -> Path:
    mxray(*compiling(model, *flags))
    return FOLDER / f"{model.stem}.mxray"


@cache
def shaped(make: Maker, count: int) -> Path:
    """A program of this kind and size."""
    return made(make, count, 8, ".mxr") if make is synthetic.hub else program_of(made(make, count, 8))


def compile_cost(memory: str, model: Path, *flags: str) -> Cost:
    """The cost of compiling, with this kind of memory summed over mxray, its LLVM workers and linkers."""
    command = [MXRAY, *compiling(model, *flags)]
    return Cost(measure(*command).seconds, peak_megabytes(memory, *command))


def in_python(code: str, path: Path) -> Cost:
    command: list[Argument] = [sys.executable, "-c", code, path]
    return Cost(min(float(execute(*command).stdout) for _ in range(3)), measure(*command).megabytes)


def dump() -> Rows:
    minilm = models.minilm()
    cost = measure(MXRAY, "dump", program_of(minilm.path, *minilm.flags), "--symbols")
    yield Row(
        "`dump --symbols`, MiniLM", cost, "", "5 ms, 15 MB", cost.seconds <= 0.005 and cost.megabytes <= 15
    )
    programs = [program_of(made(synthetic.layers, 192, width)) for width in (GIGABYTE_WIDTH, MEGABYTE_WIDTH)]
    heavy, light = (measure(MXRAY, "dump", program, "--symbols") for program in programs)
    met = heavy.seconds <= 1.5 * light.seconds and heavy.megabytes <= 1.5 * light.megabytes
    yield Row("`dump --symbols`, 192 nodes, 1 GB", heavy, f"with 1 MB: {light}", "1.5 times that", met)


def mxr() -> Rows:
    path = made(synthetic.mxr, 400, 1408, ".mxr")
    ours, theirs = measure(MXRAY, "dump", path, "--symbols"), in_python(DECODE_MSGPACK, path)
    met = 50 * ours.seconds <= theirs.seconds and 50 * ours.megabytes <= theirs.megabytes
    yield Row("`dump --symbols`, 1 GB `.mxr`", ours, f"Python's msgpack: {theirs}", "1/50 of that", met)


def lookup() -> Rows:
    for command, *flags in ["info"], ["trace", "--node", "/layer.20000/Add"]:
        cost = measure(MXRAY, command, shaped(synthetic.layers, 100_000), *flags)
        yield Row(
            f"`{' '.join([command, *flags[:1]])}`, 100,000 nodes", cost, "", "10 ms", cost.seconds <= 0.01
        )


def inspector() -> Rows:
    """The real binary in a 200x50 pseudo-terminal: from its start, or from a key, to a whole frame."""
    tour = "jjjjGkkgauiojjb\tjj\tjj\tjjGkgzzssjj/layer.9999\rnN:@777\rfop:Add\rjj\x1b\x1bdjd2j1ppjjJPP"
    starts, keys = [], []
    for _ in range(3):
        with terminal.inspector(shaped(synthetic.layers, 100_000), columns=200, rows=50) as (screen, start):
            starts.append(start)
            keys.append(screen.press(tour))
    first, slowest = min(starts), max(map(min, zip(*keys, strict=True)))
    yield Row("inspector's first frame, 100,000 nodes", duration(first), "", "50 ms", first < 0.05)
    yield Row(f"its slowest of {len(tour)} keys", duration(slowest), "", "16 ms", slowest < 0.016)


def minilm() -> Rows:
    model = models.minilm()
    cost = compile_cost("Pss", model.path, *model.flags)
    beside = f"ONNX Runtime's session: {in_python(CREATE_SESSION, model.path)}"
    yield Row(
        "`compile`, MiniLM", cost, beside, "1.5 s, 250 MB", cost.seconds <= 1.5 and cost.megabytes <= 250
    )
    for work, flags, limit in ("MiniLM's file", [], 1.02), ("with `--compress`", ["--compress"], 0.86):
        ratio = program_of(model.path, *model.flags, *flags).stat().st_size / model.path.stat().st_size
        yield Row(work, f"{ratio:.3f} of the model", "", str(limit), ratio <= limit)


def shapes() -> Rows:
    fixed, free, wide = models.minilm(), models.free_minilm(), models.free_minilm(32_768)
    one, some, many = (measure(MXRAY, *compiling(it.path, *it.flags)).seconds for it in (fixed, free, wide))
    yield Row(
        "`compile`, MiniLM for 1..8 by 1..512",
        duration(some),
        f"one shape: {duration(one)}",
        "2 times that",
        some <= 2 * one,
    )
    yield Row("for 1..8 by 1..32,768", duration(many), "", "the same", many <= 2 * one)
    for work, model in ("its file for 1..512", free), ("for 1..32,768", wide):
        ratio = program_of(model.path, *model.flags).stat().st_size / model.path.stat().st_size
        yield Row(work, f"{ratio:.3f} of the model", "", "1.02", ratio <= 1.02)
    for batch, length in (1, 128), (8, 32), (1, 512):
        arrays: dict[str, Any] = dict(models.sentences(batch, length))
        np.savez(inputs := FOLDER / "sentences.npz", **arrays)
        costs = []
        for flags in [f"--dim=batch_size={batch}", f"--dim=sequence_length={length}"], wide.flags:
            program = program_of(fixed.path, "--arch=host", *flags)
            costs.append(measure(MXRAY, "run", program, "--device=host", "--input", inputs, "--repeat=10"))
        met = costs[1].seconds <= 1.3 * costs[0].seconds
        yield Row(
            f"ten runs of that on the host, {batch} by {length}",
            costs[1],
            f"fixed: {costs[0]}",
            "1.3 times that",
            met,
        )


def weights() -> Rows:
    model = made(synthetic.layers, 192, GIGABYTE_WIDTH)
    copy = FOLDER / "copy"
    limit = measure("sh", "-c", 'cp --reflink=never "$0" "$1" && sync "$1"', model, copy).seconds
    copy.unlink()
    ours = compile_cost("Pss_Anon", model)
    met = ours.seconds <= 2 * limit and ours.megabytes < 256
    yield Row(
        "`compile`, 1 GB",
        f"{ours} of heap",
        f"`cp` and `sync`: {duration(limit)}",
        "2 times that, 256 MB",
        met,
    )


def scaling() -> Rows:
    for make, kind in (synthetic.layers, "nodes"), (synthetic.pointwise, "pointwise nodes"):
        for count in 30_000, 100_000:
            small, large = (compile_cost("Pss_Anon", made(make, n, 8)) for n in (count // 10, count))
            met = large.seconds <= 12 * small.seconds and large.megabytes <= 12 * small.megabytes
            yield Row(
                f"`compile`, {count:,} {kind}",
                f"{large} of heap",
                f"{count // 10:,}: {small}",
                "12 times that",
                met,
            )


def verify() -> Rows:
    program = program_of(made(synthetic.layers, 192, GIGABYTE_WIDTH))
    speed = program.stat().st_size / measure(MXRAY, "verify", program).seconds / 1e9
    yield Row("`verify`, 1 GB", f"{speed:.1f} GB/s", "", "2 GB/s", speed >= 2)


SHAPES: dict[Maker, str] = {
    synthetic.layers: "{:,} nodes",
    synthetic.duplicates: "{:,} nodes, half of them duplicates",
    synthetic.transposes: "{:,} transposes in a row",
    synthetic.folded: "{:,} nodes in one constant",
    synthetic.concat: "Concat of {:,}",
    synthetic.split: "Split into {:,}",
    synthetic.hub: "`.mxr` with {:,} symbols, operands and users",
}


def tenfold(work: str, make: Maker, count: int, small: float, large: float) -> Row:
    """The seconds that some work takes at a tenth of `count`, and at `count`."""
    work, beside = f"{work}, {SHAPES[make].format(count)}", f"{count // 10:,}: {duration(small)}"
    return Row(work, duration(large), beside, "12 times that", large <= 12 * small)


def growth() -> Rows:
    everything = ["size", "diff", "dump --dot", "trace --node *"]
    for make, count, commands in [
        (synthetic.layers, 100_000, ["size", "diff", "trace --instruction x3"]),
        (synthetic.duplicates, 30_000, everything),
        (synthetic.transposes, 10_000, ["trace --node *", "dump --nodes --json"]),
        (synthetic.folded, 100_000, ["trace --node *"]),
        (synthetic.concat, 100_000, everything),
        (synthetic.hub, 30_000, everything),
    ]:
        for command in commands:
            name, *flags = command.split()
            files = ([shaped(make, n)] * (2 if name == "diff" else 1) for n in (count // 10, count))
            small, large = (measure(MXRAY, name, *paths, *flags).seconds for paths in files)
            yield tenfold(f"`{command}`", make, count, small, large)


def browsing() -> Rows:
    tour = "jGgaGkkojdjGdi\x1bu\x1b\tjJ\tjJ\tjGJzJzs/9\rnfop:C\r\x1b\x1b2j1pjJpP\x1b"
    for make, count in [
        (synthetic.concat, 100_000),
        (synthetic.folded, 100_000),
        (synthetic.duplicates, 30_000),
        (synthetic.hub, 30_000),
    ]:
        costs = []
        for program in shaped(make, count // 10), shaped(make, count):
            with terminal.inspector(program, columns=200, rows=50) as (screen, _):
                screen.press(tour)
                costs.append(screen.processor_seconds())
        yield tenfold(f"inspector's work for {len(tour)} keys", make, count, *costs)


def wide() -> Rows:
    for make, count in (synthetic.split, 1_000), (synthetic.concat, 100_000):
        small, large = (measure(MXRAY, *compiling(made(make, n, 8))).seconds for n in (count // 10, count))
        yield tenfold("`compile`", make, count, small, large)


def profiling(write: traces.Writer, count: int) -> Cost:
    """The cost of placing so many launches or samples. Their file can take gigabytes, and is not kept."""
    with scratch_folder() as folder:
        files = [folder / "trace"]
        write(files[0], count)
        if write is traces.samples_csv:
            files.append(folder / "launches")
            traces.kernel_trace(files[1], count // traces.SAMPLES_IN_A_LAUNCH)
        (found,) = records("profile", traces.PROGRAM, *files)
        key, rows = ("count", "samples") if write in traces.SAMPLES else ("calls", "instructions")
        require(sum(row[key] for row in found[rows]) == count, f"{write.__name__}: not all were placed")
        return measure(MXRAY, "profile", traces.PROGRAM, *files)


def diagnosing(count: int) -> Cost:
    with scratch_folder() as folder:
        traces.hip_log(folder / "log", count)
        command: list[Argument] = ["trace", traces.PROGRAM, "--log", folder / "log"]
        last = traces.kernels()[(count - 1) % len(traces.kernels())]
        require(records(*command)[0]["kernel"] == last.name, "the last launch is not the first suspect")
        return measure(MXRAY, *command)


def evidence() -> Rows:
    for noun, writers in ("launches", traces.LAUNCHES), ("samples", traces.SAMPLES):
        for write, kind in writers.items():
            small, large = (profiling(write, count) for count in (100_000, 1_000_000))
            met = large.seconds <= 3 and large.megabytes <= 300
            yield Row(f"`profile`, a million {noun}, {kind}", large, f"100,000: {small}", "3 s, 300 MB", met)
    small, large = map(diagnosing, (100_000, 1_000_000))
    met = large.seconds <= 3 and large.megabytes <= 300
    yield Row("`trace --log`, a million launches", large, f"100,000: {small}", "3 s, 300 MB", met)
    for write, noun in (traces.rocpd, "launches"), (traces.samples_rocpd, "samples"):
        small, large = (profiling(write, count) for count in (1_000_000, 10_000_000))
        met = large.seconds <= 12 * small.seconds and large.megabytes <= 12 * small.megabytes
        yield Row(f"`profile`, ten million {noun}, rocpd", large, f"a million: {small}", "12 times that", met)


def fleet() -> Rows:
    model, folder = caches.fleet(FOLDER / "fleet")
    statuses = Counter(line["status"] for line in records("info", folder, "--onnx", model))
    require(statuses == caches.STATUSES, f"the statuses are {statuses}")
    cost = measure(MXRAY, "info", folder)
    yield Row("`info`, 200 files of 50 MB", cost, "", "1 s", cost.seconds <= 1)
    size = sum(path.stat().st_size for path in folder.iterdir())
    for work, command in ("`size`", ["size", folder]), ("`info --onnx`", ["info", folder, "--onnx", model]):
        cost = measure(MXRAY, *map(str, command))
        ours, met = (
            f"{size / cost.seconds / 1e9:.1f} GB/s, {cost.megabytes:.0f} MB",
            size / cost.seconds >= 1e9,
        )
        yield Row(f"{work}, the same", ours, "", "1 GB/s, 100 MB", met and cost.megabytes <= 100)
    few, many = (
        measure(MXRAY, "verify", program, "--onnx", model)
        for model, program in (caches.deep(FOLDER, layers) for layers in (3_000, 30_000))
    )
    met = many.seconds <= 12 * few.seconds
    yield Row(
        "`verify --onnx`, 30,000 matrices",
        duration(many.seconds),
        f"3,000: {duration(few.seconds)}",
        "12 times that",
        met,
    )


GROUPS = {
    group.__name__: group
    for group in (
        dump,
        mxr,
        lookup,
        inspector,
        minilm,
        shapes,
        weights,
        scaling,
        verify,
        growth,
        browsing,
        wide,
        evidence,
        fleet,
        host,
        checking,
        python,
    )
}
BESIDE_IREE = {
    f"{group}.{name}": case
    for group, cases in (("kernels", kernels.CASES), ("networks", networks.CASES))
    for name, case in cases.items()
}
CASES: dict[str, Callable[[], Iterator[Row | KernelRow]]] = {**GROUPS, **BESIDE_IREE}


def cases_of(word: str) -> list[str]:
    return [name for name in CASES if word in (name, name.partition(".")[0])]


def machine() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {name[1] if name else os.uname().machine}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = f"any of {', '.join(CASES)}; `kernels` or `networks` for all of theirs; by default all"
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=choices)
    words = parser.parse_args().groups
    if unknown := [word for word in words if not cases_of(word)]:
        parser.error(f"no such group: {', '.join(unknown)}")
    chosen, rival = [name for word in words for name in cases_of(word)] or list(CASES), ""
    if BESIDE_IREE.keys() & chosen:
        try:
            rival = f", with IREE {iree.version()}"
        except Failure as failure:
            if words:
                raise
            print(f"Leaving out `kernels` and `networks`, since {failure}", file=sys.stderr)
            chosen = list(GROUPS)
    if "MXRAY" not in os.environ:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    FOLDER.mkdir(parents=True, exist_ok=True)
    print(f"On {machine()}{rival}:")
    print_tables(row for name in chosen for row in CASES[name]())


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"error: {failure}")
