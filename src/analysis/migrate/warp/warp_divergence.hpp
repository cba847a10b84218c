#pragma once

// Determines which threads of a warp reach a call. A mask may include threads that have exited the kernel, so the full
// mask is correct wherever the warp has not diverged. The analysis propagates uniformity through the variables,
// statements and callers of a function, and treats everything that it cannot model as divergent.

#include "analysis/migrate/source/code_base.hpp"

#include <map>

namespace cuvet::migration {

/// How a value varies among the threads of a warp.
struct Uniformity {
  enum Kind : uint8_t {
    uniform,
    /// Like threadIdx.x: a multiple of 32 plus the lane index.
    lane_linear,
    divergent,
  };
  Kind kind = uniform;
  std::optional<int64_t> constant;

  bool operator==(const Uniformity&) const = default;
  /// The uniformity of a value that may be either this one or `other`.
  Uniformity merge(const Uniformity& other) const {
    if (*this == other) {
      return other;
    }
    return {kind == uniform && other.kind == uniform ? uniform : divergent};
  }
};

/// The threads of a warp that reach a point in the code.
struct ActiveMask {
  /// The token index of each enclosing `if` with a divergent condition, outermost first.
  std::vector<size_t> divergent_ifs;
  /// Why the mask cannot be determined; empty if it can.
  std::string unknown_reason;
};

struct CallSite {
  ActiveMask active_mask;
  std::vector<Uniformity> arguments;
};

/// A function, or a macro that is analyzed like one.
struct Callable {
  const SourceFile* file = nullptr;
  FunctionDefinition function;
  bool is_macro = false;
  bool is_kernel = false;
};

/// The call sites in `callable`, keyed by the callee's token index. Assumes that the whole warp enters `callable`, with
/// arguments whose uniformity is `parameters`. Empty if the body cannot be analyzed.
std::map<size_t, CallSite> analyze_call_sites(const CodeBase& code, const Callable& callable,
                                              const std::vector<Uniformity>& parameters);

class DivergenceAnalysis {
public:
  explicit DivergenceAnalysis(const CodeBase& code) : m_code(code) {}

  /// `call_index` is the callee's token, in a function or a macro.
  ActiveMask compute_active_mask(const SourceFile& file, size_t call_index) {
    return resolve_call_site(file, call_index).active_mask;
  }

private:
  struct CallableSummary {
    /// Why the warp may be diverged on entry; empty if it is converged.
    std::string unknown_reason;
    std::map<size_t, CallSite> call_sites;
  };

  CallSite resolve_call_site(const SourceFile& file, size_t call_index);
  CallableSummary analyze_callable(const Callable& callable);
  /// Sets `parameters` from the arguments of all callers, and returns the `unknown_reason` of `callable`.
  std::string merge_caller_arguments(const Callable& callable, std::vector<Uniformity>& parameters);

  const CodeBase& m_code;
  std::map<std::pair<const SourceFile*, size_t>, CallableSummary> m_summaries;
  int m_call_depth = 0;
};

} // namespace cuvet::migration
