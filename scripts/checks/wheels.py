"""Builds both wheels, and uses them where there is nothing but Python.

    python -m scripts.checks.wheels [PYTHON]

A sandbox of bubblewrap's hides every Rust toolchain, ROCm and LLVM of this machine. The environment is made
with PYTHON, or else with this one.
"""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from scripts.support.common import ROOT, Argument, Checks, execute, require, scratch_folder

READING = """import mxray
program = mxray.open("cache.mxr")
print(len(program.nodes()), program.size().bytes, sum(it.nbytes for it in program.constants.values()))"""
COMPILING = """import mxray, numpy as np
program = mxray.compile("cnn.onnx", "cnn.mxray", arch=["gfx942", "host"])
assert any(row.asm.startswith("v_mfma") and row.symbols for row in program.assembly())
[found] = mxray.InferenceSession("cnn.mxray").run(None, {"image": np.load("cnn.input.image.npy")})
print(abs(found - np.load("cnn.output.0.npy")).max())"""


class Machine:
    """A fresh environment in a folder, with some files to try."""

    def __init__(self, folder: Path, python: str) -> None:
        self.folder, self.wheels = folder, folder / "wheels"
        execute(python, "-m", "venv", folder / "venv")
        for file in (ROOT / "fixtures/models").glob("cnn.*"):
            shutil.copy(file, folder)
        shutil.copy(ROOT / "fixtures/mxr/encoder.gfx942.v8.mxr", folder / "cache.mxr")

    def install(self, *arguments: Argument) -> None:
        execute(self.folder / "venv/bin/pip", "install", "--only-binary=:all:", *arguments)

    def run(self, *command: Argument) -> subprocess.CompletedProcess[str]:
        sandbox: list[Argument] = ["bwrap", "--dev-bind", "/", "/", "--chdir", self.folder, "--clearenv"]
        for path in to_hide():
            sandbox += ["--tmpfs", path] if path.is_dir() else ["--ro-bind", os.devnull, path]
        sandbox += ["--setenv", "PATH", self.folder / "venv/bin"]
        return subprocess.run([*sandbox, *command], capture_output=True, text=True)

    def printed(self, *command: Argument) -> str:
        done = self.run(*command)
        require(done.returncode == 0, f"{command[:2]} gave status {done.returncode}: {done.stderr}")
        return done.stdout


def to_hide() -> set[Path]:
    toolchains = Path(execute("rustc", "--print=sysroot").stdout.strip()).parent
    patterns = (
        "opt/rocm*",
        "usr/lib*/llvm*",
        "usr/lib*/libLLVM*",
        "usr/lib/*-gnu/libLLVM*",
        "usr/local/lib/libLLVM*",
    )
    found = (path for pattern in patterns for path in Path("/").glob(pattern) if not path.is_symlink())
    return {toolchains, ROOT, *found}


def builds(machine: Machine) -> str:
    execute("maturin", "build", "--release", "--out", machine.wheels, cwd=ROOT)
    execute(sys.executable, "-m", "scripts.llvm_wheel", machine.wheels, cwd=ROOT)
    main, llvm = sorted(machine.wheels.iterdir())
    require("-cp310-abi3-manylinux" in main.name, main.name)
    for wheel, files in (main, ["LICENSE-MIT", "_native.pyi", "py.typed"]), (llvm, ["LLVM-exception.txt"]):
        held = {Path(name).name for name in zipfile.ZipFile(wheel).namelist()}
        require(held >= set(files), f"{wheel.name} lacks some of {files}")
    return ", ".join(f"{wheel.name} ({wheel.stat().st_size / 1e6:.0f} MB)" for wheel in (main, llvm))


def reads_without_llvm(machine: Machine) -> str:
    machine.install(*machine.wheels.glob("mxray-*"))
    require(min(map(int, machine.printed("python", "-c", READING).split())) > 0, "something is missing")
    require("/MatMul" in machine.printed("mxray", "dump", "cache.mxr", "--symbols"), "no symbols")
    # This also shows that the sandbox hides what it should.
    for command, status in (["python", "-c", COMPILING], 1), (["mxray", "compile", "cnn.onnx"], 4):
        done = machine.run(*command)
        require(done.returncode == status and "pip install 'mxray[llvm]'" in done.stderr, str(done))
    return "compiling says what to install"


def compiles_with_the_extra(machine: Machine) -> str:
    machine.install("--no-index", "--find-links", machine.wheels, "mxray[llvm]")
    version = machine.printed("mxray", "--version", "--verbose")
    require(version.count(str(machine.folder)) == 2, f"LLVM and its linker are not the wheel's:\n{version}")
    error = float(machine.printed("python", "-c", COMPILING))
    require(error < 1e-5, f"the host's result is off by {error}")
    require(
        "s_endpgm" in machine.printed("mxray", "dump", "cnn.onnx", "--arch=gfx942", "--isa"), "no assembly"
    )
    return f"compiles for gfx942, shows assembly, and runs on the host within {error:.0e} of ONNX Runtime"


def main() -> None:
    checks = Checks([])
    with scratch_folder() as folder:
        machine = Machine(folder, sys.argv[1] if sys.argv[1:] else sys.executable)
        checks.run("the wheels", builds, machine)
        checks.run("the main one alone", reads_without_llvm, machine)
        checks.run("with mxray[llvm]", compiles_with_the_extra, machine)
    checks.finish()


if __name__ == "__main__":
    main()
