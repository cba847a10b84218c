"""Each test reproduces a public failure report, then asserts that the fixed or a similar sysroot has no findings."""

import os
import re
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

import cuvet
import elf
from host_tools import require_gcc_flag, require_tool
from sysroot import COMPAT_NOTE_580, KERNEL, LIB, Sysroot

GEFORCE = "NVIDIA GeForce RTX 4090"
SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"


def assert_no_problems(sysroot, *arguments, **variables):
    report = sysroot.run_doctor(*arguments, **variables)
    assert (report.rules, report.status) == ([], 0), report


def assert_single_rule(sysroot, *arguments, **variables):
    """Asserts that doctor reports exactly one rule, both for `sysroot` and for its snapshot, and returns the report."""
    report = sysroot.run_doctor(*arguments, **variables)
    assert len(report.rules) == 1, report
    snapshot_path = sysroot.save_snapshot(sysroot.root.parent / "saved.json", **variables)
    from_snapshot = cuvet.run_doctor("--job-env", *arguments, targets=snapshot_path)
    assert (from_snapshot.rules, from_snapshot.outcome) == (report.rules, report.outcome)
    # A snapshot replaces each path component that is not known to be impersonal.
    assert re.fullmatch(re.sub(r"<name\d+>", r"[^/\\s]+", re.escape(from_snapshot.text)), report.text)
    return report


def reset_to_working_driver(sysroot, name, pci_id=None, version="580.178.04"):
    shutil.rmtree(sysroot / "/sys/bus")
    sysroot.gpu_count = 0
    return sysroot.add_gpu(name, pci_id).install_driver(version)


@pytest.fixture
def wsl_sysroot(empty_sysroot):
    empty_sysroot.write("/dev/dxg")
    empty_sysroot.write("/etc/ld.so.conf", f"/usr/lib/wsl/lib\n{LIB}\n")
    elf.build_library(empty_sysroot / "/usr/lib/wsl/lib/libcuda.so.1", elf.make_dlopen_source("libdxcore.so"))
    return empty_sysroot.run_ldconfig()


def test_doctor_working_host_lists_facts(h200_sysroot):
    h200_sysroot.add_gpu().add_toolkit("/usr/local/cuda-13.0", "13.0").add_package("libnvidia-compute-580")
    h200_sysroot.write("/usr/bin/x86_64-linux-gnu-gcc-13")
    (h200_sysroot / "/usr/bin/gcc").symlink_to("x86_64-linux-gnu-gcc-13")
    report = h200_sysroot.run_doctor(PATH="/usr/local/cuda-13.0/bin:/usr/bin", CUDA_HOME="/usr/local/cuda-13.0/")
    assert (report.findings, report.outcome) == ([], ("runs", None))
    assert report.result["facts"] == {
        "system": "ubuntu, x86-64",
        "GPUs": "2 x NVIDIA H200 (sm_90)",
        "kernel module": "580.178.04, open (CUDA 13.0)",
        "libcuda, 64-bit": "/usr/lib/libcuda.so.1 (580.178.04)",
        "libcuda, 32-bit": "none",
        "installed by": "libnvidia-compute-580",
        "driver serves": "CUDA up to 13.x with code for sm_90; PTX up to 9.0",
        "toolkit /usr/local/cuda-13.0": "CUDA 13.0 (NVIDIA; named by PATH and CUDA_HOME)",
        "host compiler": "gcc 13",
        "builds for": "sm_75 to sm_121",
    }
    assert (
        cuvet.run_command("--root", h200_sysroot.root).stdout
        == cuvet.run_command("doctor", "--root", h200_sysroot.root).stdout
    )


def test_doctor_without_gpu_fails_only_with_expect_gpus(empty_sysroot):
    report = empty_sysroot.add_toolkit("/opt/cuda", "12.4").run_doctor()
    assert (report.status, report.notes, report.result["facts"]["builds for"]) == (0, ["no-gpu"], "sm_50 to sm_90")
    assert assert_single_rule(empty_sysroot, "--expect-gpus=1").rules == ["gpus-missing"]


