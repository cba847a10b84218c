#pragma once

#include "facts/buildfile/reader_context.hpp"

namespace cuvet::project {

/// Classifies `program` by its file name. Clang is `host` here; its CUDA flags change that to `clang` during parsing.
std::optional<CompilerDriver> classify_compiler(std::string_view program);
bool is_cuda_source(std::string_view path);

/// Adds the flags from `arguments`, response files and the environment to `command`, whose `compiler_driver` is set.
void parse_compiler_arguments(ReaderContext& context, CompileCommand& command, TrackedStrings arguments,
                              const VariableMap& exported = {});
/// Parses `words`, which may start with launchers and variable assignments, and adds `command` to the project.
/// Returns its index, or nullopt if `words` does not run a compiler.
std::optional<size_t> add_command_line(ReaderContext& context, CompileCommand command, TrackedStrings words,
                                       VariableMap exported = {});

} // namespace cuvet::project
