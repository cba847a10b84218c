"""PE and Mach-O files built with clang and lld. A test whose docstring is a URL reproduces that failure report."""

import struct
import subprocess

import pytest

import cuvet
from cuvet import MODULES, run_check, run_inspect
from host_tools import require_llvm_tool
from packages import SM90_FATBIN, SitePackages


def compile_object(target, path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    output = path.with_suffix(".obj")
    subprocess.run(
        [require_llvm_tool("clang"), f"--target={target}", "-w", "-c", "-xc", "-", "-o", output],
        input=source,
        text=True,
        check=True,
    )
    return output


def make_fatbin_section(section, module):
    return f'__asm__(".section {section}\\n.balign 8\\n.incbin \\"{MODULES / module}\\"\\n.text");' if module else ""


def build_pe(path, imports=(), module=None, strings=(), bits=64):
    """Builds a PE file. The DLLs in `imports` need not exist."""
    source = make_fatbin_section('.nv_fatb,\\"dr\\"', module) + "".join(
        f"void f{i}(void);" for i in range(len(imports))
    )
    source += "".join(f'const char s{i}[] = "\\0{text}";' for i, text in enumerate(strings))
    source += "void start(void) {" + "".join(f"f{i}();" for i in range(len(imports))) + "}"
    inputs = [compile_object(f"{'x86_64' if bits == 64 else 'i686'}-pc-windows-msvc", path, source)]
    for i, name in enumerate(imports):
        definition = path.with_suffix(".def")
        definition.write_text(f"LIBRARY {name}\nEXPORTS\nf{i}\n")
        inputs.append(path.with_suffix(f".{i}.lib"))
        subprocess.run(
            [
                require_llvm_tool("llvm-dlltool"),
                "-m",
                "i386:x86-64" if bits == 64 else "i386",
                "-d",
                definition,
                "-l",
                inputs[-1],
            ],
            check=True,
        )
    kind = ["/subsystem:console", "/entry:start"] if path.suffix == ".exe" else ["/dll", "/noentry"]
    subprocess.run(
        [require_llvm_tool("lld-link"), *kind, "/nodefaultlib", "/opt:noref", "/safeseh:no", f"/out:{path}", *inputs],
        check=True,
    )
    for file in inputs:
        file.unlink()
    return path


def test_pe_device_code_and_imports_are_evaluated(tmp_path):
    program = build_pe(tmp_path / "solver.exe", ["KERNEL32.dll", "cudart64_12.dll", "cublasLt64_12.dll"], SM90_FATBIN)
    report = run_check(program, targets=["H100", "T4", "H100, driver 520"])
    assert [result["cuda_error"] for result in report.results] == [None, 209, 35]
    assert report.results[0]["required_libraries"] == ["cudart64_12.dll", "cublaslt64_12.dll"]
    listing = run_inspect(program).result
    assert (listing["kind"], listing["machine"], listing["architectures"][0]["arch"]) == (
        "program",
        "x86-64 Windows",
        "sm_90",
    )


def test_pe_static_runtime_version_is_inferred_from_device_code(tmp_path):
    program = build_pe(tmp_path / "solver.exe", ["KERNEL32.dll"], "cuda13.0-sass90.fatbin")
    assert run_check(program, targets="H100, driver 570").rules == ["runtime-too-new"]


def test_pe_without_cuda_is_no_cuda(tmp_path):
    assert run_check(build_pe(tmp_path / "plain.exe", ["KERNEL32.dll"]), targets="H100").outcome == ("no-cuda", None)


def test_pe_sibling_dll_is_matched_case_insensitively(tmp_path):
    build_pe(tmp_path / "Kernels.DLL", ["nvcuda.dll"], SM90_FATBIN)
    report = run_check(build_pe(tmp_path / "solver.exe", ["KERNELS.dll"]), targets="T4", variables={"PATH": ""})
    assert (report.rules, report.findings[0]["location"]["path"]) == (
        ["no-code-for-gpu"],
        str(tmp_path / "Kernels.DLL"),
    )


def test_pe_dll_for_other_cuda_major_is_missing(tmp_path):
    """github.com/microsoft/onnxruntime/issues/21849"""
    provider = build_pe(tmp_path / "c/onnxruntime/lib/onnxruntime_providers_cuda.dll", ["cublas64_11.dll"], SM90_FATBIN)
    build_pe(tmp_path / "c/CUDA/v12.6/bin/cublas64_12.dll")
    report = run_check(
        "--root",
        tmp_path,
        "/" + str(provider.relative_to(tmp_path)),
        targets="H100",
        variables={"PATH": r"C:\cuda\V12.6\bin;C:\Windows"},
    )
    assert (report.rules, report.summaries) == (
        ["library-missing"],
        ["install cublas64_11.dll (cuBLAS) from CUDA 11; other major versions are incompatible"],
    )


def test_pe_cuda_13_dll_in_x64_directory_suggests_path(tmp_path):
    """github.com/SystemPanic/flashinfer-windows/issues/4"""
    build_pe(tmp_path / "mnt/d/cuda/v13.0/bin/x64/cudart64_13.dll")
    build_pe(tmp_path / "app/solver.exe", ["cudart64_13.dll"])
    report = run_check(
        "--root", tmp_path, "/app/solver.exe", targets="H100", variables={"PATH": r'"D:\cuda\v13.0\bin"'}
    )
    assert (report.rules, report.summaries) == (
        ["library-missing"],
        ["add /mnt/d/cuda/v13.0/bin/x64, which contains it, to PATH"],
    )


def test_pe_transitive_cudnn_dependency_is_checked(tmp_path):
    """github.com/Softcatala/whisper-ctranslate2/issues/41"""
    build_pe(tmp_path / "cudnn/cudnn64_8.dll", strings=["cudnn_cnn_infer64_8.dll"])
    build_pe(tmp_path / "cudnn/cudnn_cnn_infer64_8.dll", ["zlibwapi.dll"])
    program = build_pe(tmp_path / "app/whisper.exe", ["cudnn64_8.dll"])

    def check_program():
        return run_check(program, targets="T4", variables={"PATH": tmp_path / "cudnn"})

    assert check_program().rules == ["library-missing"] and "zlibwapi.dll is not found" in check_program().text
    build_pe(tmp_path / "cudnn/zlibwapi.dll", bits=32)
    assert "is for 32-bit x86 Windows, but the program is for x86-64 Windows" in check_program().text
    build_pe(tmp_path / "cudnn/zlibwapi.dll")
    assert check_program().status == 0


def test_windows_wheel_resolves_bundled_dlls(tmp_path):
    site = SitePackages(tmp_path / "content")
    files = [
        build_pe(site / "solver/_C.cp311-win_amd64.pyd", ["python311.dll", "kernels.dll"]),
        build_pe(site / "solver.libs/kernels.dll", ["cudart64_12.dll"], SM90_FATBIN),
    ]
    wheel = site.write_metadata("solver", "1.0", files, ["nvidia-cuda-runtime-cu12"]).write_wheel(tmp_path / "a.whl")
    report = run_check(wheel, targets=["H100", "T4"])
    assert [(result["verdict"], result["required_libraries"]) for result in report.results] == [
        ("runs", []),
        ("fails", []),
    ]


def test_windows_cpu_only_torch_is_reported(tmp_path):
    """github.com/xxyzz/WordDumb/issues/91"""
    site = SitePackages(tmp_path / "Lib/site-packages")
    site.write_metadata(
        "torch",
        "2.7.0",
        [build_pe(site / "torch/lib/torch_cpu.dll"), site.write("torch/version.py", "cuda = None\r\n")],
    )
    assert run_check(build_pe(tmp_path / "python.exe"), targets="RTX 4090").rules == ["cpu-only-torch"]


def build_mach_o(path):
    source = make_fatbin_section("__NV_CUDA,__nv_fatbin", "cuda12.0-sass61.fatbin") + "int main(void) { return 0; }"
    inputs = compile_object("x86_64-apple-macos10.13", path, source)
    flags = ["-arch", "x86_64", "-platform_version", "macos", "10.13", "10.13"]
    subprocess.run([require_llvm_tool("ld64.lld"), *flags, inputs, "-o", path], check=True)
    return path


@pytest.fixture
def mach_o(tmp_path):
    return build_mach_o(tmp_path / "solver")


def test_mach_o_thin_and_universal_report_no_driver(mach_o):
    thin = mach_o.read_bytes()
    universal = struct.pack(">7I", 0xCAFEBABE, 1, 0x1000007, 3, 4096, len(thin), 12).ljust(4096, b"\0") + thin
    for content in [thin, universal]:
        mach_o.write_bytes(content)
        assert (run_check(mach_o).status, run_check(mach_o, targets="GTX 1080").rules) == (1, ["no-driver-for-macos"])
        assert [row["arch"] for row in run_inspect(mach_o).result["architectures"]] == ["sm_61"]


def test_pe_and_mach_o_corrupt_files_do_not_crash(mach_o, tmp_path):
    for content in [mach_o.read_bytes(), build_pe(tmp_path / "a.exe", ["cudart64_12.dll"], SM90_FATBIN).read_bytes()]:
        for size in [100, 400, len(content) // 2]:
            (tmp_path / "cut").write_bytes(content[:size])
            assert run_check(tmp_path / "cut", targets="H100").rules == ["unreadable-input"]
        for offset in range(4, 700, 7):
            (tmp_path / "bad").write_bytes(content[:offset] + b"\xff\x7f" + content[offset + 2 :])
            assert cuvet.run_command("check", "--target=H100", tmp_path / "bad").returncode in (0, 1, 2)
