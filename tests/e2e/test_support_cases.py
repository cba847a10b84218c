"""The support cases that motivated cuvet, which docs/examples.md describes."""

import subprocess

import cuvet
import elf
import toolkits
from compiled_programs import SOURCES
from host_tools import require_gcc_flag
from sysroot import COMPAT_NOTE_580
from toolkits import Capability


def add_both_runtimes(empty_sysroot):
    """No 32-bit CUDA runtime is available any more, so both runtimes are mocks."""
    require_gcc_flag("-m32")
    empty_sysroot.add_system_libraries("-m32", names=())
    empty_sysroot.write("/etc/ld.so.conf", "/usr/lib\n/usr/lib32\n/cuda/lib\n/cuda/lib64\n")
    for bits, directory in [("32", "/cuda/lib"), ("64", "/cuda/lib64")]:
        elf.build_mock_runtime(empty_sysroot / directory, "6.5", f"-m{bits}")
        source = (SOURCES / "open_runtime.c").read_text()
        elf.compile_c(
            empty_sysroot / f"/app/version{bits}", source, f"-m{bits}", f"-I{SOURCES}", '-DRUNTIME="libcudart.so.6.5"'
        )
    return empty_sysroot


def test_case_1_32_bit_program_reports_libcuda_missing(empty_sysroot):
    sysroot = add_both_runtimes(empty_sysroot).add_gpu("GeForce GTX 1080").install_driver("580.178.04", COMPAT_NOTE_580)
    assert sysroot.run_check("/app/version64").outcome == ("runs", None)

    report = sysroot.run_check("/app/version32")
    assert (report.outcome, report.rules) == (("fails", 35), ["libcuda-missing"])
    assert report.get_library("libcudart.so.6.5")["path"] == "/cuda/lib/libcudart.so.6.5"
    assert "there is no 32-bit libcuda.so.1" in report.text
    assert "skipped /usr/lib/libcuda.so.1: it is for x86-64" in report.text
    assert report.fixes[0]["command"].endswith("apt install libnvidia-compute-580:i386")

    fixed_report = (
        sysroot.add_libcuda("580.178.04", "/usr/lib32", flags=["-m32"]).run_ldconfig().run_check("/app/version32")
    )
    assert (fixed_report.outcome, fixed_report.findings) == (("runs", None), [])


def test_case_1_on_hopper_also_reports_gpu_without_32bit(empty_sysroot):
    sysroot = add_both_runtimes(empty_sysroot).add_gpu().install_driver("580.178.04")
    assert sysroot.run_check("/app/version32").rules == ["libcuda-missing", "gpu-without-32bit"]


def build_viewer(program, library, run_path):
    nvcc = toolkits.require_nvcc("13.0", Capability.LINK)
    library.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        [nvcc, "-arch=sm_86", "-shared", "-Xcompiler=-fPIC", SOURCES / "first.cu", "-o", library], check=True
    )
    link = ["-Xlinker", "--no-as-needed", f"-L{library.parent}", "-ltextures", "-Xlinker", f"-rpath={run_path}"]
    subprocess.run([nvcc, "-arch=sm_80", SOURCES / "main.cu", *link, "-o", program], check=True)


def test_case_5_library_for_newer_minor_architecture_fails(tmp_path):
    """The modern equivalent of sm_13 code on an sm_11 GPU: sm_86 SASS and PTX on an sm_80 GPU."""
    library, program = tmp_path / "libtextures.so", tmp_path / "viewer"
    build_viewer(program, library, tmp_path)

    report = cuvet.run_check(program, targets="A100, driver 580")
    assert (report.outcome, report.rules) == (("fails", 209), ["no-code-for-gpu"])
    assert report.findings[0]["location"]["path"] == str(library)
    assert "kernel in first.cu: first_kernel(int*)" in report.text
    assert report.summaries[0].startswith("rebuild libtextures.so with -arch=sm_80")
    assert cuvet.run_check(program, targets="A10, driver 580").findings == []


def test_case_5_original_architectures_suggest_sm_11(tmp_path):
    """Uses a current fatbin whose headers are patched to sm_13."""
    content = bytearray((cuvet.MODULES / "cuda12.0-sass80.fatbin").read_bytes())
    content[16 + 28] = 13
    content[16 + 64 + 20] = 32  # the cubin's toolkit: 3.2
    (tmp_path / "sm13").write_bytes(content)
    library = elf.build_library(tmp_path / "libtextures.so", elf.make_fatbin_source(tmp_path / "sm13"))
    program = elf.compile_c(tmp_path / "viewer", elf.MAIN, library, "-Wl,-rpath,$ORIGIN")
    report = cuvet.run_check(program, targets="GeForce 9400M")
    assert report.findings[0]["location"]["path"] == str(library)
    assert "-arch=sm_11" in report.summaries[0]
    assert cuvet.run_check(program, targets="GTX 280").findings == []


def test_case_2_overwritten_libcuda_reports_mismatch(h200_sysroot, tmp_path):
    """The original report was for macOS. On Linux, an update that overwrites libcuda has the same effect."""
    h200_sysroot.add_module_file("580.178.04").add_toolkit("/usr/local/cuda-13.0", "13.0")
    assert h200_sysroot.run_doctor().findings == []
    before = h200_sysroot.save_snapshot(tmp_path / "before.json")

    h200_sysroot.add_libcuda("535.54.03").add_toolkit("/usr/local/cuda-12.2", "12.2").run_ldconfig()
    report = h200_sysroot.run_doctor()
    assert (report.rules, report.findings[0]["cuda_error"], report.status) == (["libcuda-mismatch"], 803, 1)
    assert report.fixes[0]["command"] == "sudo apt install libnvidia-compute-580"

    for change in [
        cuvet.run_diff(before, "--root", h200_sysroot.root),
        cuvet.run_diff(before, h200_sysroot.save_snapshot(tmp_path / "after.json")),
    ]:
        assert (change.rules, change.status) == (["libcuda-mismatch"], 1)
        explains = {entry["name"]: entry["explains"] for entry in change.document["changes"]}
        assert explains["libcuda, 64-bit"] == ["libcuda-mismatch"]
        assert explains["toolkit /usr/local/cuda-12.2"] == []
