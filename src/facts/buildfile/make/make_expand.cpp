#include "facts/buildfile/lexical.hpp"
#include "facts/buildfile/make/make.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet::project {
namespace {

// The argument count of the built-in function `name`: npos if it is variadic, and 0 if there is no such function.
// Any further commas are part of the last argument.
size_t get_make_function_arity(std::string_view name) {
  if (is_one_of(name, {"strip",    "sort",     "words",    "firstword", "lastword", "dir",  "notdir", "suffix",
                       "basename", "wildcard", "realpath", "abspath",   "value",    "eval", "origin", "flavor",
                       "shell",    "error",    "warning",  "info",      "file",     "guile"})) {
    return 1;
  }
  if (is_one_of(name, {"findstring", "filter", "filter-out", "word", "addsuffix", "addprefix", "join"})) {
    return 2;
  }
  if (is_one_of(name, {"subst", "patsubst", "wordlist", "if", "foreach", "let"})) {
    return 3;
  }
  return is_one_of(name, {"call", "and", "or", "intcmp"}) ? k_npos : 0;
}

TrackedStrings split_make_arguments(const TrackedString& text, size_t max_count) {
  TrackedStrings arguments;
  size_t begin = 0;
  int depth = 0;
  for (size_t offset = 0; offset < text.size() && arguments.size() + 1 < max_count; ++offset) {
    if (text[offset] == '(' || text[offset] == '{') {
      ++depth;
    } else if (text[offset] == ')' || text[offset] == '}') {
      --depth;
    } else if (depth == 0 && text[offset] == ',') {
      arguments.push_back(text.slice(begin, offset - begin));
      begin = offset + 1;
    }
  }
  arguments.push_back(text.slice(begin));
  if (max_count != k_npos) {
    arguments.resize(max_count);
  }
  return arguments;
}

} // namespace

size_t find_outside_references(const TrackedString& text, std::string_view characters, size_t start_offset) {
  for (size_t offset = start_offset; offset < text.size(); ++offset) {
    if (characters.find(text[offset]) != k_npos) {
      return offset;
    }
    if (text[offset] == '$' && is_character_in(text[offset + 1], "({")) {
      offset = std::min(text.size(), find_closing_bracket(text.str(), offset + 1));
    } else if (text[offset] == '$') {
      ++offset;
    }
  }
  return k_npos;
}

std::optional<TrackedString> match_pattern_stem(std::string_view pattern, const TrackedString& word) {
  const size_t percent = pattern.find('%');
  if (percent == k_npos) {
    return pattern == word.str() ? std::optional(TrackedString()) : std::nullopt;
  }
  const bool is_match = word.size() + 1 >= pattern.size() && word.starts_with(pattern.substr(0, percent)) &&
                        word.str().ends_with(pattern.substr(percent + 1));
  return is_match ? std::optional(word.slice(percent, word.size() + 1 - pattern.size())) : std::nullopt;
}

const MakeVariable* Makefile::find_variable(std::string_view name) {
  if (const auto entry = variables.find(name); entry != variables.end()) {
    return &entry->second;
  }
  const auto define_variable = [&](const TrackedString& value, std::string_view origin) {
    return &variables.emplace(name, MakeVariable{.value = value, .is_recursive = false, .origin = origin})
                .first->second;
  };
  if (const TrackedString* value = context.find_environment_variable(name, m_inherited_variables)) {
    return define_variable(*value, "environment");
  }
  static constexpr auto k_default_variables =
      std::to_array<std::pair<std::string_view, const char*>>({{"CC", "cc"},
                                                               {"CXX", "g++"},
                                                               {"LD", "ld"},
                                                               {"AR", "ar"},
                                                               {"MAKE", "make"},
                                                               {"RM", "rm -f"},
                                                               {"SHELL", "/bin/sh"}});
  const auto* entry = find_first(k_default_variables, [&](const auto& pair) { return pair.first == name; });
  return entry != nullptr ? define_variable(entry->second, "default") : nullptr;
}

