#include "facts/buildfile/architecture_flags.hpp"
#include "facts/buildfile/command_parser.hpp"
#include "facts/buildfile/lexical.hpp"
#include "facts/buildfile/python/python.hpp"
#include "facts/buildfile/shell/shell.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

namespace cuvet::project {
namespace {

// Converts the list `value`, which may be null, to compiler arguments, each prefixed with `option`.
TrackedStrings convert_to_arguments(const PythonValue* value, std::string_view option = "") {
  TrackedStrings arguments;
  if (value == nullptr || value->kind == PythonValue::Kind::none) {
    return arguments;
  }
  for (const PythonValue& item : value->get_elements()) {
    const TrackedString text = item.to_string();
    const bool has_several_words =
        option.empty() && (text.starts_with("-gencode ") || text.starts_with("-arch ") || text.starts_with("-ccbin "));
    if (has_several_words) {
      append_all(arguments, split_shell_words(text));
    } else {
      arguments.push_back(TrackedString(option, text.get_origin(text.size() - 1)) + text);
    }
  }
  return arguments;
}

// Torch takes the toolkit from CUDA_HOME and the host compiler from CC, and adds architecture flags if there are none.
void add_torch_defaults(ReaderContext& context, CompileCommand& command, TrackedStrings& arguments,
                        const VariableMap& exported) {
  const auto has_argument_containing = [&](std::string_view part) {
    return std::ranges::any_of(
        arguments, [&](const TrackedString& word) { return contains(word.str(), part) && !word.is_conditional(); });
  };
  const bool may_have_architectures =
      !join_tracked(arguments, "").is_certain() && std::ranges::any_of(arguments, [](const TrackedString& word) {
        return word[0] == k_unknown_marker || contains(word.str(), "arch");
      });
  if (!has_argument_containing("arch")) {
    for (const TrackedString& flag : make_torch_architecture_flags(
             context.find_environment_variable("TORCH_CUDA_ARCH_LIST", exported), command.origin)) {
      arguments.push_back(flag.make_conditional(may_have_architectures));
    }
  }
  if (const TrackedString* compiler = context.find_environment_variable("CC", exported);
      compiler != nullptr && !has_argument_containing("-ccbin") && !has_argument_containing("--compiler-bindir")) {
    append_all(arguments, {"-ccbin", *compiler});
  }
  for (const char* name : {"CUDA_PATH", "CUDA_HOME"}) {
    if (const TrackedString* toolkit_directory = context.find_environment_variable(name, exported);
        toolkit_directory != nullptr && !toolkit_directory->empty()) {
      command.program = *toolkit_directory + "/bin/nvcc";
    }
  }
  command.build_system = BuildSystem::torch;
  command.is_torch_extension = true;
}

void add_extension_commands(ReaderContext& context, const PythonCall& call, CompileCommand command,
                            const VariableMap& exported) {
  const auto find_keyword = [&](const char* name) {
    return call.keywords.contains(name) ? &call.keywords.at(name) : nullptr;
  };
  const PythonValue* extra_compile_args = find_keyword("extra_compile_args");
  const bool is_torch = call.name == k_cuda_extension_function || find_keyword("extra_cuda_cflags") != nullptr;
  const PythonValue* nvcc_flags = find_keyword("extra_cuda_cflags");
  if (extra_compile_args != nullptr && extra_compile_args->kind == PythonValue::Kind::dictionary) {
    nvcc_flags = extra_compile_args->find_entry("nvcc");
  } else if (extra_compile_args != nullptr && is_torch) {
    nvcc_flags = extra_compile_args;
  }
  if ((!is_torch && nvcc_flags == nullptr) || call.name == "CppExtension") {
    return;
  }
  command.scope = find_keyword("name") != nullptr ? find_keyword("name")->text.str() : call.get_argument(0).text.str();
  TrackedStrings arguments = convert_to_arguments(nvcc_flags);
  append_all(arguments, convert_to_arguments(find_keyword("include_dirs"), "-I"));
  append_all(arguments, convert_to_arguments(find_keyword("extra_include_paths"), "-I"));
  if (is_torch) {
    add_torch_defaults(context, command, arguments, exported);
  }
  CompileCommand link_command = command;
  command.links = false;
  parse_compiler_arguments(context, command, std::move(arguments), exported);
  context.add_command(std::move(command));

  arguments = convert_to_arguments(find_keyword("library_dirs"), "-L");
  append_all(arguments, convert_to_arguments(find_keyword("libraries"), "-l"));
  append_all(arguments, convert_to_arguments(find_keyword("runtime_library_dirs"), "-Wl,-rpath,"));
  append_all(arguments, convert_to_arguments(find_keyword("extra_link_args")));
  link_command.compiler_driver = CompilerDriver::host;
  link_command.compiles = false;
  parse_compiler_arguments(context, link_command, std::move(arguments), exported);
  context.add_command(std::move(link_command));
}

} // namespace

void add_python_commands(ReaderContext& context, const PythonCall& call, CompileCommand command,
                         const VariableMap& exported) {
  if (!is_one_of(call.name, {"run", "call", "check_call", "check_output", "Popen", "system", "spawn"})) {
    add_extension_commands(context, call, std::move(command), exported);
    return;
  }
  const PythonValue command_line = call.get_argument(0);
  std::vector<ShellCommand> shell_commands;
  if (command_line.items) {
    shell_commands.push_back({convert_to_arguments(&command_line)});
  } else {
    shell_commands = parse_shell_commands(context, command_line.to_string(), exported);
  }
  for (ShellCommand& shell_command : shell_commands) {
    if (std::ranges::any_of(shell_command.words, [](const TrackedString& word) {
          return is_cuda_source(word.str()) || contains(word.str(), "arch=");
        })) {
      add_command_line(context, command, std::move(shell_command.words), exported);
    }
  }
}

} // namespace cuvet::project
