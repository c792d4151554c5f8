"""Runs ONNX's node tests through mxray, and compares the outcomes with conformance.tsv.

A case passes if it runs on the host within its own tolerance and compiles for gfx942. Any other
case must be refused with status 4 and a message that names the cause, or be one of those that
conformance_rounding.toml explains, or expect the numbers of NumPy's random generator. The list also
records the inputs that each case needs as constants, so data that stops going through kernels is a
diff. A case whose data decides a shape runs twice: with that data known when compiling, and without.

    python -m scripts.checks.conformance
    python -m scripts.checks.conformance resize pool --cache target/onnx-cases
    python -m scripts.checks.conformance --update
"""

import argparse
import enum
import json
import pickle
import re
import subprocess
import sys
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from scripts.support.common import GUARDED, MXRAY, Array, scratch_folder

EXPECTED = Path(__file__).with_suffix(".tsv")
ROUNDING = tomllib.loads(EXPECTED.with_name("conformance_rounding.toml").read_text())["cases"]
RANDOM = re.compile(r"test_bernoulli.*")
"""ONNX names no generator, so only the type, the shape and the possible values of these can be held to."""
CASE_COUNT = 2228
BFLOAT16_RTOL = 2**-6
"""What ONNX's own runner allows an output of that type."""
UNSUPPORTED_STATUS = 4
TIMEOUT_SECONDS = 120


@dataclass
class Case:
    """A serialised model, with its inputs and the outputs to expect."""

    name: str
    model: bytes
    inputs: dict[str, Array]
    outputs: list[Array]
    rtol: float
    atol: float

    def graph(self) -> onnx.GraphProto:
        return onnx.load_from_string(self.model).graph


class Verdict(enum.Enum):
    PASS = "pass"
    REFUSED = "refused"
    ROUNDING = "rounding"
    RANDOM = "random"
    WRONG = "wrong"
    CRASHED = "crashed"


@dataclass
class Outcome:
    verdict: Verdict
    detail: str = ""
    constants: Sequence[str] = ()

    def row(self) -> str:
        """What the list says of the case, after its name."""
        return "\t".join([self.verdict.value, *sorted(self.constants)])


def as_array(value: Any) -> Array:
    """A sequence or an optional becomes an array of objects."""
    if isinstance(value, list):
        return np.fromiter(value, object)
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def tensors(declared: Iterable[onnx.ValueInfoProto], values: Iterable[Array]) -> list[tuple[str, Array]]:
    """As a program names them: those of a sequence `s` are `s.0`, `s.1`…, and an empty optional has none."""
    named = []
    for info, value in zip(declared, values, strict=True):
        if info.type.HasField("tensor_type") or value.dtype != object:
            named.append((info.name, value))
        elif value.ndim:
            named += [(f"{info.name}.{at}", as_array(part)) for at, part in enumerate(value)]
    return named


def fits_npy(array: Array) -> bool:
    return issubclass(array.dtype.type, np.number | np.bool)


def widened(array: Array) -> Array:
    """The same values in the type that mxray writes where NumPy has none."""
    if fits_npy(array):
        return array
    return array.astype({"int": np.int8, "uin": np.uint8}.get(array.dtype.name[:3], np.float32))


def generate_cases() -> list[Case]:
    with warnings.catch_warnings():
        # Some generators overflow or divide by zero on purpose.
        warnings.simplefilter("ignore")
        from onnx.backend.test.case.node import collect_testcases

        tests = collect_testcases()
    cases = []
    for test in tests:
        assert test.model and test.data_sets
        ((inputs, outputs),) = test.data_sets
        names = [value.name for value in test.model.graph.input]
        cases.append(
            Case(
                name=test.name,
                model=test.model.SerializeToString(),
                inputs=dict(zip(names, map(as_array, inputs), strict=True)),
                outputs=[as_array(output) for output in outputs],
                rtol=test.rtol,
                atol=test.atol,
            )
        )
    if len(cases) != CASE_COUNT:
        sys.exit(f"onnx {onnx.__version__} has {len(cases)} cases, not {CASE_COUNT}; install onnx 1.24")
    return sorted(cases, key=lambda case: case.name)


def load_cases(cache: Path | None) -> list[Case]:
    if cache and cache.exists():
        return [Case(**fields) for fields in pickle.loads(cache.read_bytes())]
    cases = generate_cases()
    if cache:
        cache.write_bytes(pickle.dumps([vars(case) for case in cases]))
    return cases


