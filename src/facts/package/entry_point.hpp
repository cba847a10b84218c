#pragma once

#include "facts/binary/binary_cache.hpp"
#include "facts/package/container_image.hpp"

namespace cuvet {

/// Why a container runtime cannot execute an entry point that exists.
struct EntryPointError {
  /// A clause whose subject is the entry point: "is empty".
  std::string cause;
  std::string remedy;
  /// False if a file cannot be parsed, which the kernel may still accept.
  bool is_certain = true;
};

/// Resolves `command` as execvp does in the container. Returns a file without execute permission only if there is no
/// other, and an empty path if there is none.
std::string find_container_command(const FileSystem& files, const ContainerImageConfig& image_config,
                                   std::string_view command);

/// Follows the interpreters of the file at `path`, as execve and env do.
std::optional<EntryPointError> find_entry_point_error(BinaryCache& binaries, const ContainerImageConfig& image_config,
                                                      const std::string& path);

} // namespace cuvet
