#pragma once

#include "util/fs/file_system.hpp"

namespace cuvet {

enum class ContainerKind : uint8_t {
  zip,
  tar,
  /// A compressed tar, or one compressed file.
  compressed,
  debian_package,
  pyinstaller,
  /// It has the name of an archive, but not the content of any.
  misnamed,
  /// Recognized, but not read.
  unsupported,
};

/// A format of files that contain other files. SquashFS, SIF and AppImage have their own reader.
struct ContainerFormat {
  ContainerKind kind = ContainerKind::unsupported;
  /// With its article: "an RPM package".
  std::string_view description;
  /// For `unsupported`. "{}" stands for the path.
  std::string_view unpack_command;
  /// Running it runs its content, so it counts even in an environment or an image.
  bool is_program = false;
};

/// Uses only `head`, the first k_format_detection_size bytes, and the file `name`. Null for any other file.
const ContainerFormat* match_container_head(std::string_view head, std::string_view name);
/// Also recognizes the formats whose signature is beyond `head`. Throws Error if `path` cannot be read.
const ContainerFormat* detect_container_format(const FileSystem& files, const std::string& path, std::string_view head);

bool has_tar_header(std::string_view head);
/// Whether the ISO 9660 signature, which is beyond `head`, has to be checked.
bool can_be_iso_image(std::string_view head, std::string_view name);

} // namespace cuvet
