#pragma once

#include "facts/package/container_formats.hpp"
#include "util/fs/archive_file_system.hpp"

namespace cuvet {

/// Whether `head` starts an archive or a compressed file.
bool has_archive_magic(std::string_view head);
/// Whether `name` is that of a wheel, a conda package or a Debian package.
bool has_package_extension(std::string_view name);

/// The filter for image layers. It keeps programs, libraries, device code, scripts and metadata, and the head of each
/// archive, because an archive in an image is only listed.
Extraction should_extract_member(std::string_view path, std::string_view head);

/// Whether the compressed file that starts with `head` holds neither code nor an archive, as a man page does. Decodes
/// only its first block. False if that fails.
bool is_irrelevant_compressed_file(const FileSystem& files, const std::string& path, std::string_view head);

/// Presents a wheel in its installed layout, a .conda file as the union of its two inner archives, and a compressed
/// file as a directory that holds it. `path` is used for names and messages only. Throws Error.
std::shared_ptr<ArchiveFileSystem> open_archive(const ContainerFormat& container_format, const MappedFile& file,
                                                const std::string& path, ExtractionQuota& quota);

} // namespace cuvet
