#pragma once

// docker://NAME is an image in a registry, and docker-daemon:NAME one in the local Docker daemon; the syntax is that of
// containers-transports(5). The user's skopeo or docker copies the image, so their credentials and mirrors apply.

#include <string>
#include <string_view>

namespace cuvet {

bool is_registry_reference(std::string_view path);
/// True for both transports.
bool is_image_reference(std::string_view path);

/// Copies the image into `output_directory`, and returns the path of a `skopeo dir:` layout or a `docker save` archive.
/// Throws Error.
std::string copy_referenced_image(const std::string& reference, const std::string& output_directory);

} // namespace cuvet
