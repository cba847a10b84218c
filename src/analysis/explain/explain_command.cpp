#include "analysis/explain/explain_command.hpp"

#include "analysis/check/check_host.hpp"
#include "analysis/explain/explain.hpp"

namespace cuvet {

ExplainReport run_explain(const ExplainRequest& request, RuleTable rules) {
  if (!request.on) {
    return {explain_text(request.text, rules)};
  }
  AnalysisContext context(request.on->root);
  const DoctorReport host_report = diagnose_hosts(context, read_targets(context, *request.on, HostDetailLevel::full));
  return {explain_text(request.text, rules, &host_report.findings)};
}

} // namespace cuvet
