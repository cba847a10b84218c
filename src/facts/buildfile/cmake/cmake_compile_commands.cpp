// Converts the properties of a target to the command lines that CMake would generate.

#include "facts/buildfile/architecture_flags.hpp"
#include "facts/buildfile/cmake/cmake.hpp"
#include "facts/buildfile/command_parser.hpp"
#include "facts/buildfile/shell/shell.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet::project {
namespace {

constexpr auto k_cmake_configurations =
    std::to_array<std::string_view>({"Debug", "Release", "RelWithDebInfo", "MinSizeRel"});

TrackedString get_value_or_empty(const VariableMap& values, const std::string& name) {
  const auto entry = values.find(name);
  return entry != values.end() ? entry->second : TrackedString();
}

std::string make_configuration_suffix(std::string_view configuration) {
  return "_" + TrackedString(configuration).convert_case(/*to_upper=*/true).str();
}

// Each item of `list` is a number such as 80, 86-real or 90a-virtual, or one of native, all and all-major.
TrackedStrings make_cmake_architecture_flags(const TrackedString& list) {
  TrackedStrings flags;
  for (const TrackedString& item : list.split_fields(";")) {
    const TrackedString number = item.replace_all("-real", "").replace_all("-virtual", "");
    if (item.has_unknown() || item.str() == "native" || item.starts_with("all")) {
      flags.push_back(TrackedString("-arch=", item.get_origin()) + item);
    } else if (!is_false_constant(item.str())) {
      if (!item.str().ends_with("-virtual")) {
        flags.push_back(make_gencode_flag(number, "sm", item.get_origin()));
      }
      if (!item.str().ends_with("-real")) {
        flags.push_back(make_gencode_flag(number, "compute", item.get_origin()));
      }
    }
  }
  return flags;
}

// Returns `build_type`, and each other configuration that may have its own architecture flags.
std::vector<std::string_view> select_cmake_configurations(const CmakeTarget& target, std::string_view build_type,
                                                          bool is_compiler_check) {
  std::vector<std::string_view> configurations = {build_type};
  if (is_compiler_check) {
    return configurations;
  }
  for (const std::string_view configuration : k_cmake_configurations) {
    const TrackedString flags =
        get_value_or_empty(target.variables, "CMAKE_CUDA_FLAGS" + make_configuration_suffix(configuration)) +
        get_value_or_empty(target.variables, "CUDA_NVCC_FLAGS" + make_configuration_suffix(configuration)) +
        get_value_or_empty(target.properties, "COMPILE_OPTIONS");
    if (to_lowercase(configuration) != to_lowercase(build_type) && contains(flags.str(), "arch")) {
      configurations.push_back(configuration);
    }
  }
  return configurations;
}

} // namespace

class CmakeInterpreter::CommandGenerator {
public:
  CommandGenerator(CmakeInterpreter& cmake, const CmakeTarget& target, CompileCommand command,
                   GeneratorContext generator_context)
      : m_cmake(cmake), m_target(target), m_base_command(std::move(command)), m_generator_context(generator_context) {
    collect_dependencies(m_target, "LINK_LIBRARIES");
  }

  void add_compile_command(const VariableMap& source_properties) {
    TrackedStrings arguments = make_language_flags();
    for (const TrackedString& directory : collect_property_values("INCLUDE_DIRECTORIES")) {
      arguments.push_back(directory[0] == '-' ? directory : TrackedString("-I", directory.get_origin()) + directory);
    }
    if (!m_target.uses_find_cuda) {
      append_all(arguments, split_shell_words(get_value_or_empty(m_target.properties, "COMPILE_FLAGS") + " " +
                                              get_value_or_empty(source_properties, "COMPILE_FLAGS")));
      append_all(arguments, expand_options(collect_property_values("COMPILE_OPTIONS")));
      append_all(arguments, expand_options(evaluate_list(get_value_or_empty(source_properties, "COMPILE_OPTIONS"))));
    }
    CompileCommand command = m_base_command;
    command.links = false;
    finalize_command(std::move(command), std::move(arguments));
  }

