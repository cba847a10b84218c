#include "facts/buildfile/lexical.hpp"
#include "facts/buildfile/msbuild/msbuild.hpp"
#include "util/fs/windows_path.hpp"
#include "util/strings.hpp"

#include <pugixml.hpp>

namespace cuvet::project {
namespace {

// pugixml parses `buffer` in place without decoding, so each string has the same offset in `buffer` as in the source.
XmlElement convert_xml_node(ReaderContext& context, pugi::xml_node node, const std::string& buffer,
                            uint32_t start_position) {
  const auto track_string = [&](const char* value) {
    const TrackedString raw =
        *value == 0
            ? TrackedString()
            : TrackedString::make_from_source(value, start_position + static_cast<uint32_t>(value - buffer.data()));
    return !contains(raw.str(), "&") ? raw
                                     : raw.replace_all("&quot;", "\"")
                                           .replace_all("&apos;", "'")
                                           .replace_all("&lt;", "<")
                                           .replace_all("&gt;", ">")
                                           .replace_all("&amp;", "&");
  };
  XmlElement element{node.name(), track_string(node.name()).get_origin()};
  const auto nesting_guard = context.enter_nested_scope(element.origin);
  for (const pugi::xml_attribute attribute : node.attributes()) {
    element.attributes[attribute.name()] = track_string(attribute.value());
  }
  for (const pugi::xml_node child : node.children()) {
    if (child.type() == pugi::node_element) {
      element.children.push_back(convert_xml_node(context, child, buffer, start_position));
    } else {
      element.text += track_string(child.value());
    }
  }
  element.text = element.text.strip_whitespace();
  return element;
}

TrackedString resolve_msbuild_property(ReaderContext& context, const TrackedString& name,
                                       const MsbuildConfiguration& configuration, SourceOffset use_origin) {
  const std::string key = to_lowercase(name.str());
  if (configuration.properties.values.contains(key)) {
    return configuration.properties[key];
  }
  for (const auto& [variable, value] : context.options.environment) {
    if (to_lowercase(variable) == key) {
      return *context.find_environment_variable(variable);
    }
  }
  // Windows environment variables, Visual Studio's directories and property functions cannot be evaluated here.
  const bool is_external = name.convert_case(/*to_upper=*/true).str() == name.str() ||
                           key.find_first_of("[.:") != k_npos || key.starts_with("vc") ||
                           key.starts_with("programfiles") || key == "userrootdir";
  return is_external && key != "vctoolsversion" ? TrackedString::make_unknown(use_origin) : TrackedString();
}

class MsbuildConditionEvaluator {
public:
  MsbuildConditionEvaluator(ReaderContext& context, const TrackedString& text,
                            const MsbuildConfiguration& configuration, const MsbuildValues* item)
      : m_context(context), m_text(text), m_configuration(configuration), m_item(item) {}

  Tristate evaluate() {
    const Tristate result = evaluate_or();
    skip_whitespace();
    if (m_offset < m_text.size()) {
      throw SyntaxError(m_text.get_origin(), "invalid syntax in the Condition attribute");
    }
    return result;
  }

private:
  void skip_whitespace() { m_offset = std::min(m_text.size(), m_text.str().find_first_not_of(k_whitespace, m_offset)); }

  bool accept_token(std::string_view token) {
    skip_whitespace();
    const bool is_match = to_lowercase(m_text.str().substr(m_offset, token.size())) == token;
    if (is_match) {
      m_offset += token.size();
    }
    return is_match;
  }

  Tristate evaluate_or() {
    Tristate result = evaluate_and();
    while (accept_token("or")) {
      result = combine_or(result, evaluate_and());
    }
    return result;
  }

  Tristate evaluate_and() {
    Tristate result = evaluate_factor();
    while (accept_token("and")) {
      result = combine_and(result, evaluate_factor());
    }
    return result;
  }

  TrackedString parse_operand() {
    const bool is_quoted = accept_token("'");
    const size_t begin = m_offset;
    while (m_offset < m_text.size() && !contains(is_quoted ? "'" : " \t\r\n()=!<>", m_text.str().substr(m_offset, 1))) {
      if (m_text[m_offset + 1] == '(' && is_character_in(m_text[m_offset], "$%@")) {
        m_offset = std::min(m_text.size() - 1, find_closing_bracket(m_text.str(), m_offset + 1));
      }
      ++m_offset;
    }
    const TrackedString raw = m_text.slice(begin, m_offset - begin);
    if (is_quoted && !accept_token("'")) {
      throw SyntaxError(m_text.get_origin(), "unterminated quote in the Condition attribute");
    }
    return expand_msbuild(m_context, raw, m_configuration, m_item);
  }

