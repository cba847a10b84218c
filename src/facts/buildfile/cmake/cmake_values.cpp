#include "facts/buildfile/cmake/cmake.hpp"
#include "facts/buildfile/lexical.hpp"
#include "facts/buildfile/shell/shell.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <re2/re2.h>

#include <array>
#include <span>

namespace cuvet::project {
namespace {

TrackedString join_arguments_from(const TrackedStrings& items, size_t first_index, std::string_view separator = ";") {
  return join_tracked({items.data() + std::min(first_index, items.size()), items.data() + items.size()}, separator);
}

// Returns the result of string(REGEX REPLACE), or the list of matches if `replacement` is null.
std::optional<TrackedString> apply_cmake_regex(const TrackedString& pattern, const TrackedString* replacement,
                                               const TrackedString& input) {
  const RE2 expression(pattern.str(), RE2::Quiet);
  std::array<re2::StringPiece, 10> groups;
  const int group_count = std::min(expression.NumberOfCapturingGroups() + 1, static_cast<int>(groups.size()));
  if (!expression.ok() || input.has_unknown()) {
    return std::nullopt;
  }
  const auto get_group_offset = [&](size_t group) {
    return static_cast<size_t>(groups.at(group).data() - input.str().data());
  };
  const auto get_group_text = [&](size_t group) {
    return groups.at(group).empty() ? TrackedString() : input.slice(get_group_offset(group), groups.at(group).size());
  };
  const auto expand_replacement = [&] {
    TrackedString expanded;
    for (size_t i = 0; i < replacement->size(); ++i) {
      if ((*replacement)[i] == '\\' && is_digit((*replacement)[i + 1])) {
        ++i;
        expanded += get_group_text(static_cast<size_t>((*replacement)[i] - '0'));
      } else {
        expanded.append(*replacement, i, 1);
      }
    }
    return expanded;
  };
  TrackedString result;
  size_t consumed = 0;
  while (consumed < input.size() &&
         expression.Match(input.str(), consumed, input.size(), RE2::UNANCHORED, groups.data(), group_count) &&
         !groups[0].empty()) {
    if (replacement != nullptr) {
      result += input.slice(consumed, get_group_offset(0) - consumed) + expand_replacement();
    } else {
      result += TrackedString(consumed == 0 ? "" : ";") + get_group_text(0);
    }
    consumed = get_group_offset(0) + groups[0].size();
  }
  if (replacement != nullptr) {
    result.append(input, consumed);
  }
  return result;
}

// A negative `index` counts from the end. The result is clamped, because an unknown item may expand to several items.
// An unknown `index` gives 0.
ptrdiff_t resolve_insert_index(std::string_view index, size_t item_count) {
  const bool is_negative = index.starts_with('-');
  const auto magnitude = parse_number(index.substr(is_negative ? 1 : 0));
  if (!magnitude || *magnitude == 0) {
    return 0;
  }
  const size_t distance = std::min<size_t>(*magnitude, item_count);
  return static_cast<ptrdiff_t>(is_negative ? item_count - distance : distance);
}

// Applies a list() subcommand that modifies the list. Returns nullopt for an unsupported form.
std::optional<TrackedStrings> apply_list_mutation(TrackedStrings items, const TrackedStrings& arguments) {
  const std::string& subcommand = arguments[0].str();
  const TrackedStrings operands = join_arguments_from(arguments, 2).split_fields(";");
  if (subcommand == "PREPEND") {
    items.insert(items.begin(), operands.begin(), operands.end());
  } else if (subcommand == "INSERT" && !operands.empty()) {
    items.insert(items.begin() + resolve_insert_index(operands[0].str(), items.size()), operands.begin() + 1,
                 operands.end());
  } else if (subcommand == "REMOVE_ITEM" && join_tracked(operands, "").is_certain()) {
    std::erase_if(items, [&](const TrackedString& item) {
      return std::ranges::find(operands, item.str(), &TrackedString::str) != operands.end();
    });
  } else if (subcommand == "REMOVE_DUPLICATES") {
    std::set<std::string> unique_items;
    std::erase_if(items, [&](const TrackedString& item) { return !unique_items.insert(item.str()).second; });
  } else if (subcommand == "SORT" && operands.empty()) {
    std::ranges::stable_sort(items, {}, &TrackedString::str);
  } else if (subcommand == "TRANSFORM" && operands.size() == 2 && operands[0].str().ends_with("PEND")) {
    for (TrackedString& item : items) {
      item = operands[0].str() == "APPEND" ? item + operands[1] : operands[1] + item;
    }
  } else if (subcommand == "REVERSE") {
    std::ranges::reverse(items);
  } else if (subcommand == "FILTER" && operands.size() == 3 && operands[2].is_certain()) {
    std::erase_if(items, [&](const TrackedString& item) {
      const auto matches = apply_cmake_regex(operands[2], nullptr, item);
      return matches && matches->empty() == (operands[0].str() == "INCLUDE");
    });
  } else {
    return std::nullopt;
  }
  return items;
}

// Decodes the escape sequence that starts with the backslash at `offset`.
TrackedString unescape_cmake_character(const TrackedString& text, size_t offset) {
  const char escaped = text[offset + 1];
  if (is_letter(escaped)) {
    return {" ", text.get_origin(offset)};
  }
  if (escaped == '\n') {
    return {};
  }
  return escaped == ';' ? text.slice(offset, 2) : text.slice(offset + 1, 1);
}

// Evaluates list(LENGTH) and list(GET). The result of any other query is unknown.
TrackedString evaluate_list_query(const TrackedString& list, const TrackedStrings& arguments) {
  const TrackedStrings items = list.split_fields(";");
  const std::string& subcommand = arguments[0].str();
  if (list.is_certain() && subcommand == "LENGTH") {
    return {std::to_string(items.size())};
  }
  const std::string index_text = subcommand == "GET" && arguments.size() == 4 ? arguments[2].str() : "";
  const size_t index = index_text == "-1" ? items.size() - 1 : parse_number(index_text).value_or(k_npos);
  return list.is_certain() && index < items.size() ? items[index]
                                                   : TrackedString::make_unknown(arguments[0].get_origin());
}

std::string get_filename_component(const std::string& path, const std::string& component,
                                   const std::string& directory) {
  const std::string_view name = get_file_name(path);
  if (component == "NAME" || component == "NAME_WE") {
    return std::string(name.substr(0, component == "NAME" ? k_npos : name.find('.')));
  }
  if (component == "DIRECTORY" || component == "PATH") {
    return get_parent_directory(path);
  }
  return component == "ABSOLUTE" || component == "REALPATH" ? resolve_path_from(directory, path)
                                                            : std::string(1, k_unknown_marker);
}

bool is_cmake_identifier(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_word_character);
}

} // namespace

