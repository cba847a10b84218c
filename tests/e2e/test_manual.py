"""Runs every command in the manual and in --help, and compares each transcript with the actual output."""

import re
import shutil
import subprocess

import pytest

import cuvet
import elf
import test_support_cases
import toolkits
from build_sysroot import LoadableSysroot, make_vcxproj
from cuvet import SOURCE
from live import FakeDriver, requires_gpu
from manual import COMMANDS, PAGES, TRANSCRIPTS, find_code_blocks, run_shell_command
from packages import SM90_FATBIN, SitePackages, create_venv, make_docker_archive, make_tar
from sysroot import COMPAT_NOTE_580
from test_probe import build_probe_runtime
from test_squashfs import SIF_PRIMARY, SIF_SQUASHFS, create_squashfs, make_sif
from test_windows import build_pe


def add_examples(sysroot):
    shutil.copytree(SOURCE / "examples", sysroot / "examples")


def add_makefile(sysroot):
    sysroot.add_cuda("13.0").add_gcc(12)
    flags = "$(foreach sm,$(SMS),-gencode arch=compute_$(sm),code=sm_$(sm))"
    sysroot.write("Makefile", f"NVCC = nvcc\nSMS ?= 61 75 86\nsolver: solver.cu\n\t$(NVCC) {flags} $< -o $@\n")


def add_container(sysroot):
    sysroot.add_gpu().load_module("580.178.04").add_libcuda("580.178.04", "/usr/local/nvidia/lib64", COMPAT_NOTE_580)
    sysroot.add_cuda("13.0").add_gcc(13).write("/.dockerenv")
    cuda = "/usr/local/cuda"
    return {"LD_LIBRARY_PATH": "/usr/local/nvidia/lib64", "PATH": f"{cuda}/bin:/usr/bin", "CUDA_HOME": cuda}


def add_32_bit_program(sysroot):
    test_support_cases.add_both_runtimes(sysroot).add_gpu("GeForce GTX 1080").install_driver(
        "580.178.04", COMPAT_NOTE_580
    )


def add_overwritten_driver(sysroot):
    sysroot.add_gpu().install_driver("580.178.04", COMPAT_NOTE_580).add_module_file("580.178.04")
    sysroot.add_toolkit("/usr/local/cuda-13.0", "13.0").save_snapshot(sysroot / "before.json")
    sysroot.add_libcuda("535.54.03").add_toolkit("/usr/local/cuda-12.2", "12.2").run_ldconfig()


def add_library_for_newer_gpu(sysroot):
    test_support_cases.build_viewer(sysroot / "viewer", sysroot / "opt/viewer/libtextures.so", "/opt/viewer")


def add_legacy_sources(sysroot):
    shutil.rmtree(sysroot.root)
    shutil.copytree(SOURCE / "tests/data/migrate/case2", sysroot.root)
    return {"PATH": toolkits.require_nvcc("13.0").parent}


def add_wheel(sysroot):
    (sysroot / "dist").mkdir()
    modules = elf.make_fatbin_source("cuda12.0-ptx75.fatbin")
    SitePackages(sysroot / "site").add_extension("solver", modules).write_wheel(sysroot / "dist/solver-1.0.whl")


def add_fake_driver(sysroot):
    build_probe_runtime(sysroot / "usr/local/nvidia/lib64", "12")
    return {"LD_LIBRARY_PATH": FakeDriver(sysroot / "usr/local/nvidia/lib64", "580.178.04").directory}


def add_two_toolkits(sysroot):
    sysroot.add_gpu().install_driver("580.178.04").add_cuda("12.4").add_cuda("11.8").add_gcc(11).add_gcc(12)
    return {"PATH": "/usr/local/cuda-12.4/bin:/usr/bin"}


FIXTURE_FACTORIES = {
    r"examples/saxpy|explain|flags": add_examples,
    r"cuvet build$": add_makefile,
    r"cuvet$": add_container,
    r"version32": add_32_bit_program,
    r"cuvet diff": add_overwritten_driver,
    r"viewer": add_library_for_newer_gpu,
    r"cuvet migrate": add_legacy_sources,
    r"\.whl": add_wheel,
    r"cuvet probe": add_fake_driver,
    r"toolkit list": add_two_toolkits,
}
(RUN_TRANSCRIPT,) = [transcript for transcript in TRANSCRIPTS if transcript.command.startswith("cuvet run")]


@pytest.mark.parametrize(
    "transcript",
    [transcript for transcript in TRANSCRIPTS if transcript != RUN_TRANSCRIPT],
    ids=lambda transcript: transcript.command,
)
def test_manual_transcript_matches_output(transcript, tmp_path):
    (factory,) = [factory for pattern, factory in FIXTURE_FACTORIES.items() if re.search(pattern, transcript.command)]
    sysroot = LoadableSysroot(tmp_path / "root")
    process = run_shell_command(sysroot, transcript.command, **(factory(sysroot) or {}))
    actual_output = process.stdout.replace(str(sysroot.root), "")
    transcript.assert_matches(
        actual_output.replace("Fake GPU", "NVIDIA H100 80GB HBM3").replace("1024 MiB", "81079 MiB")
    )


@pytest.mark.gpu
@requires_gpu
def test_manual_run_transcript_matches_output_on_gpu(compiled_programs, tmp_path):
    shutil.copy(compiled_programs.get_program("13.0-unchecked_calls_sass80"), tmp_path / "solver")
    process = cuvet.run_command(*RUN_TRANSCRIPT.command.split()[1:], cwd=tmp_path)
    actual_output = re.sub(r"/\S*/(?=unchecked_calls|solver)", "/src/", process.stdout + process.stderr)
    RUN_TRANSCRIPT.assert_matches(actual_output.replace("unchecked_calls", "solver"))


