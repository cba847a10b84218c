import os
import pty
import re
import shutil
import subprocess
import termios

import pytest

import cuvet
from cuvet import MODULES


def run_on_terminal(*arguments, columns=0, **environment):
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, columns))
    subprocess.run([cuvet.COMMAND, *arguments], stdout=writer, env=environment)
    os.close(writer)
    with os.fdopen(reader, "rb", buffering=0) as terminal:
        return terminal.read(4096).decode()


def test_output_color_requires_terminal_without_no_color(example_fatbin):
    arguments = ["check", example_fatbin, "--target", "T4"]
    assert "\033[" in run_on_terminal(*arguments)
    assert "\033" not in run_on_terminal(*arguments, NO_COLOR="1")
    assert "\033" not in cuvet.run_command(*arguments).stdout


@pytest.mark.parametrize("columns", [60, 80])
def test_output_on_narrow_terminal_wraps_at_words(h200_sysroot, columns):
    h200_sysroot.add_libcuda("535.54.03").run_ldconfig()
    arguments = ["check", "--root", h200_sysroot.root, h200_sysroot.add_program()]
    terminal_output = re.sub("\033.*?m", "", run_on_terminal(*arguments, columns=columns))
    piped = cuvet.run_command(*arguments).stdout
    assert max(map(len, terminal_output.splitlines())) <= columns < max(map(len, piped.splitlines()))
    assert terminal_output.split() == piped.split()


def test_output_table_wider_than_terminal_lists_targets_vertically(example_fatbin):
    arguments = ["check", example_fatbin, example_fatbin, "--target=T4", "--target=RTX 5090", "--target=H100"]
    assert "driver" not in run_on_terminal(*arguments, columns=200).splitlines()[0]
    assert "Tesla T4, driver" in run_on_terminal(*arguments, columns=80).splitlines()[1]


def test_output_matrix_header_keeps_machine_list_under_gpu_name(h200_sysroot, example_fatbin, tmp_path):
    (tmp_path / "fleet").mkdir()
    for name in "abc":
        h200_sysroot.save_snapshot(tmp_path / f"fleet/{name}.json")
    process = cuvet.run_command("check", example_fatbin, example_fatbin, "--target=T4", "--target", tmp_path / "fleet")
    gpu_row, driver_row = process.stdout.splitlines()[:2]
    assert gpu_row.endswith("  NVIDIA H200")
    assert driver_row.endswith("  driver 580.178.04 [a, b and c]")


@pytest.mark.parametrize("name", ["a\033[2Jb\nerror", "\udcff\udcfe", "[a,b]", "-dash", "it's $(x)"])
@pytest.mark.parametrize("output_format", ["text", "json"])
def test_output_file_name_with_control_characters_is_escaped(tmp_path, example_fatbin, name, output_format):
    shutil.copy(example_fatbin, tmp_path / name)
    process = cuvet.run_command("check", "--target=P100", "--format", output_format, "--", name, cwd=tmp_path)
    assert process.returncode == 1
    assert "\033" not in process.stdout
    assert "b\nerror" not in process.stdout


def test_output_json_preserves_input_path(example_fatbin):
    report = cuvet.run_check(example_fatbin, targets="H200, driver 580")
    assert report.result["path"] == str(example_fatbin)
    assert report.findings[0]["location"] == {"path": str(example_fatbin), "line": None}


def test_output_write_error_exits_2(example_fatbin):
    with open("/dev/full", "w") as full:
        process = subprocess.run(
            [cuvet.COMMAND, "check", example_fatbin, "--target=T4"], stdout=full, stderr=subprocess.PIPE
        )
    assert process.returncode == 2


def test_output_verbose_reports_library_resolution(h200_sysroot):
    text = cuvet.run_command("check", "-v", "--root", h200_sysroot.root, h200_sysroot.add_program()).stdout
    assert "loads: /usr/lib/libcuda.so.1 (from ld.so.cache)" in text
    assert "code: sm_90 for 1 module of /app/solver" in text


def test_inspect_fatbin_lists_supported_gpus():
    result = cuvet.run_inspect("--kernels", MODULES / "cuda13.0-sass80_ptx80.fatbin").result
    assert [(row["arch"], row["ptx_version"], row["compression"]) for row in result["architectures"]] == [
        ("sm_80", None, "none"),
        ("compute_80", "9.0", "zstd"),
    ]
    from_ptx = {gpu["arch"]: gpu["from_ptx"] for gpu in result["gpus"]}
    assert (from_ptx.get("sm_75"), from_ptx["sm_86"], from_ptx["sm_120"]) == (None, False, True)
    assert (result["toolkit"], result["min_driver"]) == ("13.0", "580")
    assert result["modules"][0]["kernels"] == ["report_arch"]


@pytest.mark.parametrize(
    ("command_line", "expected_text"),
    [
        ("help", "Subcommands:"),
        ("help check", "Usage: cuvet check"),
        ("version", "cuvet 0."),
        ("chekc solver", "did you mean: cuvet check\n"),
        ("saxpy.fatbin", "did you mean: cuvet check saxpy.fatbin"),
        ("check --targt T4", "did you mean --target?"),
        ("check --json", "did you mean --format json?"),
        ("check --target", "see 'cuvet check --help'"),
        ("check saxpy.cu --target T4", "for sources, see cuvet build"),
        ("flags H100", "flags takes only options"),
        ("toolkit exec 13 nvcc --version", "put -- before a command"),
        ("explain train.log", "there is no file train.log"),
    ],
)
def test_cli_common_mistake_prints_hint(example_fatbin, command_line, expected_text):
    process = cuvet.run_command(*command_line.split(), cwd=example_fatbin.parent)
    assert expected_text in process.stdout + process.stderr


@pytest.mark.parametrize("command", ["doctor", "flags", "probe", "snapshot"])
def test_cli_operand_after_separator_is_rejected_like_one_before_it(command):
    before, after = cuvet.run_command(command, "foo"), cuvet.run_command(command, "--", "foo")
    assert (after.returncode, after.stdout, after.stderr) == (2, before.stdout, before.stderr)
    assert "'foo'" in after.stderr


def test_cli_help_for_separator_reports_unknown_command():
    process = cuvet.run_command("help", "--")
    assert process.returncode == 2
    assert "command '--'" in process.stderr


def test_explain_without_input_on_terminal_does_not_block():
    _, terminal = pty.openpty()
    assert "nothing to explain" in cuvet.run_command("explain", stdin=terminal).stderr
