"""Builds ELF files with the host's compiler alone, so that most tests need no toolkit."""

import subprocess
from pathlib import Path

from cuvet import MODULES

MAIN = "int main(void) { return 0; }\n"


def compile_c(path, source=MAIN, *flags):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-w", "-xc", "-", "-xnone", "-o", path, "-Wl,--no-as-needed,--allow-shlib-undefined", *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def build_library(path, source="", *flags, soname=None):
    return compile_c(path, source, "-shared", "-fPIC", f"-Wl,-soname,{soname or Path(path).name}", *flags)


def make_fatbin_source(*modules):
    """Returns C source that embeds the fatbins `modules` in the sections that nvcc uses."""
    lines = []
    for index, module in enumerate(modules):
        lines += [".pushsection .nv_fatbin,'a'", ".balign 8", f".Lfatbin{index}: .incbin '{MODULES / module}'"]
        lines += [".section .nvFatBinSegment,'aw'", ".long 0x466243b1, 1", f".dc.a .Lfatbin{index}, 0", ".popsection"]
    return '__asm__("' + "\\n".join(lines).replace("'", '\\"') + '");\n'


def make_dlopen_source(*names):
    calls = "".join(f'dlopen("{name}", 2);' for name in names)
    return f"#include <dlfcn.h>\nvoid open_libraries(void) {{ {calls} }}\n"


def build_mock_runtime(directory, version, *flags):
    """Builds a mock libcudart, which cuvet identifies only by its soname."""
    return build_library(Path(directory) / f"libcudart.so.{version}", make_dlopen_source("libcuda.so.1"), *flags)
