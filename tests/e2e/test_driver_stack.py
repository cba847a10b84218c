"""The driver stack (GPU, kernel module, libcuda and runtime) of sysroots given with --root."""

import shutil

import pytest

import elf
import toolkits
from sysroot import COMPAT_NOTE_580, COMPAT_NOTE_595, LIB

ANY_GPU = ("cuda12.0-ptx50.fatbin",)
GEFORCE = "NVIDIA GeForce RTX 4090"


def test_check_working_host_has_no_findings(h200_sysroot):
    h200_sysroot.add_libcuda("580.95.05", "/usr/local/cuda/compat", COMPAT_NOTE_580)
    elf.build_library(h200_sysroot / "/usr/local/cuda/lib64/stubs/libcuda.so", soname="libcuda.so.1")
    report = h200_sysroot.run_check(
        h200_sysroot.add_program(), LIBRARY_PATH="/usr/local/cuda/lib64/stubs", CUDA_VISIBLE_DEVICES="0"
    )
    assert (report.outcome, report.findings, report.status) == (("runs", None), [], 0)
    assert (report.result["target"], report.result["min_driver"]) == ("NVIDIA H200, driver 580.178.04", "525")
    assert report.get_library("libcuda.so.1")["reason"] == "ld.so.cache"


def test_check_without_gpu_or_target_is_unknown(empty_sysroot):
    report = empty_sysroot.run_check(empty_sysroot.add_program())
    assert (report.outcome, report.rules, report.status) == (("unknown", None), ["no-gpu"], 2)


def test_check_without_driver_reports_single_cause(empty_sysroot):
    report = empty_sysroot.add_gpu("GeForce GTX 1080", bound_driver="nouveau").run_check(
        empty_sysroot.add_program(modules=ANY_GPU)
    )
    assert (report.outcome, report.rules) == (("fails", 35), ["kernel-module-missing"])
    assert report.summaries == ["install driver 525 or newer, up to 580"]


def test_check_libcuda_without_kernel_module_fails_unless_autoloaded(empty_sysroot):
    program = empty_sysroot.add_gpu(bound_driver=None).add_libcuda("580.178.04").add_program()
    assert empty_sysroot.run_check(program).outcome == ("fails", 100)
    empty_sysroot.write("/usr/bin/nvidia-modprobe")
    assert empty_sysroot.add_module_file("580.178.04").run_check(program).outcome == ("unknown", None)


def test_check_container_without_libcuda_suggests_gpus_option(empty_sysroot):
    empty_sysroot.add_gpu().load_module("580.178.04").write("/.dockerenv")
    report = empty_sysroot.run_check(empty_sysroot.add_program())
    assert (report.outcome, report.rules) == (("fails", 35), ["libcuda-missing"])
    assert "--gpus all" in report.summaries[0]


def test_check_container_without_devices_reports_gpu_not_in_container(h200_sysroot):
    h200_sysroot.write("/.dockerenv")
    assert h200_sysroot.run_check(h200_sysroot.add_program()).findings == []
    (h200_sysroot / "/dev/nvidiactl").unlink()
    assert h200_sysroot.run_check("/app/solver").rules == ["gpu-not-in-container"]


def test_check_dlopen_of_unversioned_libcuda_fails(h200_sysroot):
    elf.compile_c(h200_sysroot / "/app/solver", elf.make_dlopen_source("libcuda.so") + elf.MAIN)
    report = h200_sysroot.run_check("/app/solver")
    assert (report.outcome, report.rules) == (("fails", None), ["libcuda-missing"])
    assert "libcuda.so.1" in report.summaries[0]


