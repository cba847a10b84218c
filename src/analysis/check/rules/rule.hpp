#pragma once

#include "analysis/check/scenario/scenario.hpp"
#include "cuda/status.hpp"
#include "cuvet/report.hpp"
#include "diagnostics/rule_id.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// A fix that has not been verified yet.
struct FixCandidate {
  std::string summary;
  std::string command;
  /// Applied to the model to verify the fix. Without an override, the fix is reported as `suggested`.
  std::optional<ScenarioOverride> scenario_override;
  /// Reported only if the preceding candidate was rejected.
  bool is_fallback = false;

  bool is_rebuild() const { return scenario_override && scenario_override->rebuild; }
};

/// The layer of the CUDA stack that a violation is attributed to.
enum class StackLayer : uint8_t { gpu, kernel_module, libcuda, runtime, device_code };

struct RuleViolation {
  /// `fails` and `partial` are errors, `unknown` is a warning, and `runs` is a note unless `is_warning` is set.
  Verdict verdict = Verdict::runs;
  bool is_warning = false;
  std::optional<ReportedStatus> status;
  std::string message;
  /// The file that causes the violation.
  std::string path;
  /// Distinguishes violations that have the same `rule` and `path`. Never displayed.
  std::string discriminator;
  std::vector<std::string> evidence;
  /// The violation depends only on the files, so it is reported once for all targets.
  bool is_target_independent = false;
  /// Ordered by cost, lowest first.
  std::vector<FixCandidate> fix_candidates;
  /// Set by evaluate_rules().
  RuleId rule = {};
  /// The package that installed the file.
  std::string package = {};
  /// No driver version resolves the violation, even if `Scenario::min_driver` is set.
  bool is_driver_independent = false;
  /// Set by evaluate_rules().
  StackLayer layer = StackLayer::runtime;
  /// CAUSE, when `message` has the form "... will fail...: CAUSE". `run` and `probe` print it under the failure that
  /// they observed.
  std::string cause = {};

  Severity get_severity() const;
};

using RuleViolations = std::vector<RuleViolation>;

/// Returns null if no violation has `discriminator`.
RuleViolation* find_by_discriminator(RuleViolations& violations, std::string_view discriminator);

enum class RuleScope : uint8_t {
  always,
  /// Only when the host itself is evaluated, because the violation is not specific to a program.
  host_only,
  /// Also for the metadata of a package, an environment or a container image.
  including_metadata,
};

struct Rule {
  RuleId id;
  /// What the rule detects and why it matters. docs/rules.md is generated from these descriptions.
  std::string_view description;
  RuleViolations (*find_violations)(const Scenario&);
  /// Later rules to skip after an error or warning from this one, because they would only report its consequences.
  std::vector<RuleId> subsumed_rules = {};
  RuleScope scope = RuleScope::always;
  /// Set by the registry.
  StackLayer layer = StackLayer::runtime;
};

/// Ordered by the point in program startup at which each failure occurs.
const std::vector<Rule>& get_check_rules();
/// Runs every rule that is in scope for `scenario` and is not subsumed by an earlier violation.
RuleViolations evaluate_rules(const Scenario& scenario);

} // namespace cuvet
