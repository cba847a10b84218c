"""cuvet probe and check --live, with a scripted driver, the stub and a real libcuda file."""

import shutil

import pytest

import cuvet
import elf
from host_tools import require_gcc_flag
from live import FakeDriver, requires_no_gpu

STEPS = ["properties", "context", "copy", "compile", "launch", "printf", "texture", "atomics", "pinned", "managed"]
# A mock runtime, which forwards the driver's version.
RUNTIME = """#include <dlfcn.h>
    int cudaRuntimeGetVersion(int* version) { *version = VERSION; return 0; }
    int cudaDriverGetVersion(int* version) {
      void* driver = dlopen("libcuda.so.1", RTLD_NOW);
      *version = 0;
      return driver ? ((int (*)(int*))dlsym(driver, "cuDriverGetVersion"))(version) : 0;
    }
    int cudaGetDeviceCount(int* count) {
      cudaDriverGetVersion(count);
      return *count / 1000 < VERSION / 1000 ? 35 : (*count = 1, 0);
    }"""


def build_probe_runtime(directory, version, *flags):
    major, minor = map(int, f"{version}.0".split(".")[:2])
    return elf.build_library(
        directory / f"libcudart.so.{version}", RUNTIME, f"-DVERSION={major * 1000 + minor * 10}", *flags
    )


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """Includes a mock runtime in the same directory, so that the host's runtime is not loaded."""
    directory = tmp_path_factory.mktemp("driver")
    build_probe_runtime(directory, "12")
    return FakeDriver(directory)


def run_probe(environment, *arguments):
    return cuvet.run_json_command("probe", *arguments, env=environment)


def filter_results(report, kind):
    return [result for result in report.results if result["kind"] == kind]


def get_step_outcomes(result):
    return {step["name"]: step["outcome"] for step in result["steps"]}


def test_probe_working_gpu_passes_every_step(driver):
    report = run_probe(driver.make_environment())
    assert (report.status, report.findings) == (0, [])
    ((gpu,), (discovered,)) = filter_results(report, "gpu"), filter_results(report, "runtime")
    assert get_step_outcomes(gpu) == dict.fromkeys(STEPS, "passed")
    assert (gpu["facts"]["compute capability"], gpu["facts"]["memory"]) == ("9.0 (sm_90, Hopper)", "1024 MiB")
    assert discovered["facts"] == {"runtime version": "12.0", "driver version": "13.0", "GPUs": "1"}
    assert (
        "GPU 0, Fake GPU: works\n  passed: properties, context, copy"
        in cuvet.run_command("probe", env=driver.make_environment()).stdout
    )


@pytest.mark.parametrize(
    ("script", "step", "rule", "expected_text"),
    [
        ("cuInit=hang", "initialise", "driver-hangs", "timed out after 2 s"),
        ("cuInit=crash", "initialise", "driver-crashes", "signal 6"),
        ("cuCtxCreate_v2=46", "context", "gpu-busy", "error 46"),
        ("cuMemAlloc_v2=2", "copy", "out-of-memory", "cuMemAlloc failed"),
        ("cuMemcpyDtoD_v2=wrong", "copy", "wrong-result", "is 0, not 1515847680"),
        ("cuModuleLoadData=exit", "compile", "driver-crashes", "exited with status 0"),
        ("fill=wrong", "launch", "wrong-result", "is 0, not 1"),
        ("fill=700", "launch", "call-failed", "error 700"),
        ("greet=wrong", "printf", "wrong-result", "printed 'cuvet 0 0.00', not 'cuvet 42 2.50'"),
        ("sample=wrong", "texture", "wrong-result", "a filtered value is 0, not 4"),
        ("count=wrong", "atomics", "wrong-result", "the sum is 0"),
        ("cuMemcpyDtoHAsync_v2=wrong", "pinned", "wrong-result", "is 0, not 1"),
        ("cuMemAllocManaged=crash", "managed", "driver-crashes", "signal 6"),
        ("gpus=2 cuMemcpyPeer=wrong", "peer 0 1", "wrong-result", "is 0, not 1"),
    ],
)
def test_probe_injected_failure_is_reported_at_its_step(driver, script, step, rule, expected_text):
    report = run_probe(driver.make_environment(script), *["--timeout=2"] * ("hang" in script))
    assert (report.status, report.rules) == (1, [rule]), report
    assert f"fails at '{step}'" in report.text and expected_text in report.text
    assert report.fixes