  void add_link_command() {
    TrackedStrings arguments = split_shell_words(get_variable("CMAKE_EXE_LINKER_FLAGS") + " " +
                                                 get_value_or_empty(m_target.properties, "LINK_FLAGS"));
    append_all(arguments, expand_options(collect_property_values("LINK_OPTIONS")));
    append_all(arguments, collect_property_values("LINK_DIRECTORIES"));
    // CMake adds link directories to RPATH, unless they are implicit link directories of the compiler.
    const bool has_rpath = is_false_constant(get_variable("CMAKE_SKIP_RPATH").str()) &&
                           is_false_constant(get_variable("CMAKE_SKIP_BUILD_RPATH").str());
    if (has_rpath) {
      for (const TrackedString& directory : collect_property_values("LINK_DIRECTORIES")) {
        arguments.push_back(TrackedString("-Wl,-rpath,", directory.get_origin()) +
                            directory.slice(directory.starts_with("-L") ? 2 : 0).make_conditional());
      }
    }
    for (const TrackedString& directory : evaluate_list(get_value_or_empty(m_target.properties, "BUILD_RPATH") + ";" +
                                                        get_value_or_empty(m_target.properties, "INSTALL_RPATH"))) {
      arguments.push_back(TrackedString("-Wl,-rpath,", directory.get_origin(directory.size() - 1)) + directory);
    }
    for (const TrackedString& library : m_external_libraries) {
      arguments.push_back(library[0] == '-' ? library : TrackedString("-l", library.get_origin()) + library);
    }
    CompileCommand command = m_base_command;
    command.compiles = false;
    m_generator_context.language = "CXX";
    finalize_command(std::move(command), std::move(arguments));
  }

private:
  TrackedString get_variable(const std::string& name) const { return get_value_or_empty(m_target.variables, name); }
  TrackedStrings evaluate_list(const TrackedString& list) const {
    return expand_generator_expressions(m_cmake.m_context, list, m_generator_context).split_fields(";");
  }
  TrackedStrings expand_flags_variable(const std::string& name) const {
    return split_shell_words(expand_generator_expressions(
                                 m_cmake.m_context,
                                 get_variable(name) + " " +
                                     get_variable(name + make_configuration_suffix(m_generator_context.configuration)),
                                 m_generator_context)
                                 .replace_all(";", " "));
  }

  void collect_dependencies(const CmakeTarget& target, const std::string& property) {
    const auto nesting_guard = m_cmake.m_context.enter_nested_scope(target.origin);
    for (const TrackedString& library : evaluate_list(get_value_or_empty(target.properties, property))) {
      const auto entry = m_cmake.m_targets.find(library.str());
      if (entry == m_cmake.m_targets.end()) {
        m_external_libraries.push_back(library);
      } else if (m_dependencies.emplace(&entry->second, library.is_conditional()).second) {
        m_dependency_order.push_back(&entry->second);
        collect_dependencies(entry->second, "INTERFACE_LINK_LIBRARIES");
      }
    }
  }

  TrackedStrings collect_property_values(const std::string& property) const {
    TrackedStrings items = evaluate_list(get_value_or_empty(m_target.properties, property));
    for (const CmakeTarget* dependency : m_dependency_order) {
      append_all(items, evaluate_list(get_value_or_empty(dependency->properties, "INTERFACE_" + property)
                                          .make_conditional(m_dependencies.at(dependency))));
    }
    return items;
  }

  static TrackedStrings expand_options(const TrackedStrings& items) {
    TrackedStrings arguments;
    for (const TrackedString& item : items) {
      if (item.starts_with("LINKER:")) {
        arguments.push_back(TrackedString("-Wl,", item.get_origin()) + item.slice(7));
      } else if (item.starts_with("SHELL:")) {
        append_all(arguments, split_shell_words(item.slice(6)));
      } else {
        append_all(arguments, item.split_fields());
      }
    }
    return arguments;
  }

  TrackedStrings make_host_compiler_flags(const std::string& variable_name) const {
    const TrackedString value = get_variable(variable_name);
    const TrackedString compiler =
        value.empty() && m_base_command.is_windows ? get_variable("CMAKE_CXX_COMPILER") : value;
    return compiler.empty() || compiler[0] == '$' ? TrackedStrings() : TrackedStrings{"-ccbin", compiler};
  }

  TrackedStrings make_find_cuda_flags() const {
    TrackedStrings arguments = make_host_compiler_flags(
        get_variable("CUDA_HOST_COMPILER").empty() ? "CMAKE_C_COMPILER" : "CUDA_HOST_COMPILER");
    // CUDA_NVCC_FLAGS is a CMake list and does not pass through a shell, so quotes are not removed.
    append_all(arguments,
               (get_variable("CUDA_NVCC_FLAGS") + ";" +
                get_variable("CUDA_NVCC_FLAGS" + make_configuration_suffix(m_generator_context.configuration)))
                   .split_fields("; "));
    return arguments;
  }

  TrackedStrings make_language_flags() const {
    if (m_generator_context.language != "CUDA") {
      return expand_flags_variable("CMAKE_CXX_FLAGS");
    }
    return m_target.uses_find_cuda ? make_find_cuda_flags() : make_cuda_flags();
  }

  TrackedStrings make_cuda_flags() const {
    TrackedStrings arguments = make_host_compiler_flags("CMAKE_CUDA_HOST_COMPILER");
    arguments.emplace_back("-forward-unknown-to-host-compiler");
    append_all(arguments, expand_flags_variable("CMAKE_CUDA_FLAGS"));
    append_all(arguments, make_cmake_architecture_flags(get_value_or_empty(m_target.properties, "CUDA_ARCHITECTURES")));
    // If the standard is not required, CMake falls back to one that nvcc supports.
    const TrackedString standard = get_value_or_empty(m_target.properties, "CUDA_STANDARD");
    if (!standard.empty() &&
        !is_false_constant(get_value_or_empty(m_target.properties, "CUDA_STANDARD_REQUIRED").str())) {
      arguments.push_back("-std=c++" + standard.replace_all("98", "03"));
    }
    for (const TrackedString& feature : collect_property_values("COMPILE_FEATURES")) {
      if (feature.starts_with("cuda_std_")) {
        arguments.push_back("-std=c++" + feature.slice(9));
      }
    }
    return arguments;
  }

