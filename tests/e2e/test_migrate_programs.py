"""Migrated programs build with the real nvcc, and produce their original results on a real GPU."""

import subprocess
from pathlib import Path

import pytest

import toolkits
from host_tools import require_tool
from migration import DATA, SourceTree
from toolkits import Capability

SUPPORT_CASES = ["case2", "case3", "case4", "case5"]
# The optional toolkit headers that each migrated program includes.
HEADERS = {
    "case2": ["cuda.h"],
    "case4": ["cuda.h"],
    "calls.cu": ["cuda.h"],
    "libraries.cu": ["thrust/version.h", "cub/version.cuh"],
}
requires_gpu = pytest.mark.skipif(
    not Path("/proc/driver/nvidia/version").exists(), reason="this machine has no NVIDIA GPU"
)


@pytest.fixture
def tree(tmp_path):
    return SourceTree(tmp_path)


def migrate_and_build(tree, name, *flags):
    toolkit = toolkits.require_default_toolkit()
    makefile = DATA / name / "Makefile"
    links_driver = "-lcuda" in (makefile.read_text() if makefile.exists() else flags)
    nvcc = toolkit.require_nvcc(
        Capability.LINK, *[Capability.LINK_DRIVER] * links_driver, headers=HEADERS.get(name, [])
    )
    report = tree.copy(name).migrate(to=toolkit.version)
    assert report.status == 0, report
    command = (
        [require_tool("make")] if makefile.exists() else [nvcc, "-w", "-arch=sm_75", name, "-o", "program", *flags]
    )
    subprocess.run(command, cwd=tree.directory, check=True)
    return report


def run_program(tree):
    return subprocess.run(["./program"], cwd=tree.directory, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("case", SUPPORT_CASES)
def test_migrate_support_case_builds(tree, case):
    assert migrate_and_build(tree, case).rules == (["unchecked-output"] if case == "case2" else [])
    assert (tree.directory / "program").exists()


def test_migrate_thrust_and_cub_shims_pass_self_test(tree):
    migrate_and_build(tree, "libraries.cu")
    assert run_program(tree).stdout == "passed\n"


def test_migrate_sample_helper_shims_pass_self_test(tree):
    migrate_and_build(tree, "helpers.cu")
    process = run_program(tree)
    assert (process.stdout, process.returncode) == ("passed\n", 1)
    assert "invalid argument" in process.stderr


@pytest.mark.parametrize("version", ["12.0", "13.0"])
def test_migrate_output_compiles_with_new_and_old_toolkit(tmp_path, version):
    nvcc = toolkits.require_nvcc(version, headers=HEADERS["calls.cu"])
    tree = SourceTree(tmp_path).copy("calls.cu").copy("textures.cu")
    c_source = "#include <cuda_runtime.h>\n"
    c_source += "int f(struct cudaDeviceProp* p) { return cudaMemPrefetchAsync(p, 1, 0, 0) + p->clockRate; }"
    tree.write({"plain.c": c_source}).migrate()
    subprocess.run([nvcc, "-arch=sm_75", "-c", "calls.cu", "textures.cu", "plain.c"], cwd=tmp_path, check=True)


def test_migrate_verify_classifies_errors_without_writing(tree):
    toolkits.require_default_toolkit().require_nvcc()
    sources = {
        "inc/good.h": "texture<int> t;",
        "good.cu": "#include <good.h>\n__global__ void k(int* p) { *p = tex1Dfetch(t, 0); }",
        "cuda.cu": "texture<int> t;\nvoid f() { cudaNoSuchCall(); }",
        "other.cu": "#include <absent.h>",
        "$(touch run).cu": "",
    }
    before = tree.write(sources).read_files()
    report = tree.run_json("--verify", to=toolkits.require_default_toolkit().version)
    findings = [(finding["rule"], *finding["location"].values()) for finding in report.findings]
    assert findings == [
        ("cuda-error-remains", "cuda.cu", 2),
        ("unrelated-error", "$(touch run).cu", None),
        ("unrelated-error", "other.cu", 1),
    ]
    assert (report.document["verification"]["compiled"], report.status, tree.read_files()) == (1, 1, before)


def test_migrate_without_to_option_uses_active_toolkit(tree):
    toolkit = toolkits.require_default_toolkit()
    toolkit.require_nvcc()  # cuvet does not count an nvcc without headers as a toolkit.
    assert f"CUDA {toolkit.version}: nothing to change" in tree.write({"a.cu": ""}).run_command(".").stderr


@pytest.mark.gpu
@requires_gpu
@pytest.mark.parametrize("name", [*SUPPORT_CASES, "calls.cu"])
def test_migrate_output_passes_self_test_on_gpu(tree, name):
    migrate_and_build(tree, name, "-lcuda")
    process = run_program(tree)
    assert process.stdout.endswith("passed\n"), process


@pytest.mark.gpu
@requires_gpu
def test_migrate_texture_shim_matches_recorded_values(tree):
    migrate_and_build(tree, "textures.cu")
    assert run_program(tree).stdout.splitlines() == (DATA / "textures.txt").read_text().splitlines()
