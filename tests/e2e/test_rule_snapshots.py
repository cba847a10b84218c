"""Compares the text output for each rule with test_rule_snapshots/RULE.txt. `--force-regen` renews those files."""

import json
import re
import shlex
import subprocess

import pytest

import cuvet
from build_sysroot import LoadableSysroot
from rule_scenarios import SCENARIOS


def run_command_line(command_line, directory, *extra_options):
    """Runs cuvet with only the variables that `command_line` assigns, and merges stderr into stdout."""
    words = [word.replace("$PWD", str(directory)) for word in shlex.split(command_line)]
    index = words.index("cuvet")
    subcommand, *arguments = words[index + 1 :]
    return subprocess.run(
        [cuvet.COMMAND, subcommand, *extra_options, *arguments],
        env=dict(word.split("=", 1) for word in words[:index]),
        cwd=directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    )


def normalize_output(text, directory):
    """Replaces the values that depend on the host or the run."""
    text = re.sub(r"glibc [\d.]+ or newer", "glibc <version> or newer", text)
    text = re.sub(r"(?<=: )/lib[-/\w]*, /usr/lib.*", "<default directories of ld.so>", text)
    return text.replace(str(directory), "$PWD")


@pytest.mark.parametrize("rule", SCENARIOS)
def test_rule_text_output_matches_snapshot(rule, tmp_path, file_regression):
    command_line, set_up, inspects_host = SCENARIOS[rule]
    sysroot = LoadableSysroot(tmp_path / "root")
    if set_up:
        set_up(sysroot)

    report = json.loads(run_command_line(command_line, sysroot.root, "--format=json").stdout)
    reported_rules = [finding["rule"] for finding in report["findings"]]
    # migrate rewrites every literal-suffix, so that rule is never a finding.
    if rule == "literal-suffix":
        reported_rules += report["results"][0]["rewrites"]
    assert rule in reported_rules

    process = run_command_line(command_line, sysroot.root)
    output = f"{normalize_output(process.stdout, sysroot.root)}[exit status {process.returncode}]\n"
    if inspects_host:
        output = re.search(rf"^\w+\[{rule}\].*\n(  .*\n)*", output, re.M)[0] + "...\n"
    snapshot = f"$ {' '.join(command_line.split())}\n{output}"
    file_regression.check(snapshot, basename=rule, encoding="utf-8")


def test_snapshot_files_match_documented_rules(original_datadir):
    documented_rules = set(re.findall(r"^\| `([-\w]+)` \|", (cuvet.SOURCE / "docs/rules.md").read_text(), re.M))
    assert {path.stem for path in original_datadir.iterdir()} == set(SCENARIOS) == documented_rules