def test_doctor_uninitialized_gpu_reports_gpus_missing(h200_sysroot):
    assert_no_problems(h200_sysroot.add_gpu(bound_driver="vfio-pci"), "--expect-gpus=1")
    assert "bound to vfio-pci" in assert_single_rule(h200_sysroot, "--expect-gpus=2").text
    assert assert_single_rule(h200_sysroot.add_gpu(bound_driver=None)).rules == ["gpus-missing"]


@pytest.mark.parametrize("compressor", [None, "gzip", "xz", "zstd"])
def test_doctor_libraries_newer_than_loaded_module_suggests_reboot(empty_sysroot, compressor):
    empty_sysroot.add_gpu().install_driver("535.54.03").add_module_file("535.54.03")
    if compressor:
        module = empty_sysroot / f"/lib/modules/{KERNEL}/updates/dkms/nvidia.ko"
        subprocess.run([require_tool(compressor), "-qk", module], check=True)
        module.unlink()
    assert_no_problems(empty_sysroot)
    report = assert_single_rule(empty_sysroot.load_module("530.30.02"))
    assert (report.rules, report.summaries) == (["libcuda-mismatch"], ["reboot"])


def test_doctor_stale_module_file_or_initrd_does_not_suggest_reboot(empty_sysroot):
    empty_sysroot.add_gpu().install_driver("535.54.03").load_module("530.30.02").add_module_file("530.30.02")
    report = assert_single_rule(empty_sysroot)
    assert "will not help" in report.text
    assert "reboot" not in report.summaries[0]

    empty_sysroot.add_module_file("535.54.03").write(f"/boot/initrd.img-{KERNEL}")
    os.utime(empty_sysroot / f"/boot/initrd.img-{KERNEL}", (0, 0))
    assert assert_single_rule(empty_sysroot).fixes[0]["command"] == "sudo update-initramfs -u"


def test_doctor_module_file_of_other_version_reports_out_of_step(h200_sysroot):
    assert_no_problems(h200_sysroot.add_module_file("580.178.04"))
    assert assert_single_rule(h200_sysroot.add_module_file("595.45.04")).rules == ["module-out-of-step"]


def test_doctor_compat_libcuda_shadowing_host_reports_mismatch(h200_sysroot):
    h200_sysroot.write("/.dockerenv")
    assert_no_problems(h200_sysroot.add_libcuda("575.57.08", "/usr/local/cuda/compat"))
    h200_sysroot.write("/etc/ld.so.conf.d/cuda-compat.conf", "/usr/local/cuda/compat/\n")
    h200_sysroot.write("/etc/ld.so.conf", f"/usr/local/cuda/compat\n{LIB}\n")
    report = assert_single_rule(h200_sysroot.run_ldconfig())
    assert (report.rules, report.outcome) == (["libcuda-mismatch"], ("fails", 803))
    assert "/etc/ld.so.conf.d/cuda-compat.conf" in report.summaries[0]
    assert_no_problems(h200_sysroot, LD_LIBRARY_PATH=LIB)


def test_doctor_compat_libcuda_on_geforce_reports_error_804(empty_sysroot):
    note = '{"format":1,"CUDA version":"12.9","driver":[535,550,560,565,570,575]}'
    empty_sysroot.add_gpu(GEFORCE).install_driver("570.211.01").add_libcuda("575.57.08", "/usr/local/cuda/compat", note)
    assert_no_problems(empty_sysroot)
    report = assert_single_rule(empty_sysroot, LD_LIBRARY_PATH="/usr/local/cuda/compat:/app")
    assert (report.outcome, report.fixes[0]["command"]) == (("fails", 804), "export LD_LIBRARY_PATH=/app")


def test_check_jetson_reports_missing_runtime_and_missing_sass(empty_sysroot):
    empty_sysroot.write("/proc/device-tree/compatible", "nvidia,tegra234\0")
    empty_sysroot.write("/etc/nv_tegra_release", "# R39 (release), REVISION: 2.0\n")
    assert_no_problems(empty_sysroot.add_libcuda("1.1"))
    old = empty_sysroot.add_program("/old", ["cuda12.0-ptx75.fatbin"], "12")
    (empty_sysroot / LIB / "libcudart.so.12").unlink()
    assert empty_sysroot.run_check(old).rules == ["library-missing"]
    assert empty_sysroot.run_check(empty_sysroot.add_program("/new", ["cuda13.0-sass120.fatbin"], "13")).rules == [
        "no-code-for-gpu"
    ]


