"""Measures every command, and its function in the library, on a large input and one ten times as large.

Each input scales one dimension. Arguments select the rows whose name contains one of them. Prints Markdown.
"""

import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from run import (
    CUVET,
    REPOSITORY_ROOT,
    TARGET,
    Command,
    format_duration,
    measure_command,
    measure_library_call,
    write_copies,
    write_fleet,
    write_log,
)

MODULES = REPOSITORY_ROOT / "tests/data/oracle/modules"
SNAPSHOT = REPOSITORY_ROOT / "tests/data/snapshots/schema-1.json"


def write_file(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def build_library(path: Path, module_names: list[str], *flags: str | Path) -> Path:
    """Builds a shared library that embeds the real fatbins `module_names` in the sections that nvcc uses."""
    source = "".join(
        f'.section .nv_fatbin,"a"\n.balign 8\nm{index}: .incbin "{MODULES / module}"\n'
        f'.section .nvFatBinSegment,"aw"\n.long 0x466243b1, 1\n.dc.a m{index}, 0\n'
        for index, module in enumerate(module_names)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    link_command = ["gcc", "-shared", "-xassembler", "-", "-xnone", "-Wl,--no-as-needed,-z,noexecstack"]
    subprocess.run([*link_command, *flags, "-o", path], input=source, text=True, check=True)
    return path


def generate_modules(directory: Path, count: int) -> Command:
    return [build_library(directory / "libk.so", ["cuda12.0-sass80.fatbin", "cuda12.0-sass90.fatbin"] * (count // 2))]


def generate_dependencies(directory: Path, count: int) -> Command:
    library = build_library(directory / "libk.so", ["cuda12.0-sass90.fatbin"])
    return [build_library(directory / "libtop.so", [], *write_copies(library, directory / "lib", count).iterdir())]


def generate_failing_libraries(directory: Path, count: int) -> Command:
    return [write_copies(build_library(directory / "libk.so", ["cuda12.0-sass80.fatbin"]), directory / "all", count)]


def generate_environment(directory: Path, count: int) -> Command:
    library_bytes = build_library(directory / "libk.so", ["cuda12.0-sass90.fatbin"]).read_bytes()
    write_file(directory / "venv/pyvenv.cfg", "home = /usr/bin\n")
    site = directory / "venv/lib/python3.12/site-packages"
    for name in (f"p{index}" for index in range(count)):
        write_file(site / f"{name}-1.0.dist-info/METADATA", f"Name: {name}\nVersion: 1.0\nRequires-Dist: p0\n")
        write_file(
            site / f"{name}-1.0.dist-info/RECORD",
            "".join(f"{name}/m{i}.py,,\n" for i in range(100)) + f"{name}/lib{name}.so,,\n",
        )
        write_file(site / f"{name}/lib{name}.so", "").write_bytes(library_bytes)
    return [directory / "venv"]


def generate_archive(directory: Path, count: int) -> Command:
    with zipfile.ZipFile(directory / "a.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.write(build_library(directory / "libk.so", ["cuda12.0-sass90.fatbin"]), "libk.so")
        for index in range(count):
            file.writestr(f"include/{index % 100}/{index}.h", "#pragma once\n" * 100)
    return [directory / "a.zip"]


def generate_fleet(directory: Path, count: int) -> Command:
    return [write_fleet(directory / "fleet", count, count)]


def generate_snapshot_pair(directory: Path, count: int) -> Command:
    snapshot = json.loads(SNAPSHOT.read_text())
    snapshot["toolkits"] = [{"path": f"/opt/cuda{index}", "version": "12.4"} for index in range(count)]
    snapshot["module"] = {"version": "535.54.03"}
    return [SNAPSHOT, write_file(directory / "new.json", json.dumps(snapshot))]


def generate_log(directory: Path, count: int) -> Command:
    return [write_log(directory / "log", count, "[{}/900] nvcc -c k.cu: warning: variable was never referenced\n")]


def generate_vcxproj(directory: Path, count: int) -> Command:
    code_generation = "<CodeGeneration>compute_90,sm_90</CodeGeneration>"
    items = "".join(f'<CudaCompile Include="k{index}.cu">{code_generation}</CudaCompile>\n' for index in range(count))
    imports = '<Import Project="$(VCTargetsPath)\\BuildCustomizations\\CUDA 12.4.props" />'
    return [write_file(directory / "k.vcxproj", f"<Project>{imports}<ItemGroup>{items}</ItemGroup></Project>")]


def generate_cmake_tree(directory: Path, count: int) -> Command:
    for index in range(count):
        write_file(
            directory / f"{index}/CMakeLists.txt", f"add_library(k{index} k.cu)\ntarget_link_libraries(k{index} base)\n"
        )
    preamble = "set(CMAKE_CUDA_ARCHITECTURES 70 90)\nproject(k CUDA)\nadd_library(base k.cu)\n"
    return [
        write_file(
            directory / "CMakeLists.txt", preamble + "".join(f"add_subdirectory({index})\n" for index in range(count))
        )
    ]


def generate_toolkits(directory: Path, count: int) -> Command:
    for index in range(count):
        write_file(directory / f"cuda{index}/include/cuda.h", "#define CUDA_VERSION 12040\n")
        write_file(directory / f"cuda{index}/bin/nvcc", "")
    return [directory]


def format_legacy_kernel(index: int) -> str:
    return (
        f"texture<float> t{index};\n"
        f"__global__ void k{index}(float* x) {{ *x = __shfl(tex1Dfetch(t{index}, 0), 0); }}\n"
        f'void f{index}() {{ cudaMemcpyToSymbol("table", 0, 4); cudaThreadSynchronize(); }}\n'
    )


def generate_single_source(directory: Path, count: int) -> Command:
    return [
        write_file(directory / "k.cu", "__constant__ int table;\n" + "".join(map(format_legacy_kernel, range(count))))
    ]


def generate_sources_with_header(directory: Path, count: int) -> Command:
    write_file(directory / "common.h", "__constant__ int table;\n")
    for index in range(count):
        write_file(directory / f"k{index}.cu", '#include "common.h"\n' + format_legacy_kernel(index))
    return [directory]


def make_spawning_command(_: Path, count: int) -> Command:
    return ["sh", "-c", f"for i in $(seq {count}); do /bin/true; done"]


ROWS: list[tuple[str, str, int, Callable[[Path, int], Command]]] = [
    ("check", "modules in a library, half unfit", 2000, generate_modules),
    ("check", "libraries that one loads", 100, generate_dependencies),
    ("check", "libraries that fail", 300, generate_failing_libraries),
    ("check", "CUDA packages in an environment", 200, generate_environment),
    ("check", "members of a zip", 10_000, generate_archive),
    ("inspect", "modules, with their kernels", 2000, generate_modules),
    ("doctor", "snapshots, all different", 1000, generate_fleet),
    ("diff", "new toolkits", 400, generate_snapshot_pair),
    ("explain", "MB of a build's log", 20, generate_log),
    ("build", "files in a `.vcxproj`", 2000, generate_vcxproj),
    ("build", "CMake directories that fail", 300, generate_cmake_tree),
    ("flags", "machines, all different", 100, generate_fleet),
    ("toolkit", "toolkits", 20, generate_toolkits),
    ("migrate", "old kernels in one file", 1000, generate_single_source),
    ("migrate", "files that share a header", 1000, generate_sources_with_header),
    ("run", "child processes", 100, make_spawning_command),
]
OPTIONS = {
    "check": ["--target", TARGET],
    "build": ["--target", TARGET],
    "inspect": ["--kernels"],
    "doctor": ["--target"],
    "flags": ["--target"],
    "toolkit": ["--search"],
    "migrate": ["--to=13.0"],
    "run": ["--"],
}


def main() -> None:
    print("| | Input | Command | Library | Heap | Tenfold: command | Library | Heap |\n" + "|---" * 8 + "|")
    for command, name, count, generate_input in ROWS:
        if sys.argv[1:] and not any(argument in f"{command} {name}" for argument in sys.argv[1:]):
            continue
        cells = [f"`{command}`", f"{count:,} {name}"]
        for size in [count, 10 * count]:
            with tempfile.TemporaryDirectory() as scratch:
                operands = generate_input(Path(scratch), size)
                command_seconds, _ = measure_command([CUVET, command, *OPTIONS.get(command, []), *operands], 3)
                library_seconds, heap_mb = measure_library_call(command, operands)
            cells += [format_duration(command_seconds), format_duration(library_seconds), f"{heap_mb:.1f} MB"]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
