"""Compares predictions with the recorded results of real nvcc runs, for each host compiler and set of flags."""

import csv
import shlex
import shutil

import pytest

import cuvet
import toolkits
from build_sysroot import BuildSysroot, get_architectures

with open(cuvet.SOURCE / "tests/data/nvcc/record.csv") as file:
    RECORD = list(csv.DictReader(file))
VERSIONS = sorted({row["toolkit"] for row in RECORD})


def find_mispredictions(rows, predict_row):
    mispredictions = []
    for row in rows:
        variables = dict(word.split("=", 1) for word in shlex.split(row["variables"]))
        report = predict_row(row, [*shlex.split(row["flags"]), "-c", "k.cu", "-o", "k.o"], variables)
        predicted = (report.status, [] if report.status else get_architectures(report))
        if predicted != (1 if row["error"] else 0, row["images"].split()):
            mispredictions.append((row, predicted, report.rules))
    return mispredictions


@pytest.mark.parametrize("version", VERSIONS)
def test_build_prediction_from_tables_matches_nvcc_record(version, tmp_path):
    sysroot = BuildSysroot(tmp_path).add_cuda(version)

    def predict_row(row, arguments, variables):
        compiler = "/usr/bin/" + row["host"].replace("gcc ", "g++-").replace("clang ", "clang++-")
        sysroot.write(compiler)
        return sysroot.run_build("--", "nvcc", "-ccbin", compiler, *arguments, **variables)

    rows = [row for row in RECORD if row["toolkit"] == version]
    assert len(rows) > 100
    assert find_mispredictions(rows, predict_row) == []


@pytest.mark.parametrize("version", VERSIONS)
def test_build_prediction_from_real_toolkit_matches_nvcc_record(version, tmp_path):
    nvcc = toolkits.require_fetched(f"cuda-{version}") / "bin/nvcc"
    if shutil.which("nvidia-smi"):
        pytest.skip("the record was made with no GPU")

    def predict_row(row, arguments, variables):
        compiler = tmp_path / row["host"].replace("gcc ", "g++-").replace("clang ", "clang++-")
        compiler.touch()
        return cuvet.run_json_command("build", "--", nvcc, "-ccbin", compiler, *arguments, variables=variables)

    assert (
        find_mispredictions([row for row in RECORD if row["toolkit"] == version and not row["flags"]], predict_row)
        == []
    )


@pytest.mark.parametrize("line", ["ptxas fatal   : Unresolved extern", "ptxas fatal: Unresolved extern"])
def test_migrate_verify_parses_tool_error_with_any_spacing(tmp_path, line):
    sysroot = BuildSysroot(tmp_path).add_cuda("12.7", "/cuda").add_project({"k.cu": "int main() {}\n"})
    sysroot.write("/cuda/bin/nvcc", f"#!/bin/sh\necho '{line}'\nexit 1\n")
    process = cuvet.run_command("migrate", "--verify", tmp_path / "src", env={"PATH": f"{tmp_path}/cuda/bin"})
    assert "ptxas: Unresolved extern" in process.stdout + process.stderr