TrackedString Makefile::expand_variable(const std::string& name, SourceOffset use_origin) {
  const MakeVariable* variable = find_variable(name);
  if (variable == nullptr) {
    // In a recipe, where $@ is defined, the variable may come from a missing include file such as Makefile.config.
    const bool may_be_set = m_has_missing_include && variables.contains("@");
    return may_be_set || is_character_in(k_unknown_marker, name) ? TrackedString::make_unknown(use_origin)
                                                                 : TrackedString();
  }
  // Expand a copy, because $(eval) may assign to the variable during the expansion.
  return variable->is_recursive ? expand(TrackedString(variable->value)) : variable->value;
}

void Makefile::run_with_variables(const VariableMap& bindings, const std::function<void()>& body) {
  std::vector<decltype(variables)::node_type> shadowed_variables;
  for (const auto& [name, value] : bindings) {
    shadowed_variables.push_back(variables.extract(name));
    variables[name] = {.value = value, .is_recursive = false, .origin = "automatic"};
  }
  const auto restore_variables = [&] {
    for (const auto& binding : bindings) {
      variables.erase(binding.first);
    }
    for (auto& node : shadowed_variables) {
      variables.insert(std::move(node));
    }
  };
  try {
    body();
  } catch (const Error&) {
    restore_variables();
    throw;
  }
  restore_variables();
}

TrackedString Makefile::expand(const TrackedString& text) {
  TrackedString result;
  size_t consumed = 0;
  for (size_t offset = text.str().find('$'); offset != k_npos; offset = text.str().find('$', consumed)) {
    result.append(text, consumed, offset - consumed);
    const bool is_bracketed = text[offset + 1] == '(' || text[offset + 1] == '{';
    const size_t end = is_bracketed ? find_closing_bracket(text.str(), offset + 1) : offset + 1;
    if (end == k_npos) {
      throw SyntaxError(text.get_origin(offset), "unterminated variable reference");
    }
    const TrackedString reference = is_bracketed ? text.slice(offset + 2, end - offset - 2) : text.slice(end, 1);
    const bool is_conditional = text.get_origin(offset).is_conditional != 0;
    const ScopedValue conditional_scope(m_is_conditional, m_is_conditional || is_conditional);
    const TrackedString value =
        !is_bracketed && reference[0] == '$' ? reference : expand_reference(reference, text.get_origin(offset));
    context.consume_step_budget(text.get_origin(offset), value.size());
    result += is_conditional ? value.make_conditional() : value;
    consumed = end + 1;
  }
  return std::move(result.append(text, consumed));
}

TrackedString Makefile::expand_reference(const TrackedString& reference, SourceOffset origin) {
  const auto nesting_guard = context.enter_nested_scope(origin);
  const size_t space_offset = reference.str().find_first_of(" \t");
  const std::string function = reference.str().substr(0, space_offset);
  if (const size_t arity = space_offset == k_npos ? 0 : get_make_function_arity(function); arity != 0) {
    const TrackedString argument_text = reference.slice(reference.str().find_first_not_of(" \t", space_offset));
    return call_function(function, split_make_arguments(argument_text, arity), origin);
  }
  const TrackedString name = expand(reference);
  const size_t colon = name.str().find(':');
  const size_t equals = name.str().find('=', colon);
  if (equals == k_npos) {
    const TrackedString value = expand_variable(name.str(), origin);
    return value.empty() && name.is_conditional() && origin.is_conditional == 0
               ? TrackedString::make_unknown(origin)
               : value.make_conditional(name.is_conditional());
  }
  const TrackedString pattern = name.slice(colon + 1, equals - colon - 1);
  const TrackedString percent = contains(pattern.str(), "%") ? "" : "%";
  return substitute_pattern(percent + pattern, percent + name.slice(equals + 1),
                            expand_variable(name.str().substr(0, colon), origin));
}

} // namespace cuvet::project
