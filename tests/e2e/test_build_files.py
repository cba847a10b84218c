"""Each build file format: the location of a setting, what is ignored, and the supported encodings."""

import json
import re
import subprocess

import pytest

import cuvet
import toolkits
from build_sysroot import BuildSysroot, get_architectures, get_locations, make_vcxproj
from host_tools import require_tool
from toolkits import Capability

CMAKE = "cmake_minimum_required(VERSION 3.24)\n"
TORCH = "from torch.utils.cpp_extension import CUDAExtension\nimport os\n"
ITEM = '<ItemGroup><CudaCompile Include="k.cu" /></ItemGroup>'


@pytest.fixture
def sysroot(tmp_path):
    return BuildSysroot(tmp_path).add_cuda("12.4").add_gcc(12)


def make_compile_commands(*commands):
    entries = [json.dumps({"directory": "/src", "file": "k.cu", "command": command}) for command in commands]
    return "[\n" + ",\n".join(entries) + "\n]\n"


# Each value is a file name, the line number of the dropped architecture sm_35, and the file's text.
DROPPED_ARCHITECTURE_CASES = {
    "make: a list of numbers": ("Makefile", 2, """
        NVCC ?= nvcc
        SMS ?= 35 70 \\
               80
        $(foreach sm,$(SMS),$(eval GEN += -gencode arch=compute_$(sm),code=sm_$(sm)))
        all: k.o
        %.o: %.cu
        \t$(NVCC) $(GEN) -c $< -o $@
    """),
    "make: a continued line": ("Makefile", 3, """
        # -gencode arch=compute_20,code=sm_20
        ARCH = -gencode arch=compute_70,code=sm_70 \\
               -gencode arch=compute_35,code=[sm_35,compute_35] \\
        #      -gencode arch=compute_30,code=sm_30
        k: k.cu ; @nvcc $(ARCH) $^
    """),
    "make: conditionals and a function": ("Makefile", 5, """
        gencode = -gencode=arch=compute_$(1),code=sm_$(1)
        ifeq ($(shell uname -s),Darwin)
          OLD = 20
        else ifndef NEW
          OLD = 35
        endif
        k: k.cu
        \tcd . && ccache nvcc $(call gencode,$(OLD)) k.cu 2>&1 | tee log
    """),
    "make: one target's variable": ("Makefile", 3, """
        ARCH := sm_80
        all: a.o b.o
        b.o: ARCH := sm_35
        .cu.o:
        \tnvcc -arch $(ARCH) -c $<
    """),
    "make: an exported variable": ("Makefile", 1, """
        export NVCC_APPEND_FLAGS = -arch=sm_35
        k: k.cu
        \tnvcc k.cu
    """),
    "make: by nvcc's version": ("Makefile", 3, """
        MAJOR := $(shell nvcc --version | grep release | sed 's/.*release //' | cut -d. -f1)
        ifeq ($(shell test $(MAJOR) -ge 12; echo $$?),0)
          ARCH = 35
        else
          ARCH = 20
        endif
        k: k.cu
        \tnvcc -arch=sm_$(ARCH) k.cu
    """),
    "cmake: a default": ("CMakeLists.txt", 3, CMAKE + """if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 35-real 70) # 20
endif()
project(k LANGUAGES CUDA)
add_executable(k k.cu)
"""),
    "cmake: a transformed list": ("CMakeLists.txt", 2, CMAKE + """set(SMS 35 70 80)
list(POP_BACK SMS LAST)
list(TRANSFORM SMS APPEND "-real" OUTPUT_VARIABLE CMAKE_CUDA_ARCHITECTURES)
list(APPEND CMAKE_CUDA_ARCHITECTURES ${LAST})
project(k CUDA)
"""),
    "setup.py: by nvcc's version": ("setup.py", 5, TORCH + """words = subprocess.check_output(["nvcc", "-V"]).split()
version = parse(words[words.index("release") + 1].split(",")[0])
flags = ["-arch=sm_35"] if version >= Version("12.1") else ["-arch=sm_20"]
CUDAExtension("k", ["k.cu"], extra_compile_args={"nvcc": flags})
"""),
    "setup.py: the newest of a list": ("setup.py", 3, TORCH + """archs = [a for a in ["9", "35", "x"] if a.isdigit()]
CUDAExtension("k", ["k.cu"], extra_compile_args={"nvcc": ["-arch=sm_%s" % max(archs, key=int)]})
"""),
    "cmake: one target": ("CMakeLists.txt", 6, CMAKE + """project(k CUDA)
#[[ set(CMAKE_CUDA_ARCHITECTURES 20) ]]
add_executable(k k.cu)
set_target_properties(k PROPERTIES
  CUDA_ARCHITECTURES "70;35")
"""),
    "cmake: one file, through a function": ("CMakeLists.txt", 8, CMAKE + """project(k CUDA)
function(build_for)
  cmake_parse_arguments(A "" "FILE" "SMS" ${ARGN})
  set_source_files_properties(${A_FILE} PROPERTIES COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:CUDA>:-arch=sm_${A_SMS}>")
endfunction()
add_library(k a.cu b.cu)
build_for(FILE b.cu SMS 35)
"""),
    "cmake: FindCUDA, by version": ("CMakeLists.txt", 3, """project(k)
FIND_PACKAGE(CUDA REQUIRED)
set(KNOWN "3.5 7.0")
if(CUDA_VERSION VERSION_LESS "9.0")
  string(APPEND KNOWN " 2.0")
endif()
string(REGEX MATCHALL "[0-9.]+" KNOWN "${KNOWN}")
foreach(cc IN LISTS KNOWN)
  string(REPLACE "." "" sm ${cc})
  list(APPEND CUDA_NVCC_FLAGS -gencode arch=compute_${sm},code=\\"sm_${sm},compute_${sm}\\")
endforeach()
cuda_add_executable(k k.cu)
"""),
    "setup.py: a loop in a function": ("setup.py", 8, TORCH + """def flags(archs):
    made = []
    for arch in archs:
        made += ["-gencode", f"arch=compute_{arch},code=sm_{arch}"]
    return made
ARCHS = os.environ.get("ARCHS", "35;70").split(";")
if os.getenv("OLD") == "1":
    ARCHS.append("20")
CUDAExtension("k", ["k.cu"], extra_compile_args={"cxx": [], "nvcc": ["-O3"] + flags(ARCHS)})
"""),
    "setup.py: the list of architectures": ("setup.py", 3, TORCH + """os.environ["TORCH_CUDA_ARCH_LIST"] = "3.5;Ampere"
CUDAExtension(name="k", sources=["k.cu"])
"""),
    "database": ("compile_commands.json", 3, make_compile_commands(
        "nvcc -arch=sm_70 -c a.cu", 'nvcc -DA="b c" "--generate-code=arch=compute_35,code=[sm_35]" -c k.cu',
        "nvcc --generate-code=arch=compute_35,code=[sm_35] -O3 -c k.cu")),
    "visual studio: one configuration": ("k.vcxproj", 11, make_vcxproj(f"""
        <Choose><When Condition="'$(CONFIGURATION)' == 'debug' And !Exists('no\\such')">
          <PropertyGroup><Old>compute_35,sm_35</Old></PropertyGroup>
        </When></Choose>
        <!-- <Old>compute_20,sm_20</Old> é𝄞 -->
        <ItemDefinitionGroup><CudaCompile><CodeGeneration>$(old);compute_70,sm_70</CodeGeneration></CudaCompile></ItemDefinitionGroup>
        {ITEM}
    """)),
}  # fmt: skip

