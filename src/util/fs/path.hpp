#pragma once

#include <string>
#include <string_view>

namespace cuvet {

// These functions are purely lexical: they follow no symlink.

inline std::string_view get_file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }
std::string get_parent_directory(std::string_view path);
std::string join_path(std::string_view directory, std::string_view name);
/// Removes each ".", and each ".." that follows a name.
std::string normalize_path(std::string_view path);
/// The normalized `path`, which starts at `directory` if it is relative.
std::string resolve_path_from(std::string_view directory, std::string_view path);
/// Both arguments must be absolute.
std::string make_relative_path(std::string_view path, std::string_view base_directory);
/// Whether `path` is `directory` or is under it.
bool is_subpath(std::string_view path, std::string_view directory);
/// The deepest directory that contains both paths.
std::string find_common_directory(std::string_view first_path, std::string_view second_path);
bool has_drive_letter(std::string_view path);
/// The last component of a POSIX or Windows path, in lowercase and without ".exe".
std::string get_program_name(std::string_view path);

} // namespace cuvet
