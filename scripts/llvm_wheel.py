"""Builds the wheel mxray-llvm: LLVM and its linker, unchanged, from the Rust project's distribution of them.

That is the LLVM which mxray is tested with, and it needs no more of a system than manylinux allows.

    python -m scripts.llvm_wheel target/wheels
"""

import argparse
import json
import re
import subprocess
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from wheel.wheelfile import WheelFile

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = "mxray_llvm"
MODULE = '''"""LLVM and its linker, for mxray."""

ROOT = __path__[0]
'''
RUSTS_LICENCES = "Apache-2.0", "LLVM-exception", "NCSA", "GPL-3.0-or-later", "GCC-exception-3.1"
"""LLVM's, its earlier one, and that of the libstdc++ which is linked into it."""
EXPRESSION = (
    "Apache-2.0 WITH LLVM-exception AND NCSA AND BSD-3-Clause AND GPL-3.0-or-later WITH GCC-exception-3.1"
)


def printed(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def oldest_glibc(binaries: list[Path]) -> int:
    """The N of the version 2.N that they need."""
    needs = []
    for path in binaries:
        with path.open("rb") as file:
            section = ELFFile(file).get_section_by_name(".gnu.version_r")
            assert isinstance(section, GNUVerNeedSection)
            needs += [version.name for _, versions in section.iter_versions() for version in versions]
    return max(int(name.split(".")[1]) for name in needs if name.startswith("GLIBC_2."))


def zstds_licence(host: str) -> Path:
    """Rust's LLVM has zstd linked in, and comes without this. Our own copy of zstd has it."""
    found = json.loads(
        printed("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", host)
    )
    [manifest] = (package["manifest_path"] for package in found["packages"] if package["name"] == "zstd-sys")
    return Path(manifest).with_name("zstd") / "LICENSE"


def build(toolchain: Path, folder: Path) -> Path:
    facts = dict(re.findall(r"^([\w ]+): (.*)", printed(toolchain / "bin/rustc", "-vV"), re.MULTILINE))
    version, host, notices = facts["LLVM version"], facts["host"], toolchain / "share/doc/rust"
    [library], linker = toolchain.glob("lib/libLLVM.so.*"), toolchain / f"lib/rustlib/{host}/bin/rust-lld"
    tag = f"py3-none-manylinux_2_{max(17, oldest_glibc([library, linker]))}_{host.partition('-')[0]}"
    licences = {f"{name}.txt": notices / f"licenses/{name}.txt" for name in RUSTS_LICENCES}
    licences |= {"COPYRIGHT.html": notices / "COPYRIGHT.html", "zstd.txt": zstds_licence(host)}
    metadata = [
        "Metadata-Version: 2.4",
        "Name: mxray-llvm",
        f"Version: {version}",
        f"Summary: LLVM and its linker for mxray, as they come with Rust {facts['release']}",
        f"License-Expression: {EXPRESSION}",
        *(f"License-File: {name}" for name in licences),
    ]

    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{PACKAGE}-{version}-{tag}.whl"
    with WheelFile(path, "w") as wheel:
        wheel.writestr(f"{PACKAGE}/__init__.py", MODULE)
        # The linker looks for the library in ../lib, and takes its flavour from its name.
        wheel.write(str(library), f"{PACKAGE}/lib/{library.name}")
        wheel.write(str(linker), f"{PACKAGE}/bin/ld.lld")
        for name, licence in licences.items():
            wheel.writestr(f"{wheel.dist_info_path}/licenses/{name}", licence.read_bytes())
        wheel.writestr(f"{wheel.dist_info_path}/METADATA", "\n".join([*metadata, ""]))
        wheel.writestr(
            f"{wheel.dist_info_path}/WHEEL",
            f"Wheel-Version: 1.0\nGenerator: mxray\nRoot-Is-Purelib: false\nTag: {tag}\n",
        )
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to write the wheel")
    parser.add_argument(
        "--toolchain", type=Path, metavar="DIR", help="one of rustup's (default: that in use)"
    )
    arguments = parser.parse_args()
    print(build(arguments.toolchain or Path(printed("rustc", "--print=sysroot")), arguments.folder))


if __name__ == "__main__":
    main()
