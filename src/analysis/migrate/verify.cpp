#include "analysis/migrate/verify.hpp"

#include "analysis/migrate/removals.hpp"
#include "analysis/migrate/rule_registry.hpp"
#include "cuda/toolkit.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/os/atomic_write.hpp"
#include "util/parallel.hpp"
#include "util/strings.hpp"

#include <re2/re2.h>

#include <set>

namespace cuvet::migration {
namespace {

struct CompilerError {
  std::string path;
  std::optional<int> line;
  std::string message;
};

std::vector<CompilerError> parse_compiler_errors(const std::string& output, const std::string& unit_path) {
  static const RE2 k_source_error(R"(^(/.*?)[(:](\d+)(?:\)|:\d+)?: (?:fatal |catastrophic )?error[^:]*: (.*))",
                                  RE2::Latin1);
  // "ptxas fatal   : message", "ptxas fatal: message" or "ptxas /tmp/a.ptx, line 5; error   : message".
  static const RE2 k_tool_error(R"(^(?:ptxas|nvcc|nvlink).*?(?:error|fatal) *: (.*))", RE2::Latin1);
  std::vector<CompilerError> errors;
  for (const std::string_view text : split_nonempty(output, "\r\n")) {
    std::string path;
    int line = 0;
    std::string message;
    if (RE2::FullMatch({text.data(), text.size()}, k_source_error, &path, &line, &message)) {
      errors.push_back({path, line, message});
    } else if (RE2::FullMatch({text.data(), text.size()}, k_tool_error, &message)) {
      errors.push_back({unit_path, std::nullopt, format("{}: {}", split_nonempty(text)[0], trim_whitespace(message))});
    }
  }
  if (errors.empty()) {
    errors.push_back({unit_path, std::nullopt, std::string(trim_whitespace(output.substr(0, output.find('\n'))))});
  }
  return errors;
}

bool is_cuda_related_error(const CompilerError& error) {
  static const RE2 k_cuda_error(
      R"re(^(?:ptxas|nvlink)|device code|__(?:device|global|host)__|^(?:texture|surface) is|"(?:thrust|cub)"|)re"
      R"re((?:["' ]|^)(?:cu[A-Z]|cuda|CU|cublas|cusparse|cufft|curand|cusolver|cudnn|cutil|cut[A-Z]|npp|nvtx|nvTools|helper_|)re"
      R"re(thrust[:/]|cub[:/]|tex[123C]|surf[123C]|atomic[A-Z]|__(?:shfl|any|all|ballot)))re",
      RE2::Latin1);
  const std::vector<std::string_view> quote_fields = split_string(error.message, "\"");
  return RE2::PartialMatch(error.message, k_cuda_error) ||
         !get_support_header_content(get_file_name(error.path)).empty() ||
         (quote_fields.size() > 1 && !find_name_removals(quote_fields[1]).empty());
}

// The copies under `copy_root` come first. The original directories provide the files that were not copied.
std::vector<std::string> build_include_options(const CodeBase& code_base, const SourceFile& unit,
                                               const std::string& copy_root) {
  std::vector<std::string> directories = code_base.collect_include_directories(unit);
  for (const SourceFile* file : collect_reachable_files({&unit}, &SourceFile::included_files)) {
    for (size_t index = 0; index < file->included_files.size(); ++index) {
      const std::string path_suffix = format("/{}", file->source->get_includes()[index].name);
      const SourceFile* included_file = file->included_files[index];
      if (included_file != nullptr && included_file->path.ends_with(path_suffix) &&
          included_file->path != get_parent_directory(file->path) + path_suffix) {
        append_unique(directories, included_file->path.substr(0, included_file->path.size() - path_suffix.size()));
      }
    }
  }
  append_unique(directories, get_parent_directory(unit.path));
  std::vector<std::string> options;
  for (const std::string& prefix : {copy_root, std::string()}) {
    for (const std::string& directory : directories) {
      options.push_back("-I" + prefix + directory);
    }
  }
  return options;
}

// nvcc passes its arguments to a shell, in double quotes.
bool is_safe_for_nvcc(const std::string& argument) { return argument.find_first_of("`$\"\\\n,") == std::string::npos; }

std::optional<Finding> compile_translation_unit(const CodeBase& code_base, const SourceFile& unit,
                                                const ToolkitInstallation& toolkit, const std::string& copy_root,
                                                const Environment& environment) {
  // Use at least sm_70, because warp shuffles without a mask still compile for older architectures.
  const Arch arch =
      std::max(get_nearest_toolkit(toolkit.version).min_arch, Arch{toolkit.version >= Version(9) ? 70 : 0});
  std::vector<std::string> arguments = build_include_options(code_base, unit, copy_root);
  std::erase_if(arguments, std::not_fn(is_safe_for_nvcc));
  append_all(arguments, {"-dc", "-w", "-arch=" + arch.to_string(), "-o", "/dev/null", copy_root + unit.path});
  if (!is_safe_for_nvcc(arguments.back())) {
    return make_file_finding(RuleId::unrelated_error, Severity::warning, unit.path, std::nullopt,
                             "not compiled: nvcc would run parts of this path as a command", "");
  }
  std::vector<std::string> command = {"/bin/sh", "-c", R"(LC_ALL=C exec "$0" "$@" 2>&1)", toolkit.path + "/bin/nvcc"};
  append_all(command, std::move(arguments));
  const ProcessOutput output = capture_process_output(command, environment, std::chrono::minutes(20));
  if (output.exit_status && output.exit_status->code == 0) {
    return std::nullopt;
  }
  std::vector<CompilerError> errors = parse_compiler_errors(
      replace_all(output.exit_status ? output.stdout_text : "nvcc took more than 20 minutes", copy_root, ""),
      unit.path);
  std::ranges::stable_partition(errors, is_cuda_related_error);
  const bool is_cuda_error = is_cuda_related_error(errors[0]);
  Finding finding = make_file_finding(is_cuda_error ? RuleId::cuda_error_remains : RuleId::unrelated_error,
                                      is_cuda_error ? Severity::error : Severity::warning, errors[0].path,
                                      errors[0].line, errors[0].message, "");
  if (errors.size() > 1 || errors[0].path != unit.path) {
    finding.evidence.push_back(
        format("nvcc gave {} for {}", format_count(errors.size(), "error"), get_file_name(unit.path)));
  }
  return finding;
}

} // namespace

Verification verify_patches(const FileSystem& files, const CodeBase& code_base, const std::vector<FilePatch>& patches,
                            const ToolkitInstallation& toolkit, const Environment& environment,
                            std::vector<Finding>& findings) {
  const TemporaryDirectory temporary_directory;
  std::set<std::string_view> patched_paths;
  for (const FilePatch& patch : patches) {
    temporary_directory.add_file(patch.path, patch.apply());
    patched_paths.insert(patch.path);
  }
  std::vector<const SourceFile*> units;
  for (const SourceFile& file : code_base.get_files()) {
    if (!patched_paths.contains(file.path)) {
      temporary_directory.add_file(file.path,
                                   file.content.empty() ? files.read_or_empty(file.path, SIZE_MAX) : file.content);
    }
    const std::string extension = file.path.substr(file.path.rfind('.') + 1);
    const bool is_host_unit = extension == "c" || extension == "cc" || extension == "cpp" || extension == "cxx";
    if (!file.root_directory.empty() && file.including_files.empty() &&
        (file.path.ends_with(".cu") || (is_host_unit && patched_paths.contains(file.path)))) {
      units.push_back(&file);
    }
  }
  std::vector<std::optional<Finding>> failures(units.size());
  run_in_parallel(units.size(), [&](size_t index) {
    failures[index] =
        compile_translation_unit(code_base, *units[index], toolkit, temporary_directory.get_path(), environment);
  });

  Verification verification{format("{}/bin/nvcc {}", toolkit.path, toolkit.version.str())};
  std::set<std::tuple<std::string, std::optional<int>, std::string>> reported_errors;
  for (const std::optional<Finding>& failure : failures) {
    if (!failure) {
      ++verification.compiled;
      continue;
    }
    if (has_rule_id(*failure, RuleId::cuda_error_remains)) {
      ++verification.with_cuda_errors;
    } else {
      ++verification.with_other_errors;
    }
    if (reported_errors.emplace(failure->path, failure->line, failure->message).second) {
      findings.push_back(*failure);
    }
  }
  return verification;
}

} // namespace cuvet::migration
