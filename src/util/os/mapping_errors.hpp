#pragma once

namespace cuvet {

/// Makes a failed read of a mapped file, which was truncated or is on a failing device, print a message that names the
/// file and exit with status 2. It affects the whole process, so only the command calls it and the library does not.
void exit_on_mapped_file_error();

} // namespace cuvet