def test_check_stub_for_multiple_programs_is_reported_once(h200_sysroot):
    for directory in ["/stubs", "/more stubs"]:
        elf.build_library(h200_sysroot / directory / "libcuda.so.1")
    programs = [h200_sysroot.add_program(f"/app/{name}", runtime="13") for name in "ab"]
    report = h200_sysroot.run_check(*programs, LD_LIBRARY_PATH="/stubs/:/my libs:/more stubs")
    assert (report.rules, report.findings[0]["cuda_error"]) == (["libcuda-stub"], 34)
    assert f"it shadows {LIB}/libcuda.so.1" in report.text
    assert "also affects /app/b" in report.text
    assert [(fix["command"], fix["basis"]) for fix in report.fixes] == [
        ("export LD_LIBRARY_PATH='/my libs'", "verified")
    ]


def test_check_fix_that_breaks_other_input_is_omitted(h200_sysroot):
    elf.build_library(h200_sysroot / "/mixed/libcuda.so.1")
    elf.compile_c(h200_sysroot / "/app/other", elf.MAIN, elf.build_library(h200_sysroot / "/mixed/libneeded.so"))
    report = h200_sysroot.run_check(h200_sysroot.add_program(), "/app/other", LD_LIBRARY_PATH="/mixed")
    assert [fix["basis"] for fix in report.fixes] == ["suggested"]


@pytest.mark.parametrize(
    ("gpu", "module", "compat", "note", "outcome"),
    [
        ("NVIDIA H200", "580.178.04", "595.45.04", COMPAT_NOTE_595, ("runs", None)),
        ("NVIDIA H200", "550.54.14", "595.45.04", COMPAT_NOTE_595, ("fails", 803)),
        ("NVIDIA H200", "580.178.04", "580.95.05", COMPAT_NOTE_580, ("fails", 803)),
        ("NVIDIA H200", "535.54.03", "550.54.14", None, ("unknown", None)),
        (GEFORCE, "570.211.01", "595.45.04", COMPAT_NOTE_595, ("fails", 804)),
        ("Quadro RTX 6000", "580.178.04", "595.45.04", COMPAT_NOTE_595, ("unknown", None)),
    ],
)
def test_check_compat_libcuda_on_library_path_has_expected_outcome(empty_sysroot, gpu, module, compat, note, outcome):
    empty_sysroot.add_gpu(gpu).install_driver(module).add_libcuda(compat, "/usr/local/cuda/compat", note)
    report = empty_sysroot.run_check(
        empty_sysroot.add_program(modules=ANY_GPU), LD_LIBRARY_PATH="/usr/local/cuda/compat"
    )
    assert report.outcome == outcome
    assert report.rules == ([] if outcome[0] == "runs" else ["libcuda-mismatch"])
    if outcome[0] == "fails":
        assert [fix["command"] for fix in report.fixes] == ["unset LD_LIBRARY_PATH"]


def test_check_compat_libcuda_in_loader_cache_reports_error_803(h200_sysroot):
    h200_sysroot.write("/etc/ld.so.conf", f"/compat\n{LIB}\n")
    report = h200_sysroot.add_libcuda("575.57.08", "/compat").run_ldconfig().run_check(h200_sysroot.add_program())
    assert report.outcome == ("fails", 803)
    assert "remove /compat from /etc/ld.so.conf.d" in report.summaries[0]


def test_check_libraries_newer_than_loaded_module_report_error_803(empty_sysroot):
    empty_sysroot.add_gpu().install_driver("535.54.03").load_module("530.30.02")
    report = empty_sysroot.run_check(empty_sysroot.add_program())
    assert (report.outcome, report.fixes[0]["basis"]) == (("fails", 803), "modelled")
    assert "535.54.03" in report.summaries[0]


def test_check_renamed_real_libcuda_reports_version(h200_sysroot):
    (h200_sysroot / "/copied").mkdir()
    shutil.copy(toolkits.require_fetched("compat-575") / "cuda-compat/libcuda.so.1", h200_sysroot / "/copied")
    assert "is driver 575.57.08" in h200_sysroot.run_check(h200_sysroot.add_program(), LD_LIBRARY_PATH="/copied").text


