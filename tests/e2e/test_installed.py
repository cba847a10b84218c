"""Uses the output of `./dev package`, and the installed library, from outside the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import elf
from cuvet import COMMAND, SOURCE
from host_tools import require_tool
from packages import SM90_FATBIN

requires_slow_tests = pytest.mark.skipif(
    not os.environ.get("CUVET_SLOW"), reason="it builds cuvet again: set CUVET_SLOW=1"
)


def require_package(pattern):
    paths = list((SOURCE / "dist").glob(pattern))
    if not paths:
        pytest.skip("run ./dev package")
    return paths[0]


def assert_reports_verdict(example_fatbin, directory, *command):
    process = subprocess.run(
        [*command, "check", example_fatbin, "--target=T4"], cwd=directory, capture_output=True, text=True
    )
    assert (process.returncode, ": runs on Tesla T4" in process.stdout) == (0, True), process.stderr


def test_tarball_extracted_executable_runs(example_fatbin, tmp_path):
    subprocess.run(["tar", "-xzf", require_package("*.tar.gz"), "--strip-components=1"], cwd=tmp_path, check=True)
    assert_reports_verdict(example_fatbin, tmp_path, "bin/cuvet")
    assert (tmp_path / "bin/cuvet").stat().st_size < 12_000_000
    assert "libarchive" in (tmp_path / "share/doc/cuvet/THIRD-PARTY-NOTICES").read_text()


def test_deb_extracted_executable_runs(example_fatbin, tmp_path):
    subprocess.run([require_tool("dpkg-deb"), "--extract", require_package("*.deb"), tmp_path], check=True)
    assert_reports_verdict(example_fatbin, tmp_path, "usr/bin/cuvet")
    assert (tmp_path / "usr/share/man/man1/cuvet.1").read_text().startswith(".TH CUVET")


def test_wheel_installed_executable_runs(example_fatbin, tmp_path):
    wheel = require_package("*.whl")
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run([tmp_path / "bin/pip", "install", "--quiet", "--no-index", wheel], check=True)
    assert_reports_verdict(example_fatbin, tmp_path, "bin/cuvet")
    assert_reports_verdict(example_fatbin, tmp_path, "bin/python", "-m", "cuvet")


@requires_slow_tests
def test_git_url_installed_executable_runs(example_fatbin, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run([tmp_path / "bin/pip", "install", "--quiet", f"git+file://{SOURCE}"], check=True)
    assert_reports_verdict(example_fatbin, tmp_path, "bin/cuvet")
    assert_reports_verdict(example_fatbin, tmp_path, "bin/python", "-m", "cuvet")


FIND_PACKAGE = "find_package(cuvet 0.1 REQUIRED)"
FETCH_CONTENT = (
    f"include(FetchContent)\nFetchContent_Declare(cuvet SOURCE_DIR {SOURCE})\nFetchContent_MakeAvailable(cuvet)"
)
PROJECT = """cmake_minimum_required(VERSION 3.25)
project(user CXX)
GET_CUVET
add_executable(app main.cpp)
target_link_libraries(app PRIVATE cuvet::cuvet)
cuvet_check(app TARGETS "H100, driver 550" ${EXTRA_TARGETS})
"""
PROGRAM = """#include <cuvet/check.hpp>
int main(int, char** argv) { return cuvet::check({{argv[0]}, {{"T4"}}})->results[0].cuda_error == 209 ? 0 : 1; }
"""


@pytest.mark.parametrize(
    "import_command", [FIND_PACKAGE, pytest.param(FETCH_CONTENT, marks=requires_slow_tests)], ids=["found", "fetched"]
)
def test_cmake_consumer_links_library_and_runs_cuvet_check(tmp_path, import_command):
    require_tool("ninja")
    cmake_cache = Path(COMMAND).with_name("CMakeCache.txt").read_text()
    if "CUVET_SHARED_LAYERS:BOOL=ON" in cmake_cache:
        pytest.skip("a build with CUVET_SHARED_LAYERS=ON cannot be installed")
    subprocess.run(
        [require_tool("cmake"), "--install", Path(COMMAND).parent, "--prefix", tmp_path / "prefix"], check=True
    )
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.replace("GET_CUVET", import_command))
    (tmp_path / "main.cpp").write_text(elf.make_fatbin_source(SM90_FATBIN) + PROGRAM)

    # The consumer needs the compiler, the dependencies and any sanitizer runtime that the library was built with.
    inherited_names = "CMAKE_CXX_COMPILER|CMAKE_CXX_FLAGS|CMAKE_PREFIX_PATH|PKG_CONFIG_EXECUTABLE"
    inherited_variables = re.findall(f"^(?:{inherited_names}):.*", cmake_cache, re.M)

    def build_project(extra_targets):
        options = [
            "-GNinja",
            "-Bbuild",
            f"-Dcuvet_ROOT={tmp_path / 'prefix'}",
            f"-DEXTRA_TARGETS={extra_targets}",
            *(f"-D{variable}" for variable in inherited_variables),
        ]
        subprocess.run(["cmake", *options], cwd=tmp_path, check=True)
        return subprocess.run(["ninja", "-Cbuild"], cwd=tmp_path, capture_output=True, text=True)

    process = build_project("")
    assert process.returncode == 0, process.stdout
    subprocess.run([tmp_path / "build/app"], check=True)
    for _ in range(2):
        process = build_project("T4")
        assert process.returncode != 0 and "error[no-code-for-gpu]" in process.stdout