  Tristate evaluate_factor() {
    const auto nesting_guard = m_context.enter_nested_scope(m_text.get_origin());
    if (accept_token("!")) {
      return negate_tristate(evaluate_factor());
    }
    if (accept_token("(")) {
      const Tristate result = evaluate_or();
      accept_token(")");
      return result;
    }
    const TrackedString left = parse_operand();
    if (accept_token("(")) {
      const TrackedString path = parse_operand().strip_whitespace();
      const std::string local_path = resolve_windows_path(m_context.files, m_configuration.directory, path.str());
      accept_token(")");
      return to_lowercase(left.str()) == "exists"
                 ? make_tristate(!path.empty() && m_context.files.exists(local_path),
                                 path.is_certain() && !local_path.empty())
                 : make_tristate(path.str().ends_with('\\') || path.str().ends_with('/'), path.is_certain());
    }
    for (const std::string_view relation : {"==", "!=", "<=", ">=", "<", ">"}) {
      if (accept_token(relation)) {
        const TrackedString right = parse_operand();
        const auto left_version = Version::parse(left.str());
        const auto right_version = Version::parse(right.str());
        return make_tristate(matches_relation(left_version && right_version
                                                  ? *left_version <=> *right_version
                                                  : to_lowercase(left.str()) <=> to_lowercase(right.str()),
                                              relation),
                             (left + right).is_certain());
      }
    }
    return make_tristate(is_one_of(to_lowercase(left.str()), {"true", "on", "yes"}), left.is_certain());
  }

  ReaderContext& m_context;
  const TrackedString& m_text;
  const MsbuildConfiguration& m_configuration;
  const MsbuildValues* m_item;
  size_t m_offset = 0;
};

} // namespace

TrackedString XmlElement::get_attribute(std::string_view key) const {
  const auto entry = attributes.find(key);
  return entry != attributes.end() ? entry->second : TrackedString();
}

TrackedString MsbuildValues::operator[](std::string_view name) const {
  const auto entry = values.find(name);
  return entry != values.end() ? entry->second : TrackedString();
}

XmlElement parse_xml(ReaderContext& context, const SourceBuffer& source) {
  std::string buffer(source.get_text());
  pugi::xml_document document;
  const auto result =
      document.load_buffer_inplace(buffer.data(), buffer.size(), pugi::parse_cdata, pugi::encoding_utf8);
  if (!result) {
    const auto offset = std::min(static_cast<size_t>(result.offset), trim_whitespace(source.get_text()).size());
    throw SyntaxError(source.get_origin(offset), format("malformed XML: {}", to_lowercase(result.description())));
  }
  return convert_xml_node(context, document.document_element(), buffer, source.start_position);
}

TrackedString expand_msbuild(ReaderContext& context, const TrackedString& text,
                             const MsbuildConfiguration& configuration, const MsbuildValues* item) {
  TrackedString result;
  size_t consumed = 0;
  for (size_t offset = text.str().find('(', 1); offset != k_npos;
       offset = text.str().find('(', std::max(consumed, offset) + 1)) {
    const char sigil = text[offset - 1];
    if (sigil != '$' && sigil != '@' && (sigil != '%' || item == nullptr)) {
      continue;
    }
    const size_t end = find_closing_bracket(text.str(), offset);
    if (end == k_npos) {
      break;
    }
    const TrackedString name = text.slice(offset + 1, end - offset - 1).strip_whitespace();
    const SourceOffset origin = text.get_origin(offset);
    TrackedString value;
    if (sigil == '$') {
      value = resolve_msbuild_property(context, name, configuration, origin);
    } else if (sigil == '%') {
      value = (*item)[to_lowercase(name.str().substr(name.str().rfind('.') + 1))];
    } else {
      value = TrackedString::make_unknown(origin);
    }
    context.consume_step_budget(origin, value.size());
    result.append(text, consumed, offset - 1 - consumed) += value;
    consumed = end + 1;
  }
  return std::move(result.append(text, consumed));
}

Tristate evaluate_msbuild_condition(ReaderContext& context, const TrackedString& condition,
                                    const MsbuildConfiguration& configuration, const MsbuildValues* item) {
  return trim_whitespace(condition.str()).empty()
             ? Tristate::yes
             : MsbuildConditionEvaluator(context, condition, configuration, item).evaluate();
}

TrackedString extract_import_toolkit_version(const TrackedString& import) {
  const TrackedString name = import.slice(import.str().find_last_of("/\\") + 1);
  return to_lowercase(name.str()).starts_with("cuda ") && (is_digit(name[5]) || name[5] == k_unknown_marker)
             ? name.slice(5, name.str().rfind('.') - 5)
             : TrackedString();
}

} // namespace cuvet::project
