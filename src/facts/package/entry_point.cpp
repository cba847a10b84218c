// A runtime starts the entry point with execve, which has no fallback to /bin/sh. Linux accepts an ELF file, or a
// script whose first 256 bytes hold "#!", an interpreter and at most one argument. Only space and tab separate them, so
// a carriage return is part of the last word. See fs/binfmt_script.c and exec_binprm in fs/exec.c.

#include "facts/package/entry_point.hpp"

#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

constexpr size_t k_exec_header_size = 256;
constexpr int k_max_script_depth = 5;
/// Each env starts a new execve, so the kernel's limit does not end a cycle through it.
constexpr int k_max_env_count = 16;

using OptionalEntryPointError = std::optional<EntryPointError>;

struct ShebangLine {
  std::string interpreter;
  std::string argument;
};

// nullopt if the line names no interpreter, or the name does not end within `header`.
std::optional<ShebangLine> parse_shebang_line(std::string_view header) {
  const size_t line_end = header.find_first_of(std::string_view("\n\0", 2));
  const bool is_truncated = line_end == std::string_view::npos && header.size() == k_exec_header_size;
  const std::string_view line = header.substr(0, line_end).substr(2);
  const size_t name_begin = line.find_first_not_of(" \t");
  const size_t name_end = line.find_first_of(" \t", name_begin);
  if (name_begin == std::string_view::npos || (is_truncated && name_end == std::string_view::npos)) {
    return std::nullopt;
  }
  ShebangLine shebang{std::string(line.substr(name_begin, name_end - name_begin)), ""};
  if (const size_t argument_begin = line.find_first_not_of(" \t", name_end); argument_begin != std::string_view::npos) {
    shebang.argument = line.substr(argument_begin, line.find_last_not_of(" \t") + 1 - argument_begin);
  }
  return shebang;
}

// Perl, Ruby and `env -S` treat a carriage return in their argument as white space.
bool has_fatal_carriage_return(const ShebangLine& shebang) {
  const std::string_view name = get_file_name(shebang.interpreter);
  const bool is_accepted =
      name.starts_with("perl") || name.starts_with("ruby") || (name == "env" && shebang.argument.starts_with("-S"));
  return name.ends_with('\r') || (shebang.argument.ends_with('\r') && !is_accepted);
}

// The command that env executes. Empty if it depends on other options, on quoting or on a changed PATH.
std::string_view parse_env_command(std::string_view argument) {
  if (!argument.starts_with("-S")) {
    return argument.starts_with('-') || contains(argument, "=") ? "" : argument;
  }
  for (const std::string_view word : split_nonempty(argument.substr(2))) {
    if (word.starts_with('-') || word.starts_with("PATH=") || word.find_first_of("\"'\\$#") != std::string_view::npos) {
      return "";
    }
    if (!contains(word, "=")) {
      return word;
    }
  }
  return "";
}

bool is_execution_denied(const FileStatus& status) { return status.mode && !status.has_execute_permission(); }

EntryPointError make_missing_interpreter_error(std::string_view kind, std::string_view name) {
  return {format("needs the {} {}, which is not in the image", kind, name), format("install {} in the image", name)};
}

// Makes the error of an interpreter that of the file that needs it.
OptionalEntryPointError add_interpreter_context(OptionalEntryPointError error, std::string_view kind,
                                                std::string_view path) {
  if (error) {
    error->cause = format("needs the {} {}, which {}", kind, path, error->cause);
  }
  return error;
}

OptionalEntryPointError find_file_status_error(const FileStatus& status, const std::string& path) {
  if (status.type != FileType::regular) {
    return EntryPointError{"is not a regular file", format("replace {} with a program", path)};
  }
  if (is_execution_denied(status)) {
    return EntryPointError{"has no execute permission",
                           format("run `chmod +x {}` when the image is built", quote_shell_argument(path))};
  }
  if (status.size == 0) {
    return EntryPointError{"is empty", format("replace {} with an intact copy", path)};
  }
  return std::nullopt;
}

class ExecSimulator {
public:
  ExecSimulator(BinaryCache& binaries, const ContainerImageConfig& image_config)
      : m_binaries(binaries), m_files(binaries.get_file_system()), m_config(image_config) {}

  /// `script_depth` counts the scripts that this execve has already followed.
  OptionalEntryPointError find_exec_error(const std::string& path, int script_depth) {
    if (auto error = find_file_status_error(m_files.get_status(path).value_or(FileStatus()), path)) {
      return error;
    }
    std::string header;
    try {
      // Empty for a member of a compressed layer that was not extracted, which is neither a script nor an ELF file.
      header = m_files.read(path, k_exec_header_size);
    } catch (const Error& error) {
      return EntryPointError{format("cannot be read: {}", error.what()), format("make {} readable", path), false};
    }
    if (header.starts_with("\177ELF")) {
      return find_elf_error(path);
    }
    if (header.starts_with("#!")) {
      return find_script_error(path, header, script_depth);
    }
    // env calls execvp, which passes a file of unknown format to /bin/sh.
    if (m_env_count > 0 && m_files.exists("/bin/sh")) {
      return std::nullopt;
    }
    if (header.starts_with("\xEF\xBB\xBF#!")) {
      return EntryPointError{"has a byte order mark before its #! line (exec format error)",
                             format("save {} as UTF-8 without a byte order mark", path)};
    }
    return EntryPointError{"starts with neither #! nor an ELF header (exec format error)",
                           format("if {} is a script, start it with a #! line, and no byte order mark", path)};
  }

private:
  std::string resolve_interpreter_path(const std::string& name) const {
    return name.starts_with('/') ? name : join_path(m_config.working_directory, name);
  }

