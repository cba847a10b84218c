#include "analysis/build/build_command.hpp"
#include "analysis/build/flags_command.hpp"
#include "analysis/build/toolkit_command.hpp"
#include "analysis/check/check_command.hpp"
#include "analysis/check/diff_command.hpp"
#include "analysis/check/doctor_command.hpp"
#include "analysis/check/inspect_command.hpp"
#include "analysis/check/project_config.hpp"
#include "analysis/check/snapshot_command.hpp"
#include "analysis/explain/explain_command.hpp"
#include "analysis/live/probe_command.hpp"
#include "analysis/live/run_command.hpp"
#include "analysis/migrate/migrate_command.hpp"
#include "api/catch_as_expected.hpp"
#include "api/rule_registry.hpp"

namespace cuvet {

tl::expected<Report, std::string> check(const CheckRequest& request) {
  return catch_as_expected([&] { return run_check(request); });
}

tl::expected<ProjectConfig, std::string> read_config(const std::string& path) {
  return catch_as_expected([&] { return load_project_config(path, get_rule_table()); });
}

tl::expected<InspectReport, std::string> inspect(const InspectRequest& request) {
  return catch_as_expected([&] { return run_inspect(request); });
}

tl::expected<DoctorReport, std::string> doctor(const DoctorRequest& request) {
  return catch_as_expected([&] { return run_doctor(request); });
}

tl::expected<TakenSnapshot, std::string> snapshot(const SnapshotRequest& request) {
  return catch_as_expected([&] { return run_snapshot(request); });
}

tl::expected<DiffReport, std::string> diff(const DiffRequest& request) {
  return catch_as_expected([&] { return run_diff(request); });
}

tl::expected<ExplainReport, std::string> explain(const ExplainRequest& request) {
  return catch_as_expected([&] { return run_explain(request, get_rule_table()); });
}

tl::expected<RunReport, std::string> run(const RunRequest& request) {
  return catch_as_expected([&] { return run_traced_command(request); });
}

tl::expected<ProbeReport, std::string> probe(const ProbeRequest& request) {
  return catch_as_expected([&] { return run_probes(request); });
}

tl::expected<Report, std::string> check_live(const CheckRequest& request, std::chrono::milliseconds time_limit) {
  return catch_as_expected([&] { return run_live_check(request, time_limit); });
}

tl::expected<BuildReport, std::string> build(const BuildRequest& request) {
  return catch_as_expected([&] { return run_build(request); });
}

tl::expected<FlagsReport, std::string> flags(const FlagsRequest& request) {
  return catch_as_expected([&] { return run_flags(request); });
}

tl::expected<ToolkitReport, std::string> list_toolkits(const ToolkitRequest& request) {
  return catch_as_expected([&] { return run_toolkit_list(request); });
}

tl::expected<ToolkitSwitch, std::string> switch_toolkit(const ToolkitRequest& request,
                                                        const std::optional<std::string>& toolkit) {
  return catch_as_expected([&] { return run_toolkit_switch(request, toolkit); });
}

tl::expected<std::vector<Modulefile>, std::string> modulefiles(const ToolkitRequest& request) {
  return catch_as_expected([&] { return run_modulefiles(request); });
}

tl::expected<MigrateReport, std::string> migrate(const MigrateRequest& request) {
  return catch_as_expected([&] { return run_migration(request); });
}

} // namespace cuvet
