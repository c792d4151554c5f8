"""A file without its weights, against what the reader works out from the whole one."""

from pathlib import Path

from scripts.checks.spec.compare import same
from scripts.checks.spec.reports import same_reports
from scripts.checks.spec.samples import Samples
from scripts.reader.blobs import Blob
from scripts.reader.decode import read_program
from scripts.reader.model import WithoutWeights
from scripts.reader.shapes import Shape
from scripts.reader.statistics import statistics
from scripts.support.common import require

SMALL = 16


def same_absences(whole_path: Path, made: Samples) -> str:
    light_path = made.without_weights(whole_path)
    whole, light = (read_program(path.read_bytes()) for path in (whole_path, light_path))
    large: dict[int, Shape] = {}
    for instruction in whole.instructions:
        if instruction.data and 8 * instruction.data.size > SMALL * instruction.results[0].shape.bits:
            large.setdefault(id(instruction.data), instruction.results[0].shape)
    require(large, "it has no weights")
    for at, (blob, left) in enumerate(zip(whole.blobs, light.blobs, strict=True)):
        same(f"blob {at}", (left.size, left.hash, left.is_absent), (blob.size, blob.hash, id(blob) in large))
        same_statistics(f"blob {at}", left, large.get(id(blob)), blob.read())
    lack = sum(blob.size for blob in light.blobs if blob.is_absent)
    stated = WithoutWeights(lack, whole.container.version, any(blob.planes for blob in whole.blobs))
    same("meta", (light.meta.without_weights, light.meta.build_id), (stated, whole.meta.build_id))
    same_reports(light_path)
    return f"{len(large)} weights, {lack} bytes"


def same_statistics(place: str, left: Blob, shape: Shape | None, data: bytes) -> None:
    stored, worked_out = dict(left.statistics), statistics(shape, data) if shape else {}
    same(f"{place}'s keys", list(stored), list(worked_out))
    if "mean" in stored:
        error, scale = (
            abs(stored.pop("mean") - worked_out.pop("mean")),
            max(map(abs, stored["range"]), default=0),
        )
        require(error <= 1e-10 * scale, f"{place}: its mean is off by {error}")
    same(place, stored, worked_out)
