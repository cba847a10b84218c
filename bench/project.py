"""Measures `build`, `flags` and `toolkit` against the build tools themselves. Prints Markdown."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from run import CUVET, Command, format_duration, measure_command, measure_peak_memory


def write_database(directory: Path, entry_count: int, target_count: int, nvcc: str) -> Path:
    """Writes a compilation database in CMake's format. Each target has its own directory, macro and include path."""
    directory.mkdir()
    shared_includes = " ".join(f"-I{directory}/third_party/library{index}/include" for index in range(12))

    def make_entry(index: int) -> dict[str, str]:
        target_directory = directory / f"src/target{index % target_count}"
        command = (
            f"{nvcc} -forward-unknown-to-host-compiler -DTARGET_{index % target_count} -DNDEBUG "
            f"-I{target_directory} {shared_includes} -O3 "
            "-std=c++17 --generate-code=arch=compute_80,code=[compute_80,sm_80] "
            "--generate-code=arch=compute_90,code=[sm_90] -Xcompiler=-fPIC --expt-relaxed-constexpr "
            f"-x cu -c {target_directory}/file{index}.cu -o CMakeFiles/target.dir/file{index}.cu.o"
        )
        return {"directory": str(target_directory), "command": command, "file": f"{target_directory}/file{index}.cu"}

    (directory / "compile_commands.json").write_text(
        json.dumps([make_entry(index) for index in range(entry_count)], indent=2)
    )
    return directory / "compile_commands.json"


def write_sources(directory: Path, count: int) -> list[str]:
    directory.mkdir()
    for index in range(count):
        (directory / f"k{index}.cu").touch()
    return [f"k{index}" for index in range(count)]


def write_makefile(directory: Path, count: int) -> Path:
    objects = " ".join(f"{name}.o" for name in write_sources(directory, count))
    (directory / "Makefile").write_text(
        "GEN = $(foreach sm,80 90,-gencode arch=compute_$(sm),code=sm_$(sm))\n"
        f"all: {objects}\n%.o: %.cu\n\tnvcc -O3 $(GEN) -c $< -o $@\n"
    )
    return directory


def write_cmake(directory: Path, count: int) -> Path:
    targets = "".join(f"add_library({name} {name}.cu)\n" for name in write_sources(directory, count))
    preamble = "cmake_minimum_required(VERSION 3.24)\nset(CMAKE_CUDA_ARCHITECTURES 80 90)\nproject(k CUDA)\n"
    (directory / "CMakeLists.txt").write_text(preamble + targets)
    return directory


def print_row(name: str, arguments: Command, peer_name: str = "", peer_command: Command = ()) -> None:
    cuvet_seconds, _ = measure_command([CUVET, *arguments], 9)
    cells = [
        name,
        format_duration(cuvet_seconds),
        f"{measure_peak_memory([CUVET, *arguments]):.0f} MB",
        peer_name,
        "",
        "",
    ]
    if peer_command:
        peer_seconds, _ = measure_command(peer_command, 3)
        cells[4:] = [format_duration(peer_seconds), f"{peer_seconds / cuvet_seconds:.1f}x"]
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    nvcc = shutil.which("nvcc")
    if not nvcc:
        sys.exit("This needs nvcc on the PATH.")
    nvcc = str(Path(nvcc).resolve())
    print("| Input | cuvet | Resident memory | Peer | Its time | Ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch_name:
        scratch = Path(scratch_name)
        (scratch / "k.cu").touch()
        command: Command = [nvcc, "-arch=sm_90", "-c", scratch / "k.cu", "-o", scratch / "k.o"]
        print_row("`build`, one command", ["build", "--", *command], "nvcc, on an empty file", command)
        for entry_count, target_count in [(20_000, 500), (20_000, 20_000), (200_000, 5000)]:
            path = write_database(scratch / f"db{entry_count}-{target_count}", entry_count, target_count, nvcc)
            parse_command: Command = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", path]
            label = f"`build`, {entry_count:,} entries for {target_count:,} targets, {path.stat().st_size / 1e6:.0f} MB"
            print_row(label, ["build", path], "Python's `json.load` alone", parse_command)
        for count in [500, 5000]:
            directory = write_makefile(scratch / f"make{count}", count)
            print_row(
                f"`build`, a makefile of {count:,} files", ["build", directory], "`make -n`", ["make", "-nC", directory]
            )
        for count in [100, 1000]:
            directory = write_cmake(scratch / f"cmake{count}", count)
            configure_command: Command = [
                "cmake",
                "--fresh",
                f"-DCMAKE_CUDA_COMPILER={nvcc}",
                "-S",
                directory,
                "-B",
                f"{directory}.b",
            ]
            print_row(f"`build`, CMake with {count:,} targets", ["build", directory], "`cmake`", configure_command)
        print_row("`flags`", ["flags", "--target", "T4", "--target", "H100"])
        print_row("`toolkit list`", ["toolkit", "list"])
        print_row("`toolkit env`", ["toolkit", "env", Path(nvcc).parents[1]])


if __name__ == "__main__":
    main()
