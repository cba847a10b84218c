"""Finds the host's optional tools, and skips a test that requires a missing one."""

import functools
import shutil
import subprocess

import pytest


def require_tool(*names):
    """Returns the path of the first of `names` that is on PATH, or skips."""
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{' or '.join(names)} is not on PATH")


def require_llvm_tool(name):
    """Debian appends the LLVM version to `name`; conda-forge does not."""
    return require_tool(f"{name}-19", name)


@functools.cache
def can_link_with_gcc(flag):
    command = ["gcc", flag, "-xc", "-", "-o", "/dev/null"]
    source = "#include <stdio.h>\nint main(void) { return 0; }\n"
    return subprocess.run(command, input=source, text=True, capture_output=True).returncode == 0


def require_gcc_flag(flag):
    """Skips unless gcc links a program with `flag`. -m32 and -static each need an optional build of libc."""
    if not can_link_with_gcc(flag):
        pytest.skip(f"gcc cannot link a program with {flag}")
