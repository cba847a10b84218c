import json
import random
import shutil
import string

import pytest

import cuvet
import elf
from sysroot import LIB, Sysroot

UUID = "GPU-11b2c3d4-0eb4-27f3-82ce-0a30a2dbcc63"


def test_snapshot_by_default_redacts_identifying_values(h200_sysroot, tmp_path):
    h200_sysroot.write("/proc/sys/kernel/hostname", "gpu17.lab.example\n")
    h200_sysroot.write("/etc/passwd", "root:x:0:0::/root:/bin/sh\nbmeier:x:1001:1001::/data/bmeier:/bin/sh\n")
    h200_sysroot.add_toolkit("/home/aokafor/cuda", "12.4").add_libcuda("575.57.08", "/scratch/aokafor/gpu17/compat")
    variables = {
        "USER": "aokafor",
        "HOME": "/home/aokafor",
        "API_TOKEN": "hunter2",
        "CUDA_HOME": "/home/aokafor/cuda",
        "LD_LIBRARY_PATH": "/scratch/aokafor/gpu17/compat:/data/bmeier/lib:/home/cnguyen/lib",
        "CUDA_VISIBLE_DEVICES": UUID[:12],
        "NVIDIA_VISIBLE_DEVICES": UUID,
    }
    text = h200_sysroot.save_snapshot(tmp_path / "s.json", **variables).read_text()
    secrets = ["aokafor", "bmeier", "cnguyen", "gpu17", "lab.example", "hunter2", "11b2c3d4", "0a30a2dbcc63"]
    assert [secret for secret in secrets if secret in text] == []
    assert (
        cuvet.run_doctor("--job-env", targets=tmp_path / "s.json").rules
        == h200_sysroot.run_doctor(**variables).rules
        != []
    )
    assert UUID in h200_sysroot.save_snapshot(tmp_path / "all.json", "--identifying", **variables).read_text()

    h200_sysroot.save_snapshot(f"{tmp_path}/new/")
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["gpu17.lab.example.json"]


def generate_personal_name(generator):
    """Returns a path component, and the part of it that must not appear in a snapshot."""
    secret = "".join(generator.choices(string.ascii_lowercase, k=9))
    if generator.random() < 0.15:
        secret = str(generator.randrange(10**7, 10**9))
    forms = ["{}", "Dr {} Jr", "Doe, {}", "cuda-{}", "{}-cuda-12.4", ".{}", "{}_compat", "12.{}", "lib{}.so.1", "é{}"]
    return generator.choice(forms).format(secret), secret


@pytest.mark.parametrize("seed", range(8))
def test_snapshot_omits_generated_names_and_keeps_verdict(h200_sysroot, tmp_path, seed):
    generator = random.Random(seed)
    secrets = []

    def generate_name():
        name, secret = generate_personal_name(generator)
        secrets.append(secret)
        return name

    def generate_directory():
        prefix = generator.choice(["/mnt/c/Users", "/global/homes/a", "/opt", "/usr/local", "/scratch", ""])
        return "/".join([prefix, *(generate_name() for _ in range(generator.randint(1, 3))), "lib"])

    driver, toolkit, dangling, corrupt = (generate_directory() for _ in range(4))
    h200_sysroot.add_libcuda(generator.choice(["575.57.08", "595.45.04"]), driver, compiler=False)
    h200_sysroot.add_toolkit(toolkit, "12.4")
    h200_sysroot.write(f"{corrupt}/libnvidia-ml.so.1", "\x7fELF")
    (h200_sysroot / dangling).mkdir(parents=True)
    (h200_sysroot / dangling / "libcuda.so").symlink_to(f"{generate_name()}/{generate_name()}")
    h200_sysroot.write(f"/etc/modprobe.d/{generate_name().lstrip('.')}.conf", "blacklist nvidia\n")
    h200_sysroot.write(f"/usr/src/nvidia-{generate_name()}/dkms.conf")
    entries = [driver, dangling, corrupt, generate_name(), generate_directory().lstrip("/"), LIB]
    generator.shuffle(entries)
    variables = {
        "LD_LIBRARY_PATH": ":".join(entries),
        "CUDA_PATH": toolkit,
        "CUDA_HOME": generate_directory(),
        "CUDA_MODULE_LOADING": generate_directory(),
    }
    redacted = h200_sysroot.save_snapshot(tmp_path / "redacted.json", **variables)
    identifying = h200_sysroot.save_snapshot(tmp_path / "identifying.json", "--identifying", **variables)

    assert [secret for secret in secrets if secret in redacted.read_text()] == []
    assert any(secret in identifying.read_text() for secret in secrets)
    actual, expected = (cuvet.run_doctor("--job-env", targets=path) for path in (redacted, identifying))
    assert (actual.outcome, actual.rules, actual.notes) == (expected.outcome, expected.rules, expected.notes)
    assert cuvet.run_diff(identifying, redacted).document["changes"] == []


