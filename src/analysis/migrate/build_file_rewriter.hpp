#pragma once

#include "analysis/migrate/file_patch.hpp"
#include "cuda/arch.hpp"
#include "cuvet/report.hpp"
#include "facts/buildfile/source_manager.hpp"

#include <map>
#include <set>

namespace cuvet::migration {

/// A byte range of a build file's text after conversion to UTF-8.
struct ByteSpan {
  size_t begin = 0;
  size_t end = 0;

  auto operator<=>(const ByteSpan&) const = default;
};

/// An architecture number in a build file that reaches a compile command.
struct ArchReference {
  Arch arch;
  /// The whole option, or the list element, that contains the number.
  ByteSpan item_span;
  /// The rewritten command would embed no PTX, so the rewrite of this reference must add it.
  bool needs_ptx = false;
};

/// How the compile commands use the text of one build file.
struct BuildFileUsage {
  /// Keyed by the span of the digits.
  std::map<ByteSpan, ArchReference> arch_references;
  /// The start offset of each piece of text that some command uses unconditionally.
  std::set<size_t> unconditional_offsets;
  /// Toolkit versions that must match exactly.
  std::set<ByteSpan> version_spans;
  /// The year of each C++ standard that is passed to nvcc.
  std::set<ByteSpan> standard_spans;
};

/// What the migrated sources require of the build.
struct BuildRequirements {
  Version toolkit_version;
  /// The project builds the cutil library from source.
  bool builds_cutil = false;
  /// The project includes the toolkit's Thrust or CUB.
  bool uses_cccl = false;
};

struct BuildFileRewrite {
  /// The offsets refer to the file on disk, but the text is ASCII even if the file is UTF-16.
  std::vector<TextEdit> edits;
  std::vector<Finding> findings;
};

BuildFileRewrite rewrite_build_file(const project::SourceManager& sources, const project::SourceBuffer& source,
                                    const BuildFileUsage& usage, const BuildRequirements& requirements);

/// The architecture that replaces `arch` if `toolkit` no longer supports it; otherwise nothing.
std::optional<Arch> find_replacement_arch(Arch arch, Version toolkit);

} // namespace cuvet::migration
