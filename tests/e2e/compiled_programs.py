"""A directory of programs and libraries from real toolkits, built on demand, that can be copied to a GPU host.

`python3 compiled_programs.py DIRECTORY` builds all of them.
"""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import toolkits
from toolkits import Capability

SOURCES = Path(__file__).resolve().parent.parent / "programs"


def make_sass_flags(*archs):
    return " ".join(f"-gencode arch=compute_{arch},code=sm_{arch}" for arch in archs)


def make_ptx_flags(arch):
    return f"-gencode arch=compute_{arch},code=compute_{arch}"


def make_nvcc_recipe(flags, sources="main.cu first.cu"):
    return f"$NVCC {flags} {sources} -o $OUT"


def make_two_object_recipe(first, second):
    return f"$NVCC {second} -c second.cu -o second.o && {make_nvcc_recipe(first, 'main.cu first.cu second.o')}"


def make_separate_compilation_recipe(compile_flags, link_flags):
    return (
        f"$NVCC -dc {compile_flags} main.cu caller.cu callee.cu && $NVCC {link_flags} main.o caller.o callee.o -o $OUT"
    )


def make_shared_library_recipe(flags):
    return (
        f"$NVCC -cudart shared {flags} -shared -Xcompiler -fPIC first.cu -o $OUT.so -Xlinker -soname=$NAME.so && "
        "$NVCC -cudart shared -arch=sm_90 -c main.cu && "
        "g++ main.o -Wl,--no-as-needed $OUT.so $CUDART -Wl,-rpath,'$ORIGIN' -o $OUT"
    )


def make_driver_api_recipe(flags):
    return f"$NVCC {flags} first.cu -o module && gcc -DMODULE='\"module\"' driver_api.c $STUB -o $OUT"


RELOCATABLE_SOURCES = "main.cu caller.cu callee.cu"
LINK_RUNTIME = "gcc link_runtime.c $CUDART -o $OUT"
OPEN_RUNTIME = 'gcc -DRUNTIME=\\"$SONAME\\" open_runtime.c -o $OUT'

# A program is named TOOLKIT-RECIPE.
RECIPES = {
    "default": make_nvcc_recipe(""),
    "sm90": make_nvcc_recipe("-arch=sm_90"),
    "sm90a": make_nvcc_recipe("-arch=sm_90a"),
    "sm80": make_nvcc_recipe("-arch=sm_80"),
    "sm100": make_nvcc_recipe("-arch=sm_100"),
    "sass80": make_nvcc_recipe(make_sass_flags(80)),
    "sass90": make_nvcc_recipe(make_sass_flags(90)),
    "ptx90a": make_nvcc_recipe(make_ptx_flags("90a")),
    "stripped": make_nvcc_recipe("-arch=sm_90 -Xlinker -s"),
    "stripped_sass80": make_nvcc_recipe(f"{make_sass_flags(80)} -Xlinker -s"),
    "zstd": make_nvcc_recipe("-arch=sm_90 --compress-mode=size"),
    "zstd_sass80": make_nvcc_recipe(f"{make_sass_flags(80)} --compress-mode=size"),
    "lz4_sass80": make_nvcc_recipe(f"{make_sass_flags(80)} -Xfatbin -compress-all"),
    "shared": make_nvcc_recipe("-arch=sm_90 -cudart shared"),
    "shared_default": make_nvcc_recipe("-cudart shared"),
    "no_kernels_sass80": make_nvcc_recipe(make_sass_flags(80), "main.cu"),
    "no_kernels_default": make_nvcc_recipe("", "main.cu"),
    "gap": make_two_object_recipe("-arch=sm_90", make_sass_flags(80)),
    "gap_ptx": make_two_object_recipe("-arch=sm_90", "-arch=sm_80"),
    "rdc_sm90": make_nvcc_recipe("-rdc=true -arch=sm_90", RELOCATABLE_SOURCES),
    "rdc_sm80": make_nvcc_recipe("-rdc=true -arch=sm_80", RELOCATABLE_SOURCES),
    "rdc_sass80": make_nvcc_recipe(f"-rdc=true {make_sass_flags(80)}", RELOCATABLE_SOURCES),
    "rdc_linked80": make_separate_compilation_recipe(make_sass_flags(80, 90), make_sass_flags(80)),
    "rdc_linked90": make_separate_compilation_recipe("-arch=sm_80", "-arch=sm_90"),
    "rdc_gap": f"$NVCC {make_sass_flags(80)} -c second.cu && "
    + make_nvcc_recipe("-rdc=true -arch=sm_80", f"{RELOCATABLE_SOURCES} second.o"),
    "rdc_callee_sass80": f"$NVCC -dc {make_sass_flags(80)} callee.cu && "
    + make_nvcc_recipe("-rdc=true -arch=sm_80", "main.cu caller.cu callee.o"),
    "rdc_second_sass80": f"$NVCC -dc {make_sass_flags(80)} second.cu && "
    + make_nvcc_recipe("-rdc=true -arch=sm_80", f"{RELOCATABLE_SOURCES} second.o"),
    "rdc_gold": make_nvcc_recipe("-rdc=true -arch=sm_80 -Xcompiler -fuse-ld=gold", RELOCATABLE_SOURCES),
    "lto_only80": make_separate_compilation_recipe("-gencode arch=compute_80,code=lto_80", "-dlto -arch=sm_80"),
    "archive": f"$NVCC -lib {make_sass_flags(80)} second.cu -o second.a && "
    + make_nvcc_recipe("-arch=sm_90", "main.cu first.cu -Xlinker --whole-archive,second.a,--no-whole-archive"),
    "lto90": make_nvcc_recipe("-dlto -arch=sm_90", RELOCATABLE_SOURCES),
    "lto80": make_nvcc_recipe("-dlto -arch=sm_80", RELOCATABLE_SOURCES),
    "library_sm90": make_shared_library_recipe("-arch=sm_90"),
    "library_sass80": make_shared_library_recipe(make_sass_flags(80)),
    "driver_cubin90": make_driver_api_recipe("-cubin -arch=sm_90"),
    "driver_cubin80": make_driver_api_recipe("-cubin -arch=sm_80"),
    "driver_fatbin80": make_driver_api_recipe("-fatbin -arch=sm_80"),
    "driver_ptx80": make_driver_api_recipe("-ptx -arch=sm_80"),
    "driver_ptx100": make_driver_api_recipe("-ptx -arch=sm_100"),
    "link_runtime": LINK_RUNTIME,
    "open_runtime": OPEN_RUNTIME,
}