ENCODERS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("case", DROPPED_ARCHITECTURE_CASES)
def test_build_dropped_architecture_in_any_encoding_reports_line(sysroot, case):
    name, line, text = DROPPED_ARCHITECTURE_CASES[case]
    baseline = sysroot.add_project({name: text}).run_build()
    assert (baseline.status, get_locations(baseline)) == (1, [("arch-dropped", name, line)])
    path = sysroot / "src" / name
    text = path.read_text()
    for encoding, encode in ENCODERS.items():
        path.write_bytes(encode(text))
        assert sysroot.run_build().findings == baseline.findings, encoding
    path.write_text(text.replace("35", "61").replace("3.5", "6.1"))
    assert sysroot.run_build().rules == []


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("Makefile", "A = 1\nifeq ($(A),1)\nB = 2\n", 2),
        ("Makefile", "A = 1\nB := $(A\n", 2),
        ("Makefile", "k:\n    nvcc k.cu\n", 2),
        ("Makefile", "\nA = $(A) -O2\nk:\n\tnvcc $(A) k.cu\n", 2),
        ("Makefile", "\ninclude Makefile\n", 2),
        ("CMakeLists.txt", "project(k CUDA)\nset(A 1\n", 2),
        ("CMakeLists.txt", 'project(k CUDA)\n\nset(A "1)\n', 3),
        ("CMakeLists.txt", "project(k CUDA)\nif(A)\n", 2),
        ("CMakeLists.txt", "macro(m)\nm()\nendmacro()\nm()\n", 2),
        ("CMakeCache.txt", "A:BOOL=ON\nrubbish\n", 2),
        ("setup.py", "a = 1\nb = [1,\n", 2),
        ("setup.py", "a = 1\nb = 'c\n", 2),
        ("setup.py", "\na = " + "[" * 5000 + "]" * 5000, 2),
        ("compile_commands.json", '[\n{"command": "nvcc k.cu"}\n{}]', 3),
        ("compile_commands.json", '[\n{"file": "k.cu"}]', 2),
        ("k.vcxproj", "<Project>\n<A>\n</B></Project>", 3),
        ("k.vcxproj", "<Project>\n<PropertyGroup Condition=\"'a' == 'b\" /></Project>", 2),
        ("k.vcxproj", "<Project>\n" + "<A>" * 5000 + "</A>" * 5000 + "</Project>", 2),
        ("k.sln", 'Microsoft Visual Studio Solution File\nProject("{A}") = "k"\n', 2),
    ],
    ids=lambda value: str(value)[:24],
)
def test_build_malformed_file_reports_line(sysroot, name, text, line):
    sysroot.write(f"/src/{name}", text)
    report = sysroot.run_build()
    assert (report.status, get_locations(report)) == (2, [("unreadable-input", name, line)])


