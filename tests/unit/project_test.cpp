#include "facts/buildfile/project.hpp"

#include "analysis/build/code_plan.hpp"
#include "facts/buildfile/shell/shell.hpp"
#include "util/error.hpp"
#include "util/python_tokenizer.hpp"
#include "util/strings.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace cuvet::project {
namespace {

Project read_temporary_project(const std::string& name, const std::string& content) {
  static const auto k_files = make_real_file_system();
  const auto directory = std::filesystem::path(testing::TempDir()) / format("cuvet-project-{}", getpid());
  std::filesystem::create_directories(directory);
  std::ofstream(directory / name, std::ios::binary) << content;
  Project project = read_project(*k_files, directory / name, {});
  std::filesystem::remove_all(directory);
  return project;
}

// Concatenates randomly chosen `fragments`.
std::string generate_from_fragments(const std::vector<std::string_view>& fragments) {
  std::string text;
  for (const size_t index :
       *rc::gen::container<std::vector<size_t>>(rc::gen::resize(100, rc::gen::inRange<size_t>(0, fragments.size())))) {
    text += fragments[index];
  }
  return text;
}

// For any input, the location of each flag must be inside its source.
void assert_flag_locations_in_bounds(const Project& project) {
  for (const CompileCommand& command : project.commands) {
    plan_code(command, {12, 4}, {});
    for (const Flag& flag : command.flags) {
      const SourceRange location = project.sources.locate(flag.get_origin());
      RC_ASSERT(location.end_offset <= (location.source != nullptr ? location.source->get_text().size() : 0));
    }
  }
}

RC_GTEST_PROP(BuildFiles, RandomMakefileHasValidLocations, ()) {
  assert_flag_locations_in_bounds(read_temporary_project("Makefile", generate_from_fragments({"A = ",
                                                                                              "A += ",
                                                                                              "B := ",
                                                                                              "\n",
                                                                                              "\n",
                                                                                              "\nk: a.o\n\tnvcc ",
                                                                                              "\n%.o: %.cu\n\t",
                                                                                              "$(A)",
                                                                                              "$(B)",
                                                                                              "$(",
                                                                                              ")",
                                                                                              ",",
                                                                                              " ",
                                                                                              "\\\n",
                                                                                              "#",
                                                                                              "-arch=sm_35",
                                                                                              "-gencode ",
                                                                                              "arch=",
                                                                                              "code=",
                                                                                              "[",
                                                                                              "'",
                                                                                              "\"",
                                                                                              "$$",
                                                                                              "$(shell ",
                                                                                              "$(eval ",
                                                                                              "$(call A,",
                                                                                              "$(foreach x,",
                                                                                              "$(word 2,",
                                                                                              "$(if ",
                                                                                              "\nifeq (a,$(A))\n",
                                                                                              "\nelse\n",
                                                                                              "\nendif\n",
                                                                                              "define A\n",
                                                                                              "endef",
                                                                                              ":",
                                                                                              ";",
                                                                                              "|",
                                                                                              ">",
                                                                                              "sed s/",
                                                                                              "cut -d",
                                                                                              "-I",
                                                                                              "-Xlinker "})));
}

RC_GTEST_PROP(BuildFiles, RandomCmakeFileHasValidLocations, ()) {
  std::string text = "project(k CUDA)\nadd_library(k k.cu)\n";
  for (int i = 0; i < 3; ++i) {
    const std::vector<std::string_view> commands = {"set",
                                                    "list",
                                                    "string",
                                                    "if",
                                                    "foreach",
                                                    "set_property",
                                                    "set_target_properties",
                                                    "target_compile_options",
                                                    "cmake_parse_arguments",
                                                    "cuda_add_library",
                                                    "find_package",
                                                    "file",
                                                    "option",
                                                    "include_directories",
                                                    "get_filename_component",
                                                    "separate_arguments"};
    const std::string name(*rc::gen::elementOf(commands));
    text += format("{}({})\n{}", name,
                   generate_from_fragments({"k ",
                                            "A ",
                                            "${A} ",
                                            "\"\" ",
                                            "CMAKE_CUDA_FLAGS ",
                                            "APPEND ",
                                            "REGEX ",
                                            "REPLACE ",
                                            "GET ",
                                            "INSERT ",
                                            "FILTER ",
                                            "CACHE ",
                                            "PARENT_SCOPE ",
                                            "TARGET ",
                                            "PROPERTY ",
                                            "PROPERTIES ",
                                            "PUBLIC ",
                                            "OPTIONS ",
                                            "PARSE_ARGV ",
                                            "1 ",
                                            "NOT ",
                                            "AND ",
                                            "MATCHES ",
                                            "IN_LIST ",
                                            "$<",
                                            ">",
                                            ":",
                                            ",",
                                            ";",
                                            "-arch=sm_35 ",
                                            "\"(a)\" ",
                                            "\\\\1 "})
                       .substr(0, 60),
                   name == "if" || name == "foreach" ? format("end{}()\n", name) : "");
  }
  assert_flag_locations_in_bounds(read_temporary_project("CMakeLists.txt", text));
}

RC_GTEST_PROP(BuildFiles, RandomSetupScriptHasValidLocations, ()) {
  const std::vector<std::string_view> fragments = {"a",
                                                   " a ",
                                                   "=",
                                                   "+=",
                                                   "+",
                                                   "%",
                                                   ",",
                                                   ".",
                                                   ":",
                                                   "[a]",
                                                   "[]",
                                                   "(a)",
                                                   "()",
                                                   "{}",
                                                   "{a:a}",
                                                   "[a for a in a]",
                                                   "'-arch=sm_35'",
                                                   "f'{a}'",
                                                   "'%s'",
                                                   "1",
                                                   "-",
                                                   "*",
                                                   " if ",
                                                   " else ",
                                                   " not ",
                                                   " in ",
                                                   ".append(a)",
                                                   ".split()",
                                                   ".format(a)",
                                                   ".join(a)",
                                                   "\n",
                                                   "\na = ",
                                                   "\nif a:\n ",
                                                   "\nfor a in a: ",
                                                   "\ndef a(a): return ",
                                                   "lambda "};
  assert_flag_locations_in_bounds(
      read_temporary_project("setup.py", format("a = ['-O2']\n{}\nCUDAExtension('k', extra_compile_args=a)\n",
                                                generate_from_fragments(fragments))));
}

RC_GTEST_PROP(BuildFiles, RandomVcxprojHasValidLocations, ()) {
  const std::vector<std::string_view> fragments = {"$(", ")",  "(", "%(",    "A",      "CodeGeneration",
                                                   "'",  "==", "!", " and ", "Exists", "compute_35",
                                                   ",",  ";",  " ", "\\",    "C:"};
  assert_flag_locations_in_bounds(read_temporary_project(
      "k.vcxproj",
      format(
          R"(<Project><PropertyGroup><A Condition="{}">{}</A></PropertyGroup><ItemGroup><CudaCompile Include="k.cu"><CodeGeneration>{}</CodeGeneration></CudaCompile></ItemGroup></Project>)",
          generate_from_fragments(fragments).substr(0, 12), generate_from_fragments(fragments),
          generate_from_fragments(fragments))));
}

RC_GTEST_PROP(BuildFiles, RandomDatabaseHasValidLocations, ()) {
  assert_flag_locations_in_bounds(read_temporary_project(
      "compile_commands.json",
      R"([{"command":"nvcc )" +
          generate_from_fragments({R"(\)", R"(\")", R"(\\)", R"(\u)", R"(00e9)", R"(d83d)", R"( )", R"(-arch=)",
                                   R"(-I)", R"("},{"arguments":["nvcc)", R"(",")"}) +
          R"("}])"));
}

