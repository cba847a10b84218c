"""Shared helpers for the tests of run, probe and check --live."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

import cuvet
import elf
from compiled_programs import RECIPES, SOURCES, make_nvcc_recipe, make_sass_flags

HAS_GPU = Path("/proc/driver/nvidia/version").exists()
requires_gpu = pytest.mark.skipif(not HAS_GPU, reason="this machine has no NVIDIA GPU")
requires_no_gpu = pytest.mark.skipif(HAS_GPU, reason="this is about a machine with no GPU")
PATH = {"PATH": os.environ["PATH"]}
EXAMPLE = Path(cuvet.COMMAND).with_name("preflight-example")
SAXPY = f"-shared -Xcompiler -fPIC {cuvet.SOURCE}/examples/preflight/saxpy.cu"

RECIPES |= {
    "unchecked_calls": make_nvcc_recipe("-g -arch=sm_90", "unchecked_calls.cu"),
    "unchecked_calls_optimized": make_nvcc_recipe("-g -O2 -arch=sm_90", "unchecked_calls.cu"),
    "unchecked_calls_shared": make_nvcc_recipe("-g -arch=sm_90 -cudart shared", "unchecked_calls.cu"),
    "unchecked_calls_sass80": make_nvcc_recipe(f"-g {make_sass_flags(80)}", "unchecked_calls.cu"),
    "unchecked_calls_sass90": make_nvcc_recipe(f"-g {make_sass_flags(90)}", "unchecked_calls.cu"),
    "unchecked_calls_ptx": make_nvcc_recipe("-g -arch=sm_80", "unchecked_calls.cu"),
    "saxpy90": make_nvcc_recipe("-arch=sm_90", SAXPY),
    "saxpy80": make_nvcc_recipe(make_sass_flags(80), SAXPY),
    # conda-forge has no nvcc before 12.0, but the CUDA 11.8 runtime links with its objects.
    "old_sass80": f"$NVCC {make_sass_flags(80)} -c main.cu first.cu && g++ main.o first.o $CUDART_11 -o $OUT",
}


def run_example(compiled_programs, name, directory):
    (directory / "libsaxpy.so").symlink_to(compiled_programs.get_program(name))
    return subprocess.run([EXAMPLE], env={"LD_LIBRARY_PATH": directory}, capture_output=True, text=True, timeout=60)


class TracedRun(cuvet.JsonResult):
    """The JSON report of `cuvet run`, and the stdout and stderr of the traced program."""

    def __init__(self, *command, env=None, **options):
        with tempfile.TemporaryDirectory() as directory:
            file = Path(directory) / "report"
            process = cuvet.run_command("run", "--format=json", "-o", file, "--", *command, env=env or PATH, **options)
            super().__init__(subprocess.CompletedProcess([], process.returncode, file.read_text(), ""))
        self.stdout, self.stderr = process.stdout, process.stderr
        self.failures = self.result["failures"]

    def __repr__(self):
        return json.dumps(self.document, indent=1) + self.stderr

    @property
    def first_failure(self):
        return self.failures[0]


class FakeDriver:
    """Builds tests/programs/fake_driver.c as libcuda.so.1 in `directory`."""

    def __init__(self, directory, release=None):
        self.directory = Path(directory)
        self.path = self.directory / "libcuda.so.1"
        file = self.directory / f"libcuda.so.{release or 1}"
        elf.build_library(file, (SOURCES / "fake_driver.c").read_text(), "-Wl,-Bsymbolic", soname="libcuda.so.1")
        if release:
            self.path.symlink_to(file.name)
        elf.build_library(self.directory / "libnvidia-ptxjitcompiler.so.1")

    def make_environment(self, script="", **variables):
        return PATH | {"LD_LIBRARY_PATH": str(self.directory), "FAKE_CUDA": script} | variables

    def build_program(self, path, body, *flags, preamble=""):
        """Builds a C program whose main is `body`. The globals `kernel` and `memory` are predeclared."""
        source = f"""#define _GNU_SOURCE
            #include <dlfcn.h>
            #include <stdio.h>
            #include <stdlib.h>
            #include <unistd.h>
            void *kernel, *memory;
            #define LAUNCH(name) cuModuleGetFunction(&kernel, 0L, name), \\
                                 cuLaunchKernel(kernel, 2, 1, 1, 64, 1, 1, 16, 0L, 0L)
            {preamble}
            int main(int argc, char** argv) {{ {body}; return 0; }}"""
        return elf.compile_c(path, source, "-std=gnu17", self.path, *flags)
