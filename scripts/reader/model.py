"""A decoded program: the records of SPEC.md, with their strings and lists in place. Ids stay numbers."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scripts.reader.blobs import Blob
from scripts.reader.container import Container
from scripts.reader.counts import Count
from scripts.reader.shapes import Shape


class Value(NamedTuple):
    instruction: int
    result: int


@dataclass(frozen=True)
class WithoutWeights:
    bytes: int
    version: int | None
    compressed: bool


@dataclass(frozen=True)
class Meta:
    producer: str
    dialect: str
    llvm: str
    targets: list[str]
    options: list[tuple[str, str]]
    inputs: list[tuple[str, Shape]]
    outputs: list[tuple[str, Shape]]
    model_name: str
    model_hash: str
    model_metadata: list[tuple[str, str]]
    build_id: str
    scratch_bytes: int
    passes: list[str]
    stripped: bool
    instructions: int
    dispatches: int
    nodes: int
    variables: dict[str, range]
    without_weights: WithoutWeights | None


@dataclass(frozen=True)
class Module:
    name: str
    instructions: range
    owner: int | None
    kind: str
    depth: int


@dataclass(frozen=True)
class Output:
    scratch: int | None
    name: str
    shape: Shape
    namesakes: int
    named_by: int


@dataclass(frozen=True)
class Origin:
    entity: int
    added_by: int
    call_site: int | None
    role: str
    inferred: bool


@dataclass(frozen=True)
class Schedule:
    target: str
    name: str
    tile: list[int]
    details: str
    reason: str


@dataclass(frozen=True)
class Kernel:
    symbol: str
    lines: list[int]
    argument_offsets: list[int]
    code: dict[str, Blob]
    """By target."""
    schedules: list[Schedule]

    def schedule_on(self, target: str) -> Schedule | None:
        return next((schedule for schedule in self.schedules if schedule.target == target), None)


@dataclass(frozen=True)
class Sizing:
    target: str
    grid: Count
    greatest_grid: int
    workgroup: int


@dataclass(frozen=True)
class Launch:
    grid: int
    workgroup: int
    kernel: Kernel
    sizings: list[Sizing]
    scalars: list[Count]

    def on(self, target: str) -> Sizing:
        fitting = (sizing for wanted in (target, "") for sizing in self.sizings if sizing.target == wanted)
        return next(fitting, Sizing("", self.grid, self.grid, self.workgroup))


@dataclass(frozen=True)
class PastOperand:
    slot: int
    value: Value
    ended_by: int


@dataclass(frozen=True)
class Life:
    made_by: int = 0
    ended_by: int | None = None
    rank: int = 0
    past_operands: list[PastOperand] = field(default_factory=list)


@dataclass(frozen=True)
class Instruction:
    module: int
    op: str
    attributes: dict[str, Any]
    submodules: list[int]
    launch: Launch | None
    data: Blob | None
    operands: list[Value]
    results: list[Output]
    origins: list[Origin]
    life: Life


@dataclass(frozen=True)
class Attachment:
    kind: str
    name: str
    blob: Blob


@dataclass(frozen=True)
class Entity:
    name: str
    op_type: str
    domain: str
    attributes: dict[str, Any]
    doc: str
    metadata: dict[str, str]
    parent: int | None
    parent_graph: str
    inputs: list[int | None]
    outputs: list[int | None]
    uses: list[int]
    kind: str
    fate: str
    decided_by: int | None

    @property
    def is_outside(self) -> bool:
        return self.fate == "unknown" and "mxray.outside" in self.metadata


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: Shape | None
    producer: int | None
    value: Value | None


@dataclass(frozen=True)
class Rewrite:
    pass_index: int
    rule: str
    took: list[int]
    made: list[int]


@dataclass(frozen=True)
class Program:
    container: Container
    meta: Meta
    blobs: list[Blob]
    modules: list[Module]
    instructions: list[Instruction]
    """The final ones, then the retired."""
    kernels: list[Kernel]
    attachments: list[Attachment]
    entities: list[Entity]
    tensors: list[Tensor]
    entity_index: list[int]
    tensor_index: list[int]
    rewrites: list[Rewrite]

    @property
    def final(self) -> list[Instruction]:
        return self.instructions[: self.meta.instructions]

    def output(self, value: Value) -> Output:
        return self.instructions[value.instruction].results[value.result]

    def symbol(self, entity: int) -> str:
        return self.entities[entity].name or f"{self.entities[entity].op_type}#{entity}"

    def symbols(self, instruction: Instruction) -> list[str]:
        return [self.symbol(entity) for entity in dict.fromkeys(it.entity for it in instruction.origins)]

    def entities_named(self, name: str) -> list[int]:
        return look_up(name, self.entity_index, self.entities)

    def tensors_named(self, name: str) -> list[int]:
        return look_up(name, self.tensor_index, self.tensors)


def look_up(name: str, index: list[int], table: Sequence[Entity | Tensor]) -> list[int]:
    def key(at: int) -> bytes:
        return table[at].name.encode()

    return index[bisect_left(index, name.encode(), key=key) : bisect_right(index, name.encode(), key=key)]
