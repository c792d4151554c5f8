"""The table of single operations."""

from collections.abc import Callable, Iterator
from functools import partial

import onnx

from scripts.benchmarks.gpu import ceilings, workloads
from scripts.benchmarks.gpu.build import Build
from scripts.benchmarks.gpu.ceilings import Ceiling
from scripts.benchmarks.gpu.comparison import Builds, builds_of, counted, instructions, launches
from scripts.benchmarks.gpu.flop import flop_of
from scripts.benchmarks.gpu.prices import MI300X, W7900, Gpu
from scripts.benchmarks.table import KernelRow
from scripts.support.common import scratch_folder

Rows = Iterator[KernelRow]
F16_BYTES = 2


def built(model: onnx.ModelProto, gpu: Gpu = MI300X) -> tuple[Builds, int]:
    """Also gives the model's FLOP."""
    with scratch_folder() as folder:
        onnx.save(model, path := folder / "model.onnx")
        return builds_of(path, gpu), flop_of(path)


def beyond_the_loop(builds: Builds, flop: int, element: str) -> Rows:
    yield builds.row(
        "with all its instructions", lambda build: str(ceilings.of_everything(build, flop, element))
    )
    yield builds.row("its instructions: written; issued", instructions)


def contraction(work: str, model: onnx.ModelProto, element: str, gpu: Gpu, least: Ceiling | None) -> Rows:
    """Without `least`, the goal is IREE's figure."""
    builds, flop = built(model, gpu)
    hot_loop = partial(ceilings.of_hot_loop, flop=flop, element=element)
    goal = " / ".join(f"{share:g}" for share in least if share) + "%" if least else "IREE's"
    yield builds.row(
        work,
        lambda build: f"{hot_loop(build)}, {counted(build.spills, 'spill')}",
        f"{goal}, no spills",
        lambda: hot_loop(builds.ours).reaches(least or hot_loop(builds.iree)) and builds.ours.spills == 0,
    )
    yield from beyond_the_loop(builds, flop, element)
    yield builds.row(
        "its launches and scratch",
        lambda build: f"{launches(build)}, {counted(build.main.workgroups, 'workgroup')}",
    )


def square(element: str, side: int, gpu: Gpu = MI300X, least: Ceiling | None = None) -> Rows:
    work = f"{element} product, {side}³" + ("" if gpu is MI300X else f", on {gpu.arch}")
    return contraction(work, workloads.product(element, side, side, side), element, gpu, least)


def convolution() -> Rows:
    work = "f16 3 by 3 convolution, 64 channels, 56²"
    return contraction(work, workloads.convolution(64, 56), "f16", MI300X, None)


def attention() -> Rows:
    heads, length, width = 12, 512, 64
    builds, flop = built(workloads.attention(heads, length, width))
    output_bytes, scores_of_a_head = heads * length * width * F16_BYTES, length * length * F16_BYTES
    met = len(builds.ours.dispatches) == 1 and builds.ours.scratch_bytes < output_bytes + scores_of_a_head
    work = f"f16 attention, {heads} heads of {length} by {width}"
    yield builds.row(work, launches, "1 dispatch, no stored scores", lambda: met)
    yield from beyond_the_loop(builds, flop, "f16")


def layer_norm() -> Rows:
    def cell(build: Build) -> str:
        return f"{counted(build.barriers, 'barrier')}, {build.load_width}-byte loads, {launches(build)}"

    rows, width = 4096, 768
    builds, _ = built(workloads.layer_norm(rows, width))
    ours, _, iree = builds
    # The end of a dispatch is a barrier too.
    waits_less = ours.barriers <= iree.barriers and len(ours.dispatches) <= len(iree.dispatches)
    work = f"f32 LayerNorm, {rows:,} rows of {width}"
    yield builds.row(work, cell, "IREE's", lambda: waits_less and ours.load_width >= iree.load_width)


def spread(work: str, model: onnx.ModelProto) -> Rows:
    def cell(build: Build) -> str:
        return (
            f"{counted(build.main.workgroups, 'workgroup')}, {build.load_width}-byte loads, {launches(build)}"
        )

    builds, _ = built(model)
    least = MI300X.compute_units
    yield builds.row(work, cell, counted(least, "workgroup"), lambda: builds.ours.main.workgroups >= least)


CASES: dict[str, Callable[[], Rows]] = {
    "f16-4096": lambda: square("f16", 4096, least=Ceiling(90, 80)),
    "f16-1024": lambda: square("f16", 1024),
    "f32-1024": lambda: square("f32", 1024),
    "convolution": convolution,
    "gfx1100": lambda: square("f16", 1024, W7900, least=Ceiling(80, 0)),
    "attention": attention,
    "layernorm": layer_norm,
    "thin": lambda: spread("f16 product, 1 by 4096 by 4096", workloads.product("f16", 1, 4096, 4096)),
    "sum": lambda: spread("f32 sum of 16M", workloads.total(1 << 24)),
}
