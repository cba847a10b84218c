"""`cuvet toolkit`, with real shells and both real module systems."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import cuvet
import toolkits
from build_sysroot import BuildSysroot
from host_tools import require_tool

SPECIAL_CHARACTER_NAME = """it's a "big" $HOME `id` [x] {y} \\ é"""
# Debian cannot install the two together.
MODULE_SYSTEMS = {
    "Environment Modules": [
        Path("/usr/share/modules/init/bash"),
        Path("/usr/share/Modules/init/bash"),
        *(Path(path).parents[1] / "init/bash" for path in [shutil.which("modulecmd")] if path),
    ],
    "Lmod": [*toolkits.FETCHED_ROOT.glob("lmod/lmod/*/init/bash"), Path("/usr/share/lmod/lmod/init/bash")],
}


@pytest.fixture
def toolkits_directory(tmp_path):
    """A directory with two mock toolkits, whose versions no real toolkit has."""
    BuildSysroot(tmp_path).add_cuda("12.7", f"/opt/{SPECIAL_CHARACTER_NAME}").add_cuda("11.9", "/opt/plain")
    return tmp_path / "opt"


def run_in_shell(shell, script, **variables):
    environment = {"PATH": "/usr/bin:/bin", "CUVET": cuvet.COMMAND, "LC_ALL": "C.UTF-8", **variables}
    process = subprocess.run([require_tool(shell), "-c", script], env=environment, capture_output=True, text=True)
    return process.stdout.splitlines()


def evaluate_toolkit_env(*arguments, **variables):
    """Returns the environment variables after evaluating `cuvet toolkit env`."""
    script = cuvet.run_command("toolkit", "env", "--shell=bash", *arguments, env=variables).stdout
    dump = subprocess.check_output(["/bin/sh", "-c", script + "/usr/bin/env -0"], env=variables, text=True)
    after = dict(entry.split("=", 1) for entry in dump.split("\0") if entry)
    return {name: value for name, value in after.items() if name not in ["PWD", "SHLVL", "_"]}


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_toolkit_env_is_idempotent_and_reversible(toolkits_directory, shell):
    use = (
        '$CUVET toolkit env --search "$OPT" {} | source'
        if shell == "fish"
        else 'eval "$($CUVET toolkit env --search "$OPT" {})"'
    )
    steps = ["env | sort | cksum", use.format("12.7"), "nvcc --version", "printenv CUDA_HOME", "env | sort | cksum",
             use.format("12.7"), "env | sort | cksum", use.format("11.9"), "nvcc --version", "printenv PATH",
             use.format("--undo"), "env | sort | cksum"]  # fmt: skip
    before, first, home, once, twice, second, path, undone = run_in_shell(
        shell, "\n".join(steps), OPT=toolkits_directory, HOME=toolkits_directory.parent
    )
    assert ("release 12.7" in first, home) == (True, str(toolkits_directory / SPECIAL_CHARACTER_NAME))
    assert ("release 11.9" in second, path) == (True, f"{toolkits_directory}/plain/bin:/usr/bin:/bin")
    assert (once, before) == (twice, undone)
    assert once != before


def test_toolkit_env_replaces_and_restores_previous_entries(toolkits_directory):
    old, new = toolkits_directory / "plain", toolkits_directory / SPECIAL_CHARACTER_NAME
    (old / "compat").mkdir()
    start = {"PATH": f"/a:{old}/bin:/usr/bin", "CPATH": f"{old}/include:/inc", "CUDA_HOME": str(old),
             "LD_LIBRARY_PATH": f"{old}/compat:{old}/lib64:/lib2"}  # fmt: skip
    switched = evaluate_toolkit_env(new, **start)
    assert (switched["PATH"], switched["CPATH"]) == (f"{new}/bin:/a:/usr/bin", f"{new}/include:/inc")
    assert switched["LD_LIBRARY_PATH"] == start["LD_LIBRARY_PATH"]
    assert f"still has {old}/lib64" in cuvet.run_command("toolkit", "env", new, env=start).stderr
    assert evaluate_toolkit_env("--undo", **switched) == start
    assert (
        evaluate_toolkit_env("--undo", **switched | {"PATH": f"/later:{switched['PATH']}"})["PATH"]
        == f"/later:{start['PATH']}"
    )
    assert evaluate_toolkit_env("11.9", **switched)["CUDA_HOME"] == str(old)

    with_libraries = evaluate_toolkit_env(new, "--library-path", **start)
    assert with_libraries["LD_LIBRARY_PATH"] == f"{new}/lib64:{old}/compat:/lib2"
    assert evaluate_toolkit_env("--undo", **with_libraries) == start


