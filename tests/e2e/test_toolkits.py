"""NVIDIA's libraries: no false positives, and the same fatbin entries as cuobjdump lists."""

import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import cuvet
import elf
import toolkits


def list_libraries(version, *required_names):
    """Skips unless the default toolkit, for `version` "installed", has the shared libraries `required_names`."""
    if version == "installed":
        toolkit = toolkits.require_default_toolkit()
        if not toolkit.version.startswith("13."):
            pytest.skip(f"the nvcc on PATH is from CUDA {toolkit.version}, not CUDA 13")
        for name in required_names:
            toolkit.require_library(f"lib{name}.so.*")
        directory = toolkit.require_runtime().parent
    else:
        directory = toolkits.require_fetched(f"cuda-{version}") / "lib"
    files = {path.stat().st_ino: path for path in sorted(directory.rglob("lib*")) if path.is_file()}
    return [path for path in files.values() if re.search(r"\.(a|so(\.\d+)*)$", path.name)]


@pytest.mark.parametrize("target", ["T4", "H200", "RTX 5090", "H200, driver 580.178.04"])
def test_check_default_toolkit_libraries_run(target):
    report = cuvet.run_check(*list_libraries("installed", "cublas"), targets=target)
    assert {result["verdict"] for result in report.results} == {"runs", "no-cuda"}
    assert (report.rules, report.status) == ([], 0)


@pytest.mark.parametrize("version", ["9.2", "10.2", "11.8"])
def test_check_old_toolkit_libraries_are_parsed(version):
    libraries = list_libraries(version)
    assert cuvet.run_check(*libraries, targets=["V100", "GTX 1080"]).rules == []
    report = cuvet.run_inspect("--kernels", *(path for path in libraries if "curand" in path.name))
    assert (report.result["runtime"], report.result["toolkit"]) == (version, version)
    assert any("gen_sequenced" in kernel for module in report.result["modules"] for kernel in module["kernels"])


def test_check_curand_10_2_on_hopper_runs_from_ptx():
    report = cuvet.run_check(toolkits.require_fetched("cuda-10.2") / "lib/libcurand.so.10", targets="H200, driver 580")
    assert (report.outcome, report.notes) == (("runs", None), ["runs-from-ptx"])


def test_inspect_arm_runtime_reports_version():
    (runtime,) = toolkits.require_fetched("arm-runtime").rglob("libcudart.so.12")
    result = cuvet.run_inspect(runtime).result
    assert (result["machine"], result["runtime"]) == ("64-bit Arm", "12.6")


def test_check_nvrtc_without_builtins_reports_missing_library(h200_sysroot):
    nvrtc = (toolkits.require_fetched("cuda-11.8") / "lib/libnvrtc.so.11.2").read_bytes()
    (h200_sysroot / "/usr/lib/libnvrtc.so.11.2").write_bytes(nvrtc)
    assert "libnvrtc-builtins.so.11.8 is not found" in h200_sysroot.run_check("/usr/lib/libnvrtc.so.11.2").text


def count_cuobjdump_entries(tool, path):
    """Returns the fatbin entry count by kind and architecture, or None if cuobjdump fails."""
    process = subprocess.run([tool, "-all", "-lelf", "-lptx", path], capture_output=True, text=True)
    if "does not contain device code" in process.stderr:
        return Counter()
    if process.returncode:
        return None
    images = re.findall(r"^(ELF|PTX) file +\d+: .*\.sm_(\d+)(a?)f?\.\w+$", process.stdout, re.M)
    # cuobjdump misreads a legacy flag in some cuBLAS cubins as a suffix, and lists the nonexistent sm_50a.
    return Counter((kind, number + suffix * (int(number) >= 90)) for kind, number, suffix in images)


def count_cuvet_entries(result):
    listing = Counter()
    for row in result["architectures"]:
        if kind := {"cubin": "ELF", "ptx": "PTX"}.get(row["kind"]):
            # cuobjdump does not show the suffix f.
            listing[kind, row["arch"].split("_")[1].rstrip("f")] += row["images"]
    return listing


@pytest.mark.parametrize(
    ("version", "tool"), [("installed", "13.0"), ("11.8", "12.1"), ("10.2", "12.1"), ("9.2", "12.1")]
)
def test_inspect_toolkit_libraries_match_cuobjdump(version, tool):
    cuobjdump = toolkits.require_fetched(f"cuobjdump-{tool}") / "bin/cuobjdump"
    libraries = list_libraries(version, "cublas", "cufft", "curand", "cusolver", "cusparse")
    with ThreadPoolExecutor(2) as pool:
        listings = list(pool.map(lambda path: count_cuobjdump_entries(cuobjdump, path), libraries))
    assert sum(bool(listing) for listing in listings) >= 5
    for expected, result in zip(listings, cuvet.run_inspect(*libraries).results, strict=True):
        assert expected in (None, count_cuvet_entries(result)), result["path"]


def test_inspect_version_pattern_inside_other_instruction_is_ignored(tmp_path):
    """These two addresses hold the bytes of `movl $14010, (%rdi)`, as two in the library of warp-lang 1.20 do."""
    static_runtime = toolkits.require_toolkit("13.0").require_library("libcudart_static.a")
    instructions = ".byte 0x48, 0x8d, 0x05, 0x0a, 0xd9, 0xc7, 0x07, 0xba, 0x36, 0, 0, 0; .fill 16, 1, 0x90;"
    last = elf.compile_c(tmp_path / "last.o", f'__asm__(".text; {instructions * 2}");', "-c")
    source = "int cudaMalloc(); int main(void) { return cudaMalloc(0, 0); }"
    program = elf.compile_c(tmp_path / "program", source, static_runtime, last, "-lstdc++")
    assert cuvet.run_inspect(program).result["runtime"] == "13.0"