@pytest.mark.parametrize("name", ["Makefile", "CMakeLists.txt", "CMakeCache.txt", "setup.py", "k.sln"])
def test_build_bare_cr_line_endings_are_reported(sysroot, name):
    sysroot.write(f"/src/{name}", "# comment\rA = 1\r")
    report = sysroot.run_build()
    assert (report.status, get_locations(report)) == (2, [("unreadable-input", name, 1)])
    assert "bare CR line endings" in report.text


def test_makefile_stderr_append_keeps_shell_output(sysroot):
    text = "SM := $(shell echo 35 2>>log)\nk:\n\tnvcc -arch=sm_$(SM) k.cu\n"
    assert get_locations(sysroot.add_project({"Makefile": text}).run_build()) == [("arch-dropped", "Makefile", 1)]


@pytest.mark.parametrize("header", ["for f in a.cu b.cu", "while read f"])
def test_makefile_command_in_loop_is_error(sysroot, header):
    report = sysroot.add_project({"Makefile": f"k:\n\t{header}; do nvcc -arch=sm_35 k.cu; done\n"}).run_build()
    assert (report.status, get_locations(report)) == (1, [("arch-dropped", "Makefile", 2)])


def test_makefile_recursive_make_in_unknown_loop_is_not_evaluated(sysroot):
    text = "k:\n\tnvcc -arch=sm_80 k.cu\n\tfor d in $$(ls); do $(MAKE) -C $$d; done\n"
    assert sysroot.add_project({"Makefile": text}).run_build().notes == ["not-evaluated"]


