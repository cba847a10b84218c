"""Compares cuvet's verdicts with program runs on a real GPU, and with the record of those runs without a GPU."""

import csv
import ctypes
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import cuvet
from gpu_cases import CASES
from sysroot import COMPAT_NOTE_580, Sysroot

RECORD = cuvet.SOURCE / "tests/data/gpu_record.csv"
COLUMNS = ["program", "libraries", "variables", "gpu", "driver", "verdict", "cuda_error"]


@pytest.fixture(scope="module")
def recorded_rows():
    """Collects the observed outcomes, and writes them to the file that CUVET_RECORD names."""
    rows = []
    yield rows
    if path := os.environ.get("CUVET_RECORD"):
        with open(path, "w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([COLUMNS, *rows])


@pytest.mark.gpu
@pytest.mark.skipif(not Path("/proc/driver/nvidia/version").exists(), reason="this machine has no NVIDIA GPU")
@pytest.mark.parametrize("case", CASES, ids=str)
def test_check_verdict_matches_real_gpu(case, compiled_programs, recorded_rows):
    report = cuvet.run_check(compiled_programs.get_program(case.program), env=case.get_environment(compiled_programs))
    observed = case.run_program(compiled_programs)
    recorded_rows.append([*case, *report.result["target"].split(", driver "), *observed])
    assert report.outcome == observed, report


def load_gpu_record():
    with RECORD.open(newline="") as file:
        return {(row["program"], row["libraries"], row["variables"]): row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def recorded_sysroot(tmp_path_factory, compiled_programs):
    """The installed libcuda is not distributed separately from its driver, so it is the only mock."""
    ((gpu, driver),) = {(row["gpu"], row["driver"]) for row in load_gpu_record().values()}
    assert driver.startswith("580.")
    compiled_programs.build_available(case.program for case in CASES)
    return Sysroot(tmp_path_factory.mktemp("recorded")).add_gpu(gpu, 0x2335).install_driver(driver, COMPAT_NOTE_580)


def copy_into_sysroot(path, sysroot):
    if path.is_dir():
        for entry in path.iterdir():
            copy_into_sysroot(entry, sysroot)
    elif not os.path.lexists(sysroot / path):
        (sysroot / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, sysroot / path, follow_symlinks=False)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_check_verdict_matches_gpu_record(case, compiled_programs, recorded_sysroot):
    program = compiled_programs.get_program(case.program)
    environment = case.get_environment(compiled_programs)
    for path in [
        *program.parent.glob(f"{program.name}*"),
        *map(compiled_programs.get_library_directory, case.libraries.split()),
    ]:
        copy_into_sysroot(path, recorded_sysroot)

    report = recorded_sysroot.run_check(program, **environment)
    row = load_gpu_record()[case]
    assert report.outcome == (row["verdict"], int(row["cuda_error"]) if row["cuda_error"] else None), report
    assert report.status == (0 if row["verdict"] == "runs" else 1)
    assert (report.rules == []) == (row["verdict"] == "runs")
    assert all(finding["fixes"] for finding in report.findings if finding["severity"] == "error"), report


@pytest.mark.gpu
@pytest.mark.skipif(not Path("/proc/driver/nvidia/version").exists(), reason="this machine has no NVIDIA GPU")
def test_doctor_facts_match_nvidia_smi_and_driver(tmp_path):
    report = cuvet.run_doctor(env=os.environ)
    assert (report.rules, report.result["verdict"]) == ([], "runs"), report
    facts = report.result["facts"]

    query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    name, capability, driver = subprocess.check_output(query, text=True).splitlines()[0].split(", ")
    assert f"{name} (sm_{capability.replace('.', '')})" in facts["GPUs"]
    assert facts["kernel module"].startswith(driver)

    version = ctypes.c_int()
    assert ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version)) == 0
    assert f"(CUDA {version.value // 1000}.{version.value % 1000 // 10})" in facts["kernel module"]
    loaded = Path(facts["libcuda, 64-bit"].split(" (")[0]).resolve()
    assert str(loaded) in Path("/proc/self/maps").read_text()

    assert cuvet.run_command("snapshot", "-o", tmp_path / "here.json", env=os.environ).returncode == 0
    assert cuvet.run_doctor(targets=tmp_path / "here.json").result["facts"] == facts
