// Apptainer sources /.singularity.d/env/*.sh, of which 99-base.sh appends /.singularity.d/libs to LD_LIBRARY_PATH. --nv
// binds the host's driver libraries there. It does not use the NVIDIA Container Toolkit, so it runs no ldconfig,
// enables no forward-compatibility libraries, and reads no NVIDIA_* variable. See etc/nvliblist.conf and
// internal/pkg/build/sources/base_environment.go in github.com/apptainer/apptainer.
//
// enroot reads /etc/environment, runs /etc/rc, and mounts the driver with nvidia-container-cli. See doc/image-format.md
// and conf/hooks/98-nvidia.sh in github.com/NVIDIA/enroot.

#include "facts/package/squashfs_container.hpp"

#include "facts/package/startup_script.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet {
namespace {

constexpr const char* k_apptainer_library_directory = "/.singularity.d/libs";
constexpr const char* k_apptainer_runscript_path = "/.singularity.d/runscript";
constexpr const char* k_apptainer_default_path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

// They apply to --app and to the user's PATH options, except 99-base.sh, whose effect is built in.
bool is_apptainer_base_script(std::string_view path) {
  constexpr std::array k_names = {"94-appsbase.sh", "95-apps.sh", "99-base.sh", "99-runtimevars.sh"};
  return contains_value(k_names, get_file_name(path));
}

// The runscript, followed by the command line that it starts. The user's directories are bound into the container, so a
// program that the image lacks is not an error.
std::vector<std::string> make_apptainer_command(const FileSystem& files, const StartupScriptEvaluator& evaluator) {
  if (!files.exists(k_apptainer_runscript_path)) {
    return {};
  }
  std::vector<std::string> command = {k_apptainer_runscript_path};
  for (const char* name : {"OCI_ENTRYPOINT", "OCI_CMD"}) {
    if (const std::string* arguments = evaluator.find_variable(name)) {
      command.push_back(replace_all(*arguments, "\"", " "));
    }
  }
  if (command.size() == 1) {
    const std::string text = files.read_or_empty(k_apptainer_runscript_path);
    for (const std::string_view line : split_nonempty(text, "\n")) {
      command.push_back(replace_all(line.substr(0, line.find('#')), "\"", " "));
    }
  }
  return command;
}

// The format of pam_env: NAME=value lines, in which quotes are optional and nothing is expanded.
Environment parse_etc_environment(std::string_view text) {
  Environment environment;
  for (std::string_view line : split_nonempty(text, "\n")) {
    line = trim_whitespace(line);
    if (line.starts_with("export ")) {
      line = get_text_after(line, " ");
    }
    std::string_view value = get_text_after(line, "=");
    if (value.size() > 1 && (value[0] == '"' || value[0] == '\'') && value.back() == value[0]) {
      value = value.substr(1, value.size() - 2);
    }
    if (!line.starts_with('#') && contains(line, "=")) {
      environment[std::string(line.substr(0, line.find('=')))] = value;
    }
  }
  return environment;
}

} // namespace

bool is_apptainer_root(const FileSystem& files) { return files.is_directory("/.singularity.d"); }

SquashfsContainer read_apptainer_container(BinaryCache& binaries, std::string name) {
  const FileSystem& files = binaries.get_file_system();
  // 99-base.sh exports LD_LIBRARY_PATH, so a plain assignment takes effect.
  StartupScriptEvaluator evaluator(files, {{"PATH", k_apptainer_default_path}, {"LD_LIBRARY_PATH", ""}});
  for (const std::string& path : files.expand_glob("/.singularity.d/env/*.sh")) {
    if (!is_apptainer_base_script(path)) {
      evaluator.evaluate_file(path);
    }
  }
  // `apptainer exec` does not run the runscript, so the variables that it sets do not count.
  ContainerImageConfig config{evaluator.make_config().environment};
  std::string& library_path = config.environment["LD_LIBRARY_PATH"];
  library_path += library_path.empty() ? "" : ":";
  library_path += k_apptainer_library_directory;
  std::erase_if(config.environment, [](const auto& variable) { return variable.first.starts_with("NVIDIA_"); });

  StartupScriptEvaluator runscript_evaluator(files, {});
  runscript_evaluator.evaluate_file(k_apptainer_runscript_path);
  config.command = make_apptainer_command(files, runscript_evaluator);

  SquashfsContainer result{Container::read(binaries, std::move(name), std::move(config)),
                           evaluator.get_unknown_variables()};
  result.container.driver_directory = k_apptainer_library_directory;
  result.container.ld_cache_directories.clear();
  result.container.compat_libcuda = nullptr;
  return result;
}

SquashfsContainer read_enroot_container(BinaryCache& binaries, std::string name) {
  constexpr size_t k_max_environment_size = size_t{1} << 20;
  const FileSystem& files = binaries.get_file_system();
  StartupScriptEvaluator evaluator(
      files, parse_etc_environment(files.read_or_empty("/etc/environment", k_max_environment_size)));
  evaluator.evaluate_file("/etc/rc");
  return {Container::read(binaries, std::move(name), evaluator.make_config()), evaluator.get_unknown_variables()};
}

} // namespace cuvet
