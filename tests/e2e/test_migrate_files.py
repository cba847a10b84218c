"""File handling of migrate: writes are atomic and lossless, and the diff applies."""

import os
import pty
import resource
import shutil
import signal
import subprocess
import time

import pytest

import cuvet
from migration import ENVIRONMENT, SourceTree

OLD = b"void f() { cudaThreadExit(); }\n"
NEW = b"void f() { cudaDeviceReset(); }\n"
requires_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return SourceTree(tmp_path / "tree")


def run_git(tree, *arguments, **options):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *identity, *arguments], cwd=tree.directory, check=True, capture_output=True, **options)


EDGE_CASE_FILES = {
    "crlf.cu": b"// \xe9\r\ntexture<int> t;\r\n\r\n" + OLD.replace(b"\n", b"\r\n"),
    "no end.cu": b"\xef\xbb\xbf" + OLD * 2 + b"\n" * 7 + OLD + b"\n" * 6 + OLD.strip(),
    'deep/qu"ote\t\u00e9.cu': b"texture<int> t;\x00\r" + OLD,
    "Makefile": b"F = -arch=sm_30 \\\n -arch=sm_75\na:\n\tnvcc $(F) a.cu",
    "wide.vcxproj": '\ufeff<Project>\r\n<Import Project="a\\CUDA 8.0.props" />\r\n</Project>\r\n'.encode("utf-16-le"),
}


@requires_git
@pytest.mark.parametrize("in_repository", [False, True])
def test_migrate_applied_diff_equals_write_result(tree, tmp_path, in_repository):
    written = SourceTree(tmp_path / "written").write(EDGE_CASE_FILES)
    written.migrate()
    if in_repository:
        run_git(SourceTree(tmp_path), "init")
    before = tree.write(EDGE_CASE_FILES).read_files()
    process = subprocess.run([cuvet.COMMAND, "migrate", "--to=13", "."], cwd=tree.directory, capture_output=True)
    assert tree.read_files() == before
    assert b"would change 5 of 5 files" in process.stderr
    run_git(tree, "apply", input=process.stdout)
    assert tree.read_files() == {
        name: text for name, text in written.read_files().items() if not name.endswith(".orig")
    }


def test_migrate_write_preserves_mode_and_unrelated_bytes(tree):
    binary_comment = b"/* " + bytes(range(43, 256)) + b" */\r\n"
    tree.write({"a.cu": binary_comment + OLD})
    (tree.directory / "a.cu").chmod(0o550)
    tree.migrate()
    assert tree.read_files() == {"a.cu": binary_comment + NEW, "a.cu.orig": binary_comment + OLD}
    assert [path.stat().st_mode & 0o777 for path in tree.directory.iterdir()] == [0o550, 0o550]


@requires_git
def test_migrate_write_backs_up_only_uncommitted_files(tree):
    tree.write({"clean.cu": OLD, "edited.cu": OLD})
    for command in [["init"], ["add", "."], ["commit", "-m", "old"]]:
        run_git(tree, *command)
    tree.write({"edited.cu": OLD + b"// mine", "new.cu": OLD, "new.cu.orig": "earlier"})
    backups = {result["path"]: result["backup"] for result in tree.migrate().results}
    assert backups == {"clean.cu": None, "edited.cu": "edited.cu.orig", "new.cu": "new.cu.orig.1"}
    assert (tree["edited.cu.orig"], tree["new.cu.orig"]) == (OLD.decode() + "// mine", "earlier")


def test_migrate_symlink_outside_tree_is_not_followed(tree, tmp_path):
    outside = SourceTree(tmp_path / "outside").write({"a.cu": OLD, "b.h": OLD})
    tree.write({"real.cu": OLD, "user.cu": '#include "b.h"'})
    links = {"directory": outside.directory, "b.h": outside.directory / "b.h", "inner.cu": "real.cu", "loop": "."}
    for name, target in links.items():
        (tree.directory / name).symlink_to(target)
    assert tree.migrate().notes == ["passed-over", "passed-over"]
    assert tree.migrate(paths=["b.h"]).notes == ["passed-over"]
    assert outside.read_files() == {"a.cu": OLD, "b.h": OLD}
    assert (tree.directory / "inner.cu").is_symlink()
    assert tree["inner.cu"] == NEW.decode()