def test_toolkit_env_excludes_stubs_and_compat(toolkits_directory):
    for name in ["lib64/stubs", "compat"]:
        (toolkits_directory / "plain" / name).mkdir()
    assert "LD_LIBRARY_PATH" not in evaluate_toolkit_env(toolkits_directory / "plain")
    assert (
        evaluate_toolkit_env(toolkits_directory / "plain", "--library-path")["LD_LIBRARY_PATH"]
        == f"{toolkits_directory}/plain/lib64"
    )


def test_toolkit_env_unknown_version_fails_eval(toolkits_directory):
    assert run_in_shell("bash", 'eval "$($CUVET toolkit env 7.7)" || echo failed') == ["failed"]
    assert "only 11.9" in cuvet.run_command("toolkit", "env", "7.7", "--search", toolkits_directory).stderr


def test_toolkit_exec_forwards_exit_status(toolkits_directory):
    command = ["toolkit", "exec", "--search", toolkits_directory, "12", "--"]
    assert "release 12.7" in cuvet.run_command(*command, "nvcc", "--version").stdout
    assert cuvet.run_command(*command, "sh", "-c", "exit 7").returncode == 7
    assert cuvet.run_command(*command, "no-such-program").returncode == 127


def test_toolkit_list_reports_version_and_compatibility(tmp_path):
    sysroot = BuildSysroot(tmp_path).add_cuda("12.4").add_cuda("13.0", ptxas="13.2").add_cuda("11.8").add_gcc(12)
    sysroot.add_gpu().load_module("550.54.14").add_gcc(11, default=False)
    (sysroot / "/usr/local/cuda-11.8/nvvm/bin/cicc").unlink()
    listed = cuvet.run_json_command(
        "toolkit", "list", "--root", tmp_path, variables={"PATH": "/usr/local/cuda/bin:/usr/bin"}
    ).results
    assert [
        [row[key] for key in ["version", "active", "faults", "suits_driver", "suits_compiler"]] for row in listed
    ] == [
        ["11.8.1", False, ["no cicc"], True, False],
        ["12.4.1", True, [], True, True],
        ["13.0.1", False, ["ptxas of 13.2.1"], False, True],
    ]
    assert listed[0]["remarks"] == ["it rejects gcc 12; use -ccbin /usr/bin/g++-11"]


def test_toolkit_modulefiles_preserves_user_file(toolkits_directory, tmp_path):
    write = ["toolkit", "modulefiles", tmp_path / "modules", "--search", toolkits_directory]
    assert [cuvet.run_command(*write).returncode for _ in range(2)] == [0, 0]
    (tmp_path / "modules/cuda/11.9").write_text("#%Module\nmine\n")
    assert "was not written by cuvet" in cuvet.run_command(*write).stderr
    assert "mine" in (tmp_path / "modules/cuda/11.9").read_text()


def run_with_modules(system, directory, steps):
    start = next((path for path in MODULE_SYSTEMS[system] if path.exists()), None)
    if not start:
        pytest.skip(f"{system} is not installed")
    script = "\n".join([f"source {start}", f"module use {directory}", *steps])
    return run_in_shell("bash", script, HOME=str(directory.parent), USER=os.environ.get("USER", "user"))


