"""Extracts the examples from the manual, and runs them in a shell."""

import re
import shlex
import subprocess
from dataclasses import dataclass

import cuvet
from host_tools import require_tool

PAGES = [cuvet.SOURCE / "README.md", *sorted((cuvet.SOURCE / "docs").glob("*.md"))]
COMMANDS = re.findall(r"^  ([a-z]+) {2,}", cuvet.run_command("--help").stdout, re.M)


def find_code_blocks(language):
    page_blocks = [(page.name, re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)) for page in PAGES]
    return [(page, text) for page, entries in page_blocks for kind, text in entries if kind == language]


@dataclass(frozen=True)
class Transcript:
    command: str
    output: str

    def assert_matches(self, actual_output):
        """Asserts that `actual_output` matches the transcript, in which a "..." line matches any number of lines."""
        lines = ["(?:.*\n)*" if line.strip() == "..." else re.escape(line) + "\n" for line in self.output.splitlines()]
        assert re.fullmatch("".join(lines), actual_output), f"actual output:\n{actual_output}"


TRANSCRIPTS = [Transcript(*text.removeprefix("$ ").split("\n", 1)) for _, text in find_code_blocks("console")]


def run_shell_command(sysroot, line, shell="bash", **variables):
    """Runs `line` with a `cuvet` wrapper that passes --root and `variables`. Merges stderr into stdout."""
    tools = sysroot.root.parent / "tools"
    tools.mkdir(exist_ok=True)
    options = shlex.join(["--root", str(sysroot.root), *(f"--env={name}={value}" for name, value in variables.items())])
    scripts = {
        "cuvet": f"""case "$1 $2" in
            run*|probe*|migrate*|completion*|inspect*|"toolkit "[em]*) exec {cuvet.COMMAND} "$@" ;;
            " ") exec {cuvet.COMMAND} {options} ;;
            *) command=$1 && shift && exec {cuvet.COMMAND} $command {options} "$@" ;;
            esac""",
        "srun": 'while [ "$1" != cuvet ]; do shift; done; exec "$@"',
        "python": "echo 'RuntimeError: CUDA error: no kernel image is available for execution on the device'",
    }
    for name, script in scripts.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    environment = variables | {"HOME": str(sysroot.root), "PATH": f"{tools}:{variables.get('PATH', '')}:/usr/bin:/bin"}
    return subprocess.run(
        [require_tool(shell), "-c", line],
        cwd=sysroot.root,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
