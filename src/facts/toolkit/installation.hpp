#pragma once

// An installed CUDA toolkit, as every command sees it. It is identified from its files; nothing is executed.

#include "util/fs/file_system.hpp"
#include "util/version.hpp"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// The installer whose directory structure a toolkit has.
enum class ToolkitLayout : uint8_t { unknown, nvidia, debian, conda, pip, hpc_sdk, spack };

/// "NVIDIA", "HPC SDK" and so on. Snapshots and JSON reports contain these names.
std::string_view to_string(ToolkitLayout layout);
/// ToolkitLayout::unknown if `name` is not a result of to_string.
ToolkitLayout parse_toolkit_layout(std::string_view name);

enum class ComponentKind : uint8_t { nvcc, cicc, ptxas, headers, runtime };

std::string_view to_string(ComponentKind kind);

struct ToolkitComponent {
  ComponentKind kind = ComponentKind::nvcc;
  /// Empty if the component is missing.
  std::string path;
  std::optional<Version> version;

  bool has_version_mismatch(Version cuda) const;
};

/// The host compiler versions that a toolkit accepts.
struct CompilerLimits {
  std::optional<Version> max_gcc;
  std::optional<Version> max_clang;
  /// As _MSC_VER.
  std::optional<Version> min_msvc;
  std::optional<Version> max_msvc;
  /// The host_config.h that the limits were read from; empty if they come from data/toolkits.csv.
  std::string host_config_path;

  static CompilerLimits lookup(Version cuda);
};

/// The facts that only builds need. They are slower to read, and snapshots do not store them.
struct ToolkitDetails {
  std::string include_directory;
  std::string library_directory;
  /// Indexed by ComponentKind.
  std::array<ToolkitComponent, 5> components;
  /// nvcc is NVIDIA's executable and not a wrapper script, so the programs that it runs must be in the toolkit.
  bool has_elf_nvcc = false;
  CompilerLimits compiler_limits;
};

struct ToolkitInstallation {
  /// The real path of the root directory.
  std::string path;
  /// The major and minor version of nvcc; without an nvcc, those of the headers or the runtime.
  Version version;
  /// `version` with the patch level, if nvcc states one. Snapshots do not store it.
  Version full_version;
  ToolkitLayout layout = ToolkitLayout::unknown;
  bool has_nvcc = false;
  /// Those of PATH, CUDA_HOME and LD_LIBRARY_PATH that select this toolkit.
  std::vector<std::string> referencing_variables;
  /// Empty until read_toolkit_details is called.
  ToolkitDetails details;

  bool is_referenced_by(std::string_view variable) const;

  // These need `details`.

  const ToolkitComponent& get_component(ComponentKind kind) const;
  std::vector<ComponentKind> list_missing_components() const;
  /// The components whose release differs from `version`.
  std::vector<ToolkitComponent> list_mismatched_components() const;
};

/// The real path of the root of the toolkit that has `directory` as one of its prefixes.
std::string resolve_toolkit_root(const FileSystem& files, const std::string& directory);
std::string resolve_nvcc_toolkit_root(const FileSystem& files, const std::string& nvcc_path);

/// The toolkit in `directory`, without its details. Returns nullopt if no file states a CUDA version.
std::optional<ToolkitInstallation> identify_toolkit(const FileSystem& files, const std::string& directory);
void read_toolkit_details(const FileSystem& files, ToolkitInstallation& toolkit);
/// identify_toolkit, then read_toolkit_details.
std::optional<ToolkitInstallation> read_toolkit_installation(const FileSystem& files, const std::string& directory);

/// The best match for a `requested_version` such as 12, 12.4 or 12.4.131, or null. It prefers a toolkit with an nvcc,
/// then a complete one, then the newest, then NVIDIA's layout.
const ToolkitInstallation* select_toolkit_installation(const std::vector<ToolkitInstallation>& toolkits,
                                                       Version requested_version);

} // namespace cuvet
