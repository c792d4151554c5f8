"""Made-up profiles of any size, in each tool's format, with records as long as the real ones."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from scripts.support.common import ROOT, mxray

PROGRAM = ROOT / "fixtures/mxr/encoder.gfx942.v8.mxr"
ENTRY, BASE, EPOCH = 0x1900, 0x7F00_0000_0000, 11_206_845_817_305_613
SAMPLES_IN_A_LAUNCH = 100
PREFIX = "ROCPROFILER_PC_SAMPLING_INSTRUCTION_"
REASON, KIND = f"{PREFIX}NOT_ISSUED_REASON_WAITCNT", f"{PREFIX}TYPE_NO_INST"


class Kernel(NamedTuple):
    id: int
    name: str
    bytes: int
    grid: int
    workgroup: int


class Launch(NamedTuple):
    id: int
    kernel: Kernel
    start: int
    end: int


class Sample(NamedTuple):
    launch: Launch
    offset: int
    text: str


def kernels() -> list[Kernel]:
    fields = r"code_object=(\d+),symbol_name=(\w+),global=(\d+),local=(\d+)"
    found = enumerate(re.findall(fields, PROGRAM.with_suffix(".txt").read_text()), 1)
    return [Kernel(at, name, int(size), int(grid), int(group)) for at, (size, name, grid, group) in found]


def launches(count: int) -> Iterator[Launch]:
    for at, kernel in enumerate(islice(cycle(kernels()), count), 1):
        yield Launch(at, kernel, EPOCH + 9000 * at, EPOCH + 9000 * at + 4000 + kernel.id)


def samples(count: int) -> Iterator[Sample]:
    code: dict[int, list[tuple[int, str]]] = {}
    for row in map(json.loads, mxray("dump", PROGRAM, "--isa", "--json").splitlines()):
        code.setdefault(row["index"], []).append((row["offset"], row["asm"]))
    instructions = [cycle(rows) for rows in code.values()]
    for launch in launches(count // SAMPLES_IN_A_LAUNCH):
        for offset, text in islice(instructions[launch.kernel.id - 1], SAMPLES_IN_A_LAUNCH):
            yield Sample(launch, offset, text)


def write(path: Path, start: str, records: Iterable[str], between: str, end: str) -> None:
    with path.open("w") as file:
        file.write(start)
        file.writelines(between * (at > 0) + record for at, record in enumerate(records))
        file.write(end)


def kernel_trace(path: Path, count: int) -> None:
    header = (
        "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,Kernel_Name,Correlation_Id,"
        "Start_Timestamp,End_Timestamp,LDS_Block_Size,Scratch_Size,VGPR_Count,Accum_VGPR_Count,SGPR_Count,"
        "Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z\n"
    )
    rows = (
        f'"KERNEL_DISPATCH","Agent 4",1,1,834304,{at},{kernel.id},"{kernel.name}",{at},{start},{end},'
        f"0,0,8,0,16,{kernel.workgroup},1,1,{kernel.grid},1,1"
        for at, kernel, start, end in launches(count)
    )
    write(path, header, rows, "\n", "\n")


def samples_csv(path: Path, count: int) -> None:
    header = (
        "Sample_Timestamp,Exec_Mask,Dispatch_Id,Instruction,Instruction_Comment,Correlation_Id,"
        "Wave_Issued_Instruction,Instruction_Type,Stall_Reason,Wave_Count\n"
    )
    rows = (
        f'{launch.start},18446744073709551615,{launch.id},"{text}","",{launch.id},0,"{KIND}","{REASON}",4'
        for launch, _, text in samples(count)
    )
    write(path, header, rows, "\n", "\n")


def pytorch(path: Path, count: int) -> None:
    events = (
        f'{{"ph": "X", "cat": "kernel", "name": "{kernel.name}", "pid": 2, "tid": 0, '
        f'"ts": {start // 1000}.{start % 1000:03}, "dur": {(end - start) / 1000}, '
        f'"args": {{"External id": {at}, "device": 2, "stream": 0, "correlation": {at}, '
        f'"kind": "Dispatch Kernel", "grid": [{-(-kernel.grid // kernel.workgroup)}, 1, 1], '
        f'"block": [{kernel.workgroup}, 1, 1]}}}}'
        for at, kernel, start, end in launches(count)
    )
    write(path, '{"schemaVersion": 1, "traceEvents": [', events, ",\n", "]}")


def rocprof_json(path: Path, count: int) -> None:
    events = (
        f'{{"ph":"X","name":"{kernel.name}","pid":"8","tid":"1","ts":"{start // 1000}","dur":"4",'
        f'"args":{{"BeginNs":"{start}","EndNs":"{end}","dev-id":"2","queue-id":"0","Name":"{kernel.name}",'
        f'"pid":"517","tid":"517","stream-id":"1","Data":"","DurationNs":"{end - start}"}}}}'
        for _, kernel, start, end in launches(count)
    )
    write(path, '{"traceEvents":[', events, ",\n", "]}")


def json_launch(launch: Launch) -> str:
    at, kernel, start, end = launch
    return (
        f'{{"size":184,"kind":11,"operation":2,"thread_id":973,"correlation_id":{{"internal":{at},'
        f'"external":0}},"start_timestamp":{start},"end_timestamp":{end},"dispatch_info":{{"size":72,'
        f'"agent_id":{{"handle":37946}},"queue_id":{{"handle":18}},"kernel_id":{kernel.id},'
        f'"dispatch_id":{at},"private_segment_size":0,"group_segment_size":0,'
        f'"workgroup_size":{{"x":{kernel.workgroup},"y":1,"z":1}},'
        f'"grid_size":{{"x":{kernel.grid},"y":1,"z":1}}}},"stream_id":{{"handle":5}}}}'
    )


def uri(kernel: Kernel) -> str:
    return f"memory://9#offset=0x10&size={kernel.bytes}"


def json_start() -> str:
    address = {"handle": BASE + ENTRY}
    process = {
        "code_objects": [{"code_object_id": k.id, "uri": uri(k), "load_delta": BASE} for k in kernels()],
        "kernel_symbols": [
            {"kernel_id": k.id, "code_object_id": k.id, "kernel_name": k.name, "kernel_address": address}
            for k in kernels()
        ],
    }
    return f'{{"rocprofiler-sdk-tool":[{json.dumps(process)[:-1]},"buffer_records":{{"kernel_dispatch":['


def rocprofv3_json(path: Path, count: int) -> None:
    write(path, json_start(), map(json_launch, launches(count)), ",", "]}}]}")


def samples_json(path: Path, count: int) -> None:
    units = "chiplet wave_id simd_id pipe_id cu_or_wgp_id shader_array_id shader_engine_id workgroup_id vm_id"
    place = ",".join(f'"{unit}":2' for unit in [*units.split(), "queue_id", "microengine_id"])
    pipes = ["valu", "matrix", "lds", "lds_direct", "scalar", "vmem_tex", "flat", "exp", "misc", "brmsg"]
    arbiter = ",".join(f'"arb_state_{state}_{pipe}":0' for state in ("issue", "stall") for pipe in pipes)
    records = (
        f'{{"record":{{"flags":{{"has_mem_cnt":0}},"hw_id":{{{place}}},'
        f'"pc":{{"code_object_id":{launch.kernel.id},"code_object_offset":{ENTRY + offset}}},'
        f'"exec_mask":18446744073709551615,"timestamp":{launch.start},"dispatch_id":{launch.id},'
        f'"corr_id":{{"internal":{launch.id},"external":0}},"wrkgrp_id":{{"x":52691,"y":0,"z":0}},'
        f'"wave_in_grp":3,"wave_issued":0,"inst_type":"{KIND}","wave_cnt":1,'
        f'"snapshot":{{"stall_reason":"{REASON}","dual_issue_valu":0,{arbiter}}}}},"inst_index":-1}}'
        for launch, offset, _ in samples(count)
    )
    timed = ",".join(map(json_launch, launches(count // SAMPLES_IN_A_LAUNCH)))
    write(path, f'{json_start()}{timed}],"pc_sample_stochastic":[', records, ",", "]}}]}")


def database(path: Path, tables: dict[str, tuple[str, Iterable[tuple[object, ...]]]]) -> None:
    path.unlink(missing_ok=True)
    with sqlite3.connect(path) as file:
        for name, (columns, rows) in tables.items():
            names = [f'"{column}"' for column in columns.split()]
            file.execute(f"CREATE TABLE {name} ({','.join(names)})")
            file.executemany(f"INSERT INTO {name} VALUES ({','.join('?' * len(names))})", rows)


def rocprof_database(path: Path, count: int) -> None:
    columns = "BeginNs EndNs dev-id queue-id Name pid tid stream-id Index Data __section __lane DurationNs"
    rows = ((a, b, 2, 0, k.name, 517, 517, 1, at, "", 8, 1, b - a) for at, k, a, b in launches(count))
    database(path, {"OPS": (columns, rows)})


def rocpd(path: Path, count: int, sampled: Iterable[Sample] = ()) -> None:
    guid, extra = (
        "00003fdc-92cb-72cb-9169-c7e541b1fcdf",
        json.dumps({"kernel_address": {"handle": BASE + ENTRY}}),
    )
    sizes = " ".join(f"{kind}_size_{axis}" for kind in ("workgroup", "grid") for axis in "xyz")
    tables: dict[str, tuple[str, Iterable[tuple[object, ...]]]] = {
        "info_code_object": ("guid id uri load_delta", ((guid, k.id, uri(k), BASE) for k in kernels())),
        "info_kernel_symbol": (
            "guid id code_object_id kernel_name extdata",
            ((guid, k.id, k.id, k.name, extra) for k in kernels()),
        ),
        "kernel_dispatch": (
            f"guid nid pid tid agent_id kernel_id dispatch_id queue_id stream_id start end {sizes} event_id",
            (
                (
                    guid,
                    1966562287,
                    28,
                    28,
                    2,
                    k.id,
                    at,
                    16,
                    0,
                    start,
                    end,
                    k.workgroup,
                    1,
                    1,
                    k.grid,
                    1,
                    1,
                    at,
                )
                for at, k, start, end in launches(count)
            ),
        ),
        "gpu_pc_sample": (
            "guid timestamp exec_mask dispatch_id code_object_id code_object_offset wave_issued stall_reason",
            (
                (guid, one.start, -1, one.id, one.kernel.id, ENTRY + offset, 0, 3)
                for one, offset, _ in sampled
            ),
        ),
    }
    database(path, {f"rocpd_{name}_{guid.replace('-', '_')}": table for name, table in tables.items()})


def samples_rocpd(path: Path, count: int) -> None:
    rocpd(path, count // SAMPLES_IN_A_LAUNCH, samples(count))


def hip_log(path: Path, count: int) -> None:
    """`AMD_LOG_LEVEL=3`, in a run that is never waited for and then faults."""

    def lines(launch: Launch) -> str:
        kernel = launch.kernel
        prefix = f":3:hip_module.cpp :470 : {launch.start // 1000} us: [pid:7 tid:0x7f31c0ffee00]"
        sizes = f"{kernel.grid}, 1, 1, {kernel.workgroup}, 1, 1"
        return (
            f"{prefix}  hipExtModuleLaunchKernel ( 0x0x55d0c0de, {sizes}, 0, stream:0x55d0c100 )\n"
            f"{prefix} ShaderName : {kernel.name}\n"
            f"{prefix} hipExtModuleLaunchKernel: Returned hipSuccess : \n"
        )

    fault = "Memory access fault by GPU node-2 (Agent handle: 0x55) on address 0x1000. Reason: Unknown.\n"
    write(path, "", map(lines, launches(count)), "", fault)


Writer = Callable[[Path, int], None]

LAUNCHES: dict[Writer, str] = {
    rocpd: "rocpd",
    rocprofv3_json: "rocprofv3's JSON",
    kernel_trace: "CSV",
    rocprof_database: "rocprof's database",
    rocprof_json: "rocprof's JSON",
    pytorch: "PyTorch's trace",
}
SAMPLES: dict[Writer, str] = {samples_rocpd: "rocpd", samples_json: "rocprofv3's JSON", samples_csv: "CSV"}
