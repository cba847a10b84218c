#include "analysis/check/rules/common/fix_candidates.hpp"
#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/registry.hpp"
#include "facts/package/driver_constraint.hpp"

namespace cuvet {
namespace {

std::string describe_requirement_necessity(const Result& contents_result) {
  switch (contents_result.verdict) {
  case Verdict::runs: return "the requirement is unnecessary: the image's files would run on this driver";
  case Verdict::no_cuda: return "no file in the image uses CUDA, so only files added to it could need that driver";
  case Verdict::unknown: return "cannot tell whether the requirement is necessary; see the other findings";
  default: return "the requirement may be necessary: the image's files would also fail here";
  }
}

RuleViolations find_unmet_image_constraints(const Scenario& scenario) {
  if (scenario.contents_result == nullptr || scenario.gpu == nullptr || !scenario.host.kernel_driver) {
    return {};
  }
  const Driver& driver = *scenario.host.kernel_driver;
  const std::vector<DriverConstraint> constraints = collect_driver_constraints(scenario.environment);
  RuleViolations violations;
  for (const DriverConstraint& constraint : constraints) {
    const Tristate is_satisfied = constraint.evaluate(driver, scenario.gpu->model);
    if (is_satisfied == Tristate::yes) {
      continue;
    }
    const auto alternatives = split_nonempty(constraint.expression);
    RuleViolation& violation = violations.emplace_back(
        is_satisfied == Tristate::no
            ? make_failure_violation(
                  scenario, std::nullopt,
                  format("the container toolkit will refuse to start it, because it requires {}", alternatives[0]))
            : make_inconclusive_violation(scenario, format("{} depends on the GPU's brand or the exact driver version",
                                                           constraint.variable_name)));
    violation.discriminator = constraint.variable_name;
    violation.evidence = {format("{} requires {}{}; {} is for CUDA {}", constraint.variable_name, alternatives[0],
                                 alternatives.size() > 1
                                     ? format(", or one of {} pairs of GPU brand and driver", alternatives.size() - 1)
                                     : "",
                                 driver.get_display_name(), driver.cuda_version.str()),
                          describe_requirement_necessity(*scenario.contents_result)};
    if (scenario.contents_result->verdict >= Verdict::runs) {
      violation.fix_candidates = {
          {"start it with NVIDIA_DISABLE_REQUIRE=1, as in docker run -e NVIDIA_DISABLE_REQUIRE=1", "",
           ScenarioOverride{.variables = {{"NVIDIA_DISABLE_REQUIRE", "1"}}}}};
    }
    const Version min_driver =
        std::max(driver.branch, Version::parse(scenario.contents_result->min_driver).value_or(Version()));
    append_all(violation.fix_candidates,
               propose_driver_install(scenario,
                                      find_min_driver_for_constraints(constraints, scenario.gpu->model, min_driver)));
  }
  return violations;
}

} // namespace

Rule make_image_demands_driver_rule() {
  return {.id = RuleId::image_demands_driver,
          .description = "This driver and GPU do not satisfy a container image's `NVIDIA_REQUIRE_CUDA` or a similar "
                         "variable, so NVIDIA's container toolkit refuses to start it. The variable is only metadata, "
                         "and often requires more than the image's files do; the finding says whether it does.",
          .find_violations = find_unmet_image_constraints,
          .scope = RuleScope::including_metadata};
}

} // namespace cuvet