def test_check_real_stub_with_driver_file_name_reports_error_34(h200_sysroot):
    shutil.copy(toolkits.require_driver_stub(), h200_sysroot / LIB / "libcuda.so.580.178.04")
    assert h200_sysroot.run_check(h200_sysroot.add_program(runtime="13")).outcome == ("fails", 34)


def test_check_missing_ptx_compiler_fails_only_ptx_programs(h200_sysroot):
    (h200_sysroot / LIB / "libnvidia-ptxjitcompiler.so.1").unlink()
    assert h200_sysroot.run_check(h200_sysroot.add_program()).findings == []
    report = h200_sysroot.run_check(h200_sysroot.add_program(modules=ANY_GPU))
    assert (report.outcome, report.rules) == (("fails", 221), ["ptx-compiler-missing"])


def test_check_independent_errors_are_reported_in_runtime_order(h200_sysroot):
    report = h200_sysroot.run_check(
        h200_sysroot.add_program(modules=("cuda12.0-sass80.fatbin",)), CUDA_VISIBLE_DEVICES="all"
    )
    assert (report.outcome, report.rules) == (("fails", 100), ["gpus-hidden", "no-code-for-gpu"])
    assert all(finding["fixes"] for finding in report.findings)


def test_check_different_gpus_have_separate_verdicts(h200_sysroot):
    program = h200_sysroot.add_gpu("GeForce GTX 1080").add_gpu().add_program()
    report = h200_sysroot.run_check(program)
    assert [(part["target"].split(",")[0], part["verdict"]) for part in report.result["parts"]] == [
        ("NVIDIA H200", "runs"),
        ("GeForce GTX 1080", "fails"),
    ]
    assert "-gencode arch=compute_61,code=sm_61 added" in report.summaries[0]
    assert h200_sysroot.run_check(program, CUDA_VISIBLE_DEVICES="GPU-1b").outcome == ("fails", 100)
    assert h200_sysroot.run_check(program, CUDA_VISIBLE_DEVICES="GPU-11").outcome == ("runs", None)
    assert h200_sysroot.run_check(program, CUDA_VISIBLE_DEVICES="1", CUDA_DEVICE_ORDER="PCI_BUS_ID").outcome == (
        "fails",
        209,
    )


def test_check_fix_excludes_driver_without_support_for_second_gpu(h200_sysroot):
    program = h200_sysroot.add_gpu("GeForce GTX 1080").add_program(modules=("cuda13.2-ptx80_none.fatbin",))
    (finding,) = [finding for finding in h200_sysroot.run_check(program).findings if finding["rule"] == "ptx-too-new"]
    assert not any("install driver" in fix["summary"] for fix in finding["fixes"])


def test_check_gpu_missing_from_tables_is_unknown(empty_sysroot):
    empty_sysroot.add_gpu("NVIDIA X9000", 0x7777).install_driver("700.10.01")
    report = empty_sysroot.run_check(empty_sysroot.add_program())
    assert (report.outcome, report.rules) == (("unknown", None), ["version-unknown"])


def test_check_jetson_uses_jetpack_cuda_version(empty_sysroot):
    empty_sysroot.write("/proc/device-tree/compatible", "nvidia,p3737-0000\0nvidia,tegra234\0")
    empty_sysroot.write("/etc/nv_tegra_release", "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic\n")
    report = empty_sysroot.add_libcuda("1.1").run_check(empty_sysroot.add_program(modules=ANY_GPU))
    assert (report.outcome, report.result["target"]) == (("runs", None), "Jetson Orin, CUDA 12.6")
    report = empty_sysroot.run_check(empty_sysroot.add_program(modules=ANY_GPU, runtime="13"))
    assert report.rules == ["runtime-too-new"]
    assert "JetPack" in report.summaries[0]


def test_check_wsl_without_gpu_information_is_unknown(empty_sysroot):
    empty_sysroot.write("/dev/dxg")
    report = empty_sysroot.run_check(empty_sysroot.add_program())
    assert report.outcome == ("unknown", None)
    assert "WSL" in report.text
