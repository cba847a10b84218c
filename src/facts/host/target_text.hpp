#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// The description of at most one GPU, without the syntax of the tool that printed it.
struct TargetLine {
  /// Comma-separated, as a user would type them: "A100, driver 550".
  std::string fields;
  /// From lspci, which names the chip even if its database lacks the product.
  std::string chip = {};
  std::optional<int> pci_id = {};
};

/// Splits pasted text into GPU descriptions, and drops headers and lines about other devices. Throws Error.
std::vector<TargetLine> split_target_text(std::string_view pasted_text);

} // namespace cuvet
