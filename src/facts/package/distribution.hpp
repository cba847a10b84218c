#pragma once

#include "facts/package/requirement.hpp"
#include "util/fs/file_system.hpp"

namespace cuvet {

struct DistributionFile {
  std::string path;
  /// The hash and size recorded at installation. Not read for conda packages.
  std::string hash;
  uint64_t size = 0;
};

/// One package as installed by pip, uv or conda.
struct Distribution {
  std::string name;
  std::string version;
  /// The .dist-info directory, or conda's JSON file.
  std::string record_path;
  /// The directory that the paths in the record are relative to.
  std::string base_directory;
  /// "pip", "uv", "conda", or any other value of the INSTALLER file.
  std::string installer;
  std::vector<Requirement> requirements;
  /// Only the files that may be programs, libraries or device code.
  std::vector<DistributionFile> files;
  /// The exact version for torch; only the major version for other packages.
  std::optional<Version> cuda_version;
  const DistributionInfo* info = nullptr;
  const ProviderInfo* provider = nullptr;
  /// A distribution of the same name comes earlier in sys.path.
  bool is_shadowed = false;

  /// Fills only the fields that follow from the path `record`, without reading it.
  static Distribution parse_record_name(const std::string& record);
  static Distribution read(const FileSystem& files, const std::string& record);

  std::string format_label() const { return name + " " + version; }
  bool is_nvidia() const { return provider != nullptr && provider->is_nvidia; }
  bool is_torch() const { return name == "torch"; }
  /// Null if the distribution does not require `package_name`.
  const Requirement* find_requirement(std::string_view package_name) const;
  /// A requirement that provides `library`, preferring NVIDIA's packages; or null.
  const Requirement* find_library_requirement(std::string_view library) const;
};

/// Whether `path` may be a binary. Uses only the name, to avoid opening the tens of thousands of other files in an
/// environment.
bool has_native_file_name(std::string_view path);
/// Whether any Python file of `distribution` contains one of `texts`.
bool contains_python_source_text(const FileSystem& files, const Distribution& distribution,
                                 const std::vector<std::string_view>& texts);

} // namespace cuvet