# The nvcc capability that a recipe requires if it matches the regular expression.
CAPABILITY_PATTERNS = {
    Capability.LINK: r"\$NVCC (?!-cudart shared)[^&]*-o \$OUT",
    Capability.LINK_SHARED_RUNTIME: "-cudart shared",
    Capability.LINK_RELOCATABLE: "-rdc=true|-dc ",
    Capability.LINK_LTO: "-dlto",
    Capability.LINK_WITH_GOLD: "-fuse-ld=gold",
}


def resolve_recipe_variables(version, recipe):
    """Returns the toolkit variables that `recipe` uses. Skips if one of them, or a capability, is missing."""
    toolkit = toolkits.require_toolkit(version)
    capabilities = [capability for capability, pattern in CAPABILITY_PATTERNS.items() if re.search(pattern, recipe)]
    resolvers = {
        "NVCC": lambda: f"{toolkit.require_nvcc(*capabilities)} -std=c++17 -w -Wno-deprecated-gpu-targets",
        "CUDART": lambda: toolkit.require_runtime().resolve(),
        "CUDART_11": lambda: toolkits.require_toolkit("11.8").require_runtime(),
        "SONAME": lambda: toolkit.require_runtime().name,
        "STUB": toolkits.require_driver_stub,
    }
    return {name: resolve() for name, resolve in resolvers.items() if re.search(rf"\${name}\b", recipe)}


def link_or_copy(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    if subprocess.run(["ln", "-L", source, destination], capture_output=True).returncode:
        shutil.copy(source, destination)


class CompiledPrograms:
    def __init__(self, directory):
        self.directory = Path(directory).resolve()

    def get_program(self, name):
        path = self.directory / "bin" / name
        if not path.exists():
            self._build_program(name, path)
        return path

    def get_library_directory(self, name):
        """Returns the directory `name`, for LD_LIBRARY_PATH, and populates it on first use."""
        directory = self.directory / name
        if directory.exists():
            return directory
        kind, _, version = name.partition("-")
        if kind == "runtime":
            runtime = toolkits.require_toolkit(version).require_runtime()
            link_or_copy(runtime, directory / runtime.name)
        elif kind == "stub":
            link_or_copy(toolkits.require_driver_stub(), directory / "libcuda.so.1")
        elif kind == "empty":
            directory.mkdir(parents=True)
            (directory / f"{version}.so.1").touch()
        else:
            compat_directory = toolkits.require_fetched(f"compat-{version}") / "cuda-compat"
            with_compiler = kind == "compat"
            for soname in ["libcuda.so.1"] + ["libnvidia-ptxjitcompiler.so.1"] * with_compiler:
                file = (compat_directory / soname).resolve()
                link_or_copy(file, directory / file.name)
                (directory / soname).symlink_to(file.name)
        return directory

    def _build_program(self, name, path):
        version, recipe = name.split("-")
        variables = resolve_recipe_variables(version, RECIPES[recipe]) | {"NAME": name, "OUT": path}
        build_directory = self.directory / "work" / name
        shutil.copytree(SOURCES, build_directory, dirs_exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        subprocess.run(RECIPES[recipe], shell=True, check=True, cwd=build_directory, env=os.environ | variables)
        shutil.rmtree(build_directory)

    def build_available(self, names):
        """Builds `names` in parallel. A skip or build error is raised later, in the test that requests that program."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for name in sorted(set(names)):
                pool.submit(self.get_program, name)


if __name__ == "__main__":
    from gpu_cases import CASES

    compiled_programs = CompiledPrograms(sys.argv[1])
    compiled_programs.build_available(case.program for case in CASES)
    for case in CASES:
        try:
            compiled_programs.get_program(case.program)
            case.get_environment(compiled_programs)
        except pytest.skip.Exception as reason:
            print(f"skipped {case}: {reason}", file=sys.stderr)