def test_snapshot_keeps_impersonal_paths_and_search_steps(h200_sysroot, tmp_path):
    directories = "/usr/local/cuda-12.4/targets/x86_64-linux/lib:/opt/conda/lib/python3.11/site-packages/nvidia/cudnn"
    redacted = h200_sysroot.save_snapshot(tmp_path / "redacted.json", LD_LIBRARY_PATH=directories)
    identifying = h200_sysroot.save_snapshot(tmp_path / "all.json", "--identifying", LD_LIBRARY_PATH=directories)
    assert json.loads(redacted.read_text()) | {"identifying": True, "gpus": []} == json.loads(
        identifying.read_text()
    ) | {"gpus": []}


def test_snapshot_with_similar_personal_paths_keeps_search_order(h200_sysroot, tmp_path):
    h200_sysroot.add_libcuda("575.57.08", "/home/bob/lib")
    path = h200_sysroot.save_snapshot(tmp_path / "s.json", LD_LIBRARY_PATH=f"/home/alice/lib:{LIB}:/home/bob/lib")
    assert cuvet.run_doctor(targets=path).rules == []


def test_diff_added_personal_path_reports_only_that_path(h200_sysroot, tmp_path):
    h200_sysroot.add_toolkit("/home/alice/cuda", "12.4").add_toolkit("/home/bob/cuda", "12.6")
    h200_sysroot.add_libcuda("575.57.08", "/srv/team/lib")
    variables = {"CUDA_HOME": "/home/alice/cuda", "CUDA_PATH": "/home/bob/cuda"}
    before = h200_sysroot.save_snapshot(tmp_path / "a.json", LD_LIBRARY_PATH="/srv/team/lib", **variables)
    after = h200_sysroot.save_snapshot(tmp_path / "b.json", LD_LIBRARY_PATH="/srv/new/lib:/srv/team/lib", **variables)
    assert [change["name"] for change in cuvet.run_diff(before, after).document["changes"]] == ["LD_LIBRARY_PATH"]


def test_diff_snapshot_with_home_placeholders_reports_only_real_changes(h200_sysroot, tmp_path):
    home = "/global/homes/a/account1"
    h200_sysroot.add_toolkit(f"{home}/cuda", "12.4").add_libcuda("575.57.08", "/srv/thesis/account1-env/lib")
    variables = {"CUDA_HOME": f"{home}/cuda", "LD_LIBRARY_PATH": f"{home}/lib:/srv/thesis/account1-env/lib"}
    path = h200_sysroot.save_snapshot(tmp_path / "old.json", "--identifying", **variables)
    text = path.read_text().replace('  "identifying": true,\n', "")
    path.write_text(text.replace(home, "/<home>").replace("account1", "<user>"))
    assert cuvet.run_diff(path, "--root", h200_sysroot.root, variables=variables).document["changes"] == []

    h200_sysroot.add_toolkit(f"{home}/cuda", "12.6")
    (change,) = cuvet.run_diff(path, "--root", h200_sysroot.root, variables=variables).document["changes"]
    assert ("12.4" in change["before"], "12.6" in change["after"]) == (True, True)


