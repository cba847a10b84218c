"""Verdicts on device code, for targets given with --target."""

import struct
import subprocess

import pytest

import elf
import toolkits
from compiled_programs import SOURCES
from cuvet import MODULES, run_check, run_inspect
from host_tools import require_gcc_flag

SM90 = "cuda12.0-sass90.fatbin"
SM80 = "cuda12.0-sass80.fatbin"


def build_program(tmp_path, *modules, flags=()):
    return elf.compile_c(tmp_path / "solver", elf.make_fatbin_source(*modules) + elf.MAIN, *flags)


def test_check_ptx_too_new_lists_rebuild_before_driver_upgrade(example_fatbin):
    report = run_check(example_fatbin, targets="H200, driver 580.178.04")
    assert (report.outcome, report.rules, report.status) == (("fails", 222), ["ptx-too-new"], 1)
    assert report.result["min_driver"] == "595"
    assert "-arch=sm_90" in report.summaries[0]
    assert report.summaries[1] == "install driver 595 or newer"
    assert {fix["basis"] for fix in report.fixes} == {"modelled"}


def test_check_ptx_jit_is_note(example_fatbin):
    report = run_check(example_fatbin, targets="H200, driver 595")
    assert (report.outcome, report.rules, report.notes, report.status) == (("runs", None), [], ["runs-from-ptx"], 0)


def test_check_rebuild_fix_preserves_other_targets():
    report = run_check(MODULES / SM80, targets=["H100", "A100"])
    assert [result["verdict"] for result in report.results] == ["fails", "runs"]
    (summary,) = report.summaries
    assert "-gencode arch=compute_90,code=sm_90 added" in summary


def test_check_rebuild_fix_names_toolkit_that_supports_gpu():
    assert "CUDA 12.8 or newer and -arch=sm_120" in run_check(MODULES / SM90, targets="RTX 5090").summaries[0]
    assert (
        "CUDA 12.9 or older and -arch=sm_61"
        in run_check(MODULES / "cuda13.0-sass90.fatbin", targets="GTX 1080").summaries[0]
    )


def test_check_fix_excludes_driver_without_gpu_support(tmp_path):
    ptx = tmp_path / "kernel.ptx"
    ptx.write_text((MODULES / "isa9.1-80.ptx").read_text().replace("sm_80", "sm_61"))
    report = run_check(ptx, targets="GTX 1080, driver 580")
    assert report.outcome == ("fails", 222)
    assert report.result["min_driver"] is None
    assert not any("install driver" in summary for summary in report.summaries)


def test_check_zstd_fatbin_requires_driver_550(compiled_programs):
    old = run_check(compiled_programs.get_program("12.9-zstd"), targets="H100, driver 535")
    assert (old.outcome, old.rules, old.result["min_driver"]) == (("fails", 200), ["zstd-needs-newer-driver"], "550")
    assert "--compress-mode=speed" in old.summaries[0]
    assert run_check(compiled_programs.get_program("12.9-zstd"), targets="H100, driver 550").outcome == ("runs", None)


def test_check_zstd_ptx_with_compatible_sass_runs():
    assert run_check(MODULES / "cuda13.0-sass90_size.fatbin", targets="H100, driver 535").rules == [
        "zstd-needs-newer-driver"
    ]
    assert run_check(MODULES / "mix-sass90a-newptx90.fatbin", targets="H100, driver 535").outcome == ("runs", None)


def test_check_cubin_from_newer_cuda_major_fails():
    report = run_check(MODULES / "cuda13.2-90.cubin", targets="H100, driver 570")
    assert (report.outcome, report.rules) == (("fails", 200), ["cubin-too-new"])


@pytest.mark.parametrize(
    ("variable", "module", "rule"),
    [("CUDA_FORCE_PTX_JIT", SM90, "jit-forced"), ("CUDA_DISABLE_PTX_JIT", "cuda12.0-ptx90.fatbin", "jit-disabled")],
)
def test_check_jit_variable_is_reported_as_cause(variable, module, rule):
    report = run_check(MODULES / module, targets="H100", variables={variable: "1"})
    assert report.rules == [rule]
    assert report.fixes[0]["command"] == f"unset {variable}"


