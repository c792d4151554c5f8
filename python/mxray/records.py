"""The types of the rows and reports. Their attributes are the keys of the command's JSON."""

from typing import Any

from mxray._rows import Record, Rows


class Value(Record):
    """A tensor with its shape, such as `f32[batch,128]`."""

    name: str | None
    shape: str


class Dimension(Record):
    """A free one, with its range."""

    name: str
    min: int
    max: int


class Option(Record):
    name: str
    value: str


class CacheName(Record):
    """What the name of a file in MIGraphX's cache says."""

    version: str
    gpu: str
    graph: str
    shapes: str


class Info(Record):
    """What a file is."""

    path: str
    kind: str
    version: int | None
    bytes: int
    cache_name: CacheName | None
    status: str
    error: str | None
    notices: list[str]
    producer: str | None
    llvm: str | None
    targets: list[str]
    options: Rows[Option]
    build_id: str | None
    model: str | None
    model_hash: str | None
    metadata: dict[str, str]
    inputs: Rows[Value]
    outputs: Rows[Value]
    dims: Rows[Dimension]
    nodes: int
    instructions: int | None
    dispatches: int | None
    kernels: int | None
    rewrites: int | None
    scratch_bytes: int | None
    passes: list[str]
    symbols: str | None
    operators: dict[str, int] | None
    unsupported: list[str] | None
    absent_bytes: int | None
    partition: str | None
    fit: str | None
    reason: str | None
    weights: list[dict[str, Any]] | None


class OfNode(Record):
    """What every record of a node has."""

    id: int
    symbol: str
    inferred: bool


class OfInstruction(Record):
    """What every record of an instruction has."""

    index: int
    label: str
    op: str
    kernel: str | None
    symbols: list[str]
    inferred: bool


class Node(OfNode):
    """A node of the model, and what became of it."""

    name: str
    op_type: str
    fate: str
    pass_: str | None
    instructions: list[int]
    parent: int | None
    obstacle: str | None


class Instruction(OfInstruction):
    """One of the program, or a line of a kernel's body."""

    module: str
    class_: str
    ids: list[int]
    roles: list[str]


class MachineInstruction(Record):
    """One of a dispatch, with the nodes that it computes."""

    index: int
    kernel: str
    offset: int
    size: int
    asm: str
    symbols: list[str]
    inferred: bool
    body: list[int]
    file: str | None
    line: int | None


class Frame(Record):
    """A call on the exporter's Python stack."""

    file: str
    line: int
    function: str
    code: str | None


class Source(Record):
    """Where a node was written."""

    module: str | None
    stack: Rows[Frame]


class Origin(OfNode):
    """A node, and what an instruction does for it."""

    kind: str
    op_type: str
    role: str
    source: Source


class Tensor(Record):
    """A node's input or output."""

    name: str
    shape: str | None
    instruction: int | None
    stored: bool


class Caller(Record):
    """A subgraph or a function around a node."""

    node: str
    graph: str


class Rewrite(Record):
    pass_: str
    rule: str
    took: list[str]
    made: list[str]


class Place(OfInstruction):
    """An instruction that works for a node."""

    role: str | None
    body: list[int]
    ranges: list[list[int]] | None
    target: str | None


class NodeTrace(Node):
    """All that happened to a node."""

    kind: str
    attributes: dict[str, Any]
    extents: str | None
    inputs: Rows[Tensor]
    outputs: Rows[Tensor]
    callers: Rows[Caller]
    history: Rows[Rewrite]
    places: Rows[Place]
    target: str | None
    users: list[int]
    source: Source


class Code(Record):
    """A kernel's size and, on a GPU, its needs."""

    bytes: int
    vgprs: int | None
    agprs: int | None
    sgprs: int | None
    lds_bytes: int | None
    scratch_bytes: int | None
    vgpr_spills: int | None
    sgpr_spills: int | None
    wave_size: int | None


class Schedule(Record):
    """How a kernel's work is divided, and why."""

    name: str
    tile: list[int]
    details: str | None
    reason: str | None


class Occupancy(Record):
    waves: int
    max_waves: int
    limits: list[str]
    waves_by: dict[str, int]
    workgroups: int
    per: str
    workgroup: int
    waves_per_workgroup: int


class Argument(Record):
    """One of a kernel's tensors."""

    name: str
    shape: str
    result: bool
    source: int
    kernarg_offset: int | None


class Scalar(Record):
    """What a kernel takes by value."""

    value: str
    kernarg_offset: int | None


class Statistics(Record):
    """Of a constant's values."""

    count: int
    min: float | None
    max: float | None
    mean: float | None
    nans: int
    infinities: int
    zeros: int
    histogram: list[int]


class InstructionTrace(OfInstruction):
    """Why an instruction is there."""

    module: str
    class_: str
    dispatch: int | None
    attributes: dict[str, Any]
    results: Rows[Value]
    scratch: list[list[int]]
    pass_: str | None
    rule: str | None
    grid: int | None
    grid_formula: str | None
    workgroup: int | None
    target: str | None
    code: Code | None
    schedule: Schedule | None
    occupancy: Occupancy | None
    same_code: list[int]
    arguments: Rows[Argument]
    scalars: Rows[Scalar]
    body: list[int]
    inputs: list[int]
    users: list[int]
    statistics: Statistics | None
    nodes: Rows[Origin]


