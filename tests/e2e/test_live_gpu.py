"""run, probe, check --live and preflight on a real GPU of compute capability 9.0, and the replay of recorded runs."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest

import cuvet
from compiled_programs import SOURCES
from gpu_cases import CASES, DISABLE, EAGER, FORCE, Case
from live import EXAMPLE, FakeDriver, TracedRun, requires_gpu, requires_no_gpu, run_example

RECORD = cuvet.SOURCE / "tests/data/live/run_record.csv"
STATIC = Case("13.0-unchecked_calls")
SHARED = Case("13.0-unchecked_calls_shared", "runtime-13.0")

# The case, the program's argument, the expected rule, the failing call, and the calling function.
FAILURE_CASES = [
    (STATIC, "out-of-memory", "out-of-memory", "cudaMalloc", "allocate_oversized_buffer"),
    (STATIC, "free-twice", "bad-free", "cudaFree", "free_twice"),
    (STATIC, "copy-too-much", "bad-range", "cudaMemcpy", "copy_out_of_bounds"),
    (STATIC, "unrecorded-event", "bad-handle", "cudaEventElapsedTime", "time_unrecorded_events"),
    (STATIC, "capture", "bad-capture", "cudaStreamSynchronize", "synchronize_during_capture"),
    (STATIC, "fork", "forked", "cudaMalloc", "use_after_fork"),
    (STATIC, "too-wide", "bad-launch", "cudaLaunchKernel", "launch_oversized_block"),
    (STATIC, "cooperative", "bad-launch", "cudaLaunchCooperativeKernel", "launch_oversized_cooperative_grid"),
    (STATIC, "empty-grid", "bad-launch", "cudaLaunchKernel", "operator()"),
    (STATIC, "shared-memory", "bad-launch", "cudaLaunchKernel", "operator()"),
    (STATIC, "bounds", "bad-launch", "cudaLaunchKernel", "operator()"),
    (STATIC, "scribble", "bad-access", "cudaDeviceSynchronize", "main"),
    (STATIC, "misalign", "bad-access", "cudaDeviceSynchronize", "main"),
    (STATIC, "assert", "device-assert", "cudaDeviceSynchronize", "main"),
    (STATIC, "trap", "kernel-trapped", "cudaDeviceSynchronize", "main"),
    (SHARED, "device", "no-such-gpu", "cudaSetDevice", "operator()"),
    (SHARED, "direction", "bad-argument", "cudaMemcpy", "operator()"),
    (SHARED, "too-wide", "bad-launch", "cudaLaunchKernel", "launch_oversized_block"),
    (Case("13.0-unchecked_calls_optimized"), "too-wide", "bad-launch", "cudaLaunchKernel", "launch_oversized_block"),
    (Case("12.0-unchecked_calls"), "bounds", "bad-launch", "cudaLaunchKernel", "operator()"),
    (Case("13.0-unchecked_calls_sass80"), "", "no-code-for-gpu", "cudaLaunchKernel", "main"),
    (Case("12.0-unchecked_calls_sass80"), "", "no-code-for-gpu", "cudaLaunchKernel", "main"),
    (Case("12.0-old_sass80", "runtime-11.8"), "", "no-code-for-gpu", "cudaLaunchKernel", "launch_first"),
    (Case("13.2-unchecked_calls_ptx"), "", "ptx-too-new", "cudaLaunchKernel", "main"),
    (
        Case("13.0-unchecked_calls_ptx", "", f"{DISABLE}|CUDA_CACHE_DISABLE=1"),
        "",
        "jit-disabled",
        "cudaLaunchKernel",
        "main",
    ),
    (Case("13.0-unchecked_calls_sass90", "", FORCE), "", "jit-forced", "cudaLaunchKernel", "main"),
    (Case("13.0-unchecked_calls", "stub"), "", "libcuda-stub", "cudaMalloc", "main"),
    (Case("13.0-unchecked_calls", "empty-libcuda"), "", "libcuda-missing", "cudaMalloc", "main"),
    (Case("12.0-unchecked_calls", "bare-575"), "", "libcuda-mismatch", "cudaMalloc", "main"),
    (Case("13.0-unchecked_calls", "bare-575"), "", "libcuda-mismatch", "cudaMalloc", "main"),
    (Case("13.0-unchecked_calls", "", "CUDA_VISIBLE_DEVICES="), "", "gpus-hidden", "cudaMalloc", "main"),
]


def mark_gpu_test(test):
    return pytest.mark.gpu(requires_gpu(test))


@mark_gpu_test
@pytest.mark.parametrize(("case", "mode", "rule", "call", "function"), FAILURE_CASES, ids=str)
def test_run_failing_program_reports_cause_and_caller(compiled_programs, case, mode, rule, call, function):
    report = TracedRun(compiled_programs.get_program(case.program), mode, env=case.get_environment(compiled_programs))
    if directory := os.environ.get("CUVET_RECORD_RUNS"):
        with open(Path(directory) / RECORD.name, "a") as file:
            print(
                mode,
                report.first_failure["driver_call"] or "",
                report.first_failure["cuda_error"],
                rule,
                sep=",",
                file=file,
            )
    assert (report.result["status"], report.status, report.rules) == (0, 1, [rule]), report
    assert report.first_failure["call"] == call and function in report.first_failure["caller"]["function"], report
    assert report.first_failure["caller"]["line"] or "old" in case.program
    assert report.first_failure["asynchronous"] == (call == "cudaDeviceSynchronize") and report.fixes


@mark_gpu_test
@pytest.mark.parametrize("mode", ["", "back-off", "poll", "ask"])
@pytest.mark.parametrize(
    "case", [STATIC, SHARED, Case("12.0-unchecked_calls"), Case("13.0-unchecked_calls_ptx", "", EAGER)], ids=str
)
def test_run_benign_statuses_print_nothing(compiled_programs, case, mode):
    process = cuvet.run_command(
        "run", "--", compiled_programs.get_program(case.program), mode, env=case.get_environment(compiled_programs)
    )
    assert (process.returncode, process.stdout, process.stderr) == (0, "7\n", "")


@mark_gpu_test
@pytest.mark.parametrize(
    ("framework", "loading"),
    [*((name, "LAZY") for name in ["torch", "torch compile", "nccl", "jax", "cupy"]), ("torch", "EAGER")],
)
def test_run_framework_output_is_unchanged(framework, loading):
    pytest.importorskip(framework.split()[0].replace("nccl", "torch"))
    command = [sys.executable, SOURCES / "framework_workload.py", *framework.split()]
    environment = os.environ | {
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "NCCL_SOCKET_IFNAME": "lo",
        "CUDA_MODULE_LOADING": loading,
    }
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as untraced:
        report = TracedRun(*command, env=environment)
        assert (report.status, report.outcome, report.findings) == (0, ("runs", None), []), report
        assert report.stdout == untraced.communicate()[0]


@mark_gpu_test
@pytest.mark.parametrize("case", CASES, ids=str)
def test_run_and_live_check_match_program_statuses(compiled_programs, case):
    """These programs print the status of each step."""
    program, environment = compiled_programs.get_program(case.program), case.get_environment(compiled_programs)
    report = TracedRun(program, env=environment)
    error = next((status for line in report.stdout.splitlines() if (status := int(line.split()[1]))), None)
    assert report.outcome == ("fails" if error or report.result["status"] else "runs", error), report

    predicted = cuvet.run_check("--live", program, env=environment)
    assert "driver-disagrees" not in predicted.rules, predicted
    assert set(report.rules) <= set(predicted.rules), report


@mark_gpu_test
@pytest.mark.parametrize(
    ("case", "rules", "error"),
    [
        (Case(""), [], None),
        (Case("", "stub"), ["libcuda-stub"], 34),
        (Case("", "bare-575"), ["libcuda-mismatch"], 803),
        (Case("", "bare-595"), ["ptx-compiler-missing"], None),
        (Case("", "", DISABLE), ["jit-disabled"], 223),
        (Case("", "", "CUDA_VISIBLE_DEVICES="), ["gpus-hidden"], 100),
    ],
    ids=str,
)
def test_probe_real_gpu_reports_expected_rules(compiled_programs, case, rules, error):
    report = cuvet.run_json_command("probe", env=case.get_environment(compiled_programs))
    assert (report.status, report.rules) == (len(rules), rules), report
    assert error is None or report.findings[0]["cuda_error"] == error


@mark_gpu_test
def test_preflight_example_on_gpu_runs_or_reports_cause(compiled_programs, tmp_path_factory):
    assert run_example(compiled_programs, "13.0-saxpy90", tmp_path_factory.mktemp("fits")).stdout == "7\n"
    process = run_example(compiled_programs, "13.0-saxpy80", tmp_path_factory.mktemp("unfit"))
    assert process.stderr.startswith("error[no-code-for-gpu]") and "fix: rebuild libsaxpy.so" in process.stderr


@requires_no_gpu
def test_preflight_example_with_host_library_runs():
    assert subprocess.check_output([EXAMPLE]) == b"7\n"


@requires_no_gpu
def test_preflight_example_without_gpu_reports_no_gpu(compiled_programs, tmp_path):
    process = run_example(compiled_programs, "13.0-saxpy90", tmp_path)
    assert (process.returncode, process.stdout) == (1, "")
    assert process.stderr.startswith("error[no-gpu]: this program needs an NVIDIA GPU")


def test_run_recorded_driver_statuses_report_recorded_rules(tmp_path):
    with RECORD.open() as file:
        rows = [row for row in csv.DictReader(file) if row["driver_call"] and row["mistake"] not in ("", "fork")]
    assert len(rows) > 12
    driver = FakeDriver(tmp_path)
    body = "cuInit(0); cuGetProcAddress_v2(argv[1], &memory); ((int (*)())memory)(0L, 1L, 1L, 1L, 1L, 1L, 1L, 0L)"
    program = driver.build_program(tmp_path / "app", body)
    for row in rows:
        call, status = row["driver_call"], row["cuda_error"]
        report = TracedRun(program, call, env=driver.make_environment(f"{call}={status} {call}_v2={status}"))
        assert report.rules == [row["rule"]], row