RC_GTEST_PROP(ShellWords, QuoteThenSplitRoundTrips, (const std::vector<std::string>& expected)) {
  std::string line;
  for (const std::string& word : expected) {
    line += quote_shell_argument(word) + " ";
  }
  std::vector<std::string> actual;
  std::ranges::transform(split_shell_words(TrackedString(line)), std::back_inserter(actual), &TrackedString::str);
  RC_ASSERT(actual == expected);
}

std::vector<ShellCommand> parse_shell_line(std::string_view line) {
  const auto files = make_real_file_system();
  const ReadOptions options;
  ReaderContext context(*files, options);
  return parse_shell_commands(context, TrackedString(line));
}

TEST(ShellCommands, OnlyDescriptorOneRedirectsOutput) {
  for (const char* line : {"echo >log", "echo >>log", "echo 1>>log", "echo sm_52>log", "echo 2>>errors >log"}) {
    EXPECT_TRUE(parse_shell_line(line).at(0).is_output_redirected) << line;
  }
  for (const char* line : {"echo 2>log", "echo 2>>log", "echo 2>&1", "echo 3>log", "echo <log"}) {
    EXPECT_FALSE(parse_shell_line(line).at(0).is_output_redirected) << line;
  }
}

TEST(ShellCommands, LoopBodyIsConditionalIfLoopMayRunZeroTimes) {
  for (const auto& [header, expected] : {std::pair("while test -f x", true),
                                         {"until test -f x", true},
                                         {"for x in $(ls)", true},
                                         {"for x in", true},
                                         {"for x in a b", false}}) {
    const auto commands = parse_shell_line(format("{}; do first; second; done; last", header));
    EXPECT_EQ(commands.at(1).is_conditional(), expected) << header;
    EXPECT_EQ(commands.at(2).is_conditional(), expected) << header;
    EXPECT_FALSE(commands.back().is_conditional()) << header;
  }
}

