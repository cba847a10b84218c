#include "facts/buildfile/cmake/cmake.hpp"
#include "facts/buildfile/lexical.hpp"
#include "facts/buildfile/shell/shell.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/fs/windows_path.hpp"
#include "util/strings.hpp"

#include <array>
#include <span>

namespace cuvet::project {
namespace {

using PlatformVariable = std::pair<const char*, const char*>;
constexpr auto k_linux_variables = std::to_array<PlatformVariable>({{"UNIX", "1"},
                                                                    {"LINUX", "1"},
                                                                    {"CMAKE_HOST_UNIX", "1"},
                                                                    {"CMAKE_SYSTEM_NAME", "Linux"},
                                                                    {"CMAKE_HOST_SYSTEM_NAME", "Linux"}});
constexpr auto k_windows_variables = std::to_array<PlatformVariable>(
    {{"WIN32", "1"}, {"MSVC", "1"}, {"CMAKE_HOST_WIN32", "1"}, {"CMAKE_SYSTEM_NAME", "Windows"}});
// These variables depend on the CMake version and the compilers that the build will use.
constexpr auto k_unknown_prefixes = std::to_array<std::string_view>(
    {"CMAKE_VERSION", "CMAKE_MAJOR_", "CMAKE_MINOR_", "CMAKE_GENERATOR", "CMAKE_C_COMPILER_", "CMAKE_CXX_COMPILER_",
     "CMAKE_COMPILER_IS_", "CMAKE_CUDA_ARCHITECTURES_", "CMAKE_CUDA_IMPLICIT_", "CMAKE_CUDA_HOST_COMPILER_",
     "CMAKE_INSTALL_LIBDIR", "CMAKE_INSTALL_PREFIX", "CMAKE_SYSTEM_VERSION", "MSVC_", "PROJECT_VERSION"});
// These commands set no relevant variable.
constexpr auto k_ignored_commands = std::to_array<std::string_view>({"message",
                                                                     "install",
                                                                     "mark_as_advanced",
                                                                     "add_dependencies",
                                                                     "add_custom_command",
                                                                     "add_custom_target",
                                                                     "add_test",
                                                                     "enable_testing",
                                                                     "set_tests_properties",
                                                                     "configure_file",
                                                                     "cmake_policy",
                                                                     "source_group",
                                                                     "export",
                                                                     "include_guard",
                                                                     "target_compile_definitions",
                                                                     "add_compile_definitions",
                                                                     "target_precompile_headers",
                                                                     "define_property",
                                                                     "add_feature_info",
                                                                     "block",
                                                                     "endblock"});
// The first argument of these commands is their output variable.
constexpr auto k_output_first_commands = std::to_array<std::string_view>(
    {"find_path", "find_file", "find_library", "find_program", "get_property", "get_target_property",
     "get_directory_property", "get_source_file_property", "get_cmake_property", "get_filename_component",
     "try_compile", "aux_source_directory"});

} // namespace

CmakeInterpreter::CmakeInterpreter(ReaderContext& context, std::string binary_directory)
    : m_context(context), m_binary_directory(std::move(binary_directory)), m_cache(context.definitions),
      m_unknown_prefixes(k_unknown_prefixes.begin(), k_unknown_prefixes.end()) {}

// Each entry is a line of the form NAME:TYPE=VALUE.
void CmakeInterpreter::read_cache(const std::string& path) {
  for (const TrackedString& raw_line : m_context.load_text(path).split_fields("\n")) {
    const TrackedString line = raw_line.strip_whitespace();
    if (line.empty() || line[0] == '#' || line.starts_with("//")) {
      continue;
    }
    if (!contains(line.str(), "=")) {
      throw SyntaxError(line.get_origin(), "expected NAME:TYPE=VALUE");
    }
    m_cache.emplace(line.str().substr(0, line.str().find_first_of(":=")), line.slice(line.str().find('=') + 1));
  }
}

void CmakeInterpreter::configure(const std::string& path) {
  const bool is_windows = has_drive_letter(get_variable("CMAKE_CUDA_COMPILER").str()) ||
                          has_drive_letter(get_variable("CMAKE_CXX_COMPILER").str());
  using PlatformVariables = std::span<const PlatformVariable>;
  for (const auto& [name, value] :
       is_windows ? PlatformVariables(k_windows_variables) : PlatformVariables(k_linux_variables)) {
    set_variable(name, value);
  }
  const std::string source_directory =
      resolve_windows_path(m_context.files, "", get_variable("CMAKE_HOME_DIRECTORY").str());
  const std::string cmakelists_path =
      path.empty() && !source_directory.empty() && m_context.files.exists(source_directory + "/CMakeLists.txt")
          ? source_directory + "/CMakeLists.txt"
          : path;
  set_variable("CMAKE_SOURCE_DIR",
               TrackedString(make_absolute_path(m_context.files, get_parent_directory(cmakelists_path))));
  set_variable("CMAKE_SIZEOF_VOID_P", "8");
  set_variable("CMAKE_SYSTEM_PROCESSOR", simulate_shell_output(m_context, "uname -m", ""));
  for (const char* name : {"CMAKE_BINARY_DIR", "CMAKE_CURRENT_BINARY_DIR", "PROJECT_BINARY_DIR"}) {
    set_variable(name, TrackedString(make_absolute_path(m_context.files, m_binary_directory)));
  }
  run_directory(cmakelists_path);
  if (cmakelists_path.empty() && !get_variable("CMAKE_CUDA_COMPILER").empty()) {
    enable_cuda(get_variable("CMAKE_CUDA_COMPILER").get_origin());
  }

  const size_t initial_command_count = m_context.project.commands.size();
  for (const auto& [name, target] : m_targets) {
    if (!target.is_non_buildable) {
      add_target_commands(name, target);
    }
  }
  if (!m_context.has_nvcc_command_from(initial_command_count)) {
    add_default_target_commands(/*has_only_cache=*/cmakelists_path.empty());
  }
}

// If the project has no CUDA target, its variables still determine how one would be built.
void CmakeInterpreter::add_default_target_commands(bool has_only_cache) {
  TrackedString settings =
      get_variable("CUDA_NVCC_FLAGS") + get_variable("CMAKE_CUDA_ARCHITECTURES") + get_variable("CMAKE_CUDA_FLAGS");
  if (has_only_cache) {
    settings += get_variable("CUDA_TOOLKIT_ROOT_DIR");
  }
  if (!m_cuda_enable_origin && settings.empty()) {
    return;
  }
  find_toolkit(settings.get_origin());
  CmakeTarget target = make_target(m_cuda_enable_origin.value_or(settings.get_origin()));
  target.properties["SOURCES"] = "any.cu";
  target.uses_find_cuda =
      !m_cuda_enable_origin && (get_variable("CMAKE_CUDA_ARCHITECTURES") + get_variable("CMAKE_CUDA_FLAGS")).empty();
  target.variables = collect_directory_variables();
  add_target_commands("", target, /*is_compiler_check=*/!m_targets.empty());
}

void CmakeInterpreter::run_file(const std::string& path) {
  const ScopedValue jump_scope(m_may_have_jumped, m_may_have_jumped);
  const std::string absolute_path = make_absolute_path(m_context.files, path);
  const ScopedValue list_directory_scope(m_scopes.back()["CMAKE_CURRENT_LIST_DIR"],
                                         {TrackedString(get_parent_directory(absolute_path))});
  const ScopedValue list_file_scope(m_scopes.back()["CMAKE_CURRENT_LIST_FILE"], {TrackedString(absolute_path)});
  if (!m_parsed_files.contains(absolute_path)) {
    // If the top-level file was named by a relative path, report this file by a relative path too.
    const std::string current_directory = join_path(m_context.files.get_current_directory(), "");
    const bool uses_relative_path =
        absolute_path.starts_with(current_directory) && !m_context.project.build_files.back().starts_with('/');
    m_parsed_files[absolute_path] =
        parse_cmake(m_context.load_text(uses_relative_path ? absolute_path.substr(current_directory.size()) : path));
  }
  run_commands(m_parsed_files[absolute_path], 0, m_parsed_files[absolute_path].size());
}

void CmakeInterpreter::run_directory(const std::string& path) {
  m_scopes.back()["CMAKE_CURRENT_SOURCE_DIR"] =
      TrackedString(make_absolute_path(m_context.files, get_parent_directory(path)));
  if (!path.empty()) {
    run_file(path);
  }
  const VariableMap variables = collect_directory_variables();
  for (auto& [name, target] : m_targets) {
    if (target.directory == get_variable("CMAKE_CURRENT_SOURCE_DIR").str() && !target.uses_find_cuda) {
      target.variables = variables;
    }
  }
}

void CmakeInterpreter::run_include_command(const TrackedStrings& arguments) {
  const TrackedString& name = arguments[0];
  std::vector<std::string> candidates;
  for (const TrackedString& directory : get_variable("CMAKE_MODULE_PATH").split_fields(";")) {
    candidates.push_back(resolve_path_from(directory.str(), name.str() + ".cmake"));
  }
  candidates.push_back(name.str());
  for (const std::string& candidate : candidates) {
    const std::string path = resolve_path_from(get_variable("CMAKE_CURRENT_SOURCE_DIR").str(), candidate);
    if (m_context.files.exists(path) && !m_context.files.is_directory(path)) {
      run_file(path);
      return;
    }
  }
  const bool is_module = !contains(name.str(), "/") && !contains(name.str(), ".");
  if (!is_module && arguments.size() == 1 && !m_is_conditional &&
      !name.starts_with(get_variable("CMAKE_BINARY_DIR").str() + "/")) {
    m_context.add_diagnostic(name.get_origin(name.size() - 1),
                             format("the included file {} does not exist", name.to_display_string()));
  }
}

void CmakeInterpreter::run_add_subdirectory_command(const TrackedString& name) {
  const std::string path =
      resolve_path_from(get_variable("CMAKE_CURRENT_SOURCE_DIR").str(), name.str() + "/CMakeLists.txt");
  if (!m_context.files.exists(path)) {
    return;
  }
  const ScopedValue properties_scope(m_directory_properties, m_directory_properties);
  const ScopedValue conditional_scope(m_is_conditional, m_is_conditional || name.is_conditional());
  m_scopes.emplace_back();
  run_directory(path);
  m_scopes.pop_back();
}

void CmakeInterpreter::run_command(const CmakeCommand& command, const TrackedStrings& arguments) {
  const std::string& name = command.name;
  if (arguments.empty() || contains_value(k_ignored_commands, name)) {
    return;
  }
  if (name == "set" || name == "unset") {
    run_set_command(arguments);
  } else if (name == "list") {
    run_list_command(arguments);
  } else if (name == "string") {
    run_string_command(arguments);
  } else if (name == "option") {
    m_cache.emplace(arguments[0].str(), arguments.size() > 2 ? arguments[2] : "OFF");
  } else if (name == "include") {
    run_include_command(arguments);
  } else if (name == "cmake_parse_arguments") {
    run_parse_arguments_command(arguments);
  } else if (name == "add_subdirectory") {
    run_add_subdirectory_command(arguments[0]);
  } else if (!try_run_path_command(name, arguments) && !try_run_project_command(name, arguments, command.origin) &&
             !try_run_target_command(name, arguments, command.origin)) {
    const bool is_cached = name.starts_with("find_") && m_cache.contains(arguments[0].str());
    if (!is_cached) {
      mark_outputs_unknown(contains_value(k_output_first_commands, name) ? TrackedStrings{arguments[0]} : arguments);
    }
  }
}

CmakeInterpreter::ControlFlow CmakeInterpreter::call_function(const FunctionDefinition& definition,
                                                              const TrackedStrings& arguments) {
  const CmakeCommand& header = (*definition.commands)[definition.command_index];
  const size_t named_count = std::min(arguments.size(), definition.parameters.size());
  VariableScope parameters = {
      {"ARGC", TrackedString(std::to_string(arguments.size()))},
      {"ARGV", join_tracked(arguments, ";")},
      {"ARGN", join_tracked({arguments.data() + named_count, arguments.data() + arguments.size()}, ";")}};
  for (size_t i = 0; i < arguments.size(); ++i) {
    parameters[format("ARGV{}", i)] = arguments[i];
    if (i < named_count) {
      parameters[definition.parameters[i].str()] = arguments[i];
    }
  }
  if (header.name == "function") {
    const ScopedValue jump_scope(m_may_have_jumped, m_may_have_jumped);
    m_scopes.push_back(std::move(parameters));
    run_commands(*definition.commands, definition.command_index + 1, header.end_index);
    m_scopes.pop_back();
    return ControlFlow::normal;
  }
  // A macro runs in the caller's scope, so its parameters are swapped in and out.
  const auto swap_parameters = [&] {
    for (auto& [name, value] : parameters) {
      value = std::exchange(m_scopes.back().try_emplace(name, find_variable(name)).first->second, value);
    }
  };
  swap_parameters();
  const ControlFlow flow = run_commands(*definition.commands, definition.command_index + 1, header.end_index);
  swap_parameters();
  return flow;
}

CmakeInterpreter::ControlFlow CmakeInterpreter::run_branches(const std::vector<CmakeCommand>& commands, size_t& index) {
  ControlFlow flow = ControlFlow::normal;
  for (Tristate is_earlier_taken = Tristate::no; commands[index].name != "endif"; index = commands[index].end_index) {
    const Tristate condition = is_earlier_taken == Tristate::yes || commands[index].name == "else"
                                   ? Tristate::yes
                                   : evaluate_condition(commands[index]);
    const Tristate is_taken = combine_and(negate_tristate(is_earlier_taken), condition);
    is_earlier_taken = combine_or(is_earlier_taken, condition);
    if (is_taken != Tristate::no) {
      const ScopedValue conditional_scope(m_is_conditional, m_is_conditional || is_taken == Tristate::unknown);
      const ControlFlow branch_flow = run_commands(commands, index + 1, commands[index].end_index);
      if (is_taken == Tristate::yes) {
        flow = branch_flow;
      }
      m_may_have_jumped = m_may_have_jumped || (is_taken == Tristate::unknown && branch_flow != ControlFlow::normal);
    }
  }
  return flow;
}

CmakeInterpreter::ControlFlow CmakeInterpreter::run_loop(const std::vector<CmakeCommand>& commands, size_t index,
                                                         const TrackedStrings& arguments) {
  TrackedStrings items;
  std::string mode;
  for (size_t i = 1; i < arguments.size(); ++i) {
    if (is_one_of(arguments[i].str(), {"IN", "LISTS", "ITEMS", "RANGE", "ZIP_LISTS"})) {
      mode = arguments[i].str();
    } else if (mode == "LISTS") {
      append_all(items, get_variable(arguments[i].str()).split_fields(";"));
    } else {
      items.push_back(arguments[i]);
    }
  }
  // A loop that cannot be evaluated is modeled as one conditional iteration.
  const bool has_known_items = commands[index].name == "foreach" && mode != "RANGE" && mode != "ZIP_LISTS";
  if (!has_known_items) {
    items = {TrackedString::make_unknown(commands[index].origin)};
  }
  for (const TrackedString& item : items) {
    const ScopedValue conditional_scope(m_is_conditional, m_is_conditional || !item.is_certain());
    const ScopedValue jump_scope(m_may_have_jumped, m_may_have_jumped);
    if (commands[index].name == "foreach" && !arguments.empty()) {
      m_scopes.back()[arguments[0].str()] = item;
    }
    const ControlFlow flow = run_commands(commands, index + 1, commands[index].end_index);
    if (item.is_certain() && flow >= ControlFlow::break_loop) {
      return flow == ControlFlow::return_to_caller ? flow : ControlFlow::normal;
    }
  }
  return ControlFlow::normal;
}

CmakeInterpreter::ControlFlow CmakeInterpreter::run_commands(const std::vector<CmakeCommand>& commands, size_t begin,
                                                             size_t end) {
  const auto nesting_guard = m_context.enter_nested_scope(begin < end ? commands[begin].origin : SourceOffset());
  ControlFlow flow = ControlFlow::normal;
  for (size_t i = begin; i < end && flow == ControlFlow::normal; ++i) {
    const CmakeCommand& command = commands[i];
    const ScopedValue conditional_scope(m_is_conditional, m_is_conditional || m_may_have_jumped);
    if (command.name == "if") {
      flow = run_branches(commands, i);
      continue;
    }
    TrackedStrings arguments;
    std::ranges::transform(evaluate_arguments(command), std::back_inserter(arguments), &CmakeArgument::text);
    m_context.consume_step_budget(command.origin, 256);
    if (command.name == "foreach" || command.name == "while") {
      flow = run_loop(commands, i, arguments);
      i = command.end_index;
    } else if ((command.name == "function" || command.name == "macro") && !arguments.empty()) {
      m_functions[to_lowercase(arguments[0].str())] = {&commands, i, {arguments.begin() + 1, arguments.end()}};
      i = command.end_index;
    } else if (command.name == "return") {
      flow = ControlFlow::return_to_caller;
    } else if (command.name == "break") {
      flow = ControlFlow::break_loop;
    } else if (command.name == "continue") {
      flow = ControlFlow::continue_loop;
    } else if (const auto entry = m_functions.find(command.name); entry != m_functions.end()) {
      // Pass a copy, because the body may redefine the function.
      flow = call_function(FunctionDefinition(entry->second), arguments);
    } else {
      run_command(command, arguments);
    }
  }
  return flow;
}

void read_cmake(ReaderContext& context, const std::string& cmakelists_path, const std::string& cache_path) {
  CmakeInterpreter cmake(context, cache_path.empty() ? join_path(get_parent_directory(cmakelists_path), "build")
                                                     : get_parent_directory(cache_path));
  if (!cache_path.empty()) {
    cmake.read_cache(cache_path);
  }
  cmake.configure(cmakelists_path);
}

} // namespace cuvet::project
