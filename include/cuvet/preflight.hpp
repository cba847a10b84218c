#pragma once

#include "cuvet/report.hpp"

#include <string>
#include <vector>

namespace cuvet {

struct Preflight {
  /// `unknown` also stands for an error in cuvet itself, which `message` then gives.
  Verdict verdict = Verdict::unknown;
  /// The errors and warnings.
  std::vector<Finding> findings;
  /// The same as plain text, to show to the user; empty when there are none.
  std::string message;

  /// False only when something is known to prevent it from running.
  explicit operator bool() const { return verdict > Verdict::partial; }
};

/// Will this process's CUDA code run on this machine? It evaluates the program and the libraries that are loaded now,
/// by reading files: it neither loads the driver nor starts CUDA, so the process may still fork.
Preflight preflight();

} // namespace cuvet