GLOB_DIRECTORY_CASES = {
    "compile_commands.json": {
        "CMakeCache.txt": "",
        "compile_commands.json": make_compile_commands("nvcc -arch=sm_35 -c k.cu"),
    },
    "make include": {
        "Makefile": "include $(CURDIR)/config.mk\nk:\n\tnvcc $(ARCH) k.cu\n",
        "config.mk": "ARCH = -arch=sm_35\n",
    },
    "msbuild wildcard import": {
        "k.vcxproj": make_vcxproj(f'<Import Project="*.props" />{ITEM}'),
        "gpu.props": "<Project><ItemDefinitionGroup><CudaCompile><CodeGeneration>compute_35,sm_35</CodeGeneration>"
        "</CudaCompile></ItemDefinitionGroup></Project>",
    },
}


@pytest.mark.parametrize("case", GLOB_DIRECTORY_CASES)
def test_build_directory_name_with_brackets_is_not_a_glob(sysroot, case):
    sysroot.add_project({f"proj[1]/{name}": text for name, text in GLOB_DIRECTORY_CASES[case].items()})
    assert sysroot.run_build("/src/proj[1]").rules == ["arch-dropped"]


def test_makefile_exponential_expansion_hits_limit(sysroot):
    sysroot.write("/src/Makefile", "A := 12345678\n" + "A := $(A)$(A)\n" * 64)
    assert "limit" in sysroot.run_build().text


def test_build_malformed_file_does_not_mask_other_findings(sysroot):
    sysroot.add_project(
        {"Makefile": "ifdef A\n", "setup.py": DROPPED_ARCHITECTURE_CASES["setup.py: the list of architectures"][2]}
    )
    assert sysroot.run_build().rules == ["arch-dropped", "unreadable-input"]


def test_build_embedded_commands_are_not_executed(tmp_path):
    marker_file = tmp_path / "ran"
    (tmp_path / "Makefile").write_text(
        f"A := $(shell touch {marker_file})\nk:\n\tnvcc -arch=sm_$(A) k.cu; touch {marker_file}\n"
    )
    (tmp_path / "setup.py").write_text(f"open('{marker_file}', 'w')\n")
    (tmp_path / "CMakeLists.txt").write_text(f"execute_process(COMMAND touch {marker_file})\n")
    report = cuvet.run_json_command("build", tmp_path, "--cuda=12.4")
    assert not marker_file.exists()
    assert (report.status, report.rules) == (2, [])
    assert f"{tmp_path}/Makefile:1: cannot evaluate an architecture" in [f["message"] for f in report.findings]
    assert cuvet.run_json_command("build", tmp_path, "--cuda=12.4", "-DA=80").status == 0


def test_makefile_setting_under_unknown_condition_is_note(sysroot):
    text = "ifeq ($(shell ./detect),old)\nARCH = -arch=sm_35\nendif\nk:\n\tnvcc $(ARCH) k.cu\n"
    report = sysroot.add_project({"Makefile": text}).run_build()
    assert (report.status, report.rules, report.notes) == (2, [], ["arch-dropped"])


def test_makefile_non_default_target_is_warning(sysroot):
    report = sysroot.add_project(
        {"Makefile": "new:\n\tnvcc -arch=sm_80 k.cu\nold:\n\tnvcc -arch=sm_35 k.cu\n"}
    ).run_build()
    assert (report.status, get_locations(report)) == (0, [("arch-dropped", "Makefile", 4)])


def test_makefile_unused_pattern_rule_is_warning(sysroot):
    text = "VPATH = src\nall: a.o\n%.o: %.cu\n\tnvcc -arch=sm_35 -c $<\n%.o: %.c\n\tgcc -c $<\n"
    assert sysroot.add_project({"Makefile": text, "src/a.c": ""}).run_build().status == 0
    assert sysroot.add_project({"src/a.cu": ""}).run_build().status == 1


def test_compile_commands_different_toolkit_include_paths_are_not_merged(sysroot):
    sysroot.add_headers("/old", "9.2").add_headers("/src/b/inc", "10.1")
    entries = [("a", "-I/x"), ("a", "-I/old"), ("a", "-Iinc"), ("b", "-Iinc")]
    lines = [
        json.dumps({"directory": f"/src/{subdirectory}", "command": f"nvcc {flag} -c k.cu"})
        for subdirectory, flag in entries
    ]
    report = sysroot.add_project({"compile_commands.json": "[" + ",\n".join(lines) + "]"}).run_build()
    assert [line for _, _, line in get_locations(report)] == [2, 4]


