#pragma once

#include "analysis/check/rules/rule.hpp"

#include <string>
#include <vector>

namespace cuvet {

TargetName make_target_name(const Host& host, const std::vector<Gpu>& gpus);
/// "NVIDIA H200, driver 580.178.04".
std::string format_target_name(const Host& host, const std::vector<Gpu>& gpus);
/// The verdict, with its assumptions, libraries and selected device code.
Result summarize_scenario(const Scenario& scenario, const RuleViolations& violations);
/// A result with the worst verdict of `parts`.
Result combine_results(std::string path, std::string target, std::vector<Result> parts);
/// The fixes are left empty until they are verified.
Finding make_finding(const RuleViolation& violation, const std::string& target);

Finding make_unreadable_input_finding(const std::string& path, std::string_view cause);
/// States `required_libraries` and `min_glibc` as an assumption, in `result` and all its parts.
void add_requirement_assumptions(Result& result);

} // namespace cuvet
