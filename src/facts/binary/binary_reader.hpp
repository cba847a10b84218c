#pragma once

#include "facts/binary/binary_info.hpp"
#include "util/fs/file_system.hpp"

#include <string_view>

namespace cuvet {

/// The size of `head` that `can_contain_cuda` needs.
constexpr size_t k_format_detection_size = 1024;

/// Whether a directory scan must parse the file whose first bytes are `head`.
bool can_contain_cuda(std::string_view head, std::string_view name);

/// Sets `parse_error` on invalid content, and does not throw. `name` is the file name after resolving symlinks.
Binary read_binary(const MappedFile& file, std::string_view name);

/// Whether `head` starts LTO IR or a thin archive, which only a linker reads.
bool is_unsupported_linker_input(std::string_view head);

} // namespace cuvet
