#include "cuda/toolkit.hpp"
#include "facts/buildfile/architecture_flags.hpp"
#include "facts/buildfile/cmake/cmake.hpp"
#include "facts/buildfile/command_parser.hpp"
#include "facts/buildfile/lexical.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <array>
#include <span>

namespace cuvet::project {
namespace {

bool has_keyword(const TrackedStrings& arguments, std::string_view keyword) {
  return std::ranges::find(arguments, keyword, &TrackedString::str) != arguments.end();
}

// The property that a command such as target_link_options or add_link_options adds to.
std::string get_command_property(std::string_view command) {
  static constexpr auto k_properties =
      std::to_array<std::pair<std::string_view, const char*>>({{"include_directories", "INCLUDE_DIRECTORIES"},
                                                               {"compile_options", "COMPILE_OPTIONS"},
                                                               {"definitions", "COMPILE_OPTIONS"},
                                                               {"link_options", "LINK_OPTIONS"},
                                                               {"link_directories", "LINK_DIRECTORIES"},
                                                               {"link_libraries", "LINK_LIBRARIES"},
                                                               {"sources", "SOURCES"},
                                                               {"compile_features", "COMPILE_FEATURES"}});
  for (const std::string_view prefix : {"target_", "add_", "cuda_"}) {
    if (command.starts_with(prefix)) {
      command.remove_prefix(prefix.size());
    }
  }
  const auto* entry = find_first(k_properties, [&](const auto& pair) { return pair.first == command; });
  return entry != nullptr ? entry->second : "";
}

// Converts a directory to an option, so that its location is the command that added it and not a variable definition.
TrackedString make_property_item(const std::string& property, const TrackedString& item, bool is_system,
                                 const std::string& directory, SourceOffset origin) {
  const bool is_relative =
      item[0] != '/' && item[0] != '$' && item[0] != k_unknown_marker && !has_drive_letter(item.str());
  if (!property.ends_with("_DIRECTORIES") || contains(item.str(), "$<") || item.str().ends_with('>')) {
    return item;
  }
  const bool is_spelled_in_command = item.get_origin().position > origin.position &&
                                     item.get_origin().is_implied == 0 &&
                                     item.get_origin().position - origin.position < 4096;
  std::string_view option = is_system ? "-isystem=" : "-I";
  if (property == "LINK_DIRECTORIES") {
    option = "-L";
  }
  return TrackedString(option, is_spelled_in_command ? item.get_origin() : origin) +
         TrackedString(is_relative ? directory + "/" : "") + item;
}

// Assigns each item to the property, its INTERFACE_ counterpart, or both, according to the visibility keyword.
std::map<std::string, TrackedStrings> group_items_by_property(const std::string& command,
                                                              const TrackedStrings& arguments,
                                                              const std::string& directory, SourceOffset origin) {
  const std::string property = get_command_property(command);
  std::map<std::string, TrackedStrings> items_by_property;
  std::string visibility = command == "target_link_libraries" ? "PUBLIC" : "PRIVATE";
  for (const TrackedString& item : std::span(arguments).subspan(command.starts_with("target_") ? 1 : 0)) {
    if (is_one_of(item.str(), {"PUBLIC", "PRIVATE", "INTERFACE"})) {
      visibility = item.str();
    } else if (!item.empty() && !is_one_of(item.str(), {"SYSTEM", "BEFORE", "AFTER"})) {
      for (const TrackedString& part : item.split_fields(";")) {
        const TrackedString value =
            make_property_item(property, part, has_keyword(arguments, "SYSTEM"), directory, origin);
        if (visibility != "INTERFACE") {
          items_by_property[property].push_back(value);
        }
        if (visibility != "PRIVATE") {
          items_by_property["INTERFACE_" + property].push_back(value);
        }
      }
    }
  }
  return items_by_property;
}

} // namespace

void CmakeInterpreter::assign_property(VariableMap& properties, const std::string& name, const TrackedString& value,
                                       PropertyUpdate update) const {
  TrackedString& property = properties[name];
  m_context.consume_step_budget(value.get_origin(), value.size());
  if (update == PropertyUpdate::append) {
    property += TrackedString(property.empty() ? "" : ";") + value.make_conditional(m_is_conditional);
  } else {
    property = m_is_conditional ? merge_conditional_assignment(property, value, ";") : value;
  }
}

void CmakeInterpreter::find_toolkit(SourceOffset origin) {
  if (m_nvcc_path) {
    return;
  }
  const auto get_exported = [&](const char* name) {
    const TrackedString* value = m_context.find_environment_variable(name, m_exported_variables);
    return value != nullptr ? *value : TrackedString();
  };
  // enable_language() uses the first two candidates, and find_package() uses all.
  const auto get_nvcc_in_root = [&](const TrackedString& root) {
    return root.empty() || m_cuda_enable_origin ? TrackedString() : root + "/bin/nvcc";
  };
  const TrackedStrings candidates = {get_variable("CMAKE_CUDA_COMPILER"),
                                     get_exported("CUDACXX").slice(0, get_exported("CUDACXX").str().find(" -")),
                                     m_cuda_enable_origin ? TrackedString() : get_variable("CUDA_NVCC_EXECUTABLE"),
                                     get_nvcc_in_root(get_variable("CUDAToolkit_ROOT")),
                                     get_nvcc_in_root(get_variable("CUDA_TOOLKIT_ROOT_DIR")),
                                     get_nvcc_in_root(get_exported("CUDAToolkit_ROOT"))};
  const TrackedString* selected_path = find_first(candidates, [](const TrackedString& path) {
    return !is_false_constant(path.str()) && !contains(path.str(), "NOTFOUND");
  });
  m_nvcc_path = selected_path != nullptr ? *selected_path : TrackedString();
  const ToolkitLookupResult toolkit = m_context.find_toolkit(m_nvcc_path->is_certain() ? m_nvcc_path->str() : "");
  const TrackedString unknown = TrackedString::make_unknown(origin);
  const auto get_toolkit_path = [&](const char* suffix) {
    return toolkit.directory.empty() ? unknown + suffix : TrackedString(toolkit.directory + suffix);
  };
  const Version version = toolkit.version.value_or(Version());
  const auto make_version_value = [&](const std::string& text) {
    return toolkit.version ? TrackedString(text) : unknown;
  };
  const auto define_variables = [&](std::initializer_list<const char*> names, const TrackedString& value) {
    for (const char* name : names) {
      m_cache.emplace(name, value);
    }
  };
  define_variables({"CMAKE_CUDA_COMPILER_VERSION", "CUDAToolkit_VERSION"}, make_version_value(version.str()));
  define_variables({"CUDA_VERSION", "CUDA_VERSION_STRING"},
                   make_version_value(Version(version.get_major(), version.get_minor()).str()));
  define_variables({"CUDAToolkit_VERSION_MAJOR", "CUDA_VERSION_MAJOR"},
                   make_version_value(std::to_string(version.get_major())));
  define_variables({"CUDAToolkit_VERSION_MINOR", "CUDA_VERSION_MINOR"},
                   make_version_value(std::to_string(version.get_minor())));
  define_variables({"CUDA_INCLUDE_DIRS", "CUDA_TOOLKIT_INCLUDE", "CUDAToolkit_INCLUDE_DIRS",
                    "CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES"},
                   get_toolkit_path("/include"));
  define_variables({"CUDA_TOOLKIT_ROOT_DIR", "CUDAToolkit_LIBRARY_ROOT", "CUDAToolkit_TARGET_DIR"},
                   get_toolkit_path(""));
  define_variables({"CUDAToolkit_LIBRARY_DIR"}, get_toolkit_path("/lib64"));
  define_variables({"CUDA_LIBRARIES", "CUDA_CUDART_LIBRARY"}, "CUDA::cudart");
  define_variables({"CUDA_FOUND", "CUDAToolkit_FOUND"}, "TRUE");
}

void CmakeInterpreter::enable_cuda(SourceOffset origin) {
  if (m_cuda_enable_origin) {
    return;
  }
  m_cuda_enable_origin = origin;
  if (const TrackedString* cudacxx = m_context.find_environment_variable("CUDACXX", m_exported_variables);
      cudacxx != nullptr || !get_variable("CMAKE_CUDA_COMPILER").empty()) {
    m_nvcc_path.reset();
  }
  find_toolkit(origin);
  for (const auto& [name, variable] : {std::pair("CMAKE_CUDA_ARCHITECTURES", "CUDAARCHS"),
                                       {"CMAKE_CUDA_FLAGS", "CUDAFLAGS"},
                                       {"CMAKE_CUDA_HOST_COMPILER", "CUDAHOSTCXX"}}) {
    if (const TrackedString* value = m_context.find_environment_variable(variable, m_exported_variables);
        value != nullptr && !find_variable(name)) {
      m_cache[name] = *value;
    }
  }
  const bool is_clang = contains(get_program_name(m_nvcc_path->str()), "clang");
  m_cache.emplace("CMAKE_CUDA_COMPILER_ID", is_clang ? "Clang" : "NVIDIA");
  m_cache["CMAKE_CUDA_COMPILER"] = m_nvcc_path->empty() ? TrackedString("nvcc", origin) : *m_nvcc_path;

  CmakeTarget compiler_check = make_target(origin);
  compiler_check.properties = {{"SOURCES", "trial.cu"},
                               {"CUDA_ARCHITECTURES", get_variable("CMAKE_CUDA_ARCHITECTURES")}};
  compiler_check.variables = collect_directory_variables();
  add_target_commands("", compiler_check, /*is_compiler_check=*/true);

  // Since 3.18, CMake sets the variable to nvcc's default, so a later "if(NOT DEFINED ...)" has no effect.
  const auto minimum_cmake_version = Version::parse_prefix(get_variable("CMAKE_MINIMUM_REQUIRED_VERSION").str());
  const auto cuda_version = Version::parse(get_variable("CUDA_VERSION").str());
  if (!find_variable("CMAKE_CUDA_ARCHITECTURES") && minimum_cmake_version >= Version(3, 18)) {
    m_cache["CMAKE_CUDA_ARCHITECTURES"] =
        cuda_version ? TrackedString(get_nearest_toolkit(*cuda_version).default_arch.to_string(""), origin)
                     : TrackedString::make_unknown(origin);
  }
}

// Torch's CMake files enable CUDA, and convert TORCH_CUDA_ARCH_LIST to flags.
void CmakeInterpreter::find_torch(SourceOffset origin) {
  const auto torch = m_context.options.find_torch();
  if (!torch || !torch->cuda_version) {
    return;
  }
  m_uses_torch = true;
  enable_cuda(origin);
  const auto cmake_list = find_variable("TORCH_CUDA_ARCH_LIST");
  const TrackedString* list =
      cmake_list ? &*cmake_list : m_context.find_environment_variable("TORCH_CUDA_ARCH_LIST", m_exported_variables);
  // Without a list, Torch falls back to its common architectures.
  const TrackedString flags =
      list != nullptr && !contains(list->str(), "Auto") && !contains(list->str(), "Common") && list->str() != "All"
          ? join_tracked(make_torch_architecture_flags(list, origin), " ")
          : TrackedString::make_unknown(origin);
  set_variable("CMAKE_CUDA_FLAGS", get_variable("CMAKE_CUDA_FLAGS") + " " + flags);
  set_variable("CMAKE_CUDA_ARCHITECTURES", "OFF");
  const std::string script = m_context.files.read_or_empty(torch->directory + "/share/cmake/Caffe2/public/cuda.cmake");
  const bool uses_nvtx3 =
      contains(script, "USE_SYSTEM_NVTX") && !is_false_constant(get_variable("USE_SYSTEM_NVTX").str());
  if (contains(script, "CUDA::nvToolsExt") && !uses_nvtx3) {
    assign_property(m_directory_properties, "LINK_LIBRARIES", TrackedString("CUDA::nvToolsExt", origin),
                    PropertyUpdate::append);
  }
}

void CmakeInterpreter::find_package(const TrackedStrings& arguments, SourceOffset origin) {
  const std::string& name = arguments[0].str();
  const bool is_required = has_keyword(arguments, "REQUIRED");
  if (name != "CUDA" && name != "CUDAToolkit") {
    m_unknown_prefixes.insert({name + "_", arguments[0].convert_case(/*to_upper=*/true).str() + "_"});
    if (is_required) {
      m_cache[name + "_FOUND"] = m_cache[arguments[0].convert_case(/*to_upper=*/true).str() + "_FOUND"] = "TRUE";
    }
    if (name == "Torch") {
      m_unknown_prefixes.erase("TORCH_");
      m_unknown_prefixes.insert({"TORCH_LIB", "TORCH_IN", "TORCH_CXX"});
      find_torch(origin);
    }
    return;
  }
  find_toolkit(origin);
  if (arguments.size() > 1 && is_required && Version::parse(arguments[1].str())) {
    const TrackedString version = arguments[1].make_conditional(m_is_conditional);
    m_version_requirements.push_back(
        {has_keyword(arguments, "EXACT") ? FlagKind::toolkit_version : FlagKind::minimum_toolkit_version, version,
         version});
  }
}

bool CmakeInterpreter::try_run_project_command(const std::string& name, const TrackedStrings& arguments,
                                               SourceOffset origin) {
  if (name == "project" || name == "enable_language") {
    if (name == "project") {
      set_variable("PROJECT_NAME", arguments[0]);
      set_variable("PROJECT_SOURCE_DIR", get_variable("CMAKE_CURRENT_SOURCE_DIR"));
      set_variable("PROJECT_IS_TOP_LEVEL", m_scopes.size() == 1 ? "ON" : "OFF");
      m_cache.emplace("CMAKE_PROJECT_NAME", arguments[0]);
      m_cache[arguments[0].str() + "_SOURCE_DIR"] = get_variable("CMAKE_CURRENT_SOURCE_DIR");
    }
    if (has_keyword({arguments.begin() + (name == "project" ? 1 : 0), arguments.end()}, "CUDA")) {
      enable_cuda(origin);
    }
  } else if (name == "check_language") {
    if (arguments[0].str() == "CUDA" && !find_variable("CMAKE_CUDA_COMPILER") &&
        m_context.find_environment_variable("CUDACXX") == nullptr) {
      m_cache["CMAKE_CUDA_COMPILER"] = TrackedString("nvcc", origin);
    }
  } else if (name == "cmake_minimum_required" && arguments.size() > 1) {
    // Policies follow the end of a range such as 3.10...3.25.
    const size_t range_offset = arguments[1].str().find("...");
    set_variable("CMAKE_MINIMUM_REQUIRED_VERSION", arguments[1].slice(range_offset == k_npos ? 0 : range_offset + 3));
  } else if (name == "find_package") {
    find_package(arguments, origin);
  } else {
    return false;
  }
  return true;
}

void CmakeInterpreter::add_target(const std::string& command, const TrackedStrings& arguments, SourceOffset origin) {
  CmakeTarget target = make_target(origin);
  const auto options = std::ranges::find(arguments, "OPTIONS", &TrackedString::str);
  target.properties["SOURCES"] = join_tracked({arguments.begin() + 1, std::max(arguments.begin() + 1, options)}, ";");
  target.is_non_buildable =
      has_keyword(arguments, "INTERFACE") || has_keyword(arguments, "IMPORTED") || has_keyword(arguments, "ALIAS");
  if (has_keyword(arguments, "ALIAS")) {
    target.properties["INTERFACE_LINK_LIBRARIES"] = arguments.back();
  }
  if (command.starts_with("cuda_")) {
    find_toolkit(origin);
    target.uses_find_cuda = true;
    target.variables = collect_directory_variables();
    target.variables["CUDA_NVCC_FLAGS"] +=
        ";" + join_tracked({options + (options == arguments.end() ? 0 : 1), arguments.end()}, ";");
  }
  const bool creates_objects = command.starts_with("cuda_compile") || command == "cuda_wrap_srcs";
  m_targets[creates_objects ? format("{} {}", arguments[0].str(), m_targets.size()) : arguments[0].str()] =
      std::move(target);
}

void CmakeInterpreter::add_to_target(const std::string& command, const TrackedStrings& arguments, SourceOffset origin) {
  const bool has_target = command.starts_with("target_");
  const auto target = m_targets.find(arguments[0].str());
  if (has_target && target == m_targets.end()) {
    return;
  }
  const std::string directory = get_variable("CMAKE_CURRENT_SOURCE_DIR").str();
  const auto items_by_property = group_items_by_property(command, arguments, directory, origin);
  const auto add_items = [&](VariableMap& properties) {
    for (const auto& [name, items] : items_by_property) {
      TrackedString trailing_items;
      if (has_keyword(arguments, "BEFORE")) {
        trailing_items = std::exchange(properties[name], {});
      }
      assign_property(properties, name, join_tracked(items, ";"), PropertyUpdate::append);
      if (!trailing_items.empty()) {
        properties[name] += ";" + trailing_items;
      }
    }
  };
  add_items(has_target ? target->second.properties : m_directory_properties);
  // include_directories() also applies to the existing targets of the directory.
  if (command == "include_directories") {
    for (auto& [name, existing_target] : m_targets) {
      if (existing_target.directory == directory) {
        add_items(existing_target.properties);
      }
    }
  }
}

void CmakeInterpreter::set_properties(const std::string& command, const TrackedStrings& arguments) {
  const bool is_set_property = command == "set_property";
  const auto keyword = std::ranges::find(arguments, is_set_property ? "PROPERTY" : "PROPERTIES", &TrackedString::str);
  const bool is_for_sources = is_set_property ? arguments[0].str() == "SOURCE" : contains(command, "source");
  if (arguments.end() - keyword < 2 || (is_set_property && !is_for_sources && arguments[0].str() != "TARGET")) {
    return;
  }
  for (auto name = arguments.begin() + (is_set_property ? 1 : 0); name < keyword; ++name) {
    const auto target = m_targets.find(name->str());
    if (!is_for_sources && target == m_targets.end()) {
      continue;
    }
    VariableMap& properties =
        is_for_sources
            ? m_source_properties[resolve_path_from(get_variable("CMAKE_CURRENT_SOURCE_DIR").str(), name->str())]
            : target->second.properties;
    if (is_set_property) {
      const bool is_append = has_keyword(arguments, "APPEND") || has_keyword(arguments, "APPEND_STRING");
      assign_property(properties, keyword[1].str(), join_tracked({keyword + 2, arguments.end()}, ";"),
                      is_append ? PropertyUpdate::append : PropertyUpdate::replace);
      continue;
    }
    for (auto pair = keyword + 1; arguments.end() - pair >= 2; pair += 2) {
      assign_property(properties, pair[0].str(), pair[1], PropertyUpdate::replace);
    }
  }
}

bool CmakeInterpreter::try_run_target_command(const std::string& name, const TrackedStrings& arguments,
                                              SourceOffset origin) {
  if (is_one_of(name, {"add_executable", "add_library", "cuda_add_executable", "cuda_add_library", "cuda_compile",
                       "cuda_compile_ptx", "cuda_compile_fatbin", "cuda_compile_cubin", "cuda_wrap_srcs",
                       "pybind11_add_module", "nanobind_add_module", "python_add_library", "python3_add_library"})) {
    add_target(name, arguments, origin);
  } else if (is_one_of(name, {"set_property", "set_target_properties", "set_source_files_properties"})) {
    set_properties(name, arguments);
  } else if (!get_command_property(name).empty()) {
    add_to_target(name, arguments, origin);
  } else {
    return false;
  }
  return true;
}

} // namespace cuvet::project