def test_makefile_includes_and_recursive_make_are_followed(sysroot):
    sysroot.add_project(
        {
            "Makefile": "export SM = 70\nall:\n\t$(MAKE) -C lib\n",
            "lib/Makefile": "include ../config.mk\nk:\n\t$(CUDA)/bin/nvcc -arch=sm_$(SM) k.cu\n",
            "config.mk": "# paths\nCUDA ?= /opt/cuda13\n",
        }
    )
    assert get_locations(sysroot.run_build()) == [("toolkit-not-found", "config.mk", 2)]
    assert get_locations(sysroot.add_cuda("13.0", "/opt/cuda13").run_build()) == [("arch-dropped", "Makefile", 1)]
    assert get_architectures(sysroot.run_build(CUDA="/usr/local/cuda")) == ["compute_70", "sm_70"]


def test_cmake_default_architecture_after_project_is_ignored(sysroot):
    text = (
        CMAKE + "project(k CUDA)\nif(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)\nset(CMAKE_CUDA_ARCHITECTURES 35)\nendif()\n"
    )
    report = sysroot.add_project({"CMakeLists.txt": text + "add_library(k k.cu)"}).run_build()
    assert (report.status, get_architectures(report)) == (0, ["compute_52", "sm_52"])


def test_cmake_cache_entry_overrides_project_default(sysroot):
    name, _, text = DROPPED_ARCHITECTURE_CASES["cmake: a default"]
    sysroot.add_project({name: text, "build/CMakeCache.txt": "// c\nCMAKE_CUDA_ARCHITECTURES:STRING=80;30\n"})
    assert get_locations(sysroot.run_build()) == [("arch-dropped", "build/CMakeCache.txt", 2)]


def test_compile_commands_finding_is_located_in_cmakelists(sysroot):
    name, line, text = DROPPED_ARCHITECTURE_CASES["cmake: one target"]
    commands = make_compile_commands("nvcc --generate-code=arch=compute_35,code=[compute_35,sm_35] -c k.cu")
    sysroot.add_project({name: text, "build/CMakeCache.txt": "", "build/compile_commands.json": commands})
    assert get_locations(sysroot.run_build()) == [("arch-dropped", name, line)]


def test_compile_commands_unknown_compiler_is_reported(sysroot):
    report = sysroot.add_project(
        {"compile_commands.json": make_compile_commands("nvcc -c k.cu", "./wrapper -c k.cu")}
    ).run_build()
    assert report.status == 2
    assert "compile_commands.json:3: cannot evaluate what wrapper does" in report.text


def test_compile_commands_nested_response_files_are_expanded(sysroot):
    sysroot.add_project(
        {"compile_commands.json": make_compile_commands("nvcc --options-file a.rsp -c k.cu"), "a.rsp": "-O2\n@b.rsp"}
    )
    assert sysroot.run_build().notes == ["not-evaluated"]
    assert get_locations(sysroot.add_project({"b.rsp": "-g\n-arch sm_35"}).run_build()) == [
        ("arch-dropped", "b.rsp", 2)
    ]


def test_msbuild_property_sheet_value_applies_when_inherited(sysroot):
    sheet = "<Project><ItemDefinitionGroup><CudaCompile>\n<CodeGeneration>compute_35,sm_35</CodeGeneration>\n"
    body = f"""
        <Import Project="$(SolutionDir)SHEETS\\Gpu.props" />
        <ItemDefinitionGroup><CudaCompile><CodeGeneration>compute_70,sm_70{{}}</CodeGeneration></CudaCompile></ItemDefinitionGroup>
        {ITEM}
    """
    sysroot.add_project(
        {
            "all.sln": 'Microsoft Visual Studio Solution File\nProject("{A}") = "k", "App\\K.vcxproj", "{B}"\n',
            "sheets/gpu.props": sheet + "</CudaCompile></ItemDefinitionGroup></Project>",
            "app/k.vcxproj": make_vcxproj(body.format("")),
        }
    )
    assert sysroot.run_build().status == 0
    sysroot.add_project({"app/k.vcxproj": make_vcxproj(body.format(";%(CodeGeneration)"))})
    assert get_locations(sysroot.run_build()) == [("arch-dropped", "sheets/gpu.props", 2)]