def test_check_with_target_ignores_host_environment():
    environment = {"CUDA_FORCE_PTX_JIT": "1", "CUDA_VISIBLE_DEVICES": ""}
    assert run_check(MODULES / SM90, targets="H100", env=environment).outcome == ("runs", None)


def test_check_jetson_with_sm_80_sass_fails():
    report = run_check(MODULES / SM80, targets="Jetson AGX Orin, cuda 12.6")
    assert report.outcome == ("fails", 209)
    assert "Jetson" in report.text
    assert run_check(MODULES / SM80, targets="Jetson AGX Orin").result["min_driver"] == "595"


@pytest.mark.parametrize(("target", "fix"), [("GTX 1080, driver 590", "580"), ("RTX 5090, driver 550", "570")])
def test_check_driver_without_gpu_support_fails(target, fix):
    report = run_check(MODULES / "cuda12.0-ptx50.fatbin", targets=target)
    assert (report.outcome, report.rules) == (("fails", 100), ["driver-lacks-gpu"])
    assert report.summaries[0].startswith(f"install driver {fix}")


@pytest.mark.parametrize("flags", [(), ("-s",), ("-no-pie",), ("-static",), ("-m32",)])
def test_check_partial_verdict_lists_kernels(tmp_path, flags):
    for flag in {"-m32", "-static"}.intersection(flags):
        require_gcc_flag(flag)
    report = run_check(build_program(tmp_path, "cuda12.0-sass61.fatbin", SM80, flags=flags), targets="A100")
    assert (report.outcome, report.rules, report.status) == (("partial", 209), ["no-code-for-gpu"], 1)
    assert "report_arch" in report.text


def test_check_partial_verdict_names_source_file(compiled_programs):
    text = run_check(compiled_programs.get_program("13.0-gap"), targets="H100").text
    assert "kernel in second.cu: second_kernel(int*)" in text
    assert "first" not in text


def test_check_architecture_specific_module_with_compatible_module_is_note(tmp_path):
    report = run_check(build_program(tmp_path, SM80, "cuda12.0-arch90a.fatbin"), targets="A100")
    assert (report.outcome, report.notes) == (("runs", None), ["specialised-kernels"])
    assert run_check(build_program(tmp_path, "cuda12.0-arch90a.fatbin"), targets="A100").outcome == ("fails", 209)


def test_check_dispatching_library_requires_one_compatible_module(tmp_path):
    nccl = elf.build_library(tmp_path / "libnccl.so.2", elf.make_fatbin_source(SM80, SM90))
    assert run_check(nccl, targets="H100").findings == []
    assert run_check(nccl, targets="T4").outcome == ("fails", 209)


def test_check_static_library_modules_are_exempt_but_program_modules_are_not(tmp_path):
    compressed = bytearray((MODULES / "cuda12.0-sass90_compressall.fatbin").read_bytes())
    compressed[16 + 28] = 70
    (tmp_path / "sm70").write_bytes(compressed)
    library = elf.make_fatbin_source("cuda12.0-sass90_compressall.fatbin", tmp_path / "sm70")

    def get_outcome(program_module, marker):
        program_object = elf.compile_c(tmp_path / "own.o", elf.make_fatbin_source(program_module), "-c")
        solver = elf.compile_c(tmp_path / "solver", f'{library} char* name = "{marker}"; {elf.MAIN}', program_object)
        return run_check(solver, targets="H100").outcome

    assert get_outcome(SM90, "CUBLAS_LOGINFO_DBG") == ("runs", None)
    assert get_outcome(SM80, "CUBLAS_LOGINFO_DBG") == ("fails", 209)
    assert get_outcome(SM90, "MY_OWN") == ("partial", 209)

    # cuBLAS 12.6 leaves five modules uncompressed.
    (tmp_path / "plain").write_bytes((MODULES / SM80).read_bytes().replace(b"report_arch", b"cublas_arch"))
    assert get_outcome(tmp_path / "plain", "CUBLAS_LOGINFO_DBG") == ("runs", None)


