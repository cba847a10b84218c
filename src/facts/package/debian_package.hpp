#pragma once

#include "facts/package/distribution.hpp"
#include "util/fs/archive_members.hpp"

namespace cuvet {

/// The path of the control file in an opened package, as with `dpkg-deb --raw-extract`.
constexpr std::string_view k_debian_control_path = "DEBIAN/control";

/// The listings of the package's files and of its control file. Throws Error.
std::vector<ArchiveListing> read_debian_package(const MappedFile& file, ExtractionQuota& quota,
                                                ExtractionFilter select_extraction);

/// The name, the version and the library dependencies in the text of a control file.
Distribution parse_debian_control(std::string_view control);

} // namespace cuvet
