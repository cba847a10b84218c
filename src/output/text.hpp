#pragma once

#include "output/document.hpp"

#include <string>
#include <vector>

namespace cuvet {

struct TerminalOptions {
  bool use_color = false;
  /// Lines are wrapped between words at this column. 0 disables wrapping.
  size_t wrap_width = 0;
};

/// Control characters are escaped, so that no input can send an escape sequence to the terminal.
std::string render_text(const Document& document, TerminalOptions options = {});
/// Without color or wrapping. Empty if `findings` is.
std::string format_findings_as_text(const std::vector<Finding>& findings);
/// The number of terminal columns that the widest row of `table` needs.
size_t compute_text_width(const Table& table);

} // namespace cuvet
