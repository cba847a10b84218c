"""Measures cuvet against comparable tools, on the CUDA toolkit whose nvcc is on the PATH. Prints Markdown."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
CUVET = REPOSITORY_ROOT / "build/cuvet"
TARGET = "H200, driver 580"
TOOLKITS_DIRECTORY = Path(os.environ.get("CUVET_TOOLKITS", Path.home() / ".cache/cuvet/toolkits"))

Command = Sequence[str | Path]


def measure_command(command: Command, run_count: int) -> tuple[float, float]:
    """Returns the median time in seconds with a warm page cache, and the mean number of busy cores."""
    with tempfile.NamedTemporaryFile() as export:
        options = [
            "--shell=none",
            "--ignore-failure",
            "--warmup=1",
            f"--runs={run_count}",
            f"--export-json={export.name}",
        ]
        subprocess.run(["hyperfine", *options, shlex.join(map(str, command))], check=True, capture_output=True)
        (result,) = json.load(export)["results"]
    return result["median"], (result["user"] + result["system"]) / result["mean"]


def format_duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def measure_library_call(function: str, operands: Command) -> tuple[float, float]:
    """Returns the median time of the API `function` in seconds, and its peak heap size in MB."""
    seconds, heap_bytes = subprocess.check_output(
        [REPOSITORY_ROOT / "build/bench/library-bench", function, TARGET, *operands]
    ).split()
    return float(seconds), int(heap_bytes) / 1e6


def print_row(name: str, paths: Sequence[Path], peer_command: Command | None, run_count: int = 21) -> None:
    command_seconds, busy_cores = measure_command([CUVET, "check", "--target", TARGET, *paths], run_count)
    library_seconds, heap_mb = measure_library_call("check", paths)
    cells = [
        name,
        format_duration(command_seconds),
        format_duration(library_seconds),
        f"{heap_mb:.1f} MB",
        f"{busy_cores:.1f}",
    ]
    if peer_command:
        peer_seconds, _ = measure_command(peer_command, 3)
        cells += [format_duration(peer_seconds), f"{peer_seconds / command_seconds:.0f}x"]
    print("|", " | ".join(cells + [""] * (7 - len(cells))), "|", flush=True)


def list_libraries(directory: Path) -> list[Path]:
    paths_by_inode = {path.stat().st_ino: path for path in sorted(directory.glob("*.so*")) if path.is_file()}
    return list(paths_by_inode.values())


def write_copies(program: Path, directory: Path, count: int) -> Path:
    """Makes real copies of `program`, because cuvet reads hard-linked files only once."""
    directory.mkdir()
    for index in range(count):
        shutil.copy(program, directory / f"program{index}")
    return directory


def measure_peak_memory(command: Command) -> float:
    """Returns the maximum resident set size in MB."""
    report = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True).stderr
    return int(report.split()[-1]) / 1000


def write_fleet(directory: Path, count: int, kernel_count: int, *, unique_jobs: bool = False) -> Path:
    """Writes `count` copies of a real snapshot, with `kernel_count` different kernel releases."""
    directory.mkdir()
    text = (REPOSITORY_ROOT / "tests/data/snapshots/schema-1.json").read_text()
    for node in range(count):
        job_variable = f'"NVIDIA_VISIBLE_DEVICES":"{node if unique_jobs else 0}"'
        snapshot = text.replace('"release":"', f'"release":"{node % kernel_count}.').replace(
            '"NVIDIA_VISIBLE_DEVICES":"0"', job_variable
        )
        (directory / f"node{node}.json").write_text(snapshot)
    return directory


def write_log(path: Path, megabytes: int, line: str) -> Path:
    with path.open("w") as log:
        for step in range(megabytes):
            log.write(line.format(step) * (1_000_000 // len(line)))
        log.write("RuntimeError: CUDA error: no kernel image is available for execution on the device\n")
    return path


def measure_other_commands(scratch: Path, program: Path) -> None:
    info_line = "2031-04-05 12:00:01 INFO rank 3 epoch {} cuda:0 loss=0.3512 lr=3e-4 tokens/s=18233 no errors\n"
    error_line = (
        "step {}: cudaMemcpy returned 700 (cudaErrorIllegalAddress): an illegal memory access was encountered\n"
    )
    check_arguments: Command = ["check", program, "--target"]
    commands: dict[str, Command] = {
        "`doctor`, with no GPU": ["doctor"],
        "`snapshot`": ["snapshot"],
        "`explain 209`": ["explain", "209"],
        "`explain`, 100 MB log": ["explain", write_log(scratch / "quiet", 100, info_line)],
        "`explain`, 100 MB log with an error on every line": ["explain", write_log(scratch / "noisy", 100, error_line)],
        "`explain`, 1 GB log": ["explain", write_log(scratch / "large", 1000, info_line)],
        "`check`, 10,000 snapshots of 20 kinds": [*check_arguments, write_fleet(scratch / "alike", 10_000, 20)],
        "The same, no two files equal": [*check_arguments, write_fleet(scratch / "jobs", 10_000, 20, unique_jobs=True)],
        "`check`, 10,000 snapshots of 10,000 kinds": [
            *check_arguments,
            write_fleet(scratch / "unlike", 10_000, 10_000),
        ],
        "`check`, 100,000 snapshots of 20 kinds": [*check_arguments, write_fleet(scratch / "many", 100_000, 20)],
        "`doctor`, 10,000 snapshots of 20 kinds": ["doctor", "--target", scratch / "alike"],
    }
    print("\n| Command | Time | Resident memory |\n|---|---|---|")
    for name, arguments in commands.items():
        command = [CUVET, *arguments]
        print(
            f"| {name} | {format_duration(measure_command(command, 5)[0])} | {measure_peak_memory(command):.0f} MB |",
            flush=True,
        )


def main() -> None:
    nvcc = shutil.which("nvcc")
    cuobjdump = shutil.which("cuobjdump") or shutil.which("cuobjdump", path=TOOLKITS_DIRECTORY / "cuobjdump-13.0/bin")
    if not nvcc or not cuobjdump:
        sys.exit("This needs nvcc on the PATH, and cuobjdump there or from scripts/fetch-toolkits.")

    def make_cuobjdump_command(paths: Sequence[Path]) -> Command:
        return ["sh", "-c", 'for file; do "$0" -lelf -lptx "$file"; done', cuobjdump, *paths]

    print("| Input | Command | Library | Heap | Cores busy | cuobjdump | Ratio |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch_name:
        scratch = Path(scratch_name)
        for arch in ["80", "90"]:
            sources = [REPOSITORY_ROOT / "tests/programs" / source for source in ["main.cu", "first.cu"]]
            flag = f"-gencode=arch=compute_{arch},code=sm_{arch}"
            subprocess.run([nvcc, flag, *sources, "-o", scratch / arch], check=True)
        print_row("One small program", [scratch / "90"], make_cuobjdump_command([scratch / "90"]), 201)
        print_row(
            "One that fails, with its fix checked", [scratch / "80"], make_cuobjdump_command([scratch / "80"]), 201
        )

        directories = [Path(nvcc).resolve().parent.parent / "lib64", TOOLKITS_DIRECTORY / "cuda-11.8/lib"]
        for label, directory in zip(["The toolkit's", "CUDA 11.8's"], directories, strict=True):
            if libraries := list_libraries(directory):
                size = sum(path.stat().st_size for path in libraries)
                peer_command = make_cuobjdump_command(libraries) if directory == directories[0] else None
                print_row(f"{label} {len(libraries)} libraries, {size / 1e9:.1f} GB", libraries, peer_command)

        for count in [300, 3000]:
            print_row(
                f"A directory of {count} programs that fail",
                [write_copies(scratch / "80", scratch / f"x{count}", count)],
                None,
                5,
            )
        for argument in sys.argv[1:]:
            print_row(Path(argument).name, [Path(argument)], None, 5)

        local_seconds, _ = measure_command([CUVET, "check", scratch / "90"], 201)
        print(
            f"\nThe small program against this machine, with the whole loader search: {format_duration(local_seconds)}"
        )
        measure_other_commands(scratch, scratch / "90")


if __name__ == "__main__":
    main()