def test_msbuild_platforms_and_excluded_files_are_honored(sysroot):
    body = """<ItemGroup><CudaCompile Include="old.cu"><CodeGeneration>compute_20,sm_20</CodeGeneration>
        <ExcludedFromBuild>true</ExcludedFromBuild></CudaCompile></ItemGroup>"""
    sysroot.add_project({"k.vcxproj": make_vcxproj(body + ITEM, platforms=["Win32", "x64"])})
    assert get_locations(sysroot.run_build()) == [("build-32bit", "k.vcxproj", 3)]
    assert sysroot.run_build("/src", "-D", "Platform=x64").status == 0


def test_msbuild_undefined_macro_is_not_evaluated(sysroot):
    directory = r"<Include>$(CUDA_PATH_V9_2)\include</Include>"
    sysroot.add_headers("/mnt/e/old/include", "9.2")
    sysroot.add_project(
        {
            "k.vcxproj": make_vcxproj(
                f"<ItemDefinitionGroup><CudaCompile>{directory}</CudaCompile></ItemDefinitionGroup>{ITEM}"
            )
        }
    )
    assert (sysroot.run_build().rules, sysroot.run_build().notes) == ([], ["not-evaluated"])
    assert get_locations(sysroot.run_build(CUDA_PATH_V9_2=r"E:\Old")) == [("header-shadowed", "k.vcxproj", 10)]


def test_build_without_cuda_or_build_files_exits_2(sysroot):
    assert sysroot.add_project({"Makefile": "a:\n\tgcc a.c\n"}).run_build().status == 2
    assert "found no compile_commands.json" in cuvet.run_command("build", sysroot / "usr").stderr


@pytest.mark.parametrize(
    "case", [case for case in DROPPED_ARCHITECTURE_CASES if case.startswith("make") and "exported" not in case]
)
def test_makefile_predicted_architectures_match_real_make(sysroot, case):
    text = (
        DROPPED_ARCHITECTURE_CASES[case][2].replace("35", "61").replace(".cu.o:", ".SUFFIXES: .cu .o\n        .cu.o:")
    )
    sysroot.add_project({"Makefile": text, "k.cu": "", "a.cu": "", "b.cu": ""})
    variables = {"PATH": f"{sysroot / '/usr/local/cuda-12.4/bin'}:/usr/bin:/bin"}
    actual_output = subprocess.check_output([require_tool("make"), "-nC", sysroot / "src"], env=variables, text=True)
    predicted = get_architectures(cuvet.run_json_command("build", sysroot / "src", env=variables))
    assert {name for name in predicted if "sm" in name} == set(re.findall(r"sm_\d+", actual_output))


def test_cmake_predicted_architectures_match_real_cmake(tmp_path):
    nvcc = toolkits.require_nvcc("13.0", Capability.LINK)
    (tmp_path / "k.cu").touch()
    (tmp_path / "CMakeLists.txt").write_text(
        CMAKE + "project(k CUDA)\nadd_library(a k.cu)\nadd_library(b k.cu)\nadd_library(c k.cu)\n"
        "set_property(TARGET b PROPERTY CUDA_ARCHITECTURES 80-real 90-virtual)\n"
        "target_compile_options(c PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-gencode=arch=compute_86,code=sm_89>)\n"
    )
    definitions = [f"-DCMAKE_CUDA_COMPILER={nvcc}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    predicted = cuvet.run_json_command("build", tmp_path, *definitions)
    subprocess.run(
        [require_tool("cmake"), "-S", tmp_path, "-B", tmp_path / "build", *definitions], check=True, capture_output=True
    )
    actual = cuvet.run_json_command("build", tmp_path / "build/compile_commands.json")
    assert len(actual.results) == 3
    assert [result["architectures"] for result in predicted.results] == [
        result["architectures"] for result in actual.results
    ]
