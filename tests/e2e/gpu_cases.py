"""Whole programs, each with an environment, to run on a real GPU."""

import subprocess
from typing import NamedTuple


class Case(NamedTuple):
    program: str
    libraries: str = ""  # space-separated names of the library directories on LD_LIBRARY_PATH, in order
    variables: str = ""  # NAME=VALUE, separated by "|"

    def __str__(self):
        return " ".join(filter(None, self))

    def get_environment(self, compiled_programs):
        environment = dict(pair.split("=", 1) for pair in self.variables.split("|") if pair)
        if self.libraries:
            environment["LD_LIBRARY_PATH"] = ":".join(
                str(compiled_programs.get_library_directory(name)) for name in self.libraries.split()
            )
        return environment

    def run_program(self, compiled_programs):
        """Runs the program, and returns the observed verdict and CUDA error code."""
        process = subprocess.run(
            [compiled_programs.get_program(self.program)],
            env=self.get_environment(compiled_programs),
            capture_output=True,
            text=True,
            timeout=60,
        )
        steps = [(line.split()[0], int(line.split()[1])) for line in process.stdout.splitlines()]
        error = next((status for _, status in steps if status), None)
        if error is None:
            return ("runs" if process.returncode == 0 else "fails"), None
        return ("partial" if ("kernel", 0) in steps else "fails"), error


def make_cases(versions, recipes, libraries="", variables=""):
    return [
        Case(f"{version}-{recipe}", libraries.format(version), variables)
        for version in versions.split()
        for recipe in recipes.split()
    ]


OLD_VERSIONS = "9.2 10.2 11.8"
EAGER = "CUDA_MODULE_LOADING=EAGER"
FORCE = "CUDA_FORCE_PTX_JIT=1"
DISABLE = "CUDA_DISABLE_PTX_JIT=1"

CASES = [
    # Fatbin entry selection.
    *make_cases("12.0 12.9 13.0 13.2", "default sm90 sass80 gap"),
    *make_cases("12.0", "sm90a lz4_sass80 stripped"),
    *make_cases("12.9", "sm100 zstd zstd_sass80 ptx90a"),
    *make_cases("13.0", "sass90 stripped_sass80 no_kernels_sass80"),
    *make_cases("13.2", "stripped gap_ptx no_kernels_default"),
    *make_cases("12.0 13.2", "gap", variables=EAGER),
    *make_cases("13.0", "no_kernels_sass80 sass80", variables=EAGER),
    *make_cases("13.2", "gap_ptx no_kernels_default default", variables=EAGER),
    *make_cases("13.2", "gap_ptx gap no_kernels_default sm90", variables=f"{EAGER}|{DISABLE}"),
    # Separate compilation.
    *make_cases("12.0 13.0 13.2", "rdc_sm90 rdc_sm80"),
    *make_cases("13.0", "rdc_sass80 rdc_linked80 rdc_linked90 rdc_gap rdc_callee_sass80 lto90 lto80"),
    *make_cases("13.0", "rdc_second_sass80 rdc_gold lto_only80 archive"),
    *make_cases("12.0 12.9 13.2", "rdc_sass80 rdc_callee_sass80"),
    *make_cases("13.0", "rdc_sass80", variables=EAGER),
    *make_cases("13.0", "rdc_sm90 lto90 sm90 sass90", variables=FORCE),
    *make_cases("13.0", "rdc_sm80 rdc_linked80 sm90 default", variables=DISABLE),
    # The JIT variables.
    *make_cases("13.0", "sm90 sass90 default", variables=f"{FORCE}|{DISABLE}"),
    *(Case("13.0-sass90", "", f"CUDA_FORCE_PTX_JIT={value}") for value in ["0", "2", "true", "", " 1", "01", "1x"]),
    *(Case("13.0-default", "", f"CUDA_DISABLE_PTX_JIT={value}") for value in ["0", "2", "true", "", " 1", "01", "1x"]),
    *make_cases("13.0", "sass90 driver_cubin90", variables="CUDA_FORCE_JIT=1"),
    *make_cases("13.0", "sass90", variables="CUDA_FORCE_JIT=1|CUDA_FORCE_PTX_JIT=0"),
    *make_cases("13.0", "default driver_ptx80", variables="CUDA_DISABLE_JIT=1"),
    *make_cases("13.0", "default", variables="CUDA_DISABLE_JIT=1|CUDA_DISABLE_PTX_JIT=0"),
    # Shared runtimes and libraries.
    *make_cases("12.0 12.9 13.0 13.2", "shared", "runtime-{}"),
    *make_cases("12.9", "shared_default shared", "runtime-12.0"),
    *make_cases("12.0", "shared", "runtime-12.9"),
    *make_cases("12.9", "shared open_runtime"),
    *make_cases("12.9", "library_sm90 library_sass80 open_runtime", "runtime-{}"),
    *make_cases(OLD_VERSIONS, "link_runtime", "runtime-{}"),
    # The driver API.
    *make_cases("13.0", "driver_cubin90 driver_cubin80 driver_fatbin80 driver_ptx80 driver_ptx100"),
    *make_cases("13.2", "driver_cubin90 driver_fatbin80 driver_ptx80"),
    # Another libcuda first on LD_LIBRARY_PATH.
    *make_cases("12.0 12.9 13.0 13.2", "sm90", "stub"),
    *make_cases(OLD_VERSIONS, "link_runtime", "stub runtime-{}"),
    *make_cases("13.0", "driver_cubin90", "stub"),
    *make_cases("13.0", "sm90 driver_cubin90", "empty-libcuda"),
    *make_cases("12.0 12.9 13.0", "sm90", "bare-575"),
    *make_cases(OLD_VERSIONS, "link_runtime", "bare-575 runtime-{}"),
    *make_cases("13.0", "driver_cubin90", "bare-575"),
    *make_cases("13.2", "default sm90 rdc_sm80 gap_ptx driver_ptx80", "compat-595"),
    *make_cases("12.0", "default sass80", "compat-595"),
    *make_cases("13.2", "sm90", "compat-595 stub"),
    *make_cases("13.2", "sm90 default", "bare-595"),
    *make_cases("13.0", "default driver_ptx80", "bare-595"),
    *make_cases("13.0", "sm90 default driver_ptx80", "empty-libnvidia-ptxjitcompiler"),
    *make_cases("13.0", "default", "empty-libnvidia-ptxjitcompiler bare-595"),
    # Hidden GPUs.
    *(
        Case("13.0-sm90", "", f"CUDA_VISIBLE_DEVICES={value}")
        for value in ["0", "", "1", "-1", "0,0", "0,1", "1,0", "all", " 0", "0x", "+0", "GPU-", "0,-1,0", "0,1,0", "-0"]
    ),
    *make_cases(OLD_VERSIONS, "link_runtime", "runtime-{}", "CUDA_VISIBLE_DEVICES="),
    *make_cases("9.2", "link_runtime", "runtime-{}", "CUDA_VISIBLE_DEVICES=0,0"),
    *make_cases("13.0", "sm90", "bare-575", "CUDA_VISIBLE_DEVICES="),
    *make_cases("12.9", "sm90", "bare-575", "CUDA_VISIBLE_DEVICES="),
]
