#pragma once

#include "analysis/check/analysis_context.hpp"
#include "analysis/check/inputs/input_ledger.hpp"

namespace cuvet {

/// The resolved dependencies of a file in a directory, from which the units are selected.
struct DependencySummary {
  CheckUnit unit;
  const Binary* binary = nullptr;
  std::vector<const Binary*> loaded_binaries;
  bool uses_cuda = false;
  bool has_missing_library = false;
  /// Its only use of CUDA is a dlopen of a library that is not installed.
  bool only_probes_for_cuda = false;
  /// It resolves a CUDA library only if the program that opens it has already loaded that library.
  bool depends_on_host_program = false;

  bool is_irrelevant() const {
    return !uses_cuda && binary->parse_error.empty() && binary->unsupported_container.empty();
  }
};

DependencySummary summarize_dependencies(AnalysisContext& context, CheckUnit unit, const TargetConfig& target_config);
/// Removes the libraries that the others load, which are evaluated as part of those.
void remove_indirectly_loaded(std::vector<DependencySummary>& summaries, InputLedger& ledger);

/// Whether only a linker, a compiler or a JIT reads it. A corrupt file is one only if it is clearly a static library.
bool is_compiler_input(const Binary& binary);

} // namespace cuvet