def test_check_old_library_with_partial_ptx_is_unknown(tmp_path):
    cublas = elf.build_library(tmp_path / "libcublas.so.11", elf.make_fatbin_source(SM80, "cuda12.0-ptx90.fatbin"))
    report = run_check(cublas, targets="RTX 5090")
    assert (report.outcome, report.rules, report.status) == (("unknown", None), ["library-predates-gpu"], 2)


def test_check_library_release_without_gpu_support_fails(tmp_path):
    def build_cudnn(version):
        code = elf.make_fatbin_source("cuda12.0-sass61.fatbin")
        return elf.build_library(tmp_path / f"libcudnn.so.{version}", code, soname="libcudnn.so.9")

    assert run_check(build_cudnn("9.11.0"), targets="GTX 1080").rules == ["library-drops-gpu"]
    assert run_check(build_cudnn("9.10.2"), targets="GTX 1080").outcome == ("runs", None)


def test_check_required_library_is_evaluated_by_soname(tmp_path):
    solver = elf.compile_c(tmp_path / "solver", elf.MAIN, elf.build_library(tmp_path / "elsewhere/libcublas.so.13"))
    report = run_check(solver, targets=["T4", "T4, driver 570", "V100"])
    assert [(result["verdict"], result["cuda_error"]) for result in report.results] == [
        ("runs", None),
        ("fails", 35),
        ("fails", 209),
    ]
    assert "libcublas.so.13" in report.results[0]["required_libraries"]
    assert any("libcublas.so.13" in assumption for assumption in report.results[0]["assumptions"])


@pytest.mark.parametrize("name", ["12.0-stripped", "12.9-sm90", "13.0-stripped_sass80", "13.2-stripped"])
def test_inspect_static_runtime_reports_version(compiled_programs, name):
    assert run_inspect(compiled_programs.get_program(name)).result["runtime"] == name.split("-")[0]


def test_inspect_static_runtime_in_mold_section_reports_version(compiled_programs, tmp_path):
    program = tmp_path / "solver"
    rename = ["--rename-section", ".rodata=.rodata.str"]
    subprocess.run(["objcopy", *rename, compiled_programs.get_program("13.2-stripped"), program], check=True)
    assert run_inspect(program).result["runtime"] == "13.2"


def test_check_static_runtime_sets_minimum_driver(compiled_programs):
    report = run_check(compiled_programs.get_program("13.2-stripped"), targets="H100, driver 575")
    assert (report.outcome, report.rules, report.result["min_driver"]) == (("fails", 35), ["runtime-too-new"], "580")
    assert report.summaries == ["install driver 580 or newer", "rebuild with CUDA 12.9"]
    assert run_check(compiled_programs.get_program("13.2-stripped"), targets="H100, driver 580").notes == [
        "minor-version-compatibility"
    ]


def test_check_elf_without_section_headers_is_parsed(compiled_programs, tmp_path):
    content = bytearray(compiled_programs.get_program("13.0-gap").read_bytes())
    content[40:48] = bytes(8)
    content[60:64] = bytes(4)
    (tmp_path / "bare").write_bytes(content)
    assert run_check(tmp_path / "bare", targets="H100").outcome == ("partial", 209)
    assert run_inspect(tmp_path / "bare").result["runtime"] == "13.0"


