"""Measures cuvet migrate on generated trees and on any given directories, against g++'s lexer. Prints Markdown."""

import math
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from run import CUVET, REPOSITORY_ROOT, Command, format_duration, measure_command, measure_peak_memory

SAMPLES = REPOSITORY_ROOT / "tests/data/migrate"
SOURCE_PATTERNS = ["*.cu", "*.cuh", "*.c", "*.cpp", "*.h", "*.hpp"]


def write_tree(directory: Path, min_line_count: int) -> Path:
    """Writes copies of the tests' legacy programs, which need far more changes than real code."""
    programs = list(SAMPLES.glob("*.cu"))
    lines_per_copy = sum(path.read_text().count("\n") for path in programs)
    for index in range(math.ceil(min_line_count / lines_per_copy)):
        (directory / str(index)).mkdir(parents=True)
        for path in [*programs, SAMPLES / "case5/Makefile"]:
            shutil.copy(path, directory / str(index))
    return directory


def print_row(name: str, directory: Path, scratch: Path, run_count: int) -> None:
    files = [path for pattern in SOURCE_PATTERNS for path in directory.rglob(pattern) if path.is_file()]
    concatenated = scratch / "joined"
    concatenated.write_bytes(b"\n".join(path.read_bytes() for path in files))
    line_count = concatenated.read_bytes().count(b"\n")
    command: Command = [CUVET, "migrate", "--to=13.0", directory]
    cuvet_seconds, busy_cores = measure_command(command, run_count)
    lexer_seconds, _ = measure_command(["g++", "-w", "-E", "-fpreprocessed", "-x", "c++", concatenated], run_count)
    memory_mb = measure_peak_memory(command)
    cells = [
        name,
        f"{line_count:,}",
        format_duration(cuvet_seconds),
        f"{busy_cores:.1f}",
        f"{memory_mb:.0f} MB",
        format_duration(lexer_seconds),
    ]
    print("|", " | ".join(cells), "|", flush=True)


def measure_texture_costs(scratch: Path) -> None:
    program = shutil.copy(REPOSITORY_ROOT / "bench/texture_cost.cu", scratch)
    subprocess.run([CUVET, "migrate", "--write", program], check=True, capture_output=True)
    subprocess.run(["nvcc", "-arch=native", program, "-o", scratch / "cost"], check=True)
    print("\n| On the GPU | Time |\n|---|---|", flush=True)
    subprocess.run([scratch / "cost"], check=True)


def main() -> None:
    print("| Tree | Lines | `migrate` | Cores busy | Memory | g++ only lexing them |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch_name:
        scratch = Path(scratch_name)
        print_row("One small program", SAMPLES / "case5", scratch, 21)
        print_row("Generated", write_tree(scratch / "usual", 1_000_000), scratch, 5)
        print_row("Generated", write_tree(scratch / "large", 10_000_000), scratch, 2)
        for argument in sys.argv[1:]:
            print_row(Path(argument).name, Path(argument), scratch, 5)
        if Path("/proc/driver/nvidia/version").exists() and shutil.which("nvcc"):
            measure_texture_costs(scratch)


if __name__ == "__main__":
    main()
