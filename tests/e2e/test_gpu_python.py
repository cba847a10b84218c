"""Real PyTorch, JAX and CuPy on a real GPU fail exactly when cuvet predicts, and work after its fix.

The tests modify only a symlink copy of the environment of the Python that runs them.
"""

import importlib.metadata
import importlib.util
import os
import subprocess
import sys
import sysconfig
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cuvet
import elf
import toolkits
from packages import SitePackages

PROGRAMS = {
    "torch": "import torch; x = torch.ones(1, 1, 9, 9).cuda(); assert torch.conv2d(x @ x, x).item() == 729",
    "jax-cuda13-pjrt": "import jax.numpy as n, jax; jax.devices('gpu'); assert n.linalg.inv(2 * n.eye(4)).sum() == 2",
    "cupy-cuda13x": "import cupy as c; x = c.ones((4, 4)); assert (x @ x + 1).sum() == 80",
}

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(
        not os.path.exists("/dev/nvidiactl") or not all(map(importlib.util.find_spec, ["torch", "jax", "cupy"])),
        reason="needs a GPU, and PyTorch, JAX and CuPy for CUDA 13",
    ),
]


class EnvironmentCopy:
    def __init__(self, prefix):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
        self.prefix = prefix
        self.site = next(prefix.glob("lib/python*/site-packages"))
        subprocess.run(["cp", "-rs", f"{sysconfig.get_path('purelib')}/.", self.site], check=True)
        # Without INSTALLER files, cuvet suggests pip commands regardless of the original installer.
        for installer in self.site.glob("*.dist-info/INSTALLER"):
            installer.unlink()
        self.wheels = prefix / "wheels"
        self.wheels.mkdir()
        offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(self.wheels), "PYTHONDONTWRITEBYTECODE": "1"}
        self.variables = os.environ | offline | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}

    def run_shell_command(self, command):
        """Runs `command`, and retains its changes to the environment variables."""
        script = f"({command}) >&2 && {{ {command if command.startswith(('export', 'unset')) else ':'}; env -0; }}"
        output = subprocess.check_output(["bash", "-c", script], env=self.variables, text=True)
        self.variables = dict(entry.split("=", 1) for entry in output.split("\0") if entry)

    def write_wheel_from_installed(self, name):
        distribution = importlib.metadata.distribution(name)
        path = self.wheels / f"{name.replace('-', '_')}-{distribution.version}-py3-none-any.whl"
        with zipfile.ZipFile(path, "w", strict_timestamps=False) as wheel:
            for file in distribution.files:
                if file.locate().exists() and file.suffix != ".pyc":
                    wheel.write(file.locate(), str(file))

    def can_run(self, program):
        command = [self.prefix / "bin/python", "-c", program]
        return subprocess.run(command, env=self.variables, capture_output=True, timeout=120).returncode == 0

    def verify_verdicts(self):
        """Asserts that each verdict matches a real run. Returns the report and the names of the failing packages."""
        report = cuvet.run_check(self.prefix, env=self.variables)
        verdicts = {part["package"].split()[0]: part["verdict"] for part in report.result["parts"] if part["package"]}
        with ThreadPoolExecutor() as pool:
            outcomes = dict(zip(PROGRAMS, pool.map(self.can_run, PROGRAMS.values()), strict=True))
        assert {name: verdicts[name] == "runs" for name in PROGRAMS} == outcomes, report
        return report, {name for name, succeeded in outcomes.items() if not succeeded}

    def assert_fails_until_fixed(self, rule, expected_failures):
        report, failing = self.verify_verdicts()
        assert (report.rules[0], failing) == (rule, expected_failures), report
        self.run_shell_command(report.fixes[0]["command"])
        report, failing = self.verify_verdicts()
        assert (report.rules, failing) == ([], set()), report


@pytest.fixture
def environment_copy(tmp_path):
    return EnvironmentCopy(tmp_path / "env")


def test_check_unmodified_environment_runs(environment_copy):
    report, failing = environment_copy.verify_verdicts()
    assert (report.status, report.rules, failing) == (0, [], set()), report
    assert cuvet.run_check(Path(sys.prefix), env=os.environ).rules == []


def test_check_old_nvjitlink_on_library_path_fails_until_fixed(environment_copy, tmp_path):
    (tmp_path / "versions").write_text("libnvJitLink.so.13 { global: nvJitLinkVersion; };")
    flag = f"-Wl,--version-script={tmp_path / 'versions'}"
    elf.build_library(tmp_path / "old/libnvJitLink.so.13", "void nvJitLinkVersion(void) {}", flag)
    environment_copy.run_shell_command(f"export LD_LIBRARY_PATH={tmp_path / 'old'}:$LD_LIBRARY_PATH")
    environment_copy.assert_fails_until_fixed("package-library-hidden", {"jax-cuda13-pjrt"})


def test_check_overwritten_nccl_fails_until_fixed(environment_copy, tmp_path):
    other = SitePackages(tmp_path / "other")
    other.add_nvidia_package("nccl-cu11", "2.14.3", "libnccl.so.2")
    other.write("nvidia_nccl_cu11-2.14.3.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
    other.write_wheel(environment_copy.wheels / "nvidia_nccl_cu11-2.14.3-py3-none-any.whl")
    environment_copy.write_wheel_from_installed("nvidia-nccl-cu13")
    (environment_copy.site / "nvidia/nccl/lib/libnccl.so.2").unlink()
    environment_copy.run_shell_command(f"{environment_copy.prefix}/bin/python -m pip install nvidia-nccl-cu11")
    environment_copy.assert_fails_until_fixed("packages-overwrite", {"torch"})


def test_check_deleted_library_fails_until_fixed(environment_copy):
    environment_copy.write_wheel_from_installed("nvidia-cusparselt-cu13")
    (environment_copy.site / "nvidia/cusparselt/lib/libcusparseLt.so.0").unlink()
    environment_copy.assert_fails_until_fixed("library-missing", {"torch"})


def test_check_stub_on_library_path_fails_until_fixed(environment_copy, tmp_path):
    (tmp_path / "stubs").mkdir()
    (tmp_path / "stubs/libcuda.so.1").symlink_to(toolkits.require_driver_stub())
    environment_copy.run_shell_command(f"export LD_LIBRARY_PATH={tmp_path / 'stubs'}:$LD_LIBRARY_PATH")
    environment_copy.assert_fails_until_fixed("libcuda-stub", set(PROGRAMS))
