"""cuvet run, with a scripted driver, and with real runtimes on the stub and on a real libcuda file."""

import os
import signal
import subprocess
import sys

import pytest

import cuvet
import elf
import toolkits
from compiled_programs import SOURCES
from host_tools import require_gcc_flag
from live import PATH, FakeDriver, TracedRun, requires_no_gpu

SYNCHRONIZE = "cuInit(0); cuCtxSynchronize()"
FAULT = "cuCtxSynchronize=700"


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return FakeDriver(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="module")
def sync_program(driver, tmp_path_factory):
    return driver.build_program(tmp_path_factory.mktemp("waiter") / "waiter", SYNCHRONIZE)


@pytest.fixture
def trace_program(driver, tmp_path):
    def build_and_run(body, script="", *flags, preamble="", **variables):
        program = driver.build_program(tmp_path / "app", f"cuInit(0); {body}", *flags, preamble=preamble)
        return TracedRun(program, env=driver.make_environment(script, **variables))

    return build_and_run


def test_run_successful_program_prints_nothing(driver, sync_program):
    process = cuvet.run_command("run", "--", sync_program, env=driver.make_environment())
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")
    assert TracedRun(sync_program, env=driver.make_environment()).outcome == ("runs", None)
    assert TracedRun("true").outcome == ("no-cuda", None)
    assert (
        "cannot see errors that a statically linked runtime returns"
        in cuvet.run_command("run", "-v", "--", "/bin/true").stderr
    )


def test_run_first_failure_reports_call_kernel_caller_and_cause(driver, tmp_path):
    source = '#line 1 "solver.c"\nvoid step(void) {\n for (int i = 0; i < 5000; ++i)\n LAUNCH("_Z4stepPf"); }'
    program = driver.build_program(
        tmp_path / "solver", "cuInit(0); step(); cuMemFree_v2(0L)", "-g", preamble="\n" + source
    )
    log = (
        "[16:24:24.877][1][CUDA][E] No CUDA context is current to the calling thread\n"
        "[16:24:24.877][1][CUDA][E] Returning 201 (CUDA_ERROR_INVALID_CONTEXT) from cuCtxGetDevice\n"
        "[16:24:24.877][1][CUDA][E] Grid Dimension X must be nonzero, to get m"
        "[16:24:24.877][1][CUDA][E] Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel\n"
    )
    process = cuvet.run_command(
        "run", "--", program, env=driver.make_environment("cuLaunchKernel=1 cuMemFree_v2=999", FAKE_LOG=log)
    )
    assert (process.returncode, process.stdout) == (1, "")
    assert process.stderr.replace(f"{os.getcwd()}/", "").splitlines() == [
        "error[bad-launch]: solver: cuLaunchKernel for step(float*) failed with error 1 (CUDA_ERROR_INVALID_VALUE)",
        "  called from step at solver.c:3",
        "  5000 times",
        "  grid 2x1x1, block 64x1x1, 16 bytes of dynamic shared memory",
        "  cause: the launch requests more threads, registers or shared memory than the GPU has, or an empty grid",
        "  driver log: Grid Dimension X must be nonzero",
        "  then cuMemFree failed with error 999 (CUDA_ERROR_UNKNOWN)",
        "  fix: check the grid and block sizes against the GPU's limits",
    ]


def test_run_separate_or_missing_debug_info_is_handled(driver, tmp_path):
    program = driver.build_program(tmp_path / "app", SYNCHRONIZE, "-g", "-gz")
    subprocess.run(["objcopy", "--only-keep-debug", program, tmp_path / "app.debug"], check=True)
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={tmp_path}/app.debug", program], check=True)
    caller = TracedRun(program, env=driver.make_environment(FAULT)).first_failure["caller"]
    assert (caller["function"], caller["line"]) == ("main", 10)

    (tmp_path / "app.debug").unlink()
    caller = TracedRun(program, env=driver.make_environment(FAULT)).first_failure["caller"]
    assert caller == {"path": str(program), "function": None, "source": None, "line": None}


LOOK_UP = 'int (*wait)(void); cuGetProcAddress_v2("{}", &wait, 13000, 0L, 0L);'


