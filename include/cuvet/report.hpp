#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// Worst first.
enum class Verdict : uint8_t {
  fails,
  /// Some kernels have no usable code.
  partial,
  /// A fact is missing; a finding says which.
  unknown,
  /// No incompatibility was found. The program may still be wrong.
  runs,
  no_cuda,
};

enum class Severity : uint8_t { error, warning, note };

/// How a fix was confirmed.
enum class Basis : uint8_t {
  /// Evaluated again with the fix applied, on files that exist.
  verified,
  /// Evaluated again with the fix applied, using the tables.
  modelled,
  suggested,
};

std::string_view name_of(Verdict verdict);
std::string_view name_of(Severity severity);
std::string_view name_of(Basis basis);

struct Fix {
  std::string summary;
  /// For a POSIX shell; may be empty.
  std::string command;
  Basis basis = Basis::suggested;
};

struct Finding {
  std::string rule;
  Severity severity = Severity::error;
  /// The code that the program will get.
  std::optional<int> cuda_error;
  std::string message;
  /// The file at fault.
  std::string path;
  /// For a finding about a line of text, counted from 1.
  std::optional<int> line;
  std::string target;
  /// The snapshots that the target stands for.
  std::vector<std::string> machines;
  std::vector<std::string> evidence;
  /// Cheapest first.
  std::vector<Fix> fixes;
  /// The archive or image that contains `path`.
  std::string within;
  /// The Python or conda package that installed `path`, with its version.
  std::string package;
  /// It is why a verdict is `unknown`.
  bool undecided = false;
  /// Set, to the reason given, when the project has accepted it. It is then a note.
  std::optional<std::string> accepted;
  /// The part of `message` that gives the cause. May be empty.
  std::string cause = {};
};

/// An input that was neither evaluated nor shown by its content to be irrelevant.
struct SkippedInput {
  std::string path;
  std::string reason;
  bool may_contain_cuda = true;
  /// The archive or image that contains `path`.
  std::string within = {};
};

/// Device code that the driver will load.
struct ChosenCode {
  std::string path;
  /// "sm_90" for SASS, "compute_80" for PTX.
  std::string image;
  size_t modules = 0;
};

/// One library of the process.
struct LoadedLibrary {
  std::string name;
  /// Empty when it is not found, or must come from the target.
  std::string path;
  /// The step of the search that found it, or why there is no path.
  std::string reason;
  std::string needed_by;
  bool at_run_time = false;
  bool is_cuda = false;
  /// The files of the same name that it shadows.
  std::vector<std::string> hides;
  /// The Python or conda package that installed it.
  std::string package;
};

/// One of the things that must agree: the GPU, the kernel module, libcuda, the runtime and the device code.
struct ChainLink {
  std::string name;
  std::string value;
  /// Worse than `runs` if a finding is about this layer.
  Verdict verdict = Verdict::runs;
};

/// The answer for one path on one target.
struct Result {
  std::string path;
  std::string target;
  Verdict verdict = Verdict::no_cuda;
  std::optional<int> cuda_error;
  /// The oldest driver branch on which it would run on this GPU; empty when there is none, or it is not known.
  std::string min_driver;
  std::vector<std::string> assumptions;
  /// For a described target: the libraries and the glibc that it must have. One of the assumptions says the same.
  std::vector<std::string> required_libraries;
  std::string min_glibc;
  std::vector<ChosenCode> code;
  std::vector<LoadedLibrary> libraries;
  /// A directory's programs and top-level libraries, an environment's packages, or a machine's different GPUs.
  std::vector<Result> parts;
  /// The snapshots that the target stands for.
  std::vector<std::string> machines;
  /// For a Python or conda package, its name and version.
  std::string package;
  /// That of its worst part, if it has parts. Empty for what needs no driver.
  std::vector<ChainLink> chain;
};

/// How much device code a path contains.
struct CodeSizes {
  std::string path;
  /// As stored, for each of "sm_90", "compute_90" and so on.
  std::vector<std::pair<std::string, uint64_t>> bytes;
};

/// Called from any thread with the number of bytes read. The total grows as more is found.
using ProgressObserver = std::function<void(uint64_t done, uint64_t total)>;

/// 1 after an error, else 2 if some input could not be read, else 0.
int exit_status_of(const std::vector<Finding>& findings);

/// The two halves of a `Result::target`.
struct TargetName {
  /// "NVIDIA H200".
  std::string gpus;
  /// "driver 580.178.04 [node1 and 7 more]". Empty for a machine with no GPU and no snapshot.
  std::string details;
};

struct Report {
  /// For each path, one for each target, in the order given.
  std::vector<Result> results;
  size_t target_count = 1;
  /// Errors first, and root causes ahead of the rest.
  std::vector<Finding> findings;
  /// For each path, or archive or environment in one, that has device code.
  std::vector<CodeSizes> sizes;
  /// One for each target.
  std::vector<TargetName> target_names = {};
  /// Each one that could change a verdict also has an `unreadable-input` finding.
  std::vector<SkippedInput> skipped = {};

  /// 1 after an error, 2 when the verdict is unknown or found no CUDA at all, else 0.
  int exit_status() const;
};

} // namespace cuvet
