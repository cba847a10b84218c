import shutil
import subprocess

import pytest

import cuvet
import toolkits
from build_sysroot import BuildSysroot

FAILURE_SENTINEL = "--cuvet-flags-failed\n"


@pytest.fixture
def sysroot(tmp_path):
    return BuildSysroot(tmp_path)


def make_target_options(*names):
    return [f"--target={name}" for name in names]


@pytest.mark.parametrize(
    ("tool", "value"),
    [
        (
            "nvcc",
            "-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_120,code=sm_120 "
            "-gencode=arch=compute_120,code=compute_120",
        ),
        ("cmake", "80-real;120"),
        ("torch", "8.0;12.0+PTX"),
        ("MSBuild", "compute_80,sm_80;compute_120,sm_120"),
        ("clang", "--offload-arch=sm_80 --offload-arch=sm_120 --cuda-include-ptx=sm_120"),
    ],
)
def test_flags_for_each_tool_prints_minimal_list(sysroot, tool, value):
    process = sysroot.run_flags("--for", tool, *make_target_options("RTX 5090", "RTX 4090", "A100", "RTX 3090"))
    assert (process.returncode, process.stdout, process.stderr) == (0, value + "\n", "")


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        (make_target_options("sm_80", "sm_87"), "compute_80,sm_80;compute_87,sm_87"),
        (make_target_options("sm_21"), "compute_20,sm_21"),
        (["--cuda=11.4", *make_target_options("RTX 4090")], "compute_86,sm_86"),
    ],
)
def test_flags_irregular_architectures_print_expected_value(sysroot, arguments, value):
    assert sysroot.run_flags("--for=msbuild", *arguments).stdout == value + "\n"


def test_flags_without_target_uses_host_gpu_and_toolkit(sysroot):
    sysroot.add_gpu("GeForce GTX 1080").load_module("580.178.04", "").add_cuda("12.9")
    assert sysroot.run_flags("--for=cmake").stdout == "61\n"
    process = sysroot.add_cuda("13.0").run_flags("--env=PATH=/usr/local/cuda-13.0/bin")
    assert (process.returncode, process.stdout) == (1, FAILURE_SENTINEL)
    assert "use CUDA 8.0 to 12.9" in process.stderr


def test_flags_target_unsupported_by_active_toolkit_is_warning(sysroot):
    process = sysroot.add_cuda("13.0").run_flags("--for=cmake", *make_target_options("GTX 1080"))
    assert (process.returncode, process.stdout) == (0, "61\n")
    assert process.stderr.startswith("warning[targets-need-other-toolkit]")


def test_flags_targets_without_common_toolkit_are_grouped(sysroot):
    target_options = make_target_options("Tesla K80", "RTX 5090", "T4, driver 470", "H100")
    process = sysroot.run_flags(*target_options)
    assert (process.returncode, process.stdout) == (1, FAILURE_SENTINEL)
    assert "no one toolkit covers" in process.stderr
    groups = cuvet.run_json_command("flags", "--root", sysroot.root, *target_options).results
    assert [(group["architectures"], group["oldest_cuda"]) for group in groups] == [
        (["sm_37", "sm_75"], "10.0"),
        (["sm_90", "sm_120"], "12.8"),
    ]


@pytest.mark.parametrize("arguments", [[], ["--target=no such"], ["--for=gcc"], ["--bogus"], ["--env=A"], ["extra"]])
def test_flags_invalid_arguments_print_failure_sentinel(sysroot, arguments):
    process = sysroot.run_flags(*arguments)
    assert (process.returncode, process.stdout) == (2, FAILURE_SENTINEL)
    assert process.stderr


def test_flags_real_nvcc_accepts_value_and_rejects_sentinel(tmp_path):
    nvcc = toolkits.require_nvcc("13.0")
    (tmp_path / "k.cu").write_text("__global__ void k() {}\n")
    gpus = ["T4", "RTX 4090"]
    value = cuvet.run_command("flags", "--cuda=13.0", *make_target_options(*gpus)).stdout
    subprocess.run([nvcc, *value.split(), "-fatbin", "k.cu"], cwd=tmp_path, check=True)
    report = cuvet.run_check(tmp_path / "k.fatbin", targets=[*gpus, "RTX 5090"])
    assert [result["code"][0]["image"] for result in report.results] == ["sm_75", "sm_89", "compute_89"]
    for compiler in filter(None, [nvcc, shutil.which("clang++")]):
        assert subprocess.run(
            [compiler, FAILURE_SENTINEL.strip(), "-E", "k.cu"], cwd=tmp_path, capture_output=True
        ).returncode


def test_flags_target_unsupported_by_requested_toolkit_fails():
    process = cuvet.run_command("flags", "--cuda=13.0", *make_target_options("GTX 1080"))
    assert (process.stdout, process.stderr.split("[")[1].split("]")[0]) == (
        FAILURE_SENTINEL,
        "targets-need-other-toolkit",
    )
