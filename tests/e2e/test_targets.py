"""The forms of --target, and the target's CPU architecture."""

import platform

import pytest

import cuvet
import elf

SM80 = "cuda12.0-sass80.fatbin"
EM_AARCH64 = 183
A100 = "NVIDIA A100-SXM4-40GB"
UUID = "GPU-5c89852c-d268-c3f3-1b07-005d5ae1dc3f"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")


@pytest.fixture(scope="module")
def x86_program(tmp_path_factory):
    source = elf.make_fatbin_source(SM80) + elf.make_dlopen_source("libcuda.so.1") + elf.MAIN
    return elf.compile_c(tmp_path_factory.mktemp("x86") / "solver", source)


@pytest.fixture(scope="module")
def arm_program(x86_program):
    content = bytearray(x86_program.read_bytes())
    content[18] = EM_AARCH64
    path = x86_program.with_name("solver-arm")
    path.write_bytes(content)
    path.chmod(0o755)
    return path


def resolve_target_names(target, path=cuvet.MODULES / SM80):
    """Omits the driver if `target` does not specify it."""
    names = []
    for result in cuvet.run_check(path, targets=target).results:
        is_driver_assumed = any("newest driver" in assumption for assumption in result["assumptions"])
        names.append(result["target"].split(", ")[0] if is_driver_assumed else result["target"])
    return names


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (f"{A100}, 580.65.06", [f"{A100}, driver 580.65.06"]),
        (f"0, {A100}, {UUID}, 00000000:07:00.0, 580.65.06, 40960 MiB, [N/A], 8.0", [f"{A100}, driver 580.65.06"]),
        (
            f"\ufeffName, memory.total [MiB], driver_version\r\n{A100}, 40960, 535.54.03\r\n"
            f'{A100}, 40960, 535.54.03\r\n"Tesla T4","15360","535.54.03"\r\n\r\n',
            [f"{A100}, driver 535.54.03", "Tesla T4, driver 535.54.03"],
        ),
        ("```csv\n# node7\nName;Driver Version\nTesla T4;550.54\n```", ["Tesla T4, driver 550.54"]),
        ("name, compute_cap\nNVIDIA Graphics Device, 8.9", ["NVIDIA Graphics Device"]),
        (
            f"$ nvidia-smi -L\nGPU 0: {A100} (UUID: {UUID})\n  MIG 1g.5gb      Device  0: (UUID: MIG-c6d4f1ef)\n"
            f"GPU 1: Tesla T4 (UUID: {UUID})",
            [A100, "Tesla T4"],
        ),
        ("NVIDIA Corporation GA102GL [A10G] (rev a1)", ["NVIDIA A10G"]),
        ("3b:00.0 3D controller: NVIDIA Corporation TU104GL [Tesla T4] (rev a1), driver 550", ["Tesla T4, driver 550"]),
        ("0000:18:00.0 3D controller: NVIDIA Corporation Device 2330 (rev a1)", ["NVIDIA H100 80GB HBM3"]),
        ("00:1e.0 3D controller [0302]: NVIDIA Corporation TU104GL [Tesla T4] [10de:1eb8] (rev a1)", ["Tesla T4"]),
        (
            "00:02.0 VGA compatible controller: Intel Corporation UHD Graphics 630\n"
            "01:00.0 VGA compatible controller: NVIDIA Corporation TU102GL [Quadro RTX 6000/8000] (rev a1)\n"
            "\tKernel driver in use: nvidia\n"
            "01:00.1 Audio device: NVIDIA Corporation TU102 High Definition Audio Controller (rev a1)",
            ["Quadro RTX 6000"],
        ),
        ("NVIDIA A10-24Q", ["NVIDIA A10"]),
        ("GRID A100D-1-10C", ["NVIDIA A100"]),
        ("GRID RTX6000P-4Q", ["Quadro RTX 6000"]),
        ("NVIDIA L40S-48Q", ["NVIDIA L40S"]),
        (f"{A100} MIG 1g.5gb+me", ["NVIDIA A100"]),
        ("A100 80G", ["NVIDIA A100"]),
        ("\u201c8\u00d7 h100 94 GiB\u201d", ["NVIDIA H100"]),
        ("gpu:a100:4", ["NVIDIA A100"]),
        ("#SBATCH --gres=gpu:nvidia_a100_3g.20gb:2", ["NVIDIA A100"]),
        ("cpu=8,gres/gpu:a100=4, driver 550", ["NVIDIA A100, driver 550"]),
        ("GRES\ngpu:a100:4(S:0,1),gpu:t4:2\n(null)", ["NVIDIA A100", "Tesla T4"]),
        ("A10, driver 31.0.15.5186", ["NVIDIA A10, driver 551.86"]),
        ("A10\nDriver version: 32.0.15.603", ["NVIDIA A10, driver 506.03"]),
        ("ml.p4d.24xlarge", [A100]),
        ("g2-standard-8", ["NVIDIA L4"]),
        ("Standard_NC4as_T4_v3", ["Tesla T4"]),
        ("8.6", ["sm_86"]),
        ("12.0", ["sm_120"]),
        ("AMPERE", ["Ampere sm_80", "Ampere sm_86"]),
        ("Ada Lovelace", ["Ada sm_89"]),
        ("Ampere, arm64", ["Ampere sm_80", "Ampere sm_86", "Ampere sm_87"]),
    ],
)
def test_check_pasted_target_resolves_gpus_and_driver(target, expected):
    assert resolve_target_names(target) == expected