@pytest.mark.parametrize(
    ("release", "command"), [("elementary", "apt install linux-headers"), ("rhel", "dnf"), ("arch", "pacman")]
)
def test_doctor_kernel_without_headers_reports_module_not_built(empty_sysroot, release, command):
    empty_sysroot.write("/etc/os-release", f"ID={release}\n" + 'ID_LIKE="ubuntu debian"\n' * (release == "elementary"))
    empty_sysroot.add_gpu("GeForce 940MX", 0x134D, bound_driver=None).add_libcuda("455.38").write(
        "/var/lib/dkms/nvidia/455.38/x"
    )
    report = assert_single_rule(empty_sysroot)
    assert report.rules == ["module-not-built"]
    assert command in report.fixes[0]["command"]
    empty_sysroot.write(f"/lib/modules/{KERNEL}/build/Makefile")
    assert assert_single_rule(empty_sysroot).fixes[0]["command"] == "sudo dkms autoinstall"
    assert_no_problems(
        reset_to_working_driver(empty_sysroot, "GeForce 940MX", 0x134D, "455.38").load_module("455.38", "")
    )


def test_doctor_module_in_custom_directory_is_found_in_modules_dep(empty_sysroot):
    empty_sysroot.add_gpu(bound_driver=None).add_libcuda("580.178.04").write("/usr/src/nvidia-580.178.04/dkms.conf")
    empty_sysroot.add_module_file("580.178.04", name="../../site/gpu/nvidia.ko")
    empty_sysroot.write(f"/lib/modules/{KERNEL}/modules.dep", "site/gpu/nvidia.ko:\n")
    assert assert_single_rule(empty_sysroot).fixes[0]["command"] == "sudo modprobe nvidia"


def test_doctor_secure_boot_with_unloaded_module_is_reported(empty_sysroot):
    empty_sysroot.add_gpu(GEFORCE, bound_driver=None).add_libcuda("535.113.01").add_module_file("535.113.01")
    empty_sysroot.write(SECURE_BOOT, "\6\0\0\0\0")
    assert assert_single_rule(empty_sysroot).rules == ["kernel-module-missing"]
    empty_sysroot.write(SECURE_BOOT, "\6\0\0\0\1")
    report = assert_single_rule(empty_sysroot)
    assert report.rules == ["secure-boot"]
    assert "mokutil --import" in report.fixes[0]["command"]
    empty_sysroot.write("/etc/modprobe.d/prime.conf", "blacklist nvidia\n")
    assert "prime.conf blacklists it" in assert_single_rule(empty_sysroot).text
    assert_no_problems(reset_to_working_driver(empty_sysroot, GEFORCE, version="535.113.01"))


@pytest.mark.parametrize("bound_driver", ["NovaCore", "nouveau", "vfio-pci"])
def test_doctor_gpu_bound_to_other_driver_reports_gpu_held(empty_sysroot, bound_driver):
    empty_sysroot.add_gpu(GEFORCE, bound_driver=bound_driver).add_libcuda("580.178.04").write(
        "/usr/bin/nvidia-uninstall"
    )
    report = assert_single_rule(empty_sysroot)
    assert report.rules == ["gpu-held"]
    assert bound_driver == "vfio-pci" or "nova_core" in report.fixes[0]["command"]
    assert_no_problems(reset_to_working_driver(empty_sysroot, GEFORCE))


@pytest.mark.parametrize(
    ("name", "pci_id", "unsupported_flavor", "supported_flavor"),
    [("NVIDIA GB10", 0x2E12, "", "Open "), ("GeForce GTX 1080", None, "Open ", "")],
)
def test_doctor_unsupported_module_flavor_is_reported(
    empty_sysroot, name, pci_id, unsupported_flavor, supported_flavor
):
    empty_sysroot.add_gpu(name, pci_id).install_driver("580.173.02")
    assert assert_single_rule(empty_sysroot.load_module("580.173.02", unsupported_flavor)).rules == ["module-flavour"]
    assert_no_problems(empty_sysroot.load_module("580.173.02", supported_flavor))


