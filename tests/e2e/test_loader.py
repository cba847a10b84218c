"""The loader model against glibc's own `ld.so --list`."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import cuvet
import elf
from host_tools import require_gcc_flag


def find_interpreter(program):
    with open(program, "rb") as file:
        if file.read(4) != b"\x7fELF":
            return None
    headers = subprocess.run(["readelf", "-lW", program], capture_output=True, text=True).stdout
    found = re.search(r"interpreter: (\S+)\]", headers)
    return found and found[1]


def list_with_ld_so(command, interpreter, **options):
    """Returns the library paths in load order, or the file name that ld.so failed to load."""
    listing = subprocess.run(command, capture_output=True, text=True, **options)
    if load_error := re.search(r"error while loading shared libraries: ([^:]+):", listing.stderr):
        return Path(load_error[1]).name
    paths = re.findall(r"^\t(?:\S+ => )?(\S+) \(0x", listing.stdout, re.M)
    return [os.path.normpath(path) for path in paths if path != interpreter and not path.startswith("linux-")]


def list_with_model(result, interpreter, findings=()):
    broken = {finding["location"]["path"] for finding in findings if finding["rule"] == "library-broken"}
    paths = []
    for library in result["libraries"]:
        if library["at_run_time"] or library["name"] == interpreter:
            continue
        if library["path"] is None or library["path"] in broken:
            return Path(library["name"]).name
        paths.append(os.path.normpath(library["path"]))
    return paths


def test_loader_model_for_usr_bin_matches_ld_so():
    files = {path.resolve() for path in Path("/usr/bin").iterdir() if path.is_file() and os.access(path, os.R_OK)}
    files -= set(Path("/usr/bin").glob("python*"))  # For an interpreter, cuvet checks its packages.
    programs = {path: interpreter for path in sorted(files) if (interpreter := find_interpreter(path))}
    assert len(programs) > 20
    report = cuvet.run_check(*programs)
    for (program, interpreter), result in zip(programs.items(), report.results, strict=True):
        expected = list_with_ld_so([interpreter, "--list", program], interpreter, env={})
        assert list_with_model(result, interpreter) == expected, program
        if isinstance(expected, list):
            assert result["verdict"] != "fails", (program, report)


class Layout:
    """Interdependent libraries in random directories, with random search paths and some invalid files."""

    NAMES = tuple(f"lib{letter}.so.1" for letter in "pqrst")
    DIRECTORIES = ("/app", "/app/lib", "/one", "/two", "/three", "/usr/lib")
    SUBDIRECTORIES = (
        "glibc-hwcaps/x86-64-v2",
        "glibc-hwcaps/x86-64-v3",
        "glibc-hwcaps/other",
        "tls",
        "x86_64",
        "haswell",
    )

    def __init__(self, seed, root, prefix, link_inputs):
        """`prefix` is the path of `root` as ld.so sees it."""
        self.random = random.Random(seed)
        self.prefix = prefix
        self.link_inputs = link_inputs
        self.subdirectory_probability = 0.3 if seed % 3 else 0
        for index, name in enumerate(self.NAMES):
            for directory in self.random.sample(self.DIRECTORIES, self.random.randint(3, 6)):
                subdirectory = (
                    self.random.choice(self.SUBDIRECTORIES)
                    if self.random.random() < self.subdirectory_probability
                    else ""
                )
                self.add_library(root / directory[1:] / subdirectory / name, self.NAMES[index + 1 :])
        self.interpreter = find_interpreter("/bin/true")
        self.link_elf(root / "app/program", self.NAMES, "-pie", "-e0", "-I", self.interpreter, min_dependencies=1)

        self.environment = {}
        if self.random.random() < 0.7:
            self.environment["LD_LIBRARY_PATH"] = self.generate_search_path(self.random.choice(":;"))
        if (
            self.random.random() < 0.2
            and (libraries := sorted(root.glob("one/lib*")))
            and self.is_loadable(libraries[0])
        ):
            self.environment["LD_PRELOAD"] = f"{prefix}/one/{libraries[0].name}"

    def is_loadable(self, path):
        return path.read_bytes()[:5] == b"\x7fELF\x02" and path.read_bytes()[18] != 183

    def generate_search_path(self, separator=":"):
        entries = [self.prefix + directory for directory in self.DIRECTORIES]
        entries += ["$ORIGIN", "${ORIGIN}/lib", "$ORIGIN/../two", "$ORIGIN/../../three/", "/nowhere", "$ORIGINAL"]
        return separator.join(self.random.sample(entries, self.random.randint(1, 5)))

    def link_elf(self, path, candidates, *flags, min_dependencies=0):
        path.parent.mkdir(parents=True, exist_ok=True)
        needed = self.random.sample(candidates, self.random.randint(min_dependencies, min(3, len(candidates))))
        if tag := self.random.choice([None, "--disable-new-dtags", "--disable-new-dtags", "--enable-new-dtags"]):
            flags += (tag, "-rpath", self.generate_search_path())
        if self.random.random() < 0.05:
            flags += ("-z", "nodefaultlib")
        inputs = [self.link_inputs / "empty.o", *(self.link_inputs / name for name in needed)]
        subprocess.run(["ld", "-o", path, *flags, *inputs], check=True)

    def add_library(self, path, candidates):
        self.link_elf(path, candidates, "-shared", "-soname", path.name)
        content = bytearray(path.read_bytes())
        corruption_roll = self.random.random()
        if corruption_roll < 0.06:
            content = (self.link_inputs / "32bit.so").read_bytes()
        elif corruption_roll < 0.12:
            content[18] = 183  # e_machine = EM_AARCH64
        elif corruption_roll < 0.14:
            content = self.random.choice([b"", b"INPUT(libother.so)\n" * 9])
        path.write_bytes(content)


@pytest.fixture(scope="module")
def link_inputs(tmp_path_factory):
    require_gcc_flag("-m32")
    directory = tmp_path_factory.mktemp("parts")
    elf.compile_c(directory / "empty.o", "", "-c")
    elf.build_library(directory / "32bit.so", "", "-m32")
    for name in Layout.NAMES:
        elf.build_library(directory / name, "", "-nostdlib")
    return directory


@pytest.mark.parametrize("seed", range(200))
def test_loader_model_for_generated_layout_matches_ld_so(seed, tmp_path, link_inputs):
    layout = Layout(seed, tmp_path, str(tmp_path), link_inputs)
    program = tmp_path / "app/program"
    expected = list_with_ld_so([layout.interpreter, "--list", program], layout.interpreter, env=layout.environment)
    report = cuvet.run_check(program, variables=layout.environment)
    assert list_with_model(report.result, layout.interpreter, report.findings) == expected
    assert report.result["verdict"] == ("no-cuda" if isinstance(expected, list) else "fails")


@pytest.mark.skipif(os.geteuid() != 0, reason="the real loader can read another root's cache only through chroot")
@pytest.mark.parametrize("seed", range(200, 320))
def test_loader_model_for_generated_cache_matches_ld_so(seed, empty_sysroot, link_inputs):
    layout = Layout(seed, empty_sysroot.root, "", link_inputs)
    empty_sysroot.write("/etc/ld.so.conf", "\n".join(layout.random.sample(Layout.DIRECTORIES, 3)) + "\n")
    # ldconfig 2.36 can crash when it writes hwcaps directories in the compat format.
    empty_sysroot.run_ldconfig("--format", "new" if layout.subdirectory_probability else "compat")
    if layout.random.random() < 0.2:
        shutil.rmtree(empty_sysroot / layout.random.choice(["/one", "/two", "/three"]), ignore_errors=True)
        layout.environment.pop("LD_PRELOAD", None)
    empty_sysroot.write("/proc/cpuinfo", Path("/proc/cpuinfo").read_text())

    command = [layout.interpreter, "--list", "/app/program"]
    expected = list_with_ld_so(
        command, layout.interpreter, env=layout.environment, preexec_fn=lambda: os.chroot(empty_sysroot.root)
    )
    report = empty_sysroot.run_check("/app/program", **layout.environment)
    assert list_with_model(report.result, layout.interpreter, report.findings) == expected


@pytest.mark.parametrize("entry", ["$ORIGIN/$LIB", "$ORIGIN/${PLATFORM}", "", "."])
def test_loader_model_for_tokens_and_current_directory_matches_ld_so(entry, tmp_path):
    for directory in ["lib", "lib64", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu", "x86_64", "haswell", "aarch64"]:
        library = elf.build_library(tmp_path / "bin" / directory / "libp.so")
    elf.build_library(tmp_path / "libp.so")
    program = elf.compile_c(tmp_path / "bin/program", elf.MAIN, library)
    environment = {"LD_LIBRARY_PATH": f"/nowhere:{entry}"}
    interpreter = find_interpreter(program)
    expected = list_with_ld_so([interpreter, "--list", program], interpreter, env=environment, cwd=tmp_path)
    assert list_with_model(cuvet.run_check(program, env=environment, cwd=tmp_path).result, interpreter) == expected


def test_loader_model_origin_of_symlink_is_target_directory(tmp_path):
    library = elf.build_library(tmp_path / "opt/lib/libp.so")
    link = tmp_path / "link"
    link.symlink_to(elf.compile_c(tmp_path / "opt/bin/program", elf.MAIN, library, "-Wl,-rpath,$ORIGIN/../lib"))
    assert subprocess.run([link]).returncode == 0
    assert Path(cuvet.run_check(link).get_library("libp.so")["path"]).resolve() == library


def run_as_other_user(root, path, environment):
    """Returns the exit status of the program at `path` in the chroot `root`."""
    # ld.so reads this link to expand $ORIGIN.
    link = root / "proc/self/exe"
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(path)

    def enter_chroot():
        os.chroot(root)
        os.setgid(60002)
        os.setuid(60002)

    return subprocess.run([path], env=environment, preexec_fn=enter_chroot, capture_output=True).returncode


def set_owner_and_mode(path, mode):
    os.chown(path, 60001, 60001)
    path.chmod(mode)


@pytest.fixture
def set_id_sysroot(empty_sysroot):
    if os.geteuid() != 0:
        pytest.skip("only root can run a program as another user")
    source = "#include <sys/auxv.h>\nint main(void) { return getauxval(AT_SECURE); }"
    set_owner_and_mode(elf.compile_c(empty_sysroot / "/secure", source), 0o4755)
    if run_as_other_user(empty_sysroot.root, "/secure", {}) != 1:
        pytest.skip("the file system or the sandbox ignores the set-user-ID bit")
    return empty_sysroot


@pytest.mark.parametrize(
    ("directory", "runpath", "environment", "mode", "starts"),
    [
        ("/app", "/none", {"LD_LIBRARY_PATH": "/app/lib"}, 0o755, True),
        ("/app", "/none", {"LD_LIBRARY_PATH": "/app/lib"}, 0o4755, False),
        ("/app", "/none", {"LD_LIBRARY_PATH": "/app/lib"}, 0o2755, False),
        ("/app", "/none", {"LD_LIBRARY_PATH": "/app/lib"}, 0o2745, True),
        ("/app", "/none", {"LD_PRELOAD": "/app/lib/libp.so"}, 0o4755, False),
        ("/app", "/app/lib", {}, 0o4755, True),
        ("/app", "$ORIGIN/lib", {}, 0o4755, False),
        ("/usr/lib/app", "$ORIGIN/lib", {}, 0o4755, True),
        ("/usr/lib/app", "/$ORIGIN/lib", {}, 0o4755, False),
    ],
)
def test_loader_model_for_set_id_program_matches_ld_so(set_id_sysroot, directory, runpath, environment, mode, starts):
    # A library's own $ORIGIN is not restricted to the default directories.
    dependency = elf.build_library(set_id_sysroot / directory / "lib/private/libq.so")
    library = elf.build_library(
        set_id_sysroot / directory / "lib/libp.so", "", dependency, "-Wl,-rpath,$ORIGIN/private"
    )
    path = f"{directory}/program"
    set_owner_and_mode(elf.compile_c(set_id_sysroot / path, elf.MAIN, library, f"-Wl,-rpath,{runpath}"), mode)
    assert (run_as_other_user(set_id_sysroot.root, path, environment) == 0) == starts
    report = set_id_sysroot.run_check(path, **environment)
    assert report.rules == ([] if starts else ["library-missing"])
    if not starts:
        assert "other than its owner" in report.text
        assert not [fix for fix in report.fixes if "LD_" in fix["summary"]]


@pytest.mark.parametrize(("library_mode", "is_loaded"), [(0o755, False), (0o4755, True)])
def test_loader_model_for_set_id_preload_matches_ld_so(set_id_sysroot, library_mode, is_loaded):
    source = "__attribute__((constructor)) void exit_early(void) { _exit(7); }"
    set_owner_and_mode(
        elf.build_library(set_id_sysroot / "/usr/lib/libp.so", f"#include <unistd.h>\n{source}"), library_mode
    )
    assert (run_as_other_user(set_id_sysroot.root, "/secure", {"LD_PRELOAD": "libp.so"}) == 7) == is_loaded
    assert set_id_sysroot.run_check("/secure", LD_PRELOAD="libp.so").notes.count("preload-ignored") == (not is_loaded)


DLOPEN_PROGRAM = '#include <dlfcn.h>\nint main(void) { return !dlopen("libcublas.so.12", RTLD_NOW); }'


@pytest.mark.parametrize(("mode", "is_found"), [(0o755, True), (0o4755, False)])
def test_loader_model_for_set_id_dlopen_matches_ld_so(set_id_sysroot, mode, is_found):
    elf.build_library(set_id_sysroot / "/opt/libcublas.so.12")
    set_owner_and_mode(elf.compile_c(set_id_sysroot / "/program", DLOPEN_PROGRAM), mode)
    assert (run_as_other_user(set_id_sysroot.root, "/program", {"LD_LIBRARY_PATH": "/opt"}) == 0) == is_found
    report = set_id_sysroot.run_check("/program", LD_LIBRARY_PATH="/opt")
    assert (report.get_library("libcublas.so.12")["path"] is not None) == is_found


def test_loader_model_dlopen_search_ends_at_linker_script(tmp_path):
    library = elf.build_library(tmp_path / "lib/libcublas.so.12")
    (tmp_path / library.name).write_text(f"/* GNU ld script */\nINPUT({library})\n")
    program = elf.compile_c(tmp_path / "program", DLOPEN_PROGRAM)
    environment = {"LD_LIBRARY_PATH": f"{tmp_path}:{library.parent}"}
    assert subprocess.run([program], env=environment).returncode == 1
    report = cuvet.run_check(program, variables=environment)
    assert report.get_library(library.name)["path"] != str(library)
    assert "unreadable-input" not in report.rules