@pytest.mark.parametrize(
    ("target", "expected_fragments"),
    [
        ("12.4", ["cuda 12.4", "sm_124"]),
        ("11.8", ["cuda 11.8"]),
        ("120", ["sm_120", "GT 120"]),
        ("550", ["driver 550", "GTX 550 Ti"]),
        ("H100, 12.4", ["cuda 12.4"]),
        ("H100, 550", ["driver 550"]),
        ("H100, driver 5350", ["ambiguous", "driver 535"]),
        ("H100, driver 31.0.101.4502", ["not an NVIDIA driver"]),
        ("H100, cuda 124", ["cuda 12.4"]),
        ("gpu:4", ["gpu:a100:4"]),
        ("MIG 1g.5gb", ["MIG profile"]),
        ("Tesla", ["Tesla T4"]),
        ("GH200, x86_64", ["aarch64"]),
        ("name, driver_version\nTesla T4", ["header has 2"]),
        ("name, driver_version", ["names no GPU"]),
    ],
)
def test_check_ambiguous_target_is_refused_with_spellings(target, expected_fragments):
    process = cuvet.run_command("check", cuvet.MODULES / SM80, "--target", target)
    assert process.returncode == 2
    assert [fragment for fragment in expected_fragments if fragment not in process.stderr] == []


@pytest.mark.parametrize(
    "target", ["GH200", "DGX Spark", "Jetson AGX Orin", "sm_87", "g5g.xlarge", "A100, aarch64", "GB200 NVL72"]
)
def test_check_x86_program_on_arm_target_reports_loader_missing(x86_program, target):
    report = cuvet.run_check(x86_program, targets=target)
    assert (report.outcome, report.rules[0]) == (("fails", None), "loader-missing")
    assert "aarch64" in report.text


def test_check_x86_library_on_arm_target_reports_loader_missing(tmp_path):
    library = elf.build_library(tmp_path / "libsolver.so", elf.make_fatbin_source(SM80))
    assert cuvet.run_check(library, targets="A100, aarch64").rules == ["loader-missing"]


def test_check_arm_program_fails_only_on_x86_target(arm_program, h200_sysroot, tmp_path):
    assert cuvet.run_check(arm_program, targets=["A100", "A100, aarch64"]).rules == []
    for target in ["p4d.24xlarge", h200_sysroot.save_snapshot(tmp_path / "x86.json")]:
        assert cuvet.run_check(arm_program, targets=target).rules[0] == "loader-missing"


@pytest.mark.parametrize("module", ["cuda12.0-sass90.fatbin", "cuda13.2-90.cubin"])
def test_check_standalone_device_code_ignores_cpu(module):
    assert cuvet.run_check(cuvet.MODULES / module, targets="GH200").outcome == ("runs", None)


def test_check_generation_omits_architectures_of_other_cpus(x86_program):
    assert resolve_target_names("Ampere", x86_program) == ["Ampere sm_80", "Ampere sm_86"]
    assert cuvet.run_check(x86_program, targets="Ampere").status == 0


def test_check_generation_follows_cpu_of_each_input(x86_program, arm_program):
    assert resolve_target_names("Ampere", arm_program) == ["Ampere sm_80", "Ampere sm_86", "Ampere sm_87"]
    report = cuvet.run_check(x86_program, arm_program, targets="Ampere, cuda 12.6")
    assert [result["verdict"] for result in report.results] == ["runs", "runs", "no-cuda", "runs", "runs", "fails"]
    assert report.rules == ["no-code-for-gpu"]


def test_flags_generation_uses_local_cpu():
    process = cuvet.run_command("flags", "--target", "Blackwell")
    assert ("sm_100" in process.stdout, "sm_120" in process.stdout, "sm_110" in process.stdout) == (True, True, False)
