#pragma once

#include "cuvet/machine.hpp"
#include "cuvet/report.hpp"

#include <tl/expected.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

struct ExplainRequest {
  /// An error's number or name, a rule's name, or a log.
  std::string_view text;
  /// The machine on which it happened, whose facts then narrow the causes. A log may come from anywhere.
  std::optional<MachineRequest> on;
};

/// One error that was recognized in the text.
struct Explanation {
  /// The line of the log, or the error by its number and name.
  std::string heading;
  std::optional<int> line;
  /// What its numbers and paths mean.
  std::vector<std::string> notes;
  /// Likeliest first. They are notes, unless the machine confirms one.
  std::vector<Finding> causes;
};

struct ExplainReport {
  std::vector<Explanation> explanations;

  /// Every cause, with its heading and notes as evidence.
  std::vector<Finding> findings() const;
  /// 2 when nothing was recognised.
  int exit_status() const { return explanations.empty() ? 2 : exit_status_of(findings()); }
};

/// What does this mean?
tl::expected<ExplainReport, std::string> explain(const ExplainRequest& request);

} // namespace cuvet