std::optional<TrackedString> CmakeInterpreter::find_variable(const std::string& name, SourceOffset use_origin) const {
  for (auto scope = m_scopes.rbegin(); scope != m_scopes.rend(); ++scope) {
    if (const auto entry = scope->find(name); entry != scope->end()) {
      if (entry->second) {
        return entry->second;
      }
      break;
    }
  }
  if (const auto cached = m_cache.find(name); cached != m_cache.end()) {
    return cached->second;
  }
  const bool may_be_set =
      is_character_in(k_unknown_marker, name) ||
      std::ranges::any_of(m_unknown_prefixes, [&](const std::string& prefix) { return name.starts_with(prefix); });
  return may_be_set ? std::optional(TrackedString::make_unknown(use_origin)) : std::nullopt;
}

void CmakeInterpreter::set_variable(const std::string& name, std::optional<TrackedString> value, size_t scopes_up) {
  if (scopes_up >= m_scopes.size()) {
    return;
  }
  if (scopes_up > 0) {
    m_scopes.back().try_emplace(name, find_variable(name));
  }
  VariableScope& scope = m_scopes[m_scopes.size() - 1 - scopes_up];
  if (m_is_conditional || m_may_have_jumped) {
    const auto entry = scope.find(name);
    const auto old_value = entry != scope.end() ? entry->second : find_variable(name);
    // CMAKE_*_FLAGS is a space-separated string, in which a semicolon would end the shell command.
    const bool is_space_separated = name.starts_with("CMAKE_") && contains(name, "_FLAGS");
    if (old_value || value) {
      value = merge_conditional_assignment(old_value.value_or(TrackedString()), value.value_or(TrackedString()),
                                           is_space_separated ? " " : ";");
    }
  }
  m_context.consume_step_budget({}, value ? value->size() / 8 : 0);
  scope[name] = std::move(value);
}

TrackedString CmakeInterpreter::resolve_reference(const TrackedString& name, bool from_environment,
                                                  SourceOffset origin) {
  TrackedString value;
  if (!from_environment) {
    value = find_variable(name.str(), origin).value_or(TrackedString());
  } else if (const TrackedString* exported = m_context.find_environment_variable(name.str(), m_exported_variables)) {
    value = *exported;
  }
  if (name.is_conditional() && value.empty()) {
    value = TrackedString::make_unknown(origin);
  }
  m_context.consume_step_budget(origin, value.size());
  return name.is_conditional() ? value.make_conditional() : value;
}