def test_doctor_fleet_with_host_names_in_paths_forms_one_group(h200_sysroot, tmp_path):
    (tmp_path / "fleet").mkdir()
    for node in ["alpha", "beta"]:
        h200_sysroot.save_snapshot(tmp_path / f"fleet/{node}.json", LD_LIBRARY_PATH=f"/srv/{node}/lib:/srv/alpha")
    assert cuvet.run_doctor(targets=tmp_path / "fleet").result["machines"] == ["alpha", "beta"]


def test_snapshot_variables_apply_only_with_job_env(h200_sysroot, tmp_path, example_fatbin):
    plain = h200_sysroot.save_snapshot(tmp_path / "plain.json")
    hidden = h200_sysroot.save_snapshot(tmp_path / "hidden.json", CUDA_VISIBLE_DEVICES="")
    assert cuvet.run_doctor(targets=hidden).findings == []
    assert cuvet.run_doctor("--job-env", targets=hidden).rules == ["gpus-hidden"]
    assert cuvet.run_check(example_fatbin, targets=hidden).outcome == ("fails", 222)
    assert cuvet.run_check("--job-env", example_fatbin, targets=hidden).outcome == ("fails", 100)
    (change,) = cuvet.run_diff(plain, hidden).document["changes"]
    assert change == {"name": "CUDA_VISIBLE_DEVICES", "before": None, "after": "''", "explains": ["gpus-hidden"]}
    assert cuvet.run_diff(hidden, plain).document["cured"] == ["gpus-hidden"]
    assert cuvet.run_command("diff", plain, plain).stdout == "nothing changed\n"


def test_snapshot_target_resolves_recorded_libraries(h200_sysroot, tmp_path):
    program = h200_sysroot / h200_sysroot.add_program()
    elf.build_library(h200_sysroot / "/stubs/libcuda.so.1")
    healthy = h200_sysroot.run_ldconfig().save_snapshot(tmp_path / "healthy.json")
    stubbed = h200_sysroot.save_snapshot(tmp_path / "stubbed.json", LD_LIBRARY_PATH="/stubs")
    shutil.rmtree(h200_sysroot / LIB)

    report = cuvet.run_check(program, targets=healthy)
    assert (report.outcome, report.result["required_libraries"], report.result["min_glibc"]) == (
        ("runs", None),
        [],
        None,
    )
    assert report.get_library("libcudart.so.12")["path"] == f"{LIB}/libcudart.so.12"
    report = cuvet.run_check(program, targets=stubbed)
    assert (report.rules, report.fixes[0]["command"]) == (["libcuda-stub"], "unset LD_LIBRARY_PATH")

    other = elf.compile_c(tmp_path / "other", elf.MAIN, elf.build_library(tmp_path / "x/libcublas.so.12"))
    assert cuvet.run_check(other, targets=healthy).result["required_libraries"] == ["libcublas.so.12"]


def test_snapshot_target_with_old_glibc_reports_symbol_missing(h200_sysroot, tmp_path):
    facts = json.loads(h200_sysroot.save_snapshot(tmp_path / "s.json").read_text())
    (libc,) = [entry for entry in facts["libraries"] if entry["name"] == "libc.so.6"]
    libc["files"][0]["symbol_versions"] = ["GLIBC_2.17"]
    (tmp_path / "s.json").write_text(json.dumps(facts))
    report = cuvet.run_check(h200_sysroot / h200_sysroot.add_program(), targets=tmp_path / "s.json")
    assert report.rules == ["symbol-missing"]
    assert "GLIBC_2.34" in report.text