def test_doctor_driver_branch_without_gpu_support_suggests_older_branch(empty_sysroot):
    empty_sysroot.add_gpu("GeForce GTX 1050", 0x1C8D, bound_driver=None).add_libcuda("595.58.03").add_module_file(
        "595.58.03", "NVIDIA"
    )
    report = assert_single_rule(empty_sysroot)
    assert (report.rules, report.summaries) == (["driver-lacks-gpu"], ["install driver 580"])
    empty_sysroot.add_module_file("580.178.04", "NVIDIA")
    assert_no_problems(reset_to_working_driver(empty_sysroot, "GeForce GTX 1050", 0x1C8D).load_module("580.178.04", ""))


def test_doctor_missing_uvm_device_in_container_fails(h200_sysroot):
    (h200_sysroot / "/dev/nvidia-uvm").unlink()
    h200_sysroot.write("/usr/bin/nvidia-modprobe")
    assert_no_problems(h200_sysroot)
    h200_sysroot.write("/run/systemd/container", "lxc\n")
    report = assert_single_rule(h200_sysroot)
    assert (report.rules, report.outcome) == (["device-node"], ("fails", 999))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make device files")
def test_doctor_wrong_device_major_reports_device_node(h200_sysroot):
    h200_sysroot.write("/proc/devices", "Character devices:\n195 nvidia\n195 nvidiactl\n239 nvidia-uvm\n")
    for major, rules in [(239, []), (243, ["device-node"])]:
        (h200_sysroot / "/dev/nvidia-uvm").unlink()
        os.mknod(h200_sysroot / "/dev/nvidia-uvm", stat.S_IFCHR | 0o666, os.makedev(major, 0))
        assert h200_sysroot.run_doctor().rules == rules


def test_doctor_device_permission_denied_reports_device_node(monkeypatch):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        monkeypatch.setattr(cuvet, "COMMAND", shutil.copy(cuvet.COMMAND, directory))
        sysroot = Sysroot(Path(directory) / "root").add_gpu().install_driver("580.178.04")
        for mode, rules in [(0o666, []), (0o060, ["device-node"])]:
            for node in (sysroot / "/dev").iterdir():
                node.chmod(mode)
            user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
            assert cuvet.run_doctor("--root", sysroot.root, **user).rules == rules


def test_doctor_nvswitch_requires_fabric_manager(h200_sysroot):
    for file, value in {"vendor": "0x10de", "device": "0x22a3", "class": "0x068000"}.items():
        h200_sysroot.write(f"/sys/bus/pci/devices/0000:80:00.0/{file}", value)
    report = assert_single_rule(h200_sysroot)
    assert (report.rules, report.outcome) == (["fabric-manager"], ("fails", 802))
    h200_sysroot.write("/usr/bin/nv-fabricmanager")
    assert assert_single_rule(h200_sysroot).summaries == ["start it"]
    assert "575.57.08" in assert_single_rule(h200_sysroot.add_package("nvidia-fabricmanager-575", "575.57.08-1")).text
    h200_sysroot.write("/proc/812/comm", "nv-fabricmanage\n")
    assert_no_problems(h200_sysroot)


def test_doctor_container_without_devices_reports_gpu_not_in_container(empty_sysroot):
    empty_sysroot.write("/.dockerenv")
    assert_no_problems(empty_sysroot)
    shutil.rmtree(empty_sysroot.add_gpu().load_module("580.178.04") / "/dev")
    assert assert_single_rule(empty_sysroot).rules == ["gpu-not-in-container"]


def test_doctor_container_with_gpu_subset_counts_only_its_gpus(h200_sysroot):
    h200_sysroot.add_gpu().write("/.dockerenv")
    (h200_sysroot / "/dev/nvidia0").unlink()
    assert_no_problems(h200_sysroot, "--expect-gpus=1")
    assert h200_sysroot.run_doctor("--expect-gpus=2").status == 1


