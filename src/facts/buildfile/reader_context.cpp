#include "facts/buildfile/reader_context.hpp"

#include "facts/toolkit/tool_discovery.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

#include <span>

namespace cuvet::project {

SourceOffset Flag::get_origin() const {
  if (kind >= FlagKind::include_directory && kind <= FlagKind::rpath && full_text.get_origin().position != 0) {
    return full_text.get_origin();
  }
  const size_t digit_offset =
      is_architecture() || kind == FlagKind::language_standard ? value.str().find_first_of("0123456789") : 0;
  const SourceOffset value_origin = value.get_origin(digit_offset == k_npos ? 0 : digit_offset);
  return value_origin.position != 0 ? value_origin : full_text.get_origin();
}

const Flag* CompileCommand::find_last_flag(FlagKind kind) const {
  return find_last(flags, [&](const Flag& flag) { return flag.kind == kind; });
}

bool CompileCommand::has_option(std::string_view name) const {
  return std::ranges::any_of(flags, [&](const Flag& flag) {
    const std::string_view text = flag.value.str();
    return flag.kind == FlagKind::option && text.substr(text.starts_with("--") ? 2 : 1).starts_with(name);
  });
}

ReaderContext::ReaderContext(const FileSystem& file_system, const ReadOptions& read_options)
    : files(file_system), options(read_options) {
  for (const auto& [name, value] : options.definitions) {
    // CMake's NAME:TYPE=VALUE.
    definitions[name.substr(0, name.find(':'))] = project.sources.add_in_memory("-D " + name, value);
  }
}

const SourceBuffer& ReaderContext::load_source(const std::string& path, SourceKind kind) {
  const SourceBuffer*& source = m_sources_by_path[path];
  if (source == nullptr) {
    try {
      source = &project.sources.add_file(files, path, kind);
    } catch (const Error& error) {
      throw Error("{}: {}", path, error.what());
    }
  }
  if (const size_t nul_offset = source->get_text().find('\0'); nul_offset != k_npos) {
    throw SyntaxError(source->get_origin(nul_offset),
                      "the file contains a NUL byte: it is binary, or UTF-16 without a byte-order mark");
  }
  return *source;
}

TrackedString ReaderContext::load_text(const std::string& path) {
  const SourceBuffer& source = load_source(path);
  // Such a file would parse as a single line, which gives a misleading syntax error or one long comment.
  const std::string_view text = trim_whitespace(source.get_text());
  if (!contains(text, "\n") && contains(text, "\r")) {
    throw SyntaxError(source.get_origin(0), "the file has bare CR line endings; expected LF or CRLF");
  }
  return source.to_tracked_string();
}

const TrackedString* ReaderContext::find_environment_variable(std::string_view name, const VariableMap& exported) {
  for (const VariableMap* variables : {&exported, &std::as_const(m_environment_cache)}) {
    if (const auto entry = variables->find(name); entry != variables->end()) {
      return &entry->second;
    }
  }
  const std::string* value = cuvet::find_env_variable(options.environment, name);
  if (value == nullptr) {
    return nullptr;
  }
  TrackedString& cached_value = m_environment_cache[std::string(name)];
  cached_value = project.sources.add_in_memory(format("the variable {}", name), *value);
  return &cached_value;
}

std::string ReaderContext::find_on_path(std::string_view program) const {
  return find_program(files, get_program_search_path(options.environment), program);
}

ToolkitLookupResult ReaderContext::find_toolkit(const std::string& nvcc) const {
  return options.find_toolkit ? options.find_toolkit(nvcc) : ToolkitLookupResult();
}

void ReaderContext::add_diagnostic(SourceOffset origin, std::string message) {
  if (std::ranges::find(project.diagnostics, message, &ParseDiagnostic::message) == project.diagnostics.end()) {
    project.diagnostics.push_back({origin, "", std::move(message)});
  }
}

void ReaderContext::run_catching_errors(const std::string& path, const std::function<void()>& body) {
  try {
    body();
  } catch (const SyntaxError& error) {
    project.diagnostics.push_back({.origin = error.origin, .path = path, .message = error.what(), .is_error = true});
  } catch (const Error& error) {
    std::string_view message = error.what();
    if (message.starts_with(path + ": ")) {
      message.remove_prefix(path.size() + 2);
    }
    project.diagnostics.push_back({.path = path, .message = std::string(message), .is_error = true});
  }
}

size_t ReaderContext::add_command(CompileCommand command) {
  std::string key = format("{} {} {}{}{}{}{}{}", command.directory, command.program.str(), command.is_optional,
                           command.is_compiler_check, command.compiles, command.links, command.has_device_code,
                           command.build_system == BuildSystem::msbuild ? command.scope : "");
  for (const Flag& flag : command.flags) {
    const SourceBuffer* source = project.sources.find_source(flag.get_origin());
    // A generated file repeats each flag for every source file, so the position is not part of the key.
    const bool is_generated = source == nullptr || source->kind == SourceKind::generated_file;
    key.append(1, static_cast<char>(flag.kind)).append(flag.value.str());
    key.append(is_generated ? "" : std::to_string(flag.get_origin().position))
        .append(flag.full_text.is_conditional() ? "?" : "");
  }
  const auto [entry, is_new] = m_command_index_by_key.emplace(std::move(key), project.commands.size());
  if (is_new) {
    project.commands.push_back(std::move(command));
  } else {
    project.commands[entry->second].occurrence_count += command.occurrence_count;
  }
  return entry->second;
}

bool ReaderContext::has_nvcc_command_from(size_t first_index) const {
  return std::ranges::any_of(std::span(project.commands).subspan(first_index), [](const CompileCommand& command) {
    return command.compiler_driver == CompilerDriver::nvcc;
  });
}

void ReaderContext::consume_step_budget(SourceOffset origin, size_t character_count) {
  constexpr size_t k_characters_per_step = 256;
  constexpr size_t k_max_step_count = 3'000'000;
  m_step_count += 1 + character_count / k_characters_per_step;
  if (m_step_count > k_max_step_count) {
    throw SyntaxError(origin, "evaluation exceeds the limit of 3 million steps");
  }
}

ScopedValue<int> ReaderContext::enter_nested_scope(SourceOffset origin) {
  constexpr int k_max_depth = 200;
  consume_step_budget(origin);
  if (m_depth >= k_max_depth) {
    throw SyntaxError(origin, "recursion or nesting exceeds the depth limit of 200");
  }
  return {m_depth, m_depth + 1};
}

} // namespace cuvet::project