@pytest.mark.parametrize("system", MODULE_SYSTEMS)
def test_toolkit_modulefiles_load_and_switch(toolkits_directory, tmp_path, system):
    assert (
        cuvet.run_command("toolkit", "modulefiles", tmp_path / "modules", "--search", toolkits_directory).returncode
        == 0
    )
    steps = ["module load cuda/12.7", "nvcc --version", "printenv CUDA_HOME", "module switch cuda/12.7 cuda/11.9",
             "nvcc --version", "module unload cuda", "echo $PATH $CUDA_HOME $LD_LIBRARY_PATH"]  # fmt: skip
    first, home, second, rest = run_with_modules(system, tmp_path / "modules", steps)
    assert ("release 12.7" in first, home, "release 11.9" in second) == (
        True,
        str(toolkits_directory / SPECIAL_CHARACTER_NAME),
        True,
    )
    assert str(toolkits_directory) not in rest


@pytest.mark.parametrize("system", MODULE_SYSTEMS)
def test_toolkit_modulefiles_select_real_nvcc(tmp_path, system):
    search = [f"--search={toolkits.require_fetched(f'cuda-{version}')}" for version in ["12.0", "13.2"]]
    cuvet.run_command("toolkit", "modulefiles", tmp_path / "modules", *search)
    show = "nvcc --version | grep -o 'release [0-9.]*'"
    steps = ["module load cuda/12.0", show, "module switch cuda/12.0 cuda/13.2", show]
    assert run_with_modules(system, tmp_path / "modules", steps) == ["release 12.0", "release 13.2"]


def test_toolkit_version_is_that_of_nvcc_in_every_command(tmp_path):
    BuildSysroot(tmp_path).add_cuda("12.7", "/cuda", headers="11.8").add_project({"k.cu": "int main() {}\n"})
    root = str(tmp_path / "cuda")
    environment = {"PATH": f"{root}/bin"}

    def run_json(command, *arguments):
        return json.loads(cuvet.run_command(command, *arguments, env=environment).stdout)

    assert run_json("build", "--format=json", "--", "nvcc", "k.cu")["results"][0]["cuda"] == "12.7"
    recorded_toolkits = run_json("snapshot", "--identifying")["toolkits"]
    assert [entry["version"] for entry in recorded_toolkits if entry["path"] == root] == ["12.7"]
    listing = run_json("toolkit", "--format=json")["results"]
    assert [entry["version"] for entry in listing if entry["active"]] == ["12.7.1"]
    assert f"{root}: CUDA 12.7" in cuvet.run_command("doctor", env=environment).stdout
    migration = cuvet.run_command("migrate", tmp_path / "src", env=environment)
    assert "CUDA 12.7" in migration.stdout + migration.stderr


def test_toolkit_later_on_path_is_found_by_doctor_and_list(tmp_path):
    sysroot = BuildSysroot(tmp_path).add_cuda("12.4", "/first").add_cuda("11.8", "/second")
    variables = {"PATH": "/first/bin:/second/bin"}
    listing = cuvet.run_json_command("toolkit", "--root", sysroot.root, variables=variables)
    assert [entry["path"] for entry in listing.results] == ["/second", "/first"]
    facts = sysroot.run_doctor(**variables).result["facts"]
    assert [name for name in facts if name.startswith("toolkit")] == ["toolkit /first", "toolkit /second"]


@pytest.mark.parametrize("version", ["12.7", "v12.7", "CUDA 12.7", "cuda-12.7", "cuda/12.7"])
def test_version_syntax_is_accepted_by_every_command(toolkits_directory, tmp_path, version):
    (tmp_path / "k.cu").write_text("int main() {}\n")
    for arguments in [
        ["build", "--cuda", version, "--target=H100", "--", "nvcc", "-arch=sm_90", "k.cu"],
        ["flags", "--cuda", version, "--target=H100"],
        ["migrate", "--to", version, tmp_path / "k.cu"],
        ["toolkit", "env", version, "--shell=bash", "--search", toolkits_directory],
    ]:
        process = cuvet.run_command(*arguments)
        assert process.returncode == 0, (arguments, process.stdout, process.stderr)
