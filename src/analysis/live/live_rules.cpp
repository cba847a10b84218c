#include "analysis/live/live_rules.hpp"

namespace cuvet {

std::vector<RuleInfo> list_live_rules() {
  return {
      {RuleId::call_failed,
       "A CUDA call failed, and no rule or known cause explains its status.",
       {Subcommand::run, Subcommand::probe}},
      {RuleId::not_traced,
       "A program was not traced, so a CUDA call in it may have failed undetected. The program is statically linked, "
       "32-bit, set-user-ID or not linked against glibc; or it outlived the command; or the trace log was full.",
       {Subcommand::run}},
      {RuleId::driver_hangs, "A call to the driver did not return within the timeout.", {Subcommand::probe}},
      {RuleId::driver_crashes,
       "The process that called the driver crashed, or exited during a call.",
       {Subcommand::probe}},
      {RuleId::wrong_result,
       "Every call succeeded, but the GPU computed a wrong value or printed the wrong text.",
       {Subcommand::probe}},
      {RuleId::driver_disagrees,
       "The result of loading a module with the real driver differs from cuvet's prediction. The driver's result takes "
       "precedence.",
       {Subcommand::check_live}},
      {RuleId::driver_agrees,
       "The results of loading the modules with the real driver match cuvet's prediction.",
       {Subcommand::check_live}},
      {RuleId::driver_not_asked,
       "A file's modules could not be loaded with the real driver, so the prediction is unverified.",
       {Subcommand::check_live}},
  };
}

} // namespace cuvet