  void finalize_command(CompileCommand command, TrackedStrings arguments) const {
    const TrackedString nvcc = m_cmake.m_nvcc_path.value_or(TrackedString());
    const bool is_clang = contains(get_program_name(nvcc.str()), "clang");
    if (m_generator_context.language == "CUDA") {
      command.compiler_driver = is_clang ? CompilerDriver::clang : CompilerDriver::nvcc;
    } else {
      command.compiler_driver = CompilerDriver::host;
    }
    command.program = is_clang ? TrackedString() : nvcc;
    command.flags = m_cmake.m_version_requirements;
    parse_compiler_arguments(m_cmake.m_context, command, std::move(arguments), m_cmake.m_exported_variables);
    m_cmake.m_context.add_command(std::move(command));
  }

  CmakeInterpreter& m_cmake;
  const CmakeTarget& m_target;
  CompileCommand m_base_command;
  GeneratorContext m_generator_context;
  /// The linked targets, and whether each link is conditional.
  std::map<const CmakeTarget*, bool> m_dependencies;
  std::vector<const CmakeTarget*> m_dependency_order;
  /// The linked libraries that are not targets of this project.
  TrackedStrings m_external_libraries;
};

CmakeTarget CmakeInterpreter::make_target(SourceOffset origin) const {
  CmakeTarget target{.origin = origin,
                     .directory = get_variable("CMAKE_CURRENT_SOURCE_DIR").str(),
                     .properties = m_directory_properties,
                     .is_conditional = m_is_conditional};
  for (const std::string name :
       {"CUDA_ARCHITECTURES", "CUDA_STANDARD", "CUDA_STANDARD_REQUIRED", "BUILD_RPATH", "INSTALL_RPATH"}) {
    target.properties[name] = get_variable("CMAKE_" + name);
  }
  return target;
}

VariableMap CmakeInterpreter::collect_directory_variables() const {
  VariableMap values;
  for (const std::string name : {"CMAKE_CUDA_FLAGS", "CUDA_NVCC_FLAGS", "CMAKE_CXX_FLAGS"}) {
    values[name] = get_variable(name);
    for (const std::string_view configuration : k_cmake_configurations) {
      values[name + make_configuration_suffix(configuration)] =
          get_variable(name + make_configuration_suffix(configuration));
    }
  }
  for (const char* name :
       {"CMAKE_CUDA_HOST_COMPILER", "CUDA_HOST_COMPILER", "CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER", "CMAKE_BUILD_TYPE",
        "CMAKE_EXE_LINKER_FLAGS", "CMAKE_SKIP_RPATH", "CMAKE_SKIP_BUILD_RPATH"}) {
    values[name] = get_variable(name);
  }
  return values;
}

void CmakeInterpreter::add_target_commands(const std::string& name, const CmakeTarget& target, bool is_compiler_check) {
  if (!m_nvcc_path) {
    return;
  }
  const std::string build_type = get_value_or_empty(target.variables, "CMAKE_BUILD_TYPE").str();
  for (const std::string_view configuration : select_cmake_configurations(target, build_type, is_compiler_check)) {
    const CompileCommand command{.build_system = BuildSystem::cmake,
                                 .origin = target.origin,
                                 .directory = target.directory,
                                 .scope = configuration == build_type
                                              ? name
                                              : std::string(trim_whitespace(format("{} ({})", name, configuration))),
                                 .is_optional = target.is_conditional || configuration != build_type,
                                 .is_compiler_check = is_compiler_check,
                                 .is_windows = !get_variable("WIN32").empty(),
                                 .is_torch_extension = m_uses_torch};
    std::set<std::string> languages;
    for (const TrackedString& source : get_value_or_empty(target.properties, "SOURCES").split_fields(";")) {
      const auto entry = m_source_properties.find(resolve_path_from(target.directory, source.str()));
      const VariableMap source_properties = entry != m_source_properties.end() ? entry->second : VariableMap();
      const bool is_cuda =
          (is_cuda_source(source.str()) || get_value_or_empty(source_properties, "LANGUAGE").str() == "CUDA") &&
          (m_cuda_enable_origin || target.uses_find_cuda || name.empty());
      if ((is_cuda || contains(source.str(), ".c")) &&
          (!source_properties.empty() || languages.emplace(is_cuda ? "CUDA" : "CXX").second)) {
        CommandGenerator(*this, target, command, {is_cuda ? "CUDA" : "CXX", configuration})
            .add_compile_command(source_properties);
      }
    }
    if (!is_compiler_check && configuration == build_type) {
      CommandGenerator(*this, target, command, {"CXX", configuration}).add_link_command();
    }
  }
}

} // namespace cuvet::project