@pytest.fixture(scope="module")
def example_sysroot(tmp_path_factory):
    """A working sysroot with all the files that the examples name."""
    sysroot = LoadableSysroot(tmp_path_factory.mktemp("examples") / "root")
    sysroot.add_gpu().install_driver("580.178.04", COMPAT_NOTE_580).add_cuda("12.4").add_gcc(12)
    elf.compile_c(sysroot / "solver", elf.make_fatbin_source(SM90_FATBIN) + elf.MAIN)
    create_venv(sysroot / ".venv").add_torch()
    add_wheel(sysroot)
    (sysroot / "app.tar").write_bytes(make_docker_archive([make_tar({"app/solver": sysroot / "solver"})]))
    sysroot.write("/proc/sys/kernel/hostname", "node1\n")
    for path in ["before.json", "fleet/", "snapshots/"]:
        sysroot.save_snapshot(f"{sysroot.root}/{path}")
    header = "Microsoft Visual Studio Solution File, Format Version 12.00\n"
    sysroot.write("App.sln", header + 'Project("{8BC9CEB8}") = "App", "App.vcxproj", "{1}"\nEndProject\n')
    sysroot.write("App.vcxproj", make_vcxproj('<ItemGroup><CudaCompile Include="k.cu" /></ItemGroup>', "10.1", "v141"))
    sysroot.add_headers("/mnt/d/CUDA/v10.1/include", "10.1")
    sysroot.write("Makefile", "all:\nsolver2:\n\tnvcc -arch=sm_90 solver.cu\n")
    shutil.copytree(SOURCE / "tests/data/migrate/case3", sysroot / "src")
    FakeDriver(sysroot / "fake")
    build_probe_runtime(sysroot / "lib", "12")
    return sysroot


def list_example_commands():
    for shell, language in [("bash", "sh"), ("fish", "fish")]:
        for _, text in find_code_blocks(language):
            yield from ((shell, line) for line in text.splitlines() if re.search(r"(^|[ (])cuvet ", line.split("#")[0]))
    for command in COMMANDS:
        for line in cuvet.run_command(command, "--help").stdout.split("Examples:\n")[1].strip().splitlines():
            yield "fish" if "fish" in line else "bash", line.strip()


@pytest.mark.parametrize(("shell", "line"), sorted(set(list_example_commands())))
def test_manual_example_command_exits_0_or_1(example_sysroot, shell, line):
    assert not re.search(r"\bssh |docker://|docker-daemon:", line), "an example that is run must contact no server"
    if "app.sif" in line:
        (example_sysroot / "sif-root").mkdir()
        shutil.copy(example_sysroot / "solver", example_sysroot / "sif-root")
        squashfs = create_squashfs(example_sysroot / "sif-root", example_sysroot / "app.sqsh").read_bytes()
        (example_sysroot / "app.sif").write_bytes(make_sif((squashfs, SIF_SQUASHFS, SIF_PRIMARY)))
    if "solver.exe" in line:
        build_pe(example_sysroot / "solver.exe", module=SM90_FATBIN)
    tools = {"PATH": example_sysroot / "usr/local/cuda-12.4/bin", "LD_LIBRARY_PATH": example_sysroot / "fake"}
    process = run_shell_command(
        example_sysroot, line, shell, **(tools if re.search("toolkit|probe|nvcc [$]|migrate", line) else {})
    )
    assert process.returncode in [0, 1] and not re.search("^cuvet: |flags-failed", process.stdout, re.M), process.stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_manual_options_match_help(command):
    help_options = set(re.findall(r"--[a-z][-a-z]*", cuvet.run_command(command, "--help").stdout.split("Examples")[0]))
    usage = [
        line
        for _, text in find_code_blocks("")
        for line in re.split(r"\n(?=cuvet)", text)
        if re.match(rf"cuvet \[?{command}", line)
    ]
    assert set(re.findall(r"--[a-z][-a-z]*", " ".join(usage))) <= help_options
    manual = " ".join(page.read_text() for page in PAGES)
    assert [option for option in help_options - {"--help", "--output", "--define"} if option not in manual] == []


@pytest.mark.parametrize(
    ("pages", "sources"),
    [
        ("snapshot-format", "facts/snapshot/serialization.cpp"),
        ("output run probe build flags toolkit migrate", "output/reports/*.cpp output/json.cpp"),
    ],
)
def test_manual_documents_every_json_field(pages, sources):
    code = " ".join(path.read_text() for pattern in sources.split() for path in (SOURCE / "src").glob(pattern))
    fields = set(re.findall(r'(?:io\(|\)\(|\{)"([a-z_]+)",(?! SpanStyle)', code))
    manual = " ".join((SOURCE / f"docs/{page}.md").read_text() for page in pages.split())
    assert len(fields) > 50
    assert sorted(field for field in fields if not re.search(f'[`"]{field}[`"]', manual)) == []


def test_manual_library_examples_compile():
    for _, text in find_code_blocks("cpp"):
        if text.startswith("#include <cuvet/"):
            include, body = text.split("\n", 1)
            source = f"#include <iostream>\n{include}\nint main() {{{body}}}"
            command = ["g++", "-std=c++20", "-fsyntax-only", f"-I{SOURCE}/include", "-xc++", "-"]
            subprocess.run(command, input=source, text=True, check=True)


@pytest.mark.parametrize(
    "page", [*PAGES, SOURCE / "bench/README.md", SOURCE / "data/README.md"], ids=lambda page: page.name
)
def test_manual_links_resolve(page):
    for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.M) if heading else [""]
        assert heading in [re.sub(r"[^-\w]", "", title.lower().replace(" ", "-")) for title in titles]
