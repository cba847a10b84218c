// Replaces analysis/live and preflight.cpp in a build with CUVET_LIVE=OFF.

#ifdef CUVET_NO_LIVE

#include "analysis/live/live_rules.hpp"
#include "analysis/live/probe_command.hpp"
#include "analysis/live/run_command.hpp"
#include "cuvet/preflight.hpp"
#include "util/error.hpp"

namespace cuvet {
namespace {

Error make_live_disabled_error(std::string_view feature) {
  return Error("{} is not available: this cuvet was built with CUVET_LIVE=OFF", feature);
}

} // namespace

RunReport run_traced_command(const RunRequest& /*request*/) { throw make_live_disabled_error("run"); }

ProbeReport run_probes(const ProbeRequest& /*request*/) { throw make_live_disabled_error("probe"); }

Report run_live_check(const CheckRequest& /*request*/, std::chrono::milliseconds /*timeout*/) {
  throw make_live_disabled_error("check --live");
}

std::vector<RuleInfo> list_live_rules() { return {}; }

Preflight preflight() { return {.message = format("{}\n", make_live_disabled_error("preflight").what())}; }

} // namespace cuvet

#endif
