#include "analysis/check/doctor_command.hpp"

#include "analysis/check/check_host.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <set>

namespace cuvet {

namespace {

// Reads only the names of the package records, to keep `doctor` fast.
std::optional<Fact> describe_active_python(const FileSystem& files, const Environment& variables) {
  const std::string* prefix = find_env_variable(variables, "VIRTUAL_ENV");
  if (prefix == nullptr) {
    prefix = find_env_variable(variables, "CONDA_PREFIX");
  }
  const auto layout = prefix != nullptr ? find_python_layout(files, *prefix, variables) : std::nullopt;
  if (!layout) {
    return std::nullopt;
  }
  std::vector<std::string> package_labels;
  std::set<std::string> nvidia_packages;
  for (const std::string& record_path : list_package_records(files, *layout)) {
    const Distribution distribution = Distribution::parse_record_name(record_path);
    if (distribution.info != nullptr) {
      append_unique(package_labels, distribution.format_label());
    } else if (distribution.is_nvidia()) {
      nvidia_packages.insert(distribution.name);
    }
  }
  if (!nvidia_packages.empty()) {
    package_labels.push_back(format_count(nvidia_packages.size(), "NVIDIA package"));
  }
  if (package_labels.empty()) {
    return std::nullopt;
  }
  return Fact{"python", format("{}; to evaluate them: cuvet check {}", format_list(package_labels),
                               quote_shell_argument(*prefix))};
}

} // namespace

DoctorReport run_doctor(const DoctorRequest& request) {
  AnalysisContext context(request.on.root);
  DoctorReport report =
      diagnose_hosts(context, read_targets(context, request.on, HostDetailLevel::full), request.expected_gpus);
  if (request.on.targets.empty()) {
    if (const auto fact = describe_active_python(context.get_file_system(), make_request_environment(request.on))) {
      report.machines.at(0).facts.push_back(*fact);
    }
  }
  return report;
}

} // namespace cuvet