def test_doctor_container_without_compute_capability_reports_libcuda_missing(empty_sysroot):
    empty_sysroot.write("/.dockerenv")
    empty_sysroot.write("/dev/dxg")
    elf.build_library(empty_sysroot / "/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1")
    report = assert_single_rule(empty_sysroot)
    assert report.rules == ["libcuda-missing"]
    assert "compute" in report.summaries[0]
    elf.build_library(empty_sysroot / LIB / "libcuda.so.1", elf.make_dlopen_source("libdxcore.so"))
    assert_no_problems(empty_sysroot)


def test_doctor_empty_libcuda_so_reports_driver_file(empty_sysroot):
    empty_sysroot.write(f"{LIB}/libcuda.so")
    assert assert_single_rule(empty_sysroot).rules == ["driver-file"]
    elf.build_library(empty_sysroot / LIB / "libcuda.so", soname="libcuda.so.1")
    assert_no_problems(empty_sysroot)


def test_doctor_linux_driver_in_wsl_reports_driver_file(wsl_sysroot):
    assert_no_problems(wsl_sysroot)
    wsl_sysroot.add_libcuda("510.47.03").add_package("libnvidia-compute-510")
    (wsl_sysroot / LIB / "libcuda.so").symlink_to("libcuda.so.1")
    report = assert_single_rule(wsl_sysroot)
    assert (report.rules, report.status) == (["driver-file"], 1)
    assert "remove libnvidia-compute-510" in report.summaries[0]
    assert assert_single_rule(wsl_sysroot, LD_LIBRARY_PATH=LIB).outcome == ("fails", 100)


def test_doctor_wsl_libcuda_so_outside_search_path_is_note(wsl_sysroot):
    shutil.copy(wsl_sysroot / "/usr/lib/wsl/lib/libcuda.so.1", wsl_sysroot / "/usr/lib/wsl/lib/libcuda.so")
    assert wsl_sysroot.run_doctor().notes == ["driver-file"]
    assert wsl_sysroot.run_doctor(LD_LIBRARY_PATH="/usr/lib/wsl/lib").findings == []


@pytest.mark.parametrize(
    ("corrupt_file", "evidence"),
    [
        (lambda path: path.write_text(""), "it is empty"),
        (lambda path: path.unlink(), "dangling link to libcuda.so.580.178.04"),
        (lambda path: require_gcc_flag("-m32") or elf.build_library(path, "", "-m32"), "is for 32-bit x86"),
    ],
)
def test_doctor_unloadable_libcuda_reports_reason(h200_sysroot, corrupt_file, evidence):
    corrupt_file(h200_sysroot / LIB / "libcuda.so.580.178.04")
    report = assert_single_rule(h200_sysroot)
    assert (report.rules, report.outcome) == (["libcuda-missing"], ("fails", 35))
    assert evidence in report.text


def test_doctor_runfile_installation_suggests_runfile_fix(h200_sysroot):
    h200_sysroot.write("/usr/bin/nvidia-uninstall")
    assert_no_problems(h200_sysroot)
    (h200_sysroot / LIB / "libnvidia-ptxjitcompiler.so.1").unlink()
    assert "NVIDIA-Linux-*-580.*.run" in assert_single_rule(h200_sysroot).fixes[0]["command"]


def test_doctor_runfile_and_package_report_two_installers(h200_sysroot):
    assert_no_problems(h200_sysroot.add_package("libnvidia-compute-580"))
    h200_sysroot.write("/usr/bin/nvidia-uninstall")
    assert assert_single_rule(h200_sysroot).rules == ["two-installers"]


def test_doctor_nvml_version_mismatch_reports_driver_file(h200_sysroot):
    for release, rules in [("580.178.04", []), ("580.95.05", ["driver-file"])]:
        library = elf.build_library(h200_sysroot / LIB / f"libnvidia-ml.so.{release}", soname="libnvidia-ml.so.1")
        (h200_sysroot / LIB / "libnvidia-ml.so.1").unlink(missing_ok=True)
        (h200_sysroot / LIB / "libnvidia-ml.so.1").symlink_to(library.name)
        assert h200_sysroot.run_doctor().rules == rules


