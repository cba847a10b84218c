import csv
import json

import pytest

import cuvet
from cuvet import SOURCE, run_explain
from sysroot import LIB

# Messages from public threads. A language model labeled each cause from the thread's conclusion.
SYMPTOMS = json.loads((SOURCE / "tests/data/symptoms.json").read_text())


def get_causes(report):
    return [finding["rule"] for finding in report.findings]


@pytest.mark.parametrize("symptom", SYMPTOMS, ids=lambda symptom: symptom["cause"])
def test_explain_public_log_reports_labeled_cause(symptom):
    noise = "step 1: loss 0.35, 209 samples\r\n" * 3
    report = run_explain("-", input=noise + symptom["message"] + "\n" + noise)
    causes = get_causes(report)
    assert report.status == 0
    assert causes[0] == symptom["cause"] if symptom["text_decides"] else symptom["cause"] in causes
    assert len(causes) <= 3
    assert report.findings[0]["location"]["line"] >= 4


@pytest.mark.parametrize(
    ("text", "cause", "name"),
    [
        ("209", "no-code-for-gpu", "cudaErrorNoKernelImageForDevice"),
        (" Error 35\r\n", "runtime-too-new", "cudaErrorInsufficientDriver"),
        ("cuda_error_stub_library", "libcuda-stub", "error 34"),
        ("48", "no-code-for-gpu", "before 10.1"),
        ("nvml 18", "libcuda-mismatch", "NVML_ERROR_LIB_RM_VERSION_MISMATCH"),
        ("CUBLAS_STATUS_ARCH_MISMATCH", "no-code-for-gpu", "error 8"),
        ("cudnn 1002", "cudnn-mixed", "SUBLIBRARY_VERSION_MISMATCH"),
        ("cudaErrorInvalidPitchValue", "error-code", "invalid pitch value"),
        ("ptx-too-new", "ptx-too-new", "does not fall back"),
        ("odd-machine", "odd-machine", "odd-machine"),
        ("error-code", "error-code", "no known cause"),
    ],
)
def test_explain_error_code_or_name_reports_cause(text, cause, name):
    report = run_explain(text)
    assert get_causes(report)[0] == cause
    assert name in report.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SYMPTOMS[0]["message"], "CUDA 12.8 (branch 570)"),
        (SYMPTOMS[1]["message"], "the libraries are 535.54.03, and the loaded module is 530.30.02"),
        ("nvcc fatal : Unsupported gpu architecture 'compute_35'", "CUDA 5.0 to 11.8"),
        ("libcufft.so.11: cannot open shared object file", "cuFFT, from CUDA 12"),
    ],
)
def test_explain_message_with_versions_reports_them(text, expected):
    assert expected in run_explain(text).text


def test_explain_with_host_option_narrows_causes(h200_sysroot, tmp_path):
    message = "CUDA driver version is insufficient for CUDA runtime version"
    assert len(get_causes(run_explain(message))) == 3
    assert get_causes(run_explain("--root", h200_sysroot.root, message)) == ["runtime-too-new"]
    (h200_sysroot / LIB / "libcuda.so.1").unlink()
    for report in [
        run_explain("--here", "--root", h200_sysroot.root, message),
        run_explain(message, targets=h200_sysroot.save_snapshot(tmp_path / "s.json")),
    ]:
        assert (get_causes(report), report.status) == (["libcuda-missing"], 1)


def test_explain_long_log_reports_each_cause_once_with_line(tmp_path):
    log = tmp_path / "log"
    log.write_bytes(
        b"\xff\0 noise\n" * 100_000 + b"\x1b[31mCUDA error: out of memory\n" * 100_000 + b"CUDA error 700\n"
    )
    report = run_explain(log)
    assert [(finding["rule"], finding["location"]["line"]) for finding in report.findings] == [
        ("out-of-memory", 100_001),
        ("bad-access", 200_001),
    ]
    assert "\x1b" not in cuvet.run_command("explain", log).stdout


def test_explain_unicode_spaces_and_carriage_returns_are_normalized():
    text = "50%|###\rCUDA\u00a0out of  memory\r60%|####\rdevice-side assert triggered"
    assert get_causes(run_explain("-", input=text)) == ["out-of-memory", "device-assert"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_explain_log_with_byte_order_mark_is_decoded(tmp_path, encoding):
    log = tmp_path / "log"
    log.write_bytes("\ufeffstep 1\r\nCUDA error: out of memory\r\n".encode(encoding))
    (finding,) = run_explain(log).findings
    assert (finding["rule"], finding["location"]["line"]) == ("out-of-memory", 2)


@pytest.mark.parametrize(
    ("message", "rule"),
    [
        ("Torch not compiled with CUDA enabled", "cpu-only-torch"),
        ("undefined symbol: __nvJitLinkAddData_12_1", "package-library-hidden"),
        ("undefined symbol: _ZN3c104cuda9SetDeviceEi", "torch-extension-mismatch"),
    ],
)
def test_explain_cause_detected_by_check_has_same_rule_id(message, rule):
    assert get_causes(run_explain(message))[0] == rule


def test_explain_sarif_describes_every_cause():
    with (SOURCE / "data/causes.csv").open() as file:
        cause_ids = [row["id"] for row in csv.DictReader(file)]
    for cause_id in cause_ids:
        sarif = json.loads(cuvet.run_command("explain", "--format=sarif", cause_id).stdout)
        (rule,) = sarif["runs"][0]["tool"]["driver"]["rules"]
        assert rule["id"] == cause_id and rule["fullDescription"]["text"]


def test_explain_unrecognized_text_exits_2():
    assert run_explain("all is well").status == 2
    assert run_explain("-", input="").status == 2
