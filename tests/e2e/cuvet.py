"""Runs the cuvet executable under test."""

import functools
import json
import os
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
COMMAND = os.environ.get("CUVET", str(SOURCE / "build/cuvet"))
MODULES = SOURCE / "tests/data/oracle/modules"


def run_command(*arguments, env=None, **options):
    return subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, env=env or {}, timeout=120, **options
    )


class JsonResult:
    def __init__(self, process):
        assert process.stderr == ""
        document = json.loads(process.stdout)
        self.status = process.returncode
        self.document = document
        self.results = document["results"]
        self.findings = document["findings"]

    def __repr__(self):
        return json.dumps(self.findings, indent=1)

    @property
    def result(self):
        (result,) = self.results
        return result

    @property
    def outcome(self):
        return self.result["verdict"], self.result["cuda_error"]

    @property
    def rules(self):
        """The rule IDs of the errors and warnings."""
        return [finding["rule"] for finding in self.findings if finding["severity"] != "note"]

    @property
    def notes(self):
        return [finding["rule"] for finding in self.findings if finding["severity"] == "note"]

    @property
    def text(self):
        """The message and evidence of the first finding."""
        return "\n".join([self.findings[0]["message"], *self.findings[0]["evidence"]])

    @property
    def fixes(self):
        return self.findings[0]["fixes"]

    @property
    def summaries(self):
        return [fix["summary"] for fix in self.fixes]

    @property
    def parts(self):
        return {Path(part["path"]).name: part["verdict"] for part in self.result["parts"]}

    def get_library(self, name):
        return next(library for library in self.result["libraries"] if library["name"] == name)


def run_json_command(command, *arguments, targets=(), variables=None, **options):
    target_options = [f"--target={target}" for target in (targets if isinstance(targets, list | tuple) else [targets])]
    assignments = [f"--env={name}={value}" for name, value in (variables or {}).items()]
    return JsonResult(run_command(command, "--format=json", *target_options, *assignments, *arguments, **options))


run_check = functools.partial(run_json_command, "check")
run_inspect = functools.partial(run_json_command, "inspect")
run_doctor = functools.partial(run_json_command, "doctor")
run_diff = functools.partial(run_json_command, "diff")
run_explain = functools.partial(run_json_command, "explain")
