#pragma once

#include "util/fs/archive_members.hpp"

namespace cuvet {

/// Whether the ELF or PE `program` extracts embedded files when it starts. The program of a one-directory build does
/// not. True if the embedded archive is damaged, so that read_pyinstaller_program reports it.
bool is_pyinstaller_one_file_program(Bytes program);

/// Lists the files that the bootloader extracts. They are decompressed on first access. Throws Error.
ArchiveListing read_pyinstaller_program(const MappedFile& file, ExtractionQuota& quota);

} // namespace cuvet