@pytest.mark.parametrize(
    ("body", "flags"),
    [
        ("cuCtxSynchronize()", "-Wl,-z,lazy"),
        ("cuCtxSynchronize()", "-Wl,-z,now -fno-plt -O2"),
        ("cuCtxSynchronize()", "-no-pie -fno-pic"),
        ('((int (*)(void))dlsym(RTLD_NEXT, "cuCtxSynchronize"))()', ""),
        ('((int (*)(void))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxSynchronize"))()', ""),
        (LOOK_UP.format("cuCtxSynchronize") + "wait()", ""),
        (LOOK_UP.format("cuGetProcAddress") + '((int (*)())wait)("cuCtxSynchronize", &wait); wait()', ""),
        ("closefrom(0); cuCtxSynchronize()", ""),
    ],
)
def test_run_each_symbol_binding_method_is_traced(trace_program, body, flags):
    report = trace_program(body, FAULT, *flags.split())
    assert (report.first_failure["call"], report.first_failure["caller"]["function"]) == ("cuCtxSynchronize", "main"), (
        report
    )
    assert report.first_failure["count"] == 1


def test_run_plugin_with_deepbind_is_traced(driver, tmp_path):
    plugin = elf.build_library(
        tmp_path / "plugin.so", f"void work(void) {{ {SYNCHRONIZE}; }}", "-std=gnu17", driver.path
    )
    script = f"import ctypes, os; ctypes.CDLL('{plugin}', os.RTLD_DEEPBIND).work()"
    report = TracedRun(sys.executable, "-c", script, env=driver.make_environment(FAULT))
    assert (report.first_failure["caller"]["path"], report.first_failure["caller"]["function"]) == (str(plugin), "work")


def test_run_repeatedly_loaded_driver_is_traced(driver, tmp_path):
    loop_body = (
        'void* cuda = dlopen("libcuda.so.1", 2); ((int (*)())dlsym(cuda, i < 199 ? "cuInit" : "cuCtxSynchronize"))(0);'
    )
    source = f"#include <dlfcn.h>\nint main() {{ for (int i = 0; i < 200; ++i) {{ {loop_body} dlclose(cuda); }} }}"
    assert TracedRun(elf.compile_c(tmp_path / "app", source), env=driver.make_environment(FAULT)).rules == [
        "bad-access"
    ]


def test_run_kernel_fault_lists_preceding_launches(trace_program):
    report = trace_program('LAUNCH("old"); LAUNCH("_Z3badPi"); LAUNCH("_Z3badPi"); cuCtxSynchronize()', FAULT)
    assert (report.status, report.outcome, report.rules) == (1, ("fails", 700), ["bad-access"])
    assert (report.first_failure["asynchronous"], report.first_failure["launches"]) == (
        True,
        ["bad(int*)", "bad(int*)", "old"],
    )
    assert "asynchronous" in report.text and "last launched: bad(int*)\n  before that: old" in report.text


def test_run_concurrent_failures_are_all_counted(trace_program):
    work = "#include <pthread.h>\nvoid* work(void* _) { for (int i = 0; i < 10000; ++i) cuMemFree_v2(0L); }"
    body = "pthread_t t[8]; pthread_attr_t a; pthread_attr_init(&a); pthread_attr_setstacksize(&a, 32768);"
    body += "for (int i = 0; i < 8; ++i) pthread_create(t + i, &a, work, 0);"
    body += "for (int i = 0; i < 8; ++i) pthread_join(t[i], 0)"
    assert trace_program(body, "cuMemFree_v2=1", preamble=work).first_failure["count"] == 80000


ALLOCATE = "cuMemAlloc_v2(&memory, {}L);"


@pytest.mark.parametrize(
    ("body", "script"),
    [
        ("cuStreamQuery(0L)", "cuStreamQuery=600"),
        ("cuCtxGetDevice(&memory)", "cuCtxGetDevice=201"),
        ("cuModuleUnload(0L)", "cuModuleUnload=4"),
        ("cuPointerGetAttribute(0L, 1, 0L)", "cuPointerGetAttribute=1"),
        ("cuCtxEnablePeerAccess(0L, 0)", "cuCtxEnablePeerAccess=704"),
        (LOOK_UP.format("cuFromTheFuture"), ""),
        (ALLOCATE.format(4096) * 2, "cuMemAlloc_v2=2@1"),
        (ALLOCATE.format(4096) + ALLOCATE.format(16), "cuMemAlloc_v2=2@1"),
        ('cuModuleLoadData(&memory, "a"); cuModuleLoadData(&memory, "b")', "cuModuleLoadData=209@1"),
    ],
)
def test_run_expected_status_is_not_failure(trace_program, body, script):
    report = trace_program(body, script)
    assert (report.status, report.findings, report.failures) == (0, [], [])


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        (ALLOCATE.format(4096), "out-of-memory"),
        (ALLOCATE.format(4096) + ALLOCATE.format(16) + "cuCtxSynchronize()", "out-of-memory"),
        (ALLOCATE.format(4096) * 2 + "cuCtxSynchronize()", "bad-access"),
    ],
)
def test_run_out_of_memory_is_reported_unless_recovered(trace_program, body, rule):
    assert trace_program(body, f"cuMemAlloc_v2=2@1 {FAULT}").rules == [rule]