def test_probe_multiple_gpus_tests_each_gpu_and_peer_pair(driver):
    report = run_probe(driver.make_environment("gpus=3"))
    assert (report.findings, len(filter_results(report, "gpu"))) == ([], 3)
    assert list(get_step_outcomes(filter_results(report, "peers")[0]).values()) == ["passed"] * 6
    unlinked = run_probe(driver.make_environment("gpus=2 cuDeviceCanAccessPeer=wrong"))
    assert (unlinked.status, get_step_outcomes(filter_results(unlinked, "peers")[0])["peer 1 0"]) == (0, "skipped")
    assert "this also affects GPU 1" in run_probe(driver.make_environment("gpus=2 count=wrong")).text


def test_probe_disabled_jit_reports_variable(driver):
    report = run_probe(driver.make_environment("cuModuleLoadData=223", CUDA_DISABLE_PTX_JIT="1"))
    assert (report.rules, report.findings[0]["cuda_error"]) == (["jit-disabled"], 223)
    assert [fix["command"] for fix in report.fixes] == ["unset CUDA_DISABLE_PTX_JIT"]


@pytest.mark.parametrize(("status", "rule"), [(218, "ptx-invalid"), (222, "ptx-too-new")])
def test_probe_jit_failure_does_not_suggest_rebuilding_probe(driver, status, rule):
    report = run_probe(driver.make_environment(f"cuModuleLoadData={status}"))
    assert report.rules == [rule]
    (summary,) = report.summaries
    assert "Xid" in summary


def test_probe_hidden_gpus_report_gpus_hidden(driver):
    assert run_probe(driver.make_environment("cuInit=100"), "--env=CUDA_VISIBLE_DEVICES=").rules == ["gpus-hidden"]
    assert run_probe(driver.make_environment("gpus=0")).status == 1


@requires_no_gpu
@pytest.mark.parametrize(
    ("libraries", "rule", "code"),
    [
        ("runtime-13.0", "libcuda-missing", None),
        ("empty-libcuda", "libcuda-missing", None),
        ("stub", "libcuda-stub", 34),
        ("compat-595", "no-gpu", 100),
    ],
)
def test_probe_real_libraries_without_gpu_report_cause(compiled_programs, libraries, rule, code):
    report = run_probe({"LD_LIBRARY_PATH": str(compiled_programs.get_library_directory(libraries))})
    assert (report.status, report.rules, report.findings[0]["cuda_error"]) == (1, [rule], code)
    if "runtime" not in libraries and "compat" not in libraries:
        assert "libcuda.so.1 from LD_LIBRARY_PATH" in report.text


@requires_no_gpu
@pytest.mark.parametrize(
    ("version", "error"), [("9.2", "38 (cudaErrorNoDevice)"), ("13.0", "35 (cudaErrorInsufficientDriver)")]
)
def test_probe_real_runtime_reports_versions_and_status(compiled_programs, version, error):
    (path,) = compiled_programs.get_library_directory(f"runtime-{version}").iterdir()
    (result,) = filter_results(
        run_probe({"LD_LIBRARY_PATH": str(compiled_programs.get_library_directory("bare-575"))}, "--runtime", path),
        "runtime",
    )
    assert result["facts"]["driver version"] == "12.9" and "GPUs" not in result["facts"]
    assert result["steps"][-1]["detail"] == f"cudaGetDeviceCount failed with error {error}"


def test_probe_runtime_too_new_is_error_only_when_requested(driver):
    discovered = run_probe(driver.make_environment("version=11080"))
    assert (discovered.status, discovered.rules) == (0, ["runtime-too-new"])
    assert (
        run_probe(driver.make_environment("version=11080"), "--runtime", driver.directory / "libcudart.so.12").status
        == 1
    )
    assert "it is not a libcudart" in cuvet.run_command("probe", "--runtime", driver.path).stderr
    assert "expected 1 to" in cuvet.run_command("probe", "--timeout=0").stderr


def test_probe_case_1_32_bit_runtime_reports_libcuda_missing(driver, tmp_path):
    require_gcc_flag("-m32")
    report = run_probe(driver.make_environment(), "--runtime", build_probe_runtime(tmp_path, "6.5", "-m32"))
    assert (report.status, report.rules, report.findings[0]["cuda_error"]) == (1, ["libcuda-missing"], 35)
    assert "there is no 32-bit libcuda.so.1" in report.text
    assert filter_results(report, "runtime")[0]["facts"] == {"runtime version": "6.5", "driver version": "none"}


