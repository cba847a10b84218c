"""The HTML and Markdown reports: as written, and as rendered by headless Chromium and markdown-it."""

import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

import cuvet
from build_sysroot import LoadableSysroot
from host_tools import require_tool
from live import FakeDriver
from test_probe import build_probe_runtime

MARKUP_FILE_NAME = "<img src=x onerror=\"document.title='owned'\"><script>alert(1)<script>{{title}}&amp;'\x1b.fatbin"


class ParsedPage(HTMLParser):
    """Collects each text node with its enclosing tag and class."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if data.strip():
            self.texts.append((self.tags[-1][0], self.tags[-1][1].get("class"), data))


def render_in_chromium(markup, directory):
    chromium = require_tool("chromium")
    (directory / "page.html").write_text(markup)
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        f"--user-data-dir={directory / 'profile'}",
    ]
    process = subprocess.run(
        [chromium, *options, "--dump-dom", directory / "page.html"], capture_output=True, text=True, timeout=120
    )
    return ParsedPage(process.stdout)


@pytest.mark.parametrize(
    "parse", [lambda markup, _: ParsedPage(markup), render_in_chromium], ids=["as written", "in chromium"]
)
def test_html_check_report_has_verdict_stack_matrix_and_sizes(example_fatbin, tmp_path, parse):
    shutil.copy(example_fatbin, tmp_path / MARKUP_FILE_NAME)
    process = cuvet.run_command(
        "check", "--format=html", "--target=T4", "--target=H200, driver 580", MARKUP_FILE_NAME, cwd=tmp_path
    )
    page = parse(process.stdout, tmp_path)
    assert process.returncode == 1
    assert ("h1", "error", "Fails in 1 of 2 cases") in page.texts
    assert [kind for tag, kind, _ in page.texts if tag == "td"] == ["success", "error"]
    layer_classes = [attributes["class"] for tag, attributes in page.tags if tag == "li" and "class" in attributes]
    assert layer_classes == ["success"] * 4 + ["error"] + ["success"] * 5
    assert [attributes["style"] for tag, attributes in page.tags if tag == "i"] == ["width: 100.0%", "width: 12.1%"]
    assert ("th", None, MARKUP_FILE_NAME.replace("\x1b", "\\x1b")) in page.texts
    assert not [tag for tag, attributes in page.tags if tag == "script" or {"src", "href"} & set(attributes)]


def test_html_invalid_libcuda_marks_layer_as_failed(h200_sysroot):
    h200_sysroot.write("/stubs/libcuda.so.1")
    process = cuvet.run_command(
        "check",
        "--format=html",
        "--root",
        h200_sysroot.root,
        h200_sysroot.add_program(),
        "--env=LD_LIBRARY_PATH=/stubs",
    )
    assert '<li class="error"><small>libcuda</small>' in process.stdout


# Valid as a file name, and markup in both formats. It has no space, so that `explain` extracts it from a log line.
MARKUP_TEXT = "<img>|[a](b)*c*_d_`e````&amp;~~f~~\\\x1b[2J"
ESCAPED_MARKUP_TEXT = MARKUP_TEXT.replace("\x1b", "\\x1b")
FORBIDDEN_TAGS = {"a", "em", "img", "s", "script", "blockquote"}


@pytest.fixture(scope="module")
def command_arguments(tmp_path_factory):
    """For each command, its arguments and variables, with which its report contains MARKUP_TEXT."""
    base = tmp_path_factory.mktemp("reports")
    directory = base / MARKUP_TEXT
    directory.mkdir()
    shutil.copy(cuvet.SOURCE / "examples/saxpy.fatbin", directory)
    (directory / "old.cu").write_text(
        "void f() {\n\tcudaThreadSynchronize(); // ``` <img> \x1b\n}\n/*\n```\n<img>\n*/\n"
    )
    shutil.copy("/bin/true", directory / "program")

    sysroot = LoadableSysroot(base / "root")
    sysroot.add_gpu().install_driver("580.178.04").add_gcc(12).save_snapshot(base / "before.json", "--identifying")
    sysroot.add_cuda("12.4", f"/opt/{MARKUP_TEXT}").save_snapshot(directory / f"{MARKUP_TEXT}.json", "--identifying")
    sysroot.write(f"/{MARKUP_TEXT}/Makefile", "all:\n\t/usr/local/cuda/bin/nvcc -arch=sm_35 k.cu\n")
    root = f"--root={sysroot.root}"

    driver = FakeDriver(base / "driver")
    runtime = shutil.copy(build_probe_runtime(base / "driver", "12"), directory)
    return {
        "check": (["--verbose", "--target=T4", "--target=P100", directory], {}),
        "inspect": (["--kernels", directory], {}),
        "doctor": ([root], {}),
        "diff": ([root, base / "before.json"], {}),
        "explain": ([f"CUDA error: no kernel image is available for execution on the device {MARKUP_TEXT}"], {}),
        "build": ([root, f"/{MARKUP_TEXT}/Makefile"], {}),
        "flags": (["--cuda=12.4", "--target", directory / f"{MARKUP_TEXT}.json"], {}),
        "toolkit": ([root], {}),
        "migrate": (["--to=13.0", directory / "old.cu"], {}),
        "probe": (["--runtime", runtime], driver.make_environment()),
        "run": (["--verbose", "--", directory / "program"], driver.make_environment()),
    }


def run_report_command(command_arguments, command, output_format):
    arguments, environment = command_arguments[command]
    process = cuvet.run_command(command, f"--format={output_format}", *arguments, env=environment)
    return process.stderr if command == "run" else process.stdout


def render_markdown(text):
    markdown_it = pytest.importorskip("markdown_it")
    return markdown_it.MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)


EXPECTED_TAGS = {
    "check": {"table", "li", "code"},
    "inspect": {"table", "li"},
    "doctor": {"table"},
    "diff": {"table"},
    "explain": {"li"},
    "build": {"table", "code"},
    "flags": {"table", "pre"},
    "toolkit": {"table"},
    "migrate": {"table", "pre"},
    "probe": {"table", "li"},
    "run": {"li"},
}


def test_expected_tags_cover_every_command_with_format_option():
    commands = re.findall(r"^  ([a-z]+) {2,}", cuvet.run_command("--help").stdout, re.M)
    assert {name for name in commands if "--format" in cuvet.run_command(name, "--help").stdout} == set(EXPECTED_TAGS)


@pytest.mark.parametrize("output_format", ["html", "markdown"])
@pytest.mark.parametrize("command", EXPECTED_TAGS)
def test_report_has_structure_and_keeps_input_as_text(command_arguments, command, output_format):
    output = run_report_command(command_arguments, command, output_format)
    page = ParsedPage(output if output_format == "html" else render_markdown(output))
    tags = {tag for tag, _ in page.tags}
    assert "\x1b" not in output
    assert EXPECTED_TAGS[command] <= tags
    assert not tags & FORBIDDEN_TAGS
    assert any(text == f"cuvet {command}" for _, _, text in page.texts)
    assert any(ESCAPED_MARKUP_TEXT in text for _, _, text in page.texts)


@pytest.mark.parametrize("command", EXPECTED_TAGS)
def test_markdown_report_escapes_input_and_has_equal_column_counts(command_arguments, command):
    output = run_report_command(command_arguments, command, "markdown")
    prose = re.sub(r"(?ms)^ *(`{3,})\w+\n.*?^ *\1\n", "", output)
    assert output.startswith(f"## cuvet {command}\n")
    assert r"&lt;img&gt;\|\[a\]\(b\)\*c\*\_d\_\`e\`\`\`\`&amp;amp;\~\~f\~\~\\\\x1b\[2J" in prose
    assert "<" not in prose
    for table in re.findall(r"(?m)(?:^\|.*\n)+", prose):
        assert len({re.sub(r"\\.", "", row).count("|") for row in table.splitlines()}) == 1


@pytest.mark.parametrize("output_format", ["html", "markdown"])
def test_migrate_report_has_diff_as_code(command_arguments, output_format):
    output = run_report_command(command_arguments, "migrate", output_format)
    page = ParsedPage(output if output_format == "html" else render_markdown(output))
    code = "".join(text for tag, _, text in page.texts if tag in ("span", "code"))
    assert "+\tcudaDeviceSynchronize(); // ``` <img> \\x1b" in code


@pytest.mark.parametrize("name", ["1. a", "- a", "+ a", "    a", "  - a", "# a", "> a"])
def test_markdown_message_starting_with_file_name_stays_paragraph(example_fatbin, tmp_path, name):
    shutil.copy(example_fatbin, tmp_path / name)
    output = cuvet.run_command("check", "--format=markdown", "--target=P100", "--", name, cwd=tmp_path).stdout
    paragraphs = [text for tag, _, text in ParsedPage(render_markdown(output)).texts if tag == "p"]
    assert any(text.startswith(f"{name.strip()} will fail") for text in paragraphs)