def test_run_framework_out_of_memory_with_exit_0_is_expected(driver, tmp_path):
    source = f"void* memory; void allocate(void) {{ cuInit(0); {ALLOCATE.format(64)} }}"
    library = elf.build_library(tmp_path / "libc10_cuda.so", source, "-std=gnu17", driver.path)
    script = f"import ctypes, sys; ctypes.CDLL('{library}').allocate(); sys.exit(len(sys.argv) > 1)"
    report = TracedRun(sys.executable, "-c", script, env=driver.make_environment("cuMemAlloc_v2=2"))
    assert (report.findings, report.result["expected"][0]["call"]) == ([], "cuMemAlloc")
    assert TracedRun(sys.executable, "-c", script, "raise", env=driver.make_environment("cuMemAlloc_v2=2")).rules == [
        "out-of-memory"
    ]


@pytest.mark.parametrize(("modules", "rules"), [("sass80 sass90", []), ("sass80", ["no-code-for-gpu"])])
def test_run_library_kernel_lookup_failure_is_ignored_with_compatible_module(driver, tmp_path, modules, rules):
    code = elf.make_fatbin_source(*(f"cuda12.0-{name}.fatbin" for name in modules.split()))
    source = code + 'void start(void) { cuInit(0); cuLibraryGetKernel(0L, 0L, "for_another_gpu"); }'
    library = elf.build_library(tmp_path / "libnccl.so.2", source, "-std=gnu17", driver.path)
    script = f"import ctypes; ctypes.CDLL('{library}').start(); exit(3)"
    report = TracedRun(sys.executable, "-c", script, env=driver.make_environment("cuLibraryGetKernel=209"))
    assert (report.rules, report.failures) == (rules, [])


def test_run_error_3_distinguishes_fork_from_missing_init(trace_program):
    assert trace_program("if (fork()) wait(0L); else cuCtxGetCurrent(&memory)", "cuCtxGetCurrent=3").rules == ["forked"]
    assert trace_program("cuCtxGetCurrent(&memory)", "cuCtxGetCurrent=3").rules == []
    assert trace_program("cuCtxSynchronize()", "cuCtxSynchronize=3").rules == ["not-initialised"]


@pytest.mark.parametrize(("status", "expected_text"), [(801, "does not support it"), (1234, "with error 1234")])
def test_run_status_without_known_cause_reports_call_failed(trace_program, status, expected_text):
    report = trace_program("cuCtxSynchronize()", f"cuCtxSynchronize={status}")
    assert (report.rules, report.outcome) == (["call-failed"], ("fails", status))
    assert expected_text in report.text


READ = 'memory = calloc(1, 1 << 20); fread(memory, 1, 1 << 20, fopen("{}", "r")); cuModuleLoadData(&kernel, memory)'


@pytest.mark.parametrize("load", [READ, 'cuModuleLoad(&kernel, "{}")'])
@pytest.mark.parametrize(
    ("module", "status", "rule", "expected_text"),
    [
        ("cuda12.0-sass80.fatbin", 209, "no-code-for-gpu", "SASS (cubin) for sm_80"),
        ("cuda12.0-80.cubin", 209, "no-code-for-gpu", "SASS (cubin) for sm_80"),
        ("cuda13.2-80.ptx", 222, "ptx-too-new", "9.2"),
    ],
)
def test_run_module_load_failure_uses_check_rules(trace_program, load, module, status, rule, expected_text):
    report = trace_program(load.format(cuvet.MODULES / module), f"cuModuleLoad={status} cuModuleLoadData={status}")
    assert (report.rules, report.outcome) == ([rule], ("fails", status)), report
    assert expected_text in report.text and "/proc/" not in str(report.findings)
    assert report.fixes[0]["basis"] == "modelled"


