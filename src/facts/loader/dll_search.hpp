#pragma once

#include "facts/loader/link_map.hpp"
#include "util/fs/file_system.hpp"
#include "util/os/process.hpp"

namespace cuvet {

/// Whether a DLL is part of Windows, the driver, Python or Visual C++, so that a program need not ship it.
bool is_system_dll(std::string_view name);
/// The directory of the checked file and then the entries of PATH, translated to paths in `files`.
std::vector<LibraryCandidate> list_dll_search_directories(const FileSystem& files, const Environment& environment,
                                                          const LinkMap& link_map);
/// The path of the entry of `directory` that matches `name` in any letter case; `directory`/`name` if none does.
std::string resolve_name_ignoring_case(const FileSystem& files, const std::string& directory, std::string_view name);
/// Directories outside the search path in which a missing DLL is likely to be.
std::vector<std::string> list_fallback_dll_directories(const FileSystem& files, const Environment& environment,
                                                       const LinkMap& link_map);

} // namespace cuvet