def test_diff_removed_gpu_reports_gpus_missing(h200_sysroot, tmp_path):
    before = h200_sysroot.add_gpu().save_snapshot(tmp_path / "before.json")
    for directory in ["/sys/bus/pci/devices", "/proc/driver/nvidia/gpus"]:
        shutil.rmtree(h200_sysroot / directory / "0000:02:00.0")
    report = cuvet.run_diff(before, "--root", h200_sysroot.root)
    assert report.rules == ["gpus-missing"]
    assert "GPUs was 2 x" in report.text


@pytest.mark.parametrize(
    ("corrupt_text", "message"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "{}", "not a cuvet snapshot"),
        (lambda text: "[" * 100_000, "nested"),
        (lambda text: text.replace('"schema": 1', '"schema": 2'), "newer cuvet"),
        (lambda text: text.replace('"sm_90"', "90"), "damaged"),
        (lambda text: text.replace('"libraries"', '"other"'), "damaged"),
    ],
)
def test_snapshot_invalid_file_is_rejected_with_path(h200_sysroot, tmp_path, example_fatbin, corrupt_text, message):
    good = h200_sysroot.save_snapshot(tmp_path / "good.json")
    bad = tmp_path / "bad.json"
    bad.write_text(corrupt_text(good.read_text()))
    for arguments in [["doctor", "--target", bad], ["check", example_fatbin, "--target", bad], ["diff", good, bad]]:
        process = cuvet.run_command(*arguments)
        assert process.returncode == 2
        assert str(bad) in process.stderr
        assert message in process.stderr
    in_directory = cuvet.run_doctor(targets=tmp_path)
    assert (in_directory.status, in_directory.result["machines"]) == (2, ["good"])


@pytest.mark.parametrize("sort_keys", [False, True])
def test_snapshot_reformatted_json_is_accepted(h200_sysroot, tmp_path, sort_keys):
    (tmp_path / "fleet").mkdir()
    original = h200_sysroot.save_snapshot(tmp_path / "fleet/a.json", CUDA_VISIBLE_DEVICES="0")
    text = json.dumps(json.loads(original.read_text()), indent=2, sort_keys=sort_keys)
    (tmp_path / "fleet/b.JSON").write_bytes(
        b"\xef\xbb\xbf" + text.replace("\n", "\r\n" if sort_keys else "\n").encode()
    )
    assert cuvet.run_doctor("--job-env", targets=tmp_path / "fleet").result["machines"] == ["a", "b"]


def test_snapshot_write_failure_is_error(h200_sysroot, tmp_path):
    assert cuvet.run_command("snapshot", "--root", h200_sysroot.root, "-o", "/dev/full").returncode == 2
    assert "hostname" in cuvet.run_command("snapshot", "--root", h200_sysroot.root, "-o", tmp_path).stderr


@pytest.fixture
def fleet(h200_sysroot, tmp_path):
    directory = tmp_path / "fleet"
    directory.mkdir()
    for node in range(1, 7):
        h200_sysroot.save_snapshot(directory / f"node{node}.json", CUDA_VISIBLE_DEVICES=node)
    Sysroot(tmp_path / "newer").add_gpu().install_driver("595.45.04").save_snapshot(directory / "node7.json")
    h200_sysroot.load_module("595.45.04").save_snapshot(directory / "node8.json")
    return directory


def test_check_fleet_groups_hosts_by_verdict(fleet, example_fatbin):
    report = cuvet.run_check(example_fatbin, targets=fleet)
    assert [(result["machines"], result["cuda_error"]) for result in report.results] == [
        ([f"node{node}" for node in range(1, 7)], 222),
        (["node7"], None),
        (["node8"], 803),
    ]
    assert "[node1, node2 and 4 more]" in cuvet.run_command("check", example_fatbin, "--target", fleet).stdout


def test_doctor_fleet_reports_failing_and_outlier_hosts(fleet):
    report = cuvet.run_doctor("--expect-gpus=1", targets=fleet)
    assert [(finding["rule"], finding["machines"]) for finding in report.findings] == [
        ("libcuda-mismatch", ["node8"]),
        ("odd-machine", ["node7"]),
        ("odd-machine", ["node8"]),
    ]
    assert report.status == 1