def test_migrate_symlink_at_support_header_path_aborts_write(tree, tmp_path):
    tree.write({"a.cu": "texture<int> t;"})
    (tree.directory / "cuvet_texture.h").symlink_to(tmp_path / "elsewhere")
    assert "no file was changed" in tree.run_command("--to=13", "--write", ".").stderr
    assert (tree.read_files(), (tmp_path / "elsewhere").exists()) == ({"a.cu": b"texture<int> t;"}, False)


def test_migrate_write_failure_changes_no_file(tree):
    before = tree.write({"a.cu": OLD, "b.cu": OLD + b"\n" * 10_000, "c.cu": OLD}).read_files()

    def set_file_size_limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    process = tree.run_command("--to=13", "--write", ".", preexec_fn=set_file_size_limit, restore_signals=False)
    assert (process.returncode, tree.read_files()) == (2, before)
    assert "b.cu" in process.stderr


@pytest.mark.parametrize("trigger_pattern", [".cuvet-draft-*", "*.orig"], ids=["while drafting", "while renaming"])
def test_migrate_sigkill_during_write_is_atomic(tree, trigger_pattern):
    names = [f"{number}.cu" for number in range(300)]
    tree.write(dict.fromkeys(names, OLD))
    process = subprocess.Popen(
        [cuvet.COMMAND, "migrate", "--to=13", "--write", "."], cwd=tree.directory, stdout=subprocess.PIPE
    )
    while process.poll() is None and not any(tree.directory.glob(trigger_pattern)):
        time.sleep(0.0001)
    process.kill()
    # The pipe closes only after all renames have finished.
    process.communicate()
    assert {tree[name].encode() for name in names} in [{OLD}, {NEW}]
    tree.migrate()
    assert tree.read_files() == dict.fromkeys(names, NEW) | {f"{name}.orig": OLD for name in names}


def test_migrate_unreadable_input_is_reported_and_skipped(tree):
    tree.write({"good.cu": OLD, "wide.cu": "texture<int> t;".encode("utf-16"), "deep.cu": "#if A\n" * 2000})
    os.mkfifo(tree.directory / "pipe.cu")
    with open(tree.directory / "huge.cu", "wb") as file:
        file.truncate(65 << 20)
    report = tree.run_json(paths=[".", "absent"])
    assert [finding["location"]["path"] for finding in report.findings] == ["absent", "deep.cu", "huge.cu", "wide.cu"]
    assert (len(report.results), report.status) == (1, 2)


@pytest.mark.parametrize("opening", ["(", "{", "if (v) ", "a<", "v = ", "f(v ? 1 : "])
def test_migrate_deep_nesting_is_reported_without_timeout(tree, opening):
    closing = {"(": ")", "{": "}", "f(v ? 1 : ": ")"}.get(opening, "")
    body = opening * 50_000 + "__any(v)" + closing * 50_000
    report = tree.write({"a.cu": f"__global__ void k() {{ int v = threadIdx.x; {body}; }}"}).run_json()
    assert (report.results, report.rules) == ([], ["warp-mask"])


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (["--to=13"], "name the files"),
        (["--to=130", "."], "give a CUDA version"),
        (["--to=sm_12", "."], "give a CUDA version"),
    ],
)
def test_migrate_invalid_arguments_exit_2(tree, arguments, expected_error):
    process = tree.run_command(*arguments)
    assert process.returncode == 2
    assert expected_error in process.stderr


def test_migrate_directory_without_sources_exits_2(tree):
    assert tree.run_json().status == 2


def test_migrate_diff_on_terminal_escapes_control_characters(tree):
    tree.write({"a.cu": b"// \x1b]0;title\x07\n" + OLD})
    reader, writer = pty.openpty()
    subprocess.run(
        [cuvet.COMMAND, "migrate", "--to=13", tree.directory], stdout=writer, env=ENVIRONMENT | {"NO_COLOR": "1"}
    )
    terminal_output = os.read(reader, 10_000)
    assert b"+void f() { cudaDeviceReset" in terminal_output
    assert b"\x1b" not in terminal_output