def test_check_objects_and_archives_are_evaluated(tmp_path):
    for name, module in {"fits.o": SM90, "forgotten.o": SM80}.items():
        elf.compile_c(tmp_path / name, elf.make_fatbin_source(module), "-c")
    subprocess.run("echo x > odd && ar rc libboth.a odd fits.o forgotten.o", shell=True, cwd=tmp_path, check=True)
    report = run_check("fits.o", "forgotten.o", "libboth.a", targets="H100", cwd=tmp_path)
    assert [result["verdict"] for result in report.results] == ["runs", "fails", "partial"]
    assert "kernel in forgotten.o: report_arch" in report.findings[1]["evidence"]
    assert run_check(tmp_path / "fits.o", targets="H100, driver 520").rules == ["runtime-too-new"]


@pytest.mark.parametrize(
    ("flags", "source", "verdict"),
    [
        ("-arch=sm_80", "caller.cu", "runs"),
        ("-gencode arch=compute_80,code=sm_80", "callee.cu", "fails"),
        ("-gencode arch=compute_80,code=lto_80", "caller.cu", "unknown"),
    ],
)
def test_check_relocatable_object_has_expected_verdict(tmp_path, flags, source, verdict):
    nvcc = toolkits.require_nvcc("13.0")
    subprocess.run([nvcc, "-dc", *flags.split(), SOURCES / source, "-o", tmp_path / "part.o"], check=True)
    assert run_check(tmp_path / "part.o", targets="H100").result["verdict"] == verdict


@pytest.mark.parametrize("magic", [0x1EE55A01, 0x12345678])
def test_check_unknown_fatbin_magic_is_unknown(tmp_path, magic):
    (tmp_path / "old").write_bytes(struct.pack("<I", magic) + b"\1" * 60)
    report = run_check(build_program(tmp_path, tmp_path / "old"), targets="H100")
    assert (report.outcome, report.rules, report.status) == (("unknown", None), ["unreadable-device-code"], 2)


def test_check_unknown_entry_kind_without_compatible_entry_is_reported(tmp_path):
    content = bytearray((MODULES / "cuda12.0-sass80_ptx80.fatbin").read_bytes())
    assert content[16] == 2
    content[16] = 0x40
    (tmp_path / "both.fatbin").write_bytes(content)
    assert run_check(tmp_path / "both.fatbin", targets="A100").outcome == ("runs", None)
    content = bytearray((MODULES / SM80).read_bytes())
    content[16] = 0x40
    (tmp_path / "only.fatbin").write_bytes(content)
    assert run_check(tmp_path / "only.fatbin", targets="A100").rules == ["unreadable-device-code"]


def test_check_ptx_with_bom_and_crlf_is_parsed(tmp_path):
    text = (MODULES / "cuda12.0-90a.ptx").read_text()
    (tmp_path / "kernel.txt").write_bytes(b"\xef\xbb\xbf/* mine */\r\n" + text.replace("\n", " \r\n").encode())
    assert run_check(tmp_path / "kernel.txt", targets="H100").outcome == ("runs", None)
    assert run_check(tmp_path / "kernel.txt", targets="B200").outcome == ("fails", 218)


@pytest.mark.parametrize(
    ("name", "arch", "toolkit"),
    [("cuda12.0-90a.cubin", "sm_90a", "12.0"), ("cuda12.9-100.cubin", "sm_100", "12.9")],
)
def test_inspect_cubin_reports_architecture_and_toolkit(name, arch, toolkit):
    result = run_inspect(MODULES / name).result
    assert (result["architectures"][0]["arch"], result["toolkit"]) == (arch, toolkit)


@pytest.mark.parametrize("version", ["12.9", "13.0", "13.2"])
@pytest.mark.parametrize(("arch", "on_b300"), [("sm_100a", "fails"), ("sm_100f", "runs"), ("sm_100", "runs")])
def test_check_cubin_architecture_suffix_determines_verdict(tmp_path, version, arch, on_b300):
    nvcc = toolkits.require_nvcc(version)
    subprocess.run([nvcc, "-cubin", f"-arch={arch}", SOURCES / "first.cu", "-o", tmp_path / "k"], check=True)
    assert run_check(tmp_path / "k", targets="B300").result["verdict"] == on_b300