def test_run_variable_set_by_program_is_reported_as_cause(trace_program):
    body = 'setenv("CUDA_DISABLE_PTX_JIT", "1", 1);' + READ.format(cuvet.MODULES / "cuda12.0-80.ptx")
    report = trace_program(body, "cuModuleLoadData=223")
    assert (report.rules, report.fixes[0]["command"]) == (["jit-disabled"], "unset CUDA_DISABLE_PTX_JIT")


def test_run_library_loaded_by_path_is_evaluated(driver, compiled_programs):
    stub = compiled_programs.get_library_directory("stub") / "libcuda.so.1"
    report = TracedRun(
        sys.executable, "-c", f"import ctypes; ctypes.CDLL('{stub}').cuInit(0)", env=driver.make_environment()
    )
    assert (report.rules, report.findings[0]["location"]["path"]) == (["libcuda-stub"], str(stub))


@pytest.mark.parametrize(
    "launcher",
    [
        ["sh", "-c", '"$0"; "$0"; true'],
        [sys.executable, "-c", "import subprocess as s, sys; [s.run(['sh', '-c', sys.argv[1]]) for _ in 'ab']"],
    ],
)
def test_run_grandchild_failures_are_aggregated(driver, sync_program, launcher):
    report = TracedRun(*launcher, sync_program, env=driver.make_environment(FAULT))
    assert (report.status, report.rules, report.first_failure["program"]) == (1, ["bad-access"], str(sync_program))
    assert "2 times, in 2 processes" in report.text


@pytest.mark.parametrize(
    "launcher", ["subprocess.run([path], env=env)", "os.waitpid(os.posix_spawn(path, [path], env), 0)"]
)
def test_run_child_with_cleared_environment_is_traced(driver, sync_program, launcher):
    script = f"import os, subprocess; path, env = '{sync_program}', {driver.make_environment(FAULT)}; {launcher}"
    assert TracedRun(sys.executable, "-c", script).rules == ["bad-access"]
    assert TracedRun("env", "LD_AUDIT=", sync_program, env=driver.make_environment(FAULT)).rules == ["bad-access"]
    assert TracedRun(
        "env", "-i", *(f"{k}={v}" for k, v in driver.make_environment(FAULT).items()), sync_program
    ).rules == ["bad-access"]


def test_run_nested_in_run_reports_in_both(driver, sync_program):
    # A cuvet built with ThreadSanitizer requires the extra static TLS space.
    environment = driver.make_environment(FAULT, GLIBC_TUNABLES="glibc.rtld.optional_static_tls=1000000")
    report = TracedRun("sh", "-c", f"{cuvet.COMMAND} run -- {sync_program}", env=environment)
    assert report.rules == ["bad-access"] and report.stderr.startswith("error[bad-access]")


