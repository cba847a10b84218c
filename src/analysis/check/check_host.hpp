#pragma once

#include "analysis/check/targets.hpp"
#include "cuvet/doctor.hpp"
#include "diagnostics/rule_info.hpp"

namespace cuvet {

/// Diagnoses each machine by evaluating a generic program that uses only the driver.
DoctorReport diagnose_hosts(AnalysisContext& context, TargetSet targets,
                            std::optional<size_t> expected_gpu_count = std::nullopt);

/// This rule compares the machines of a cluster, so it is not a function of one Scenario.
RuleInfo get_odd_machine_rule_info();

} // namespace cuvet
