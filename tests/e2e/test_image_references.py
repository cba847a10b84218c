"""docker:// and docker-daemon: arguments. PATH has only a mock docker, or a skopeo that uses a loopback registry."""

import contextlib
import json
import os
import pty
import signal
import socket
import subprocess
import sys
import time

import pytest

from cuvet import COMMAND, run_check, run_inspect
from host_tools import require_tool
from packages import make_tar
from test_images import write_docker_save_archive

TARGETS = ["H100", "T4"]
MOCK_DOCKER = """\
import json, os, shutil, sys, time
with open(os.environ["DOCKER_LOG"], "a") as log:
    print(json.dumps(sys.argv[1:]), file=log)
print("mock progress", flush=True)
if sys.argv[-1].startswith("absent"):
    sys.exit("No such image")
if sys.argv[1] == "save":
    shutil.copy(os.environ["DOCKER_ARCHIVE"], sys.argv[3])
if sys.argv[-1].startswith("slow"):
    time.sleep(100)
"""


def wait_until(predicate, timeout=60):
    deadline = time.monotonic() + timeout
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def get_verdicts(report):
    return [(result["verdict"], result["cuda_error"], result["min_driver"]) for result in report.results], report.rules


@pytest.fixture
def image_archive(empty_sysroot, tmp_path):
    empty_sysroot.add_program()
    return write_docker_save_archive(empty_sysroot, tmp_path / "app.tar")


@pytest.fixture
def environment(tmp_path):
    for name in ["bin", "scratch", "home"]:
        (tmp_path / name).mkdir()
    return {"PATH": str(tmp_path / "bin"), "TMPDIR": str(tmp_path / "scratch"), "HOME": str(tmp_path / "home")}


@pytest.fixture
def docker_log(environment, image_archive, tmp_path):
    """Installs the mock docker, and returns the file in which it logs its arguments."""
    (tmp_path / "bin/docker").write_text(f"#!{sys.executable}\n{MOCK_DOCKER}")
    (tmp_path / "bin/docker").chmod(0o755)
    environment.update(DOCKER_LOG=str(tmp_path / "docker.log"), DOCKER_ARCHIVE=str(image_archive))
    return tmp_path / "docker.log"


@pytest.fixture
def registry_address(environment, tmp_path):
    (tmp_path / "bin/skopeo").symlink_to(require_tool("skopeo"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    configuration = tmp_path / "home/.config/containers"
    configuration.mkdir(parents=True)
    (configuration / "registries.conf").write_text(f'[[registry]]\nlocation = "{address}"\ninsecure = true\n')
    (configuration / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
    environment["CONTAINERS_REGISTRIES_CONF"] = str(configuration / "registries.conf")
    (tmp_path / "registry.yml").write_text(
        f"version: 0.1\nstorage:\n  filesystem:\n    rootdirectory: {tmp_path}/storage\nhttp:\n  addr: {address}\n"
    )
    log_path = tmp_path / "registry.log"
    command = [require_tool("docker-registry"), "serve", tmp_path / "registry.yml"]
    with open(log_path, "w") as log, subprocess.Popen(command, stdout=log, stderr=log, env={}) as server:
        try:
            wait_until(lambda: f"listening on {address}" in log_path.read_text())
            yield address
        finally:
            server.kill()


def test_registry_reference_has_verdicts_of_unpacked_files(
    registry_address, environment, image_archive, empty_sysroot, tmp_path
):
    reference = f"docker://{registry_address}/python"
    push_command = [tmp_path / "bin/skopeo", "copy", f"docker-archive:{image_archive}", reference]
    subprocess.run(push_command, env=environment, check=True)
    report = run_check(reference, targets=TARGETS, env=environment)
    assert get_verdicts(report) == get_verdicts(run_check(empty_sysroot.root, targets=TARGETS))
    assert (report.results[0]["path"], report.findings[0]["within"]) == (reference, reference)
    assert f"{reference}:/app/solver" in [result["path"] for result in run_inspect(reference, env=environment).results]
    absent_report = run_check(f"{reference}:absent", targets="H100", env=environment)
    assert absent_report.status == 2 and "manifest unknown" in absent_report.text
    assert environment["TMPDIR"] not in json.dumps([report.document, absent_report.document])
    assert not os.listdir(environment["TMPDIR"])


@pytest.mark.parametrize(
    ("reference", "name", "subcommands"),
    [
        ("docker-daemon:app", "app:latest", ["save"]),
        ("docker-daemon:0123456789ab", "0123456789ab", ["save"]),
        ("docker://127.0.0.1:1/app:1", "127.0.0.1:1/app:1", ["pull", "save"]),
    ],
)
def test_reference_is_copied_with_docker(docker_log, environment, empty_sysroot, reference, name, subcommands):
    report = run_check(reference, targets=TARGETS, env=environment)
    assert get_verdicts(report) == get_verdicts(run_check(empty_sysroot.root, targets=TARGETS))
    assert report.results[0]["path"] == reference and environment["TMPDIR"] not in json.dumps(report.document)
    calls = [json.loads(line) for line in docker_log.read_text().splitlines()]
    assert [(call[0], call[-2:]) for call in calls] == [(subcommand, ["--", name]) for subcommand in subcommands]
    assert not os.listdir(environment["TMPDIR"])


def test_reference_failure_reports_tool_error(docker_log, environment):
    report = run_check("docker-daemon:absent", targets="H100", env=environment)
    assert report.status == 2 and "No such image" in report.text
    assert not os.listdir(environment["TMPDIR"])


def test_reference_without_tool_reports_command(environment):
    report = run_check("docker-daemon:app:1", targets="H100", env=environment)
    assert report.status == 2 and "docker save --output image.tar app:1" in report.text
    assert "skopeo copy docker://127.0.0.1:1/app:1 " in run_inspect("docker://127.0.0.1:1/app:1", env=environment).text


def test_invalid_name_or_existing_file_starts_no_tool(docker_log, environment, tmp_path):
    for name in ["", "--help", "a b", "a;b"]:
        assert "is not an image name" in run_check(f"docker-daemon:{name}", targets="H100", env=environment).text
    directory = tmp_path / "dist"
    directory.mkdir()
    (directory / "docker-daemon:file").write_bytes(make_tar({"docker-daemon:member": "text"}))
    (directory / "docker-daemon:link").symlink_to("docker-daemon:target")
    run_check(".", *os.listdir(directory), targets="H100", env=environment, cwd=directory)
    assert not docker_log.exists()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_killed_check_leaves_no_copy(docker_log, environment, tmp_path, signal_number):
    command = [COMMAND, "check", "docker-daemon:slow", "--target=H100"]
    with subprocess.Popen(
        command, env=environment, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        wait_until(lambda: list(tmp_path.glob("scratch/*/image")))
        process.send_signal(signal_number)
    wait_until(lambda: not os.listdir(environment["TMPDIR"]))


def test_tool_progress_goes_to_terminal(docker_log, environment):
    controller, terminal = pty.openpty()
    command = [COMMAND, "check", "docker-daemon:app", "--target=H100", "--format=json"]
    process = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=terminal, timeout=120)
    os.close(terminal)
    output = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(controller, 4096):
            output += chunk
    os.close(controller)
    assert b"mock progress" in output and json.loads(process.stdout)["results"][0]["verdict"] == "runs"
