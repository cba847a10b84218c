#pragma once

#include "cuvet/report.hpp"

#include <tl/expected.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

struct InspectRequest {
  std::vector<std::string> paths;
  std::optional<std::string> root;
  /// List each module and its images.
  bool modules = false;
  /// Also open each module, for its kernels.
  bool kernels = false;
  ProgressObserver on_progress = {};
};

/// One image of device code, or the sum of several with the same properties.
struct CodeSummary {
  /// "cubin", "ptx", "lto" or "unknown".
  std::string kind;
  /// As nvcc names it: "sm_90a", "compute_80", "lto_90".
  std::string arch;
  std::string ptx_version;
  /// "none", "lz4" or "zstd".
  std::string compression;
  size_t images = 0;
  uint64_t bytes = 0;
  uint64_t unpacked_bytes = 0;
};

struct ModuleListing {
  std::string source;
  bool relocatable = false;
  std::vector<CodeSummary> images;
  std::vector<std::string> kernels;
};

/// The verdict for a file on one architecture, given the newest driver for it.
struct GpuSupport {
  std::string arch;
  std::string generation;
  /// `runs` or `partial`.
  Verdict verdict = Verdict::runs;
  bool from_ptx = false;
  std::string min_driver;
};

struct Inspection {
  std::string path;
  /// "program", "library", "object", "archive", "fatbin", "cubin", "ptx" or "other".
  std::string kind;
  std::string machine;
  bool uses_cuda = false;
  /// The toolkit that built the device code, and the runtime that the file is or contains.
  std::string toolkit;
  std::string runtime;
  std::vector<CodeSummary> architectures;
  /// CUDA libraries that it is linked against, and that it names for opening at run time.
  std::vector<std::string> needs;
  std::vector<std::string> opens;
  /// The oldest driver that supports any of `gpus`.
  std::string min_driver;
  std::vector<GpuSupport> gpus;
  std::vector<ModuleListing> modules;
};

struct InspectReport {
  std::vector<Inspection> files;
  /// What could not be read.
  std::vector<Finding> findings;
  /// Includes the subjects of `findings`.
  std::vector<SkippedInput> skipped = {};

  int exit_status() const { return findings.empty() ? 0 : 2; }
};

/// What device code and CUDA dependencies do these contain?
tl::expected<InspectReport, std::string> inspect(const InspectRequest& request);

} // namespace cuvet
