#include "cli/command.hpp"
#include "cli/output.hpp"
#include "util/error.hpp"
#include "util/os/atomic_write.hpp"
#include "util/strings.hpp"

#include <filesystem>

namespace cuvet {
namespace {

int run_snapshot_command(const ParsedArguments& arguments) {
  const std::string output_path = arguments.find_value("--output").value_or("");
  const auto result = snapshot({arguments.make_machine_request(), arguments.has_option("--identifying")});
  if (!result) {
    return print_error(result.error());
  }
  if (output_path.empty() || output_path == "-") {
    return print_output(result->json, 0);
  }
  std::filesystem::path path = output_path;
  try {
    if (output_path.ends_with('/') || std::filesystem::is_directory(path)) {
      if (result->host_name.empty() || contains(result->host_name, "/") || result->host_name.starts_with('.')) {
        throw Error("hostname '{}' is not a usable file name; pass a file path to --output", result->host_name);
      }
      std::filesystem::create_directories(path);
      path /= result->host_name + ".json";
    }
    replace_file(path, result->json);
  } catch (const std::exception& error) {
    return print_error(format("cannot write {}: {}", path.string(), error.what()));
  }
  return 0;
}

} // namespace

CommandSpec make_snapshot_command() {
  return {
      .name = "snapshot",
      .summary = "Save this machine's CUDA configuration as JSON",
      .examples = {"cuvet snapshot -o before.json", "srun cuvet snapshot -o snapshots/"},
      .options = {make_root_option(),
                  {.name = "--output",
                   .value_name = "FILE",
                   .help = "The output file; DIR/ writes DIR/HOSTNAME.json",
                   .short_name = "-o",
                   .accepts_path = true},
                  {"--identifying", "", "Keep all path components and GPU UUIDs"},
                  make_env_option()},
      .run = run_snapshot_command,
  };
}

} // namespace cuvet