  OptionalEntryPointError find_elf_error(const std::string& path) const {
    const Binary& binary = m_binaries.read(path);
    if (!binary.parse_error.empty()) {
      return EntryPointError{"cannot be parsed: " + binary.parse_error, format("replace {} with an intact copy", path),
                             false};
    }
    const Linkage& linkage = binary.linkage;
    if (!binary.is_loadable() ||
        (binary.kind == FileKind::library && linkage.interpreter.empty() && !linkage.needed.empty())) {
      return EntryPointError{"is an ELF file, but not an executable", format("replace {} with a program", path)};
    }
    if (linkage.interpreter.empty()) {
      return std::nullopt;
    }
    const std::string interpreter_path = resolve_interpreter_path(linkage.interpreter);
    const std::optional<FileStatus> status = m_files.get_status(interpreter_path);
    if (!status) {
      EntryPointError error = make_missing_interpreter_error("ELF interpreter", interpreter_path);
      error.remedy = format("use a base image with the C library and CPU architecture that {} was built for", path);
      return error;
    }
    return add_interpreter_context(find_file_status_error(*status, interpreter_path), "ELF interpreter",
                                   interpreter_path);
  }

  OptionalEntryPointError find_script_error(const std::string& path, std::string_view header, int script_depth) {
    if (script_depth >= k_max_script_depth || m_env_count > k_max_env_count) {
      return EntryPointError{format("is a script beyond the nesting limit of {} scripts", k_max_script_depth),
                             "name a binary interpreter in the #! line"};
    }
    const std::optional<ShebangLine> shebang = parse_shebang_line(header);
    if (!shebang) {
      return EntryPointError{
          format("has no complete interpreter path in its first {} bytes (exec format error)", k_exec_header_size),
          format("correct the #! line of {}", path)};
    }
    if (has_fatal_carriage_return(*shebang)) {
      return EntryPointError{"has a #! line that ends with CRLF", format("convert the line endings of {} to LF", path)};
    }
    const std::string interpreter_path = resolve_interpreter_path(shebang->interpreter);
    if (!m_files.exists(interpreter_path)) {
      return make_missing_interpreter_error("interpreter", interpreter_path);
    }
    if (auto error = find_exec_error(interpreter_path, script_depth + 1)) {
      return add_interpreter_context(std::move(error), "interpreter", interpreter_path);
    }
    if (get_file_name(interpreter_path) == "env") {
      return find_env_error(path, parse_env_command(shebang->argument));
    }
    return std::nullopt;
  }

  OptionalEntryPointError find_env_error(const std::string& script_path, std::string_view command) {
    if (command.empty()) {
      return std::nullopt;
    }
    const std::string path = find_container_command(m_files, m_config, command);
    if (!path.empty()) {
      ++m_env_count;
      return add_interpreter_context(find_exec_error(path, 0), "interpreter", path);
    }
    if (command.find_first_of(" \t") != std::string_view::npos) {
      return EntryPointError{format("passes '{}' to env as one command name", command),
                             format("use `env -S` in the #! line of {}", script_path)};
    }
    return EntryPointError{format("needs the interpreter {}, which is not on the image's PATH", command),
                           format("install {} in the image, or add its directory to PATH", command)};
  }

  BinaryCache& m_binaries;
  const FileSystem& m_files;
  const ContainerImageConfig& m_config;
  int m_env_count = 0;
};

std::string_view get_command_search_path(const ContainerImageConfig& image_config, std::string_view command) {
  if (command.starts_with('/')) {
    return "/";
  }
  if (contains(command, "/")) {
    return image_config.working_directory;
  }
  if (const std::string* path = find_env_variable(image_config.environment, "PATH")) {
    return *path;
  }
  return "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
}

} // namespace

std::string find_container_command(const FileSystem& files, const ContainerImageConfig& image_config,
                                   std::string_view command) {
  const std::string_view search_path = get_command_search_path(image_config, command);
  if (command.starts_with("./")) {
    command.remove_prefix(2);
  } else if (command.starts_with('/')) {
    command.remove_prefix(1);
  }
  std::string non_executable_path;
  for (const std::string_view directory : split_nonempty(search_path, ":")) {
    std::string candidate = join_path(directory, command);
    const std::optional<FileStatus> status = files.get_status(candidate);
    if (!status || status->type == FileType::directory) {
      continue;
    }
    if (!is_execution_denied(*status)) {
      return candidate;
    }
    if (non_executable_path.empty()) {
      non_executable_path = std::move(candidate);
    }
  }
  return non_executable_path;
}

std::optional<EntryPointError> find_entry_point_error(BinaryCache& binaries, const ContainerImageConfig& image_config,
                                                      const std::string& path) {
  return ExecSimulator(binaries, image_config).find_exec_error(path, 0);
}

} // namespace cuvet
