#pragma once

#include "facts/buildfile/reader_context.hpp"

namespace cuvet::project {

struct CmakeArgument {
  TrackedString text;
  /// The argument is not split at semicolons.
  bool is_quoted = false;
  /// A [[bracket argument]], in which nothing is expanded.
  bool is_literal = false;
};

struct CmakeCommand {
  /// In lower case.
  std::string name;
  SourceOffset origin;
  std::vector<CmakeArgument> arguments;
  /// For a command that opens a block or a branch, the index of the one that ends it.
  size_t end_index = 0;
};

/// Throws SyntaxError.
std::vector<CmakeCommand> parse_cmake(const TrackedString& text);

/// The language and configuration for which generator expressions are evaluated.
struct GeneratorContext {
  std::string_view language;
  std::string_view configuration;
};

TrackedString expand_generator_expressions(ReaderContext& context, const TrackedString& text,
                                           GeneratorContext generator_context);

/// Whether `value` is 0, OFF, NOTFOUND or another of CMake's false constants.
bool is_false_constant(std::string_view value);

} // namespace cuvet::project