def test_run_forwards_streams_and_exit_status(driver, sync_program):
    report = TracedRun(
        "sh", "-c", f"cat; echo oops >&2; {sync_program}; exit 7", env=driver.make_environment(FAULT), input="in\n"
    )
    assert (report.stdout, report.stderr, report.status, report.rules) == ("in\n", "oops\n", 7, ["bad-access"])
    assert TracedRun("sh", "-c", "ls /proc/$$/fd").stdout.split() == ["0", "1", "2"]


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL])
def test_run_crashed_program_still_has_report(trace_program, number):
    report = trace_program(f"cuCtxSynchronize(); raise({number.value})", FAULT)
    assert (report.status, report.result["signal"], report.rules) == (-number, number, ["bad-access"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_run_forwards_signals_to_child(number):
    script = f"import signal as s; n = [{number.value}]; s.pthread_sigmask(0, n); print(flush=True); exit(s.sigwait(n))"
    with subprocess.Popen(
        [cuvet.COMMAND, "run", "--", sys.executable, "-c", script], stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(20) == number


def test_run_child_inherits_ignored_signals_and_dies_with_parent():
    def ignore_signals():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    masks = ["grep", "^Sig[IB]", "/proc/self/status"]
    assert TracedRun(*masks, preexec_fn=ignore_signals).stdout == subprocess.check_output(
        masks, text=True, preexec_fn=ignore_signals
    )
    with subprocess.Popen(
        [cuvet.COMMAND, "run", "--", "sh", "-c", "echo; exec sleep 60"], stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.kill()
        assert process.communicate(timeout=20)[0] == b""


def test_run_tracer_is_transparent_to_program(trace_program, driver, tmp_path):
    storage = '__attribute__((tls_model("initial-exec"))) __thread char cache[3000]; int use(void) { return cache[9]; }'
    allocator = elf.build_library(tmp_path / "liballocator.so", storage)
    body = 'Dl_info info; dladdr(dlsym(RTLD_DEFAULT, "cuInit"), &info);'
    body += 'printf("%s %p", info.dli_fname, dlsym(0, "la_version"))'
    assert trace_program(body, "", allocator, "-Wl,-rpath,$ORIGIN").stdout == f"{driver.path} (nil)"


def test_run_static_program_is_not_traced(tmp_path):
    require_gcc_flag("-static")
    report = TracedRun(elf.compile_c(tmp_path / "static", elf.MAIN, "-static"))
    assert (report.status, report.outcome, report.rules) == (2, ("unknown", None), ["not-traced"])
    assert "linked statically" in report.text
    assert TracedRun("sh", "-c", tmp_path / "static").findings == []

    cuda_program = elf.compile_c(
        tmp_path / "holder", elf.make_fatbin_source("cuda12.0-sass90.fatbin") + elf.MAIN, "-static"
    )
    assert TracedRun("sh", "-c", "./holder; true", cwd=cuda_program.parent).rules == ["not-traced"]


def test_run_32_bit_program_is_not_traced(tmp_path):
    require_gcc_flag("-m32")
    assert "32-bit" in TracedRun(elf.compile_c(tmp_path / "narrow", elf.MAIN, "-m32")).text


def test_run_child_outliving_command_is_reported(driver, tmp_path):
    assert TracedRun("sh", "-c", "/bin/true & /bin/sleep 0 &").findings == []
    body = "int ends[2]; pipe(ends); if (fork()) return !read(ends[0], ends, 1);"
    body += "cuInit(0); write(ends[1], ends, 1); closefrom(0); sleep(5)"
    assert (
        "was still running"
        in TracedRun(driver.build_program(tmp_path / "daemon", body), env=driver.make_environment()).text
    )


def test_run_32_bit_child_is_not_traced(tmp_path):
    require_gcc_flag("-m32")
    assert TracedRun("env", elf.compile_c(tmp_path / "narrow", elf.MAIN, "-m32")).rules == ["not-traced"]


def test_run_corrupt_trace_log_is_not_traced():
    script = "import os; f = open(os.environ['LD_AUDIT'], 'r+b'); f.seek((1 << 20) + 24); f.write(b'\\xff' * 4096)"
    report = TracedRun(sys.executable, "-c", script)
    assert (report.status, set(report.rules)) == (2, {"not-traced"})


def test_run_invalid_arguments_are_rejected(tmp_path):
    assert (TracedRun("no-such-program").status, TracedRun(tmp_path).status) == (127, 126)
    assert "nothing to run" in cuvet.run_command("run").stderr
    assert "put --" in cuvet.run_command("run", "/bin/echo", "-o", tmp_path / "precious").stderr
    assert (
        "cannot write"
        in cuvet.run_command("run", "-o", tmp_path / "no/where", "--", "/bin/touch", tmp_path / "ran").stderr
    )
    assert list(tmp_path.iterdir()) == []
    assert cuvet.run_command(
        "run", "--env", "A=b", "-o", tmp_path / "r.%p", "--", "/bin/sh", "-c", "echo $A $PPID"
    ).stdout == (f"b {next(tmp_path.iterdir()).suffix[1:]}\n")


def test_run_missing_library_is_reported(tmp_path):
    program = elf.compile_c(tmp_path / "app", elf.MAIN, elf.build_mock_runtime(tmp_path / "elsewhere", "12"))
    report = TracedRun(program)
    assert (report.status, report.rules) == (127, ["library-missing"])


INITIALIZATION_FAILURES = [
    ("", "libcuda-missing"),
    ("empty-libcuda", "libcuda-missing"),
    ("stub", "libcuda-stub"),
    ("bare-575", "no-gpu"),
]


@requires_no_gpu
@pytest.mark.parametrize(("libraries", "rule"), INITIALIZATION_FAILURES)
@pytest.mark.parametrize(
    "program", ["9.2-link_runtime", "11.8-link_runtime", "12.0-sm90", "13.0-sm90", "13.0-stripped"]
)
def test_run_initialization_failure_matches_program_status(compiled_programs, program, libraries, rule):
    names = libraries.split() + [f"runtime-{program.split('-')[0]}"] * ("link" in program)
    report = TracedRun(
        compiled_programs.get_program(program),
        env={"LD_LIBRARY_PATH": ":".join(str(compiled_programs.get_library_directory(name)) for name in names)},
    )
    rule = "runtime-too-new" if program.startswith("13") and "575" in libraries else rule
    assert (report.rules, report.result["cuda_error"]) == ([rule], int(report.stdout.split()[1])), report
    if "stripped" not in program:
        assert report.first_failure["call"] in ("cudaMalloc", "cudaGetDeviceCount")
        assert report.first_failure["caller"]["function"] == "main"


def test_run_optional_libcuda_dlopen_failure_is_ignored(tmp_path):
    source = (
        elf.make_dlopen_source("libcuda.so.77") + "__attribute__((constructor)) void start(void) { open_libraries(); }"
    )
    library = elf.build_library(tmp_path / "libcublasLt.so.13", source)
    assert TracedRun(elf.compile_c(tmp_path / "app", elf.MAIN, library, f"-Wl,-rpath,{tmp_path}")).findings == []


def test_run_shared_runtime_error_without_driver_call_is_traced(tmp_path):
    runtime = elf.build_library(
        tmp_path / "libcudart.so.12", "int cudaSetDevice(int number) { return number ? 101 : 0; }"
    )
    source = "int cudaSetDevice(int); int main(void) { cudaSetDevice(0); cudaSetDevice(3); }"
    report = TracedRun(elf.compile_c(tmp_path / "app", source, runtime, f"-Wl,-rpath,{tmp_path}"), env=PATH)
    assert (report.first_failure["call"], report.first_failure["error_name"], report.first_failure["count"]) == (
        "cudaSetDevice",
        "cudaErrorInvalidDevice",
        1,
    )


def test_run_case_2_ignored_statuses_report_cuinit_before_sigbus(driver, tmp_path):
    """An update has left a libcuda that does not match the kernel module."""
    program = elf.compile_c(tmp_path / "query", (SOURCES / "device_count.c").read_text(), "-g", driver.path)
    report = TracedRun(program, env=driver.make_environment("cuInit=803 cuDeviceGetCount=3"))
    assert (report.status, report.stdout) == (-signal.SIGBUS, "-1881144128 devices\n")
    assert (
        report.first_failure["call"],
        report.first_failure["cuda_error"],
        report.first_failure["caller"]["line"],
    ) == ("cuInit", 803, 11)
    assert "libcuda" in report.rules[0] and "then cuDeviceGetCount failed with error 3" in report.text


def test_run_case_2_with_real_libcuda_reports_cuinit(driver, tmp_path):
    program = elf.compile_c(tmp_path / "query", (SOURCES / "device_count.c").read_text(), "-g", driver.path)
    report = TracedRun(program, env={"LD_LIBRARY_PATH": str(toolkits.require_fetched("compat-575") / "cuda-compat")})
    assert (report.status, report.first_failure["call"]) == (-signal.SIGBUS, "cuInit")


def test_run_old_static_runtime_is_evaluated_from_file(driver):
    library = toolkits.require_fetched("cuda-10.2") / "lib/libcurand.so.10"
    script = f"from ctypes import *; CDLL('{library}').curandCreateGenerator(byref(c_void_p()), 101)"
    report = TracedRun(sys.executable, "-c", script, env=driver.make_environment(CUDA_DISABLE_PTX_JIT="1"))
    assert (report.rules, report.failures) == (["jit-disabled"], []) and "predicted from the files" in report.text
    assert TracedRun(sys.executable, "-c", script, env=driver.make_environment()).findings == []


@pytest.mark.parametrize(("modules", "severity"), [("sass80", "error"), ("sass80 sass90", "warning")])
def test_run_predicted_partial_failure_is_only_warning(driver, tmp_path, modules, severity):
    # Imitates a static CUDA 11.8 runtime, whose module loads are not traced.
    source = elf.make_fatbin_source(*(f"cuda12.0-{name}.fatbin" for name in modules.split()))
    source += """const char* names[] = {"cudaErrorInsufficientDriver", "cudaRuntimeGetVersion"};
        void* open_driver(void) { return dlopen("libcuda.so.1", RTLD_NOW); }
        int cudaRuntimeGetVersion(int* version) { if (!version) return 1; *version = 11080; return 0; }"""
    program = driver.build_program(tmp_path / "app", "cuInit(0)", "-O2", preamble="\n" + source)
    report = TracedRun(program, env=driver.make_environment())
    assert [(finding["rule"], finding["severity"]) for finding in report.findings] == [("no-code-for-gpu", severity)]