class AddressTrace(MachineInstruction):
    """What is at an address, in one dispatch."""

    label: str
    dispatch_symbols: list[str]
    arguments: Rows[Argument]
    nodes: Rows[Origin]


class ScratchTrace(OfInstruction):
    """A value that lives at a byte of the scratch arena."""

    name: str
    shape: str
    range: list[int]
    offset: int
    first: int | None
    last: int | None
    arena: int | None


class Halt(Record):
    """A place where waves stopped."""

    offset: int | None
    waves: int
    reason: str | None
    asm: str | None
    line: int | None
    function: str | None
    symbols: list[str]


class Fault(Record):
    """A bad access to memory."""

    reason: str
    address: str | None
    place: str | None


class Suspect(OfInstruction):
    """An instruction that a log points at."""

    finding: str
    evidence: list[str]
    certain: bool
    offset: int | None
    asm: str | None
    nodes: Rows[Origin]
    waves: int
    pcs: Rows[Halt]
    accesses: Rows[MachineInstruction]
    fault: Fault | None
    argument: int | None
    process: str | None
    advice: list[str]


class Section(Record):
    name: str
    kind: str
    bytes: int


class NodeSize(OfNode):
    bytes: int
    weights: int
    code: int


class ScopeSize(Record):
    """With the scopes inside it."""

    path: str
    bytes: int
    weights: int
    code: int


class InstructionSize(Record):
    index: int
    bytes: int


class Waste(OfInstruction):
    """A constant whose bytes could be saved."""

    bytes: int
    cause: str
    duplicate_of: int | None
    repeats: int | None


class Size(Record):
    """Where a file's bytes go."""

    bytes: int
    sections: Rows[Section]
    nodes: Rows[NodeSize]
    other_bytes: int
    scopes: Rows[ScopeSize]
    constants: Rows[InstructionSize]
    waste: Rows[Waste]
    scratch_bytes: int
    scratch: Rows[InstructionSize]


class Change(Record):
    """A difference between two builds."""

    category: str
    property: str
    subject: list[str]
    index: int | None
    before: list[str]
    after: list[str]
    before_ns: int | None
    after_ns: int | None


class Timed(Record):
    time_ns: int
    calls: int


class Estimate(Record):
    """The work of one execution, and its share of the GPU's peaks."""

    flop: int | None
    bytes: int
    flop_share: float | None
    bandwidth_share: float | None


class InstructionTime(OfInstruction, Timed):
    gap_ns: int
    estimate: Estimate | None
    counters: dict[str, float]


class NodeTime(OfNode):
    time_ns: int
    samples: int
    counters: dict[str, float]


class ScopeTime(Record):
    """With the scopes inside it. That of repeated layers has their count."""

    path: str
    time_ns: int
    count: int | None


class OperatorTime(Record):
    op_type: str
    time_ns: int
    count: int


class Unplaced(Timed):
    """Launches that fit several instructions, or none."""

    kernel: str
    candidates: list[int]


class ShapeTime(Record):
    """The sizes that some runs had."""

    dims: Rows[Dimension]
    runs: int
    time_ns: int


class Gaps(Record):
    """The time that streams stood idle."""

    within_runs_ns: int
    between_runs_ns: int


class Activity(Record):
    """What samples tell, or a thread trace."""

    count: int
    issued: int | None
    stalls: dict[str, int] | None
    cycles: int | None
    stalled_cycles: int | None
    idle_cycles: int | None


class Samples(Activity):
    """Those of one machine instruction."""

    index: int
    label: str
    kernel: str | None
    offset: int | None
    text: str | None
    lines: list[int]
    symbols: list[str]


class AmbiguousSamples(Activity):
    candidates: list[int]


class Counter(Record):
    name: str
    kind: str
    value: float


class ProviderTime(Timed):
    """A node in ONNX Runtime's profile."""

    name: str
    op_type: str
    provider: str
    id: int | None


class Profile(Timed):
    """A profiler's trace, divided among instructions, nodes and scopes."""

    source: str
    instructions: Rows[InstructionTime]
    nodes: Rows[NodeTime]
    scopes: Rows[ScopeTime]
    layers: Rows[ScopeTime]
    operators: Rows[OperatorTime]
    ambiguous: Rows[Unplaced]
    unmatched: Rows[Unplaced]
    shapes: Rows[ShapeTime]
    tuning: Timed
    gaps: Gaps
    gpu: str | None
    samples: Rows[Samples]
    ambiguous_samples: Rows[AmbiguousSamples]
    sample_count: int
    counters: Rows[Counter]
    providers: Rows[ProviderTime]
    notes: list[str]


class Worst(Record):
    """The element that is furthest off. One that is not finite is `None`."""

    index: list[int]
    found: float | None
    expected: float | None


class Histograms(Record):
    min: float
    max: float
    reference: list[int]
    candidate: list[int]


class ComparedTensor(Record):
    """A tensor beside its reference."""

    kind: str
    tensor: str
    symbols: list[str]
    op_type: str | None
    index: int
    shape: str
    error: float
    local_error: float | None
    tolerance: float
    cause: bool
    output: bool
    fails: bool
    reference: str
    reference_shape: str
    recomputed: bool
    reference_recomputed: bool
    kernel_error: float | None
    overflows: int
    underflows: int
    saturated: int
    nans: int
    worst: Worst | None
    histograms: Histograms
