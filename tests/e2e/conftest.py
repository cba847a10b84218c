import os
from collections import defaultdict

import pytest

from compiled_programs import CompiledPrograms
from cuvet import SOURCE
from sysroot import COMPAT_NOTE_580, Sysroot

MAX_LISTED_CASES = 4


def pytest_terminal_summary(terminalreporter):
    """Lists the skipped tests by name under each reason. `-rs` gives only a file and line, often of a shared helper."""
    skipped = defaultdict(lambda: defaultdict(list))
    for report in terminalreporter.stats.get("skipped", []):
        function, bracket, parameters = report.nodeid.partition("[")
        skipped[report.longrepr[2].removeprefix("Skipped: ")][function].append(bracket + parameters)
    if skipped:
        terminalreporter.section("skipped tests (-v lists every case)")
    for reason, functions in sorted(skipped.items()):
        terminalreporter.line(f"SKIPPED: {reason}")
        for function, cases in sorted(functions.items()):
            if len(cases) > MAX_LISTED_CASES and terminalreporter.verbosity < 0:
                cases = [f" ({len(cases)} cases)"]
            for case in cases:
                terminalreporter.line(f"  {function}{case}")


@pytest.fixture(scope="session")
def compiled_programs(tmp_path_factory):
    """Programs built with real toolkits. CUVET_KIT names a directory of prebuilt ones."""
    return CompiledPrograms(os.environ.get("CUVET_KIT") or tmp_path_factory.mktemp("programs"))


@pytest.fixture
def empty_sysroot(tmp_path):
    """A sysroot with no GPU and no driver."""
    return Sysroot(tmp_path / "root")


@pytest.fixture
def h200_sysroot(empty_sysroot):
    """A sysroot with an H200 and a working driver 580."""
    return empty_sysroot.add_gpu().install_driver("580.178.04", COMPAT_NOTE_580)


@pytest.fixture
def example_fatbin():
    return SOURCE / "examples/saxpy.fatbin"