def test_doctor_cuda_variables_report_expected_rules(h200_sysroot):
    assert_no_problems(h200_sysroot, CUDA_VISIBLE_DEVICES="0,", CUDA_FORCE_PTX_JIT="0", CUDA_LAUNCH_BLOCKING="1")
    assert assert_single_rule(h200_sysroot, CUDA_VISIBLE_DEVICES="2").rules == ["gpus-hidden"]
    assert assert_single_rule(h200_sysroot, CUDA_VISIBLE_DEVICES="0,1").rules == ["driver-variable"]
    assert assert_single_rule(h200_sysroot, CUDA_DISABLE_PTX_JIT="1").fixes[0]["basis"] == "verified"


def test_doctor_mixed_architectures_are_note(h200_sysroot):
    assert h200_sysroot.add_gpu().run_doctor().findings == []
    assert h200_sysroot.add_gpu(GEFORCE).run_doctor().notes == ["mixed-gpus"]


def test_doctor_toolkit_in_each_layout_is_detected(empty_sysroot):
    layouts = {
        "/usr/local/cuda-12.4": "NVIDIA",
        "/usr": "Debian",
        "/env": "conda",
        "/venv/lib/python3.12/site-packages/nvidia/cu13": "pip",
        "/opt/nvidia/hpc_sdk/Linux_x86_64/24.5/cuda/12.4": "HPC SDK",
        "/opt/spack/opt/spack/linux-zen3/cuda-12.4.0-abcdef": "Spack",
    }
    for directory in layouts:
        empty_sysroot.add_toolkit(directory, "12.4")
    (empty_sysroot / "/usr/local/cuda").symlink_to("cuda-12.4")
    empty_sysroot.write("/env/conda-meta/history")
    empty_sysroot.write("/opt/spack/opt/spack/linux-zen3/cuda-12.4.0-abcdef/.spack/spec.json")
    facts = empty_sysroot.run_doctor(CONDA_PREFIX="/env", VIRTUAL_ENV="/venv", PATH="/nowhere").result["facts"]
    found = {name.removeprefix("toolkit "): value for name, value in facts.items() if name.startswith("toolkit")}
    assert found == {directory: f"CUDA 12.4 ({layout})" for directory, layout in layouts.items()}


def test_doctor_variables_with_different_toolkits_report_disagreement(h200_sysroot):
    h200_sysroot.add_toolkit("/usr/local/cuda-12.4", "12.4").add_toolkit("/usr/local/cuda-13.0", "13.0")
    elf.build_mock_runtime(h200_sysroot / "/usr/local/cuda-12.4/lib64", "12")
    path = "/usr/local/cuda-13.0/bin"
    assert_no_problems(h200_sysroot, PATH=path, CUDA_HOME="/usr/local/cuda-13.0")
    for name, value in [("CUDA_HOME", ""), ("CUDA_HOME", "/gone"), ("LD_LIBRARY_PATH", "/lib64")]:
        assert assert_single_rule(h200_sysroot, PATH=path, **{name: f"/usr/local/cuda-12.4{value}"}).rules == [
            "toolkits-disagree"
        ]


def test_doctor_toolkit_newer_than_driver_reports_toolkit_unfit(empty_sysroot):
    empty_sysroot.add_gpu().install_driver("575.57.08").add_toolkit("/opt/cuda", "13.0")
    assert_no_problems(empty_sysroot)
    report = assert_single_rule(empty_sysroot, PATH="/opt/cuda/bin")
    assert (report.rules, report.summaries) == (["toolkit-unfit"], ["use CUDA 12.9"])


def test_doctor_known_faulty_driver_and_toolkit_are_reported(empty_sysroot):
    empty_sysroot.add_gpu("GeForce GTX 480", 0x06C0).add_toolkit("/usr/local/cuda", "3.2")
    assert assert_single_rule(empty_sysroot.install_driver("260.19.21").load_module("260.19.21", "")).rules == [
        "known-faulty-pair"
    ]
    assert_no_problems(empty_sysroot.install_driver("270.40").load_module("270.40", ""))


def test_doctor_unused_compat_directory_and_stub_have_no_findings(h200_sysroot):
    h200_sysroot.add_libcuda("580.95.05", "/usr/local/cuda/compat", COMPAT_NOTE_580)
    elf.build_library(h200_sysroot / "/stubs/libcuda.so", soname="libcuda.so.1")
    assert_no_problems(h200_sysroot, LIBRARY_PATH="/stubs")
