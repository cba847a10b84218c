#pragma once

#include "analysis/live/trace.hpp"
#include "cuvet/run.hpp"
#include "facts/binary/binary_cache.hpp"
#include "facts/binary/symbolizer.hpp"

#include <optional>
#include <string>

namespace cuvet {

/// The program's call that led to a traced event. A field is empty if the symbols do not determine it.
struct CallSite {
  /// The function of the runtime, or of a library such as cuBLAS, that the program called.
  std::string api_function;
  /// Mangled.
  std::string kernel_symbol;
  Caller caller;
  /// The version of the runtime, if the call went through one.
  std::optional<Version> runtime_version;
};

CallSite resolve_call_site(BinaryCache& binaries, Symbolizer& symbolizer, const TraceEvent& event);

} // namespace cuvet