TrackedString CmakeInterpreter::expand_references(const TrackedString& text, size_t& offset, bool in_reference) {
  TrackedString result;
  while (offset < text.size() && !(in_reference && text[offset] == '}')) {
    const SourceOffset origin = text.get_origin(offset);
    const bool from_environment = text.starts_with("$ENV{", offset);
    if (text[offset] == '\\') {
      result += unescape_cmake_character(text, offset);
      offset += 2;
    } else if (from_environment || text.starts_with("${", offset) || text.starts_with("$CACHE{", offset)) {
      const auto nesting_guard = m_context.enter_nested_scope(origin);
      offset = text.str().find('{', offset) + 1;
      const TrackedString name = expand_references(text, offset, /*in_reference=*/true);
      if (text[offset++] != '}') {
        throw SyntaxError(origin, "unterminated variable reference");
      }
      result += resolve_reference(name, from_environment, origin);
    } else {
      const size_t end = std::min(text.size(), text.str().find_first_of("\\$}", offset + 1));
      result.append(text, offset, end - offset);
      offset = end;
    }
  }
  return result;
}

CmakeArguments CmakeInterpreter::evaluate_arguments(const CmakeCommand& command) {
  CmakeArguments values;
  for (const CmakeArgument& argument : command.arguments) {
    size_t offset = 0;
    TrackedString value =
        argument.is_literal ? argument.text : expand_references(argument.text, offset, /*in_reference=*/false);
    if (argument.is_quoted) {
      values.push_back({.text = std::move(value), .is_quoted = true});
      continue;
    }
    for (TrackedString& item : value.split_fields(";")) {
      values.push_back({std::move(item)});
    }
  }
  return values;
}

void CmakeInterpreter::run_set_command(const TrackedStrings& arguments) {
  const std::string& name = arguments[0].str();
  const auto cache_keyword = std::ranges::find(arguments.begin() + 1, arguments.end(), "CACHE", &TrackedString::str);
  const bool is_parent_scope = arguments.back().str() == "PARENT_SCOPE";
  const TrackedStrings items(arguments.begin() + 1,
                             std::max(arguments.begin() + 1, cache_keyword - (is_parent_scope ? 1 : 0)));
  const TrackedString value = join_tracked(items, ";");
  if (name.starts_with("ENV{")) {
    m_exported_variables[name.substr(4, name.size() - 5)] = value.make_conditional(m_is_conditional);
  } else if (cache_keyword == arguments.end()) {
    set_variable(name, items.empty() ? std::nullopt : std::optional(value), is_parent_scope ? 1 : 0);
  } else if (!m_cache.contains(name) || arguments.back().str() == "FORCE" ||
             (cache_keyword + 1 != arguments.end() && cache_keyword[1].str() == "INTERNAL")) {
    assign_property(m_cache, name, value, PropertyUpdate::replace);
  }
}

void CmakeInterpreter::run_list_command(const TrackedStrings& arguments) {
  if (arguments.size() < 2) {
    return;
  }
  const std::string& subcommand = arguments[0].str();
  const std::string& name = arguments[1].str();
  const TrackedString old_value = get_variable(name);
  if (subcommand == "APPEND") {
    set_variable(name, old_value + (old_value.empty() || arguments.size() == 2 ? "" : ";") +
                           join_arguments_from(arguments, 2));
    return;
  }
  const TrackedStrings items = old_value.split_fields(";");
  if (subcommand == "JOIN" && arguments.size() == 4) {
    set_variable(arguments[3].str(), join_tracked(items, arguments[2].str()));
  } else if (is_one_of(subcommand, {"LENGTH", "GET", "FIND", "SUBLIST"})) {
    set_variable(arguments.back().str(), evaluate_list_query(old_value, arguments));
  } else if (subcommand.starts_with("POP") && arguments.size() <= 3 && old_value.is_certain() && !items.empty()) {
    const bool is_pop_back = subcommand == "POP_BACK";
    set_variable(arguments.size() == 3 ? arguments[2].str() : "", is_pop_back ? items.back() : items.front());
    set_variable(name, join_tracked({items.begin() + (is_pop_back ? 0 : 1), items.end() - (is_pop_back ? 1 : 0)}, ";"));
  } else {
    run_list_mutation(arguments);
  }
}

