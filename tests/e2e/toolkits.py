"""Finds real CUDA toolkits, probes their capabilities, and skips a test that requires a missing one.

A probe builds a minimal source file with nvcc alone. It uses neither cuvet nor a test's sources, so a defect in those
fails the test and never skips it.
"""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import pytest

FETCHED_ROOT = Path(os.environ.get("CUVET_TOOLKITS", Path.home() / ".cache/cuvet/toolkits"))
LIBRARY_DIRECTORIES = ["targets/*/lib", "lib64", "lib/*-linux-gnu", "lib"]
PROBE_SOURCE = "__global__ void kernel() {}\nint main() { kernel<<<1, 1>>>(); }\n"


class Capability(Enum):
    """Each value is a description, and the nvcc arguments of the probe."""

    COMPILE = "compile CUDA source", "-c"
    LINK = "link the static runtime", ""
    LINK_SHARED_RUNTIME = "link the shared runtime", "-cudart shared"
    LINK_DRIVER = "link libcuda", "-lcuda"
    LINK_RELOCATABLE = "link relocatable device code", "-rdc=true"
    LINK_LTO = "link LTO code", "-dlto -arch=sm_80"
    LINK_WITH_GOLD = "link with ld.gold", "-Xcompiler -fuse-ld=gold"


@functools.cache
def run_probe(nvcc, arguments):
    """Returns the first line of nvcc's error output, or None if nvcc succeeds."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "probe.cu").write_text(PROBE_SOURCE)
        command = [nvcc, "-w", "-Wno-deprecated-gpu-targets", "probe.cu", *arguments.split()]
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    if process.returncode == 0:
        return None
    lines = process.stderr.splitlines() or [f"exit status {process.returncode}"]
    return next((line for line in lines if re.search("error|fatal|cannot", line)), lines[0])


@dataclass(frozen=True)
class Toolkit:
    version: str
    root: Path
    nvcc: Path

    def require_nvcc(self, *capabilities, headers=()):
        """Returns the path of nvcc, or skips unless it compiles, has `capabilities` and finds `headers`."""
        probes = [capability.value for capability in (Capability.COMPILE, *capabilities)]
        probes += [(f"include <{header}>", f"-E -include {header}") for header in headers]
        for description, arguments in probes:
            if error := run_probe(self.nvcc, arguments):
                pytest.skip(f"{self.nvcc} cannot {description}: {error}")
        return self.nvcc

    def require_library(self, pattern):
        """Returns the library with the shortest name that matches the glob `pattern`, or skips."""
        for directory in LIBRARY_DIRECTORIES:
            if paths := [path for path in self.root.glob(f"{directory}/{pattern}") if path.is_file()]:
                return min(paths, key=lambda path: len(path.name))
        pytest.skip(f"CUDA {self.version} in {self.root} has no {pattern}")

    def require_runtime(self):
        """Returns the path of libcudart whose file name is its soname, or skips."""
        return self.require_library("libcudart.so.*")


def require_fetched(name):
    """Returns the directory `name` that scripts/fetch-toolkits installs, or skips."""
    if not (FETCHED_ROOT / name).is_dir():
        pytest.skip(f"{name} is not installed: run scripts/fetch-toolkits")
    return FETCHED_ROOT / name


@functools.cache
def find_default_toolkit():
    """Returns the toolkit whose nvcc is on PATH, or None if there is none or it prints no version."""
    nvcc = shutil.which("nvcc")
    version = nvcc and re.search(r"release (\d+\.\d+)", subprocess.getoutput(f"'{nvcc}' --version"))
    if not version:
        return None
    # nvcc may be a wrapper script outside its toolkit. _HERE_ is the directory of the real executable.
    bin_directory = re.search(r"_HERE_=(.+)", subprocess.getoutput(f"'{nvcc}' --dryrun -E probe.cu"))
    root = Path(bin_directory[1] if bin_directory else Path(nvcc).parent).resolve().parent
    return Toolkit(version[1], root, Path(nvcc))


def require_default_toolkit():
    return find_default_toolkit() or pytest.skip("no working nvcc is on PATH")


def require_toolkit(version):
    """Returns the fetched toolkit of `version`, else the default toolkit if it has that version, or skips."""
    default = find_default_toolkit()
    if default and default.version == version and not (FETCHED_ROOT / f"cuda-{version}").is_dir():
        return default
    root = require_fetched(f"cuda-{version}")
    return Toolkit(version, root, root / "bin/nvcc")


def require_nvcc(version, *capabilities, headers=()):
    return require_toolkit(version).require_nvcc(*capabilities, headers=headers)


def require_driver_stub():
    """Returns the path of the link-time stub of libcuda, or skips."""
    default = find_default_toolkit()
    if default and not (FETCHED_ROOT / "stub").is_dir():
        return default.require_library("stubs/libcuda.so")
    return require_fetched("stub") / "targets/x86_64-linux/lib/stubs/libcuda.so"
