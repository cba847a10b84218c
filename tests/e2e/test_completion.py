"""Runs the output of `cuvet completion` in each shell's completion system, and in man."""

import re
import subprocess

import pytest

import cuvet
from host_tools import require_tool
from manual import COMMANDS


def write_completion_file(kind, path):
    require_tool(kind)
    path.write_text(cuvet.run_command("completion", kind).stdout)
    return path


def get_bash_completions(directory, line):
    words = " ".join(f"'{word}'" for word in line.split(" "))
    script = f'COMP_WORDS=({words}); COMP_CWORD={line.count(" ")}; _cuvet; echo "${{COMPREPLY[@]}}"'
    return subprocess.check_output(
        ["bash", "-c", f". {write_completion_file('bash', directory / 'b')}; {script}"], text=True
    ).split()


def get_fish_completions(directory, line):
    script = f"source {write_completion_file('fish', directory / 'f')}; complete -C '{line}'"
    return [row.split("\t")[0] for row in subprocess.check_output(["fish", "-Nc", script], text=True).splitlines()]


def get_zsh_completions(directory, line):
    """zsh completes only at an interactive prompt, so this sends `line` and a tab to a pseudoterminal."""
    write_completion_file("zsh", directory / "_cuvet")
    script = f"""zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'fpath=({directory} $fpath); autoload compinit; compinit -uD'
        zpty -w shell 'cuvet() {{ print "got:${{@[-1]}}:end" }}'
        zpty -w shell $'{line}\\t'; zpty -r shell output '*got:[-a-z]*:end*'; print -r -- $output"""
    return re.findall(r"got:([-a-z]+):end", subprocess.check_output(["zsh", "-fc", script], text=True, timeout=60))


@pytest.mark.parametrize("complete", [get_bash_completions, get_zsh_completions, get_fish_completions])
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cuvet insp", "inspect"),
        ("cuvet check --tar", "--target"),
        ("cuvet check --format sa", "sarif"),
        ("cuvet completion zs", "zsh"),
        ("cuvet toolkit lis", "list"),
        ("cuvet toolkit modulef", "modulefiles"),
    ],
)
def test_completion_partial_word_expands_in_each_shell(tmp_path, complete, line, expected):
    assert complete(tmp_path, line) == [expected]


def test_man_page_renders_every_command_without_warnings(tmp_path):
    process = subprocess.run(
        ["man", "--warnings", "-l", write_completion_file("man", tmp_path / "cuvet.1")], capture_output=True, text=True
    )
    assert process.stderr == ""
    assert [name for name in COMMANDS if f"cuvet {name} [OPTIONS]" not in process.stdout] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_help_of_each_command_has_example_and_fits_80_columns(command):
    text = cuvet.run_command(command, "--help").stdout + cuvet.run_command("--help").stdout
    assert re.search(rf"Examples:\n.*cuvet {command}", text)
    assert [line for line in text.splitlines() if len(line) > 80] == []