def test_probe_case_3_printf_failure_reports_known_faulty_pair(tmp_path):
    """The program was built for sm_21 and run on sm_20. That was not the cause, since its PTX is compatible."""
    old = FakeDriver(tmp_path / "old", "260.19.26")
    build_probe_runtime(old.directory, "3.2")
    report = run_probe(old.make_environment("version=3020 arch=20 greet=999"))
    assert report.rules == ["call-failed", "known-faulty-pair"]
    assert get_step_outcomes(filter_results(report, "gpu")[0]) == dict.fromkeys(STEPS, "passed") | {
        "printf": "failed",
        "texture": "skipped",
        "properties": "passed",
    }
    assert "move to driver 270.40 and CUDA 4.0" in report.findings[1]["fixes"][0]["summary"]

    program = elf.compile_c(
        tmp_path / "app", elf.MAIN, old.directory / "libcudart.so.3.2", f"-Wl,-rpath,{old.directory}"
    )
    predicted = cuvet.run_check(program, cuvet.MODULES / "isa2.3-20.ptx", targets="sm_20, driver 270.40")
    assert ([result["verdict"] for result in predicted.results], predicted.rules) == (["runs", "runs"], [])
    assert cuvet.run_check(program, targets="sm_20, driver 260.19.26").rules == ["known-faulty-pair"]

    new = FakeDriver(tmp_path / "new", "270.40")
    build_probe_runtime(new.directory, "4.0")
    assert run_probe(new.make_environment("version=4000 arch=20")).findings == []


def run_live_check(driver, path, script=""):
    return cuvet.run_check("--live", path, env=driver.make_environment(script))


def test_live_check_matching_prediction_reports_driver_agrees(driver, tmp_path):
    program = elf.compile_c(
        tmp_path / "app", elf.make_fatbin_source("cuda12.0-sass90.fatbin", "cuda12.0-sass80.fatbin") + elf.MAIN
    )
    for path in [program, tmp_path]:
        report = run_live_check(driver, path, "cuModuleLoadData=209@2")
        (note,) = [finding["message"] for finding in report.findings if finding["rule"] == "driver-agrees"]
        assert "loads 1 module" in note and "rejects 1" in note and "driver-disagrees" not in report.rules


@pytest.mark.parametrize(
    ("module", "script", "outcome", "expected_text"),
    [
        (
            "cuda12.0-90.cubin",
            "cuModuleLoadData=200",
            ("fails", 200),
            "predicted that it loads, but cuModuleLoadData failed",
        ),
        ("cuda12.0-80.ptx", "cuModuleLoadData=crash", ("fails", None), "terminated by signal 6"),
        ("cuda12.0-sass80.fatbin", "", ("unknown", None), "predicted error 209, but it loads"),
        (
            "cuda12.0-sass80.fatbin",
            "cuModuleLoadData=218",
            ("unknown", None),
            "predicted error 209, but cuModuleLoadData",
        ),
    ],
)
def test_live_check_differing_from_prediction_reports_driver_disagrees(driver, module, script, outcome, expected_text):
    report = run_live_check(driver, cuvet.MODULES / module, script)
    assert (report.status, report.rules[0], report.outcome) == (1, "driver-disagrees", outcome)
    assert expected_text in report.text


@pytest.mark.parametrize(
    ("rule", "script", "is_archive"),
    [("driver-agrees", "", False), ("driver-disagrees", "cuModuleLoadData=200", False), ("driver-not-asked", "", True)],
)
def test_live_check_finding_is_accepted_by_config(driver, tmp_path, rule, script, is_archive):
    path = cuvet.MODULES / "cuda12.0-90.cubin"
    if is_archive:
        path = shutil.make_archive(tmp_path / "module", "tar", path.parent, path.name)
    config = tmp_path / "cuvet.toml"
    config.write_text(f'[[accept]]\nrule = "{rule}"\nreason = "known"\n')
    report = cuvet.run_check("--live", "--config", config, path, env=driver.make_environment(script))
    (finding,) = [finding for finding in report.findings if finding["rule"] == rule]
    assert (finding["severity"], finding["accepted"]) == ("note", "known")


def test_live_check_of_archive_or_image_exits_2(driver, h200_sysroot, tmp_path):
    h200_sysroot.add_program()
    archive = shutil.make_archive(tmp_path / "app", "tar", h200_sysroot / "/app")
    for path in [archive, h200_sysroot.root]:
        report = run_live_check(driver, path)
        assert report.status == 2 and "driver-not-asked" in report.rules and "driver-agrees" not in report.notes


@requires_no_gpu
def test_live_check_without_driver_exits_2(example_fatbin):
    report = cuvet.run_check("--live", example_fatbin)
    assert (report.status, report.rules) == (2, ["driver-not-asked", "no-gpu"])
    process = cuvet.run_command("check", "--live", example_fatbin, "--target=T4")
    assert "cannot be combined with --target" in process.stderr
