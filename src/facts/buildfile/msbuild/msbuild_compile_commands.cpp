// Converts the metadata of an item to the command line that NVIDIA's and Microsoft's build rules would generate.

#include "facts/buildfile/command_parser.hpp"
#include "facts/buildfile/msbuild/msbuild.hpp"
#include "facts/buildfile/shell/shell.hpp"
#include "facts/toolkit/host_compiler.hpp"
#include "util/algorithms.hpp"
#include "util/fs/windows_path.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

namespace cuvet::project {
namespace {

void add_list_flags(CompileCommand& command, FlagKind kind, const TrackedString& list) {
  for (const TrackedString& item : list.replace_all("\"", "").split_fields(";")) {
    const TrackedString value = item.strip_whitespace();
    if (value.empty()) {
      continue;
    }
    // If the value starts with a macro, only its last character is in this setting, so locate the flag there.
    const SourceOffset first_origin = value.get_origin();
    const SourceOffset last_origin = value.get_origin(value.size() - 1);
    const bool is_contiguous =
        first_origin.is_implied == 0 && first_origin.position + value.size() == last_origin.position + 1U;
    command.flags.push_back({kind, value, is_contiguous ? value : TrackedString("=", last_origin) + value});
  }
}

// An item such as "compute_52,sm_52" generates both PTX and SASS.
void add_code_generation_flags(CompileCommand& command, const TrackedString& list) {
  for (const TrackedString& item : list.replace_all("%3b", ";").replace_all("%3B", ";").split_fields("; \t\r\n")) {
    TrackedStrings names = item.split_fields(",");
    command.flags.push_back({FlagKind::gencode_architecture, names.empty() ? item : names[0], item});
    if (names.size() <= 1 && !item.has_unknown()) {
      continue;
    }
    for (const TrackedString& name : names) {
      command.flags.push_back({FlagKind::gencode_code, name, item});
    }
  }
}

TrackedString resolve_msvc_toolset(const ReaderContext& context, const MsbuildValues& properties) {
  TrackedString toolset = properties["platformtoolset"];
  if (const TrackedString version = properties["vctoolsversion"]; !version.empty()) {
    return "MSVC\\" + version;
  }
  const std::string targets_path = resolve_windows_path(context.files, "", properties["vctargetspath"].str());
  const size_t msbuild_offset = targets_path.find("/MSBuild/");
  if (msbuild_offset == k_npos) {
    return toolset;
  }
  const auto toolset_directories =
      context.files.expand_glob(escape_glob(targets_path.substr(0, msbuild_offset)) + "/VC/Tools/MSVC/14.*");
  const auto* newest = find_last(toolset_directories, [&](const std::string& directory) {
    const auto compiler = detect_msvc_compiler(directory);
    const auto requested = detect_msvc_compiler(toolset.str());
    return compiler &&
           (!requested || (compiler->version >= requested->version && compiler->version <= requested->max_version));
  });
  return newest != nullptr ? TrackedString(*newest, toolset.get_origin()) : toolset;
}

CompileCommand make_base_msbuild_command(const ReaderContext& context, const MsbuildConfiguration& configuration) {
  const MsbuildValues& properties = configuration.properties;
  CompileCommand command{.build_system = BuildSystem::msbuild,
                         .directory = configuration.directory,
                         .scope = format("{}|{}", properties["configuration"].str(), properties["platform"].str()),
                         .is_windows = true,
                         .compiler_driver = CompilerDriver::host,
                         .links = false,
                         .has_device_code = false};
  for (const TrackedString& import : configuration.toolkit_imports) {
    const TrackedString version = extract_import_toolkit_version(import);
    if (command.flags.empty()) {
      command.origin = version.get_origin();
    }
    command.flags.push_back({FlagKind::toolkit_version, version, version});
    command.flags.push_back({FlagKind::toolkit_import, import, version});
  }
  const TrackedString directory = properties["cudatoolkitdir"];
  command.program = directory.empty() ? directory : directory + "\\bin\\nvcc.exe";
  if (const TrackedString compiler = resolve_msvc_toolset(context, properties); !compiler.empty()) {
    command.flags.push_back({FlagKind::host_compiler, compiler, compiler});
  }
  return command;
}

void add_cuda_settings(ReaderContext& context, CompileCommand& command, const MsbuildValues& metadata,
                       const MsbuildValues& host_metadata, const TrackedString& platform) {
  command.compiler_driver = CompilerDriver::nvcc;
  add_code_generation_flags(command, metadata["codegeneration"]);
  add_list_flags(command, FlagKind::include_directory, metadata["include"]);
  if (to_lowercase(metadata["usehostinclude"].str()) != "false") {
    add_list_flags(command, FlagKind::include_directory, host_metadata["additionalincludedirectories"]);
  }
  const TrackedString target_platform = metadata["targetmachineplatform"];
  if (target_platform.str() == "32" || (target_platform.empty() && to_lowercase(platform.str()) == "win32")) {
    const TrackedString pointer_width =
        target_platform.empty() ? TrackedString("32", platform.get_origin()) : target_platform;
    command.flags.push_back({FlagKind::pointer_width, pointer_width, pointer_width});
  }
  parse_compiler_arguments(context, command, split_shell_words(metadata["additionaloptions"], /*is_windows=*/true));
}

} // namespace

void add_msbuild_commands(ReaderContext& context, const MsbuildConfiguration& configuration) {
  const bool has_cuda =
      !configuration.toolkit_imports.empty() ||
      std::ranges::find(configuration.items, "cudacompile", &MsbuildItem::type) != configuration.items.end();
  const auto get_item_definition = [&](const char* type) {
    return configuration.item_definitions.contains(type) ? configuration.item_definitions.at(type) : MsbuildValues();
  };
  const CompileCommand base_command = make_base_msbuild_command(context, configuration);
  const MsbuildValues host_metadata = get_item_definition("clcompile");
  for (const MsbuildItem& item : configuration.items) {
    const TrackedString excluded = item.metadata["excludedfrombuild"];
    if (to_lowercase(excluded.str()) == "true" && excluded.is_certain()) {
      continue;
    }
    CompileCommand command = base_command;
    command.origin = item.name.get_origin();
    command.is_optional = item.is_conditional || !excluded.is_certain();
    if (item.type == "cudacompile") {
      add_cuda_settings(context, command, item.metadata, host_metadata, configuration.properties["platform"]);
    } else {
      add_list_flags(command, FlagKind::include_directory, item.metadata["additionalincludedirectories"]);
    }
    add_list_flags(command, FlagKind::system_include_directory, configuration.properties["includepath"]);
    const size_t command_count = context.project.commands.size();
    if (const size_t index = context.add_command(std::move(command)); index == command_count) {
      context.project.commands[index].source_path = item.name.str();
    }
  }

  CompileCommand link_command = base_command;
  link_command.compiles = false;
  link_command.links = true;
  add_list_flags(link_command, FlagKind::library_directory,
                 get_item_definition("link")["additionallibrarydirectories"]);
  for (const TrackedString& library : get_item_definition("link")["additionaldependencies"].split_fields("; ")) {
    link_command.flags.push_back(
        {FlagKind::library, library.slice(0, to_lowercase(library.str()).rfind(".lib")), library});
  }
  if (has_cuda || !configuration.items.empty()) {
    context.add_command(std::move(link_command));
  }
}

} // namespace cuvet::project
