#pragma once

#include "analysis/build/build_scenario.hpp"
#include "util/fs/file_system.hpp"

#include <map>
#include <unordered_map>

namespace cuvet::project {

/// Simulates the compiler's search for headers and the linker's search for libraries. Caches each directory.
class SearchPathResolver {
public:
  explicit SearchPathResolver(const FileSystem& files) : m_files(files) {}

  void resolve_headers(BuildScenario& scenario);
  void resolve_libraries(BuildScenario& scenario);

private:
  struct SearchDirectory {
    std::string path;
    /// Unset if the directory does not exist.
    std::optional<FileId> id;
    /// The names of its files that are also toolkit headers.
    std::vector<std::string_view> toolkit_headers;
  };

  const SearchDirectory& load_directory(const CompileCommand& command, const std::string& name);
  bool is_toolkit_directory(const BuildScenario& scenario, const SearchDirectory& directory,
                            std::string ToolkitDetails::* member);
  std::vector<const Flag*> compute_include_order(const BuildScenario& scenario);
  bool is_toolkit_include_flag(const BuildScenario& scenario, const Flag* flag);
  std::optional<ShadowingFile> detect_shadowing_header(const BuildScenario& scenario, const Flag& flag,
                                                       std::string_view header);
  void resolve_library(BuildScenario& scenario, const Flag* flag, const std::string& name);
  void resolve_library_flag(BuildScenario& scenario, const Flag& flag);

  const FileSystem& m_files;
  std::unordered_map<std::string, SearchDirectory> m_directory_cache;
  std::map<std::string, std::optional<Version>> m_header_versions;
};

} // namespace cuvet::project