def causes(graph: onnx.GraphProto) -> Iterator[str]:
    """What a refusal may name: the graph's operators and, in quotes, its inputs and outputs."""
    yield from (f'"{value.name}"' for value in [*graph.input, *graph.output])
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from causes(attribute.g)


def difference(case: Case, got: Array, expected: Array) -> str | None:
    rtol = max(case.rtol, BFLOAT16_RTOL) if expected.dtype.name == "bfloat16" else case.rtol
    expected = widened(expected)
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return f"is {got.dtype}{list(got.shape)}, not {expected.dtype}{list(expected.shape)}"
    if RANDOM.fullmatch(case.name):
        close = np.isin(got, expected)
    elif expected.dtype.kind == "f":
        close = np.isclose(got.astype(float), expected.astype(float), rtol, case.atol, equal_nan=True)
    else:
        close = got == expected
    if close.all():
        return None
    at = tuple(np.argwhere(~close)[0].tolist())
    return f"differs in {(~close).sum()} of {close.size}: {got[at]} at {list(at)}, not {expected[at]}"


@dataclass
class Trial:
    """One case in a folder of its own."""

    flags: Sequence[str]
    case: Case
    folder: Path

    def check(self, on_gpu: bool) -> Outcome:
        (self.folder / "model.onnx").write_bytes(self.case.model)
        bindings, declared = {}, {value.name: value for value in self.case.graph().input}
        inputs = tensors((declared[name] for name in self.case.inputs), self.case.inputs.values())
        for index, (name, array) in enumerate(inputs):
            if fits_npy(array):
                np.save(self.folder / f"input{index}.npy", array)
                bindings[name] = f"{name}=input{index}.npy"
            elif array.dtype.kind not in "OSU":
                onnx.save_tensor(numpy_helper.from_array(array), self.folder / f"input{index}.pb")
                bindings[name] = f"{name}=input{index}.pb"
        # An input that no file can hold is left out, so the model must be refused without it.
        outcome = self.run_on_host(bindings)
        if on_gpu and outcome.verdict in (Verdict.PASS, Verdict.ROUNDING, Verdict.RANDOM):
            plain = {name for name, value in declared.items() if value.type.HasField("tensor_type")}
            parts = {name: "x".join(map(str, array.shape)) for name, array in inputs if name not in plain}
            return self.compile_for_gpu(bindings, parts, outcome)
        return outcome

    def call(self, command: str, *arguments: str, file: str = "model.onnx") -> tuple[int, str]:
        line = [str(MXRAY.resolve()), command, file, *self.flags, *arguments]
        try:
            done = subprocess.run(
                line, cwd=self.folder, env=GUARDED, capture_output=True, timeout=TIMEOUT_SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            return -1, f"no answer in {TIMEOUT_SECONDS} s"
        return done.returncode, " ".join(done.stderr.decode(errors="replace").split())

    def run_on_host(self, bindings: dict[str, str], file: str = "model.onnx") -> Outcome:
        inputs = [f"--input={binding}" for binding in bindings.values()]
        status, message = self.call("run", "--device=host", "--output=out.npz", *inputs, file=file)
        if status != 0:
            words = set(re.findall(r'"[^"]+"|\w+', message))
            if status == UNSUPPORTED_STATUS and words.intersection(causes(self.case.graph())):
                return Outcome(Verdict.REFUSED, message)
            return Outcome(Verdict.CRASHED, f"status {status}: {message}")
        if (fault := self.fault(self.case)) is None:
            return Outcome(Verdict.RANDOM if RANDOM.fullmatch(self.case.name) else Verdict.PASS)
        for group in ROUNDING:
            bounded = replace(self.case, atol=group["within"])
            if re.fullmatch(group["names"], self.case.name) and not self.fault(bounded):
                return Outcome(Verdict.ROUNDING, fault)
        return Outcome(Verdict.WRONG, fault)

    def fault(self, case: Case) -> str | None:
        outputs = dict(tensors(case.graph().output, case.outputs))
        with np.load(self.folder / "out.npz") as written:
            if written.files != list(outputs):
                return f"the outputs are {written.files}, not {list(outputs)}"
            for name, expected in outputs.items():
                if fault := difference(case, written[name], expected):
                    return f"output {name} {fault}"
        return None

    def has_free_dimensions(self) -> bool:
        info = subprocess.check_output([MXRAY, "info", "--json", self.folder / "model.mxray"])
        return bool(json.loads(info)["dims"])

    def compile_for_gpu(self, bindings: dict[str, str], parts: dict[str, str], on_host: Outcome) -> Outcome:
        """Binds an input only once the compiler has asked for it.

        A sequence or an optional holds what is named when compiling, so `parts` has the shapes of those.
        """
        constants: list[str] = []
        while True:
            bound = [f"--const={bindings[name]}" for name in constants]
            bound += [f"--shape={name}={shape}" for name, shape in parts.items() if name not in constants]
            status, message = self.call("compile", "--arch=gfx942", "-o", "model.mxray", *bound)
            if status == 0:
                if self.has_free_dimensions():
                    self.call("compile", "--arch=host", "-o", "free.mxray", *bound)
                    inputs = {name: binding for name, binding in bindings.items() if name not in constants}
                    if (again := self.run_on_host(inputs, "free.mxray")).verdict != Verdict.PASS:
                        on_host = replace(again, detail=f"with free dimensions: {again.detail}")
                return replace(on_host, constants=constants)
            asked = [name for name in bindings if f"--const {name}=" in message and name not in constants]
            if not asked:
                return Outcome(Verdict.CRASHED, f"for gfx942, status {status}: {message}")
            constants += asked


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """The options that `check_all` reads."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", help="only the cases whose names match one of these patterns")
    parser.add_argument("--jobs", type=int, default=2, help="cases to run at once (default: 2)")
    parser.add_argument("--flag", action="append", default=[], help="pass on to mxray: --flag=--no-fuse")
    parser.add_argument("--host-only", action="store_true", help="do not compile for gfx942")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each case's files in DIR/NAME")
    parser.add_argument("--verbose", action="store_true", help="print each refusal too")
    return parser


def check_all(cases: Sequence[Case], options: argparse.Namespace) -> dict[str, Outcome]:
    """Checks the cases that the words select, printing each fault as it is found."""
    chosen = [case for case in cases if re.search("|".join(options.words), case.name)]
    if not chosen:
        sys.exit(f"no case matches {options.words}")

    def check(case: Case) -> Outcome:
        with scratch_folder() as scratch:
            folder = (options.keep or scratch) / case.name
            folder.mkdir(parents=True, exist_ok=True)
            return Trial(options.flag, case, folder).check(not options.host_only)

    quiet = {Verdict.PASS} if options.verbose else set(Verdict) - {Verdict.WRONG, Verdict.CRASHED}
    outcomes = {}
    with ThreadPoolExecutor(options.jobs) as pool:
        for case, outcome in zip(chosen, pool.map(check, chosen), strict=True):
            outcomes[case.name] = outcome
            if outcome.verdict not in quiet:
                print(f"{case.name}: {outcome.verdict.value}: {outcome.detail}", flush=True)
    counts = Counter(outcome.verdict for outcome in outcomes.values())
    print(f"{len(outcomes)} cases:", ", ".join(f"{counts[verdict]} {verdict.value}" for verdict in Verdict))
    return outcomes


def check_generated(cases: Sequence[Case], options: argparse.Namespace) -> int:
    """The exit status for cases that must all pass. They are numbered, since their names can repeat."""
    for number, each in enumerate(cases):
        each.name = f"{number}:{each.name:.120}"
    outcomes = check_all(cases, options)
    return int(any(outcome.verdict is not Verdict.PASS for outcome in outcomes.values()))


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--cache", type=Path, metavar="FILE", help="keep the generated cases in FILE")
    parser.add_argument("--update", action="store_true", help=f"write the outcomes to {EXPECTED.name}")
    options = parser.parse_args()
    if options.update and options.host_only:
        parser.error("--update needs the compilation for gfx942")
    outcomes = check_all(load_cases(options.cache), options)
    if any(outcome.verdict in (Verdict.WRONG, Verdict.CRASHED) for outcome in outcomes.values()):
        return 1
    listed = dict(line.split("\t", 1) for line in EXPECTED.read_text().splitlines())
    if options.update:
        listed |= {name: outcome.row() for name, outcome in outcomes.items()}
        EXPECTED.write_text("".join(f"{name}\t{row}\n" for name, row in sorted(listed.items())))
        return 0
    status = 0
    for name, outcome in outcomes.items():
        row = listed.get(name, "unlisted")
        if outcome.row() != (row.split("\t")[0] if options.host_only else row):
            print(f"{name}: {outcome.row()!r}, but {EXPECTED.name} says {row!r}. {outcome.detail}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
