"""Measures the commands that examine this machine, against comparable tools. Prints Markdown.

The argument, if any, is a Python environment with PyTorch in it.
"""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from run import CUVET, REPOSITORY_ROOT, Command, format_duration, measure_library_call


def measure_median_time(command: Command, run_count: int) -> float:
    """Avoids hyperfine, which a GPU machine may lack. The seconds include the overhead of subprocess.run."""
    seconds = []
    for _ in range(run_count):
        start = time.perf_counter()
        subprocess.run(command, capture_output=True)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def print_row(
    name: str, arguments: Command, function: str = "", peer_name: str = "", peer_command: Command = ()
) -> None:
    cuvet_seconds = measure_median_time([CUVET, *arguments], 5 if arguments[0] == "probe" else 21)
    cells = [
        name,
        format_duration(cuvet_seconds),
        format_duration(measure_library_call(function, [])[0]) if function else "",
        "",
        "",
        "",
    ]
    if peer_command and shutil.which(peer_command[0]):
        peer_seconds = measure_median_time(peer_command, 3)
        cells[3:] = [f"`{peer_name}`", format_duration(peer_seconds), f"{peer_seconds / cuvet_seconds:.0f}x"]
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    print("| | Command | Library | Peer | Its time | Ratio |\n|---|---|---|---|---|---|")
    print_row("`doctor`", ["doctor"], "doctor", "nvidia-smi", ["nvidia-smi"])
    print_row("`check`, one file", ["check", REPOSITORY_ROOT / "tests/data/oracle/modules/cuda12.0-ptx75.fatbin"])
    for prefix in map(Path, sys.argv[1:]):
        collect_command: Command = [prefix / "bin/python", "-m", "torch.utils.collect_env"]
        print_row("`check`, a Python environment", ["check", prefix], "", "collect_env", collect_command)
    print_row("`snapshot`", ["snapshot"], "snapshot")
    print_row("`probe`", ["probe"], "probe")
    print(f"| `preflight()` | | {format_duration(measure_library_call('preflight', [])[0])} | | | |")


if __name__ == "__main__":
    main()