TEST(CmakeList, InsertUsesIndex) {
  for (const auto& [index, expected] :
       {std::pair("0", "xab"), {"1", "axb"}, {"2", "abx"}, {"-1", "axb"}, {"-2", "xab"}}) {
    const Project project = read_temporary_project(
        "CMakeLists.txt",
        format("set(L a b)\nlist(INSERT L {} x)\nlist(JOIN L \"\" JOINED)\nset(CMAKE_CUDA_FLAGS -arch=${{JOINED}})\n",
               index));
    const Flag* flag = project.commands.at(0).find_last_flag(FlagKind::architecture);
    ASSERT_NE(flag, nullptr);
    EXPECT_EQ(flag->value.str(), expected) << index;
  }
}

TEST(PythonTokenizer, TokensHaveOffsetsInSource) {
  const std::string_view source = "import a, \\\r\n b  # c\r\n\r\nif (a >=\r\n 1.5):\r\n  Rf'''x\\'\r\n'''\r\n";
  std::vector<std::string> actual;
  for (const PythonLine& line : tokenize_python(source)) {
    actual.emplace_back(line.indent, ' ');
    for (const PythonToken& token : line.tokens) {
      EXPECT_EQ(token.text.data(), source.data() + token.offset);
      actual.back().append(token.text).append("|");
    }
  }
  EXPECT_EQ(actual, (std::vector<std::string>{"import|a|,|b|", "if|(|a|>=|1.5|)|:|", "  x\\'\r\n|"}));
  const PythonToken literal = tokenize_python(source).back().tokens.at(0);
  EXPECT_EQ(literal.kind, PythonToken::Kind::formatted_string);
  EXPECT_TRUE(literal.is_raw);
}

TEST(PythonTokenizer, InvalidSourceThrowsWithOffset) {
  for (const char* source : {"a = (1", "a = 'b\n'", "a = 'b\\", "a = '''b''", "a = ]"}) {
    try {
      tokenize_python(source);
      ADD_FAILURE() << source;
    } catch (const PythonTokenError& error) {
      EXPECT_EQ(error.offset, 4U) << source;
    }
  }
}

TEST(SourceManager, RangesAreByteOffsetsInOriginalEncoding) {
  const std::u16string text =
      u"\uFEFF# \u00e9\U0001D11E\r\nk:\r\n\tnvcc -gencode \\\r\n arch=compute_35,code=sm_35 k.cu\r\n";
  const Project project =
      read_temporary_project("Makefile", {reinterpret_cast<const char*>(text.data()), 2 * text.size()});
  const auto range = project.sources.find_spelling_range(project.commands.at(0).flags.at(0).full_text);
  ASSERT_TRUE(range);
  EXPECT_EQ(range->line, 3);
  EXPECT_EQ(range->begin_offset, 2 * text.find(u"-gencode"));
  EXPECT_EQ(range->end_offset, 2 * text.find(u" k.cu"));
}

} // namespace
} // namespace cuvet::project
