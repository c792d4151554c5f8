"""Installs mxray from Git and from its packaged crates, and uses it outside the checkout with each LLVM.

Usage: python -m scripts.checks.install [WORD]...    runs the checks whose names hold any WORD, or all

Git installs what is committed. The builds are unoptimised, to save time.
"""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from scripts.support.common import MXRAY, ROOT, Argument, Checks, execute, require, scratch_folder

BARE = {"PATH": "/usr/bin:/bin"}
"""An environment that says nothing of Rust or of the checkout."""


def works(binary: Path, expected_llvm: str, **settings: str) -> str:
    with scratch_folder() as folder:

        def run(*arguments: Argument) -> str:
            return execute(binary, *arguments, cwd=folder, env=BARE | settings).stdout

        version = run("--version", "--verbose")
        require(expected_llvm in version, f"expected {expected_llvm} in\n{version}")
        for name in "encoder", "cnn", "half":
            shutil.copy(ROOT / f"fixtures/models/{name}.onnx", folder / "model.onnx")
            run(
                "compile", "model.onnx", "-o", "model.mxray", "--arch=gfx942", "--arch=gfx1100", "--arch=host"
            )
            require("/MatMul" in run("dump", "model.mxray", "--symbols") or name == "cnn", "no symbols")
            require("s_endpgm" in run("dump", "model.mxray", "--isa"), f"no assembly of {name}")
            require("gfx1100" in run("model.mxray"), f"no summary of {name}")
    return f"compiles, dumps and inspects with {expected_llvm}"


def installed_works(target: Path, *source: Argument) -> str:
    with scratch_folder() as root:
        execute("cargo", "install", "--debug", "--root", root, "--target-dir", target, *source)
        return works(root / "bin/mxray", "the Rust toolchain")


def debians_llvm_works(version: int) -> str:
    return works(MXRAY, f"LLVM     {version}.", MXRAY_LLVM=f"/usr/lib/llvm-{version}")


def packages_work(target: Path) -> str:
    with scratch_folder() as folder:
        execute(
            "cargo",
            "package",
            "--workspace",
            "--exclude=mxray-python",
            "--no-verify",
            "--allow-dirty",
            "--target-dir",
            folder,
            cwd=ROOT,
        )
        crates = {}
        for archive in (folder / "package").glob("*.crate"):
            with tarfile.open(archive) as files:
                files.extractall(folder, filter="data")
            crates[archive.stem.rpartition("-")[0]] = folder / archive.stem
        command = crates.pop("mxray")
        patches = [f"--config=patch.crates-io.{name}.path='{path}'" for name, path in crates.items()]
        return installed_works(target, "--path", command, *patches)


def reads_without_llvm() -> str:
    with scratch_folder() as folder:
        model, program = ROOT / "fixtures/models/add_exp.onnx", folder / "model.mxray"
        execute(MXRAY, "compile", model, "-o", program)
        without = BARE | {"MXRAY_LLVM": str(folder)}
        require("exp" in execute(MXRAY, "dump", program, "--symbols", env=without).stdout, "no symbols")
        attempts: list[list[Argument]] = [["dump", program, "--isa"], ["compile", model, "-o", program]]
        for arguments in attempts:
            done = subprocess.run([MXRAY, *arguments], env=without, capture_output=True, text=True)
            require(done.returncode == 4 and "apt install" in done.stderr, f"{arguments[0]}: {done}")
    return "compiling and disassembly say what to install"


def shell_support_loads() -> str:
    script = '. <("$0" completions bash) && complete -p mxray && "$0" man | man --warnings -l -'
    done = execute("bash", "-o", "pipefail", "-c", script, MXRAY, env=os.environ | {"LC_ALL": "C.UTF-8"})
    require("SYNOPSIS" in done.stdout and not done.stderr, done.stderr)
    return "bash takes the completions, and man the page"


def main() -> None:
    checks = Checks(sys.argv[1:])
    # Not the checkout's target folder: Cargo would take the crates built there for these.
    with scratch_folder() as target:
        checks.run("from Git", installed_works, target, "--locked", "--git", ROOT.as_uri())
        checks.run("from packages", packages_work, target)
    for version in 19, 22:
        checks.run(f"Debian's LLVM {version}", debians_llvm_works, version)
    checks.run("Debian's libraries", lambda: works(MXRAY, "-linux-gnu/libLLVM", MXRAY_LLVM="/usr"))
    checks.run("without LLVM", reads_without_llvm)
    checks.run("completions and man page", shell_support_loads)
    checks.finish()


if __name__ == "__main__":
    main()