void CmakeInterpreter::run_list_mutation(const TrackedStrings& arguments) {
  const std::string& subcommand = arguments[0].str();
  const TrackedString old_value = get_variable(arguments[1].str());
  const auto output_keyword =
      std::ranges::find(arguments.begin() + 2, arguments.end(), "OUTPUT_VARIABLE", &TrackedString::str);
  const std::string& output_name = output_keyword == arguments.end() ? arguments[1].str() : arguments.back().str();
  if (const auto items = apply_list_mutation(old_value.split_fields(";"), {arguments.begin(), output_keyword})) {
    set_variable(output_name, join_tracked(*items, ";"));
  } else if (subcommand == "TRANSFORM") {
    set_variable(output_name, TrackedString::make_unknown(arguments[0].get_origin()));
  } else {
    set_variable(output_name, old_value.make_conditional());
  }
  if (subcommand.starts_with("POP")) {
    mark_outputs_unknown({arguments.begin() + 2, arguments.end()});
  }
}

void CmakeInterpreter::run_string_command(const TrackedStrings& arguments) {
  const std::string& subcommand = arguments[0].str();
  const auto get_argument = [&](size_t index) { return index < arguments.size() ? arguments[index] : TrackedString(); };
  const TrackedString unknown = TrackedString::make_unknown(arguments[0].get_origin());
  if (subcommand == "APPEND" || subcommand == "PREPEND" || subcommand == "CONCAT") {
    const TrackedString old_value = subcommand == "CONCAT" ? TrackedString() : get_variable(get_argument(1).str());
    set_variable(get_argument(1).str(), subcommand == "PREPEND" ? join_arguments_from(arguments, 2, "") + old_value
                                                                : old_value + join_arguments_from(arguments, 2, ""));
  } else if (subcommand == "REPLACE") {
    set_variable(get_argument(3).str(),
                 join_arguments_from(arguments, 4, "").replace_all(get_argument(1).str(), get_argument(2)));
  } else if (subcommand == "JOIN") {
    set_variable(get_argument(2).str(), join_arguments_from(arguments, 3, get_argument(1).str()));
  } else if (subcommand == "STRIP" || subcommand == "TOUPPER" || subcommand == "TOLOWER") {
    set_variable(get_argument(2).str(), subcommand == "STRIP" ? get_argument(1).strip_whitespace()
                                                              : get_argument(1).convert_case(subcommand == "TOUPPER"));
  } else if (subcommand == "REGEX") {
    const bool is_replace = get_argument(1).str() == "REPLACE";
    const size_t output_index = is_replace ? 4 : 3;
    const TrackedString replacement = get_argument(3);
    const TrackedString result = apply_cmake_regex(get_argument(2), is_replace ? &replacement : nullptr,
                                                   join_arguments_from(arguments, output_index + 1, ""))
                                     .value_or(unknown);
    set_variable(get_argument(output_index).str(),
                 get_argument(1).str() == "MATCH" ? result.slice(0, result.str().find(';')) : result);
  } else {
    mark_outputs_unknown({get_argument(1), get_argument(2), get_argument(3), arguments.back()});
  }
}

bool CmakeInterpreter::try_run_path_command(const std::string& name, const TrackedStrings& arguments) {
  const std::string directory = get_variable("CMAKE_CURRENT_SOURCE_DIR").str();
  if (name == "file" && arguments[0].starts_with("GLOB") && arguments.size() > 2) {
    TrackedStrings paths;
    for (const TrackedString& pattern : std::span(arguments).subspan(2)) {
      for (const std::string& path : m_context.files.expand_glob(pattern.str(), directory)) {
        paths.emplace_back(resolve_path_from(directory, path), pattern.get_origin());
      }
      // The pattern itself is enough to determine the languages of the target.
      if ((arguments[0].str() != "GLOB" || pattern.has_unknown()) && contains(pattern.str(), "*")) {
        paths.push_back(pattern);
      }
    }
    set_variable(arguments[1].str(), join_tracked(paths, ";"));
  } else if (name == "get_filename_component" && arguments.size() == 3 && arguments[1].is_certain()) {
    set_variable(arguments[0].str(),
                 TrackedString(get_filename_component(arguments[1].str(), arguments[2].str(), directory),
                               arguments[1].get_origin()));
  } else if (name == "separate_arguments") {
    set_variable(
        arguments[0].str(),
        join_tracked(split_shell_words(arguments.size() > 2 ? arguments.back() : get_variable(arguments[0].str())),
                     ";"));
  } else {
    return false;
  }
  return true;
}

// Any identifier in `arguments` may name an output variable.
void CmakeInterpreter::mark_outputs_unknown(const TrackedStrings& arguments) {
  for (const TrackedString& argument : arguments) {
    if (is_cmake_identifier(argument.str()) && !is_digit(argument[0]) && !m_targets.contains(argument.str()) &&
        !is_one_of(argument.str(), {"ON", "OFF", "TRUE", "FALSE", "CUDA", "CXX", "C"})) {
      m_scopes.back()[argument.str()] = TrackedString::make_unknown(argument.get_origin());
    }
  }
}

} // namespace cuvet::project
