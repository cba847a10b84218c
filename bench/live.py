"""Measures run and probe. With a GPU and nvcc, compares launch times with CUPTI and compute-sanitizer.

Prints Markdown.
"""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from run import CUVET, REPOSITORY_ROOT, Command, format_duration, measure_command

TRACE_COMMAND: Command = [CUVET, "run", "--"]
ROUND_COUNT = 40
PEER_ROUND_COUNT = 3
STATISTICS: list[Callable[[list[float]], float]] = [min, statistics.median]


def measure_single_run(command: Command) -> tuple[float, str]:
    start = time.perf_counter()
    output = subprocess.check_output(command, text=True)
    return time.perf_counter() - start, output


def print_launch_table(nvcc: str, scratch: Path) -> None:
    plain_program, cupti_program = scratch / "plain", scratch / "cupti"
    build_command: Command = [nvcc, "-O2", "-arch=native", REPOSITORY_ROOT / "bench/launches.cu", "-o"]
    subprocess.run([*build_command, plain_program], check=True)
    variants: dict[str, Command] = {"Untraced": [plain_program], "`cuvet run`": [*TRACE_COMMAND, plain_program]}
    if cupti := next(Path(nvcc).resolve().parent.parent.glob("**/libcupti.so"), None):
        subprocess.run([*build_command, cupti_program, f'-DWITH_CUPTI="{cupti}"'], check=True)
        variants["CUPTI callbacks"] = [cupti_program]
    if sanitizer := shutil.which("compute-sanitizer"):
        variants["compute-sanitizer"] = [sanitizer, "--log-file", "/dev/null", plain_program]

    # The variance between processes exceeds the tracer's overhead, so the variants are interleaved.
    launch_times: dict[str, list[float]] = {name: [] for name in variants}
    startup_times: dict[str, list[float]] = {name: [] for name in variants}
    for round_index in range(ROUND_COUNT):
        scheduled = list(variants.items())
        if round_index >= PEER_ROUND_COUNT:
            scheduled = scheduled[:2]
        if round_index % 2 == 0:
            scheduled.reverse()
        for name, command in scheduled:
            launch_times[name].append(float(measure_single_run([*command, "4" if "sanitizer" in name else "100"])[1]))
            startup_times[name].append(measure_single_run([*command, "0"])[0])

    print("| | Empty launch, best | More | Median | More | Start to exit, best | More |\n|---|---|---|---|---|---|---|")
    for name in variants:
        cells = [name]
        for variant_time, plain_time in [
            (statistic(launch_times[name]), statistic(launch_times["Untraced"])) for statistic in STATISTICS
        ]:
            cells += [f"{variant_time / 1000:.2f} µs", f"{variant_time / plain_time - 1:+.1%}"]
        cells += [
            format_duration(min(startup_times[name])),
            f"{(min(startup_times[name]) - min(startup_times['Untraced'])) * 1000:+.0f} ms",
        ]
        print("|", " | ".join(cells), "|", flush=True)
    print()


def main() -> None:
    has_gpu = Path("/proc/driver/nvidia/version").exists()
    if has_gpu and (nvcc := shutil.which("nvcc")):
        with tempfile.TemporaryDirectory() as scratch:
            print_launch_table(nvcc, Path(scratch))

    spawning_command: Command = ["sh", "-c", "for i in $(seq 1000); do /bin/true; done"]
    commands: dict[str, tuple[Command, int]] = {
        "`true`": (["/bin/true"], 101),
        "`run -- true`": ([*TRACE_COMMAND, "/bin/true"], 101),
        "1,000 processes": (spawning_command, 3),
        "The same under `run`": ([*TRACE_COMMAND, *spawning_command], 3),
        "`probe`" if has_gpu else "`probe`, with no GPU": ([CUVET, "probe"], 5),
    }
    print("| Command | Time |\n|---|---|")
    for name, (command, run_count) in commands.items():
        print(f"| {name} | {format_duration(measure_command(command, run_count)[0])} |", flush=True)


if __name__ == "__main__":
    main()
