#pragma once

// The model of a build: the compiler commands that it would run, independent of the build system.

#include "facts/buildfile/source_manager.hpp"
#include "util/os/process.hpp"

#include <functional>

namespace cuvet::project {

enum class FlagKind : uint8_t {
  /// -arch: "sm_80", "compute_80", "native", "all" or "all-major".
  architecture,
  /// One item of -code.
  code,
  /// The arch= of a -gencode. Its codes follow it.
  gencode_architecture,
  gencode_code,
  include_directory,
  /// From CPATH, which is searched after every -I.
  env_include_directory,
  system_include_directory,
  library_directory,
  /// From LIBRARY_PATH, which is searched after every -L.
  env_library_directory,
  /// "cudart" for -lcudart or cudart.lib; or a path, or a CMake target such as "CUDA::cudart".
  library,
  rpath,
  /// A program, its directory, or a Visual Studio toolset such as "v142".
  host_compiler,
  /// From NVCC_CCBIN.
  env_host_compiler,
  language_standard,
  /// "32" or "64", passed to nvcc.
  pointer_width,
  /// "32" or "64", passed to the host compiler.
  host_pointer_width,
  /// "10.1" in Visual Studio's "CUDA 10.1.props", or in find_package(CUDA 10.1 EXACT).
  toolkit_version,
  /// "12.0" in find_package(CUDAToolkit 12.0 REQUIRED).
  minimum_toolkit_version,
  /// The path of a "CUDA 10.1.props" or ".targets" that Visual Studio would import.
  toolkit_import,
  /// Any other nvcc option, including its name.
  option,
  /// An argument that could not be evaluated, and may contain any of the above.
  unknown,
};

struct Flag {
  FlagKind kind = FlagKind::option;
  TrackedString value;
  /// The option name and its value.
  TrackedString full_text;

  bool is_architecture() const { return kind <= FlagKind::gencode_code; }
  /// The location to edit: the number of an architecture, the option that adds a directory, or else the value.
  SourceOffset get_origin() const;
};

enum class CompilerDriver : uint8_t { nvcc, clang, host };

enum class BuildSystem : uint8_t { command, make, cmake, python, torch, msbuild };

/// One compiler command, or several with the same relevant flags.
struct CompileCommand {
  BuildSystem build_system = BuildSystem::command;
  /// The location of the command, target or item.
  SourceOffset origin;
  /// The working directory.
  std::string directory;
  /// The name of the source file, target or configuration.
  std::string scope;
  /// The command is not, or may not be, reachable from the default target.
  bool is_optional = false;
  /// The command only tests the compiler, as CMake's enable_language() does.
  bool is_compiler_check = false;
  bool is_windows = false;
  bool is_torch_extension = false;

  CompilerDriver compiler_driver = CompilerDriver::nvcc;
  /// The path of nvcc. Empty if the project does not specify one.
  TrackedString program;
  /// The value of PATH.
  std::string search_path;
  std::vector<Flag> flags;
  bool compiles = true;
  bool links = true;
  /// False when none of its sources is CUDA.
  bool has_device_code = true;
  size_t occurrence_count = 1;
  /// For MSBuild, the first source file that is compiled with this command.
  std::string source_path;

  const Flag* find_last_flag(FlagKind kind) const;
  bool has_option(std::string_view name) const;
};

/// Describes input that could not be read or evaluated.
struct ParseDiagnostic {
  SourceOffset origin;
  /// Used only if `origin` is not set.
  std::string path;
  std::string message;
  bool is_error = false;
};

struct Project {
  SourceManager sources;
  /// The top-level build files.
  std::vector<std::string> build_files;
  std::vector<CompileCommand> commands;
  std::vector<ParseDiagnostic> diagnostics;
};

/// The result of a build system's toolkit search.
struct ToolkitLookupResult {
  std::optional<Version> version;
  /// Empty if the toolkit is not installed.
  std::string directory;
};

struct TorchInstallation {
  std::string directory;
  std::string version;
  /// nullopt for the CPU build.
  std::optional<Version> cuda_version;
};

struct ReadOptions {
  Environment environment;
  /// As given on the build's command line: make's variables, CMake's cache entries, MSBuild's properties.
  Environment definitions;
  /// Takes the path of an nvcc, or an empty string for the active toolkit.
  std::function<ToolkitLookupResult(const std::string&)> find_toolkit;
  std::function<std::optional<TorchInstallation>()> find_torch = [] { return std::nullopt; };
  bool has_gpu = false;
};

/// Reads the build file or directory at `path` without executing anything. Throws Error only if it finds no build file.
Project read_project(const FileSystem& files, const std::string& path, const ReadOptions& options);
/// Throws Error if `command` does not run a compiler.
Project read_command_line(const FileSystem& files, const std::vector<std::string>& command, const ReadOptions& options);
/// Whether `read_project` supports the file name of `path`.
bool is_build_file(std::string_view path);

} // namespace cuvet::project
