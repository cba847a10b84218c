"""Migration of build files."""

import pytest

from migration import DATA, SourceTree, split_old_and_new

MAKE_RULE = "\na: a.cu\n\tnvcc $(F) a.cu\n"
CMAKE = "cmake_minimum_required(VERSION 3.18)\n{}\nproject(p CUDA)\nadd_executable(a a.cu)\n"
SETUP = (
    "import os\nfrom setuptools import setup\nfrom torch.utils.cpp_extension import CUDAExtension\n{}\n"
    "setup(ext_modules=[CUDAExtension('a', ['a.cu'], extra_compile_args={{'nvcc': [{}]}})])\n"
)

CASES = [
    ("Makefile", "F = -arch=sm_[[20|75]] # was -arch=sm_13" + MAKE_RULE),
    (
        "Makefile",
        "SMS ?= [[30 35 52 |]]75 80\nF = $(foreach s,$(SMS),-gencode arch=compute_$(s),code=sm_$(s))" + MAKE_RULE,
    ),
    (
        "Makefile",
        "F = [[-gencode arch=compute_30,code=sm_30 \\\n  |]]"
        "-gencode arch=compute_[[35|75]],code=[[sm_35|[sm_75,compute_75]]]" + MAKE_RULE,
    ),
    ("Makefile", "F = -arch compute_[[20|75]] -code sm_[[21|75,compute_75]]" + MAKE_RULE),
    ("Makefile", "F = -gencode arch=compute_[[101|110]],code=compute_[[101|110]]" + MAKE_RULE),
    ("Makefile", "ifdef DEBUG\nF = -arch=sm_[[13|75]][[ -deviceemu|]]\nendif" + MAKE_RULE),
    ("Makefile", "F = -L/usr/local/cuda-[[6.5|13.0]]/lib64[[ -lcutil_$(ARCH)|]] [[-lnvToolsExt|-ldl]] -lm" + MAKE_RULE),
    (
        "Makefile",
        "CUDA_VERSION := $(shell nvcc --version)\nF = -arch=sm_[[50|75]]\n"
        "ifeq ($(OLD),yes)\nF = -arch=sm_20 -L/usr/local/cuda-8.0\nendif" + MAKE_RULE,
    ),
    ("flags.mk", "APP_FLAGS = -arch=compute_[[12|75]]\nobjects_sm_13 = 1\n"),
    ("configure", "NVCCFLAGS='-gencode arch=compute_[[20|75]],code=compute_[[20|75]]'\n"),
    ("CMakeLists.txt", CMAKE.format('set(CMAKE_CUDA_ARCHITECTURES "[[35;|]][[60|75]];86")')),
    ("CMakeLists.txt", CMAKE.format("set(CMAKE_CUDA_ARCHITECTURES [[52-real|75]])")),
    (
        "CMakeLists.txt",
        "project(p)\nfind_package(CUDA [[8.0|13.0]] EXACT REQUIRED)\nif(CUDA_VERSION VERSION_LESS 9)\n"
        "list(APPEND CUDA_NVCC_FLAGS -arch=sm_20)\nelse()\nlist(APPEND CUDA_NVCC_FLAGS -arch=sm_[[30|75]])\nendif()\n"
        "cuda_add_executable(a a.cu)\n",
    ),
    ("setup.py", SETUP.format("os.environ['TORCH_CUDA_ARCH_LIST'] = '[[3.5;|]][[5.2|7.5+PTX]]'", "")),
    (
        "setup.py",
        SETUP.format(
            "",
            "'[[-gencode', 'arch=compute_50,code=sm_50', '|]]"
            "-gencode', 'arch=compute_75,code=sm_75', [['-lcutil', |]]'-O2'",
        ),
    ),
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize(("name", "marked"), CASES)
def test_migrate_obsolete_build_setting_is_rewritten(tmp_path, name, marked, line_end):
    old, new = split_old_and_new(marked.replace("\n", line_end))
    tree = SourceTree(tmp_path).write({"a.cu": ""})
    assert tree.rewrite_file(old, name) == new
    assert tree.report.findings == []


def test_migrate_value_in_included_makefile_is_rewritten_there(tmp_path):
    tree = SourceTree(tmp_path).write(
        {"gpu.conf": "SM = 35\n", "app/Makefile": "include ../gpu.conf\nF = -arch=sm_$(SM)" + MAKE_RULE}
    )
    assert tree.run_json(paths=["app"]).rules == ["passed-over"]
    tree.migrate()
    assert tree["gpu.conf"] == "SM = 75\n"


def test_migrate_supported_architecture_is_unchanged(tmp_path):
    assert (
        SourceTree(tmp_path)
        .rewrite_file("F = -arch=sm_30 -arch=sm_52" + MAKE_RULE, "Makefile", to="12.4")
        .startswith("F = -arch=sm_50 -arch=sm_52")
    )


@pytest.mark.parametrize(("source", "year"), [("#include <thrust/sort.h>", "17"), ("", "11")])
def test_migrate_cpp_standard_is_raised_only_for_thrust(tmp_path, source, year):
    tree = SourceTree(tmp_path).write({"a.cu": source})
    assert tree.rewrite_file("F = -std=c++11" + MAKE_RULE, "Makefile") == f"F = -std=c++{year}" + MAKE_RULE


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("Makefile", "F = -m32" + MAKE_RULE, 1),
        ("Makefile", "F = -lcublas_device" + MAKE_RULE, 1),
        ("setup.py", SETUP.format("os.environ['TORCH_CUDA_ARCH_LIST'] = 'Pascal'", ""), 4),
    ],
)
def test_migrate_setting_without_automatic_fix_is_reported(tmp_path, name, text, line):
    report = SourceTree(tmp_path).write({name: text, "a.cu": ""}).run_json()
    assert (report.results, report.rules, report.status) == ([], ["dead-build-setting"], 1)
    assert report.findings[0]["location"] == {"path": name, "line": line}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_migrate_vcxproj_preserves_encoding(tmp_path, encoding):
    old = "\ufeff" + (DATA / "case4/query.vcxproj").read_text().replace("query.cpp", "größe.cpp").replace("\n", "\r\n")
    new = old.replace("4.2", "13.0").replace("V4_2", "V13_0").replace("cutil64.lib;", "")
    new = new.replace("compute_13,sm_13;", "").replace("_35", "_75").replace("_20", "_75")
    tree = SourceTree(tmp_path).write({"a.vcxproj": old.encode(encoding)})
    assert tree.migrate().findings == []
    assert tree.read_files()["a.vcxproj"].decode(encoding) == new


def test_migrate_autotools_template_is_not_reported_as_malformed(tmp_path):
    templates = {"Makefile.in": "@SET_MAKE@\n", "src/Makefile.am": "if CUDA\nFLAGS = -arch=sm_20\nendif\n"}
    report = SourceTree(tmp_path).write(templates).run_json()
    assert [finding["location"]["path"] for finding in report.findings] == ["src/Makefile.am"]


def test_migrate_line_shared_by_commands_is_reported_once_per_problem(tmp_path):
    makefile = "F = -m32 -arch=sm_$(A)$(B)\nA = 3\nB = 5\nall: a b" + MAKE_RULE + "b: b.cu\n\tnvcc $(F) b.cu\n"
    report = SourceTree(tmp_path).write({"Makefile": makefile, "a.cu": "", "b.cu": ""}).run_json()
    assert len(report.findings) == 2
    assert ("32-bit" in report.findings[0]["message"], "sm_35" in report.findings[1]["message"]) == (True, True)
