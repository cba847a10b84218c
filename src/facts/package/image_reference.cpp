#include "facts/package/image_reference.hpp"

#include "facts/toolkit/tool_discovery.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/os/external_tool.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet {
namespace {

constexpr std::string_view k_registry_transport = "docker://";
constexpr std::string_view k_daemon_transport = "docker-daemon:";

// The characters of the grammar in github.com/distribution/reference. A name cannot start with "-", as an option does.
void validate_image_name(std::string_view name) {
  const auto is_name_character = [](char c) { return is_letter(c) || is_digit(c) || contains("._-:/@[]", {&c, 1}); };
  if (name.empty() || !std::ranges::all_of(name, is_name_character) || contains("._-:/@]", name.substr(0, 1))) {
    throw Error("'{}' is not an image name; expected [REGISTRY/]REPOSITORY[:TAG|@DIGEST]", name);
  }
}

// Without a tag, `docker save` writes every tag of the repository, and skopeo's docker-daemon transport fails.
std::string append_default_tag(std::string_view name) {
  constexpr size_t k_short_id_length = 12;
  const bool is_image_id =
      name.size() >= k_short_id_length && name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  if (is_image_id || contains(get_file_name(name), ":")) {
    return std::string(name);
  }
  return format("{}:latest", name);
}

void run_image_tool(const std::vector<std::string>& command, const Environment& environment,
                    const std::string& output_directory) {
  const ExternalToolResult result = run_external_tool(command, environment);
  if (result.exit_status.code == 0) {
    return;
  }
  std::string message = format("{} exited with status {}", get_file_name(command[0]), result.exit_status.code);
  for (const std::string_view line : split_nonempty(result.stderr_text, "\r\n")) {
    message += format(": {}", replace_all(line, output_directory, "$TMPDIR"));
  }
  throw Error("{}", message);
}

} // namespace

bool is_registry_reference(std::string_view path) { return path.starts_with(k_registry_transport); }

bool is_image_reference(std::string_view path) {
  return is_registry_reference(path) || path.starts_with(k_daemon_transport);
}

std::string copy_referenced_image(const std::string& reference, const std::string& output_directory) {
  const bool is_in_registry = is_registry_reference(reference);
  const std::string_view transport = is_in_registry ? k_registry_transport : k_daemon_transport;
  const std::string_view requested_name = std::string_view(reference).substr(transport.size());
  validate_image_name(requested_name);
  const std::string name = append_default_tag(requested_name);
  const std::string source = format("{}{}", transport, name);

  const Environment environment = get_process_environment();
  const auto files = make_real_file_system();
  const std::string search_path = get_program_search_path(environment);
  const std::string skopeo_path = find_program(*files, search_path, "skopeo");
  const std::string docker_path = find_program(*files, search_path, "docker");
  std::string output_path = join_path(output_directory, "image");
  // skopeo stores nothing outside `output_directory`. Only docker knows which daemon the user's context selects.
  if (!skopeo_path.empty() && (is_in_registry || docker_path.empty())) {
    run_image_tool({skopeo_path, "--tmpdir", output_directory, "copy", "--", source, "dir:" + output_path}, environment,
                   output_directory);
    return output_path;
  }
  if (docker_path.empty()) {
    const std::string command = is_in_registry
                                    ? format("skopeo copy {} oci-archive:image.tar", quote_shell_argument(source))
                                    : format("docker save --output image.tar {}", quote_shell_argument(name));
    throw Error("neither skopeo nor docker is on PATH; install one, or run `{}` on another machine and pass image.tar",
                command);
  }
  if (is_in_registry) {
    run_image_tool({docker_path, "pull", "--", name}, environment, output_directory);
  }
  run_image_tool({docker_path, "save", "--output", output_path, "--", name}, environment, output_directory);
  return output_path;
}

} // namespace cuvet
