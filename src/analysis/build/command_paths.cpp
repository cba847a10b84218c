#include "analysis/build/command_paths.hpp"

#include "util/fs/path.hpp"
#include "util/fs/windows_path.hpp"
#include "util/strings.hpp"

namespace cuvet::project {

std::string resolve_command_path(const FileSystem& files, const CompileCommand& command, const std::string& path) {
  if (command.is_windows || has_drive_letter(path)) {
    return resolve_windows_path(files, command.directory, path);
  }
  return resolve_path_from(command.directory, path);
}

std::optional<Version> infer_cuda_version_from_path(std::string_view path) {
  const std::string normalized_path = replace_all(to_lowercase(path), "\\", "/");
  for (const char* prefix : {"cuda/v", "cuda-", "cuda/", "cuda_path_v"}) {
    const auto version = Version::parse_prefix(replace_all(get_text_after(normalized_path, prefix), "_", "."));
    if (version && version->has_minor()) {
      return version;
    }
  }
  return std::nullopt;
}

} // namespace cuvet::project
