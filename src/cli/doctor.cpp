#include "cli/command.hpp"
#include "cli/output.hpp"

namespace cuvet {
namespace {

int run_doctor_command(const ParsedArguments& arguments) {
  return print_report(doctor({arguments.make_machine_request(), arguments.find_number("--expect-gpus")}), arguments);
}

} // namespace

CommandSpec make_doctor_command() {
  return {
      .name = "doctor",
      .summary = "Does CUDA work on this machine? (the default)",
      .examples = {"cuvet doctor", "cuvet doctor --target snapshots/ --expect-gpus 8"},
      .options = {make_root_option(),
                  make_target_option("A snapshot file or directory"),
                  make_job_env_option(),
                  make_env_option(),
                  {"--expect-gpus", "N", "Fail if fewer than N GPUs work"},
                  make_format_option()},
      .run = run_doctor_command,
  };
}

} // namespace cuvet
