#include "facts/buildfile/lexical.hpp"
#include "facts/buildfile/python/python.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet::project {
namespace {

using Value = PythonValue;
using ValueKind = PythonValue::Kind;
using Values = std::vector<PythonValue>;

// Longer lists are truncated, so that a script that doubles a list in a loop cannot exhaust memory.
constexpr size_t k_max_list_size = 4096;

Values concatenate_values(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Substitutes "%s" if `marker` is '%', or "{}", "{0}" and "{name}" if it is '{'.
Value format_python_string(const TrackedString& pattern, char marker, const Values& values,
                           const std::map<std::string, Value>& keywords = {}) {
  TrackedString result;
  size_t consumed = 0;
  size_t next_index = 0;
  for (size_t offset = pattern.str().find(marker); offset != k_npos; offset = pattern.str().find(marker, consumed)) {
    const size_t end = marker == '%' ? offset + 1 : std::min(pattern.size(), pattern.str().find('}', offset));
    const std::string key = pattern.str().substr(offset + 1, end - offset - 1);
    const size_t index = key.empty() ? next_index++ : parse_number(key).value_or(k_npos);
    result.append(pattern, consumed, offset - consumed);
    if (keywords.contains(key)) {
      result += keywords.at(key).to_string();
    } else if (index < values.size()) {
      result += values[index].to_string();
    } else {
      result += TrackedString::make_unknown(pattern.get_origin(offset));
    }
    consumed = end + 1;
  }
  return Value::make(result.append(pattern, consumed));
}

// Accepts a version, a number, or a tuple of numbers.
std::optional<Version> convert_to_version(const Value& value) {
  TrackedStrings parts;
  std::ranges::transform(value.items ? *value.items : Values{value}, std::back_inserter(parts), &Value::to_string);
  return value.kind == ValueKind::string ? std::nullopt : Version::parse_prefix(join_tracked(parts, ".").str());
}

Tristate contains_python_item(const Value& container, const Value& item) {
  const TrackedString text = item.to_string();
  if (container.kind == ValueKind::string) {
    return make_tristate(contains(container.text.str(), text.str()), (container.text + text).is_certain());
  }
  Tristate result = make_tristate(false, text.is_certain());
  for (const Value& element : container.get_elements()) {
    result = combine_or(
        result, make_tristate(element.to_string().str() == text.str(), (element.to_string() + text).is_certain()));
  }
  return result;
}

Tristate compare_python_values(const std::string& relation, const Value& left, const Value& right) {
  if (left.kind == ValueKind::unknown || right.kind == ValueKind::unknown || !(left.text + right.text).is_certain()) {
    return Tristate::unknown;
  }
  if (const auto left_version = convert_to_version(left), right_version = convert_to_version(right);
      left_version && right_version) {
    return make_tristate(matches_relation(*left_version <=> *right_version, relation));
  }
  return make_tristate(matches_relation(left.to_string().str() <=> right.to_string().str(), relation),
                       !left.items && !right.items);
}

std::optional<Value> call_string_method(const PythonCall& call) {
  const TrackedString& text = call.self.text;
  const TrackedString first_argument = call.get_argument(0).to_string();
  const std::string& name = call.name;
  if (name == "split") {
    Values parts;
    std::ranges::transform(text.split_fields(call.arguments.empty() ? k_whitespace : first_argument.str()),
                           std::back_inserter(parts), [](const TrackedString& part) { return Value::make(part); });
    return Value::make(std::move(parts));
  }
  if (name == "join") {
    TrackedStrings parts;
    std::ranges::transform(call.get_argument(0).get_elements(), std::back_inserter(parts), &Value::to_string);
    return Value::make(join_tracked(parts, text.str()));
  }
  if (name == "startswith" || name == "endswith") {
    return Value::make(make_tristate(name == "startswith" ? text.starts_with(first_argument.str())
                                                          : text.str().ends_with(first_argument.str()),
                                     (text + first_argument).is_certain()));
  }
  if (name == "isdigit") {
    return Value::make(make_tristate(parse_number(text.str()).has_value(), !text.has_unknown()));
  }
  if (name == "format") {
    return format_python_string(text, '{', call.arguments, call.keywords);
  }
  if (name == "replace") {
    return Value::make(text.replace_all(first_argument.str(), call.get_argument(1).to_string()));
  }
  if (name == "lower" || name == "upper") {
    return Value::make(text.convert_case(name == "upper"));
  }
  return is_one_of(name, {"strip", "decode", "absolute", "resolve"}) && call.arguments.empty()
             ? std::optional(Value::make(text.strip_whitespace()))
             : std::nullopt;
}

std::optional<Value> call_container_method(const PythonCall& call, bool is_conditional) {
  Values& items = *call.self.items;
  const std::string& name = call.name;
  if (name == "get") {
    const Value* entry = call.self.find_entry(call.get_argument(0).to_string().str());
    return entry != nullptr ? *entry : call.get_argument(1);
  }
  if (name == "index") {
    const auto entry = std::ranges::find(items, call.get_argument(0).to_string().str(),
                                         [](const Value& item) { return item.text.str(); });
    return entry == items.end() ? Value()
                                : Value{ValueKind::number, TrackedString(std::to_string(entry - items.begin()))};
  }
  if (name == "copy") {
    return Value::make(items, call.self.kind);
  }
  if (name == "append" || name == "insert" || name == "extend" || name == "add") {
    const Value added = call.get_argument(name == "insert" ? 1 : 0).make_conditional(is_conditional);
    items = *Value::make(concatenate_values(items, name == "extend" ? added.get_elements() : Values{added})).items;
  } else if (name == "remove" && !is_conditional) {
    std::erase_if(items,
                  [&](const Value& item) { return item.to_string().str() == call.get_argument(0).to_string().str(); });
  } else if (is_one_of(name, {"remove", "pop", "clear", "update"})) {
    items = *call.self.make_conditional().items;
  }
  return std::nullopt;
}

} // namespace

PythonValue PythonValue::make(Tristate result) {
  return result == Tristate::unknown ? Value() : Value{Kind::boolean, result == Tristate::yes ? "True" : "False"};
}

PythonValue PythonValue::make(Values items, Kind kind) {
  if (items.size() > k_max_list_size) {
    // The last two items become unknown values, which represent the removed items.
    items.resize(k_max_list_size - 2);
    items.resize(k_max_list_size);
  }
  return {kind, {}, std::make_shared<Values>(std::move(items))};
}

TrackedString PythonValue::to_string() const {
  if (kind == Kind::none) {
    return "None";
  }
  if (kind == Kind::unknown || items || function != nullptr) {
    return TrackedString::make_unknown(text.get_origin());
  }
  return text;
}

Tristate PythonValue::is_truthy() const {
  if (items) {
    const auto is_certainly_present = [](const Value& item) {
      return item.kind != Kind::unknown && !item.text.is_conditional();
    };
    return make_tristate(!items->empty(), items->empty() || std::ranges::any_of(*items, is_certainly_present));
  }
  const bool is_false =
      kind == Kind::string ? text.empty() : kind == Kind::none || text.str() == "False" || text.str() == "0";
  return make_tristate(!is_false, kind != Kind::unknown && text.is_certain());
}

Values PythonValue::get_elements() const {
  if (!items) {
    return {{Kind::unknown, to_string()}};
  }
  if (kind != Kind::dictionary) {
    return *items;
  }
  Values keys;
  for (size_t i = 0; i < items->size(); i += 2) {
    keys.push_back((*items)[i]);
  }
  return keys;
}

PythonValue* PythonValue::find_entry(std::string_view key) const {
  for (size_t i = 0; kind == Kind::dictionary && i + 1 < items->size(); i += 2) {
    if ((*items)[i].text.str() == key) {
      return &(*items)[i + 1];
    }
  }
  return nullptr;
}

PythonValue PythonValue::make_conditional(bool should_mark, int depth) const {
  if (!should_mark) {
    return *this;
  }
  if (!items) {
    return kind == Kind::none || (kind == Kind::string && text.empty())
               ? Value()
               : Value{kind, text.make_conditional(), nullptr, function};
  }
  Values copies;
  // The depth is limited, because a list may contain itself.
  if (depth < 2) {
    for (const Value& item : *items) {
      copies.push_back(item.make_conditional(/*should_mark=*/true, depth + 1));
    }
  }
  return make(std::move(copies), kind);
}

PythonValue merge_conditional_assignment(const PythonValue& before, const PythonValue& assigned) {
  if (before.kind == ValueKind::list && assigned.kind == ValueKind::list) {
    Values merged;
    const auto is_in_list = [](const Value& item, const Value& list) {
      return std::ranges::any_of(*list.items, [&](const Value& element) {
        return element.text.get_origin().position == item.text.get_origin().position &&
               element.text.str() == item.text.str();
      });
    };
    for (const Value& item : *before.items) {
      merged.push_back(item.make_conditional(!is_in_list(item, assigned)));
    }
    for (const Value& item : *assigned.items) {
      if (!is_in_list(item, before)) {
        merged.push_back(item.make_conditional());
      }
    }
    return Value::make(std::move(merged));
  }
  if (before.kind == assigned.kind && !before.items && before.text.str() == assigned.text.str()) {
    return before;
  }
  // Only one alternative is kept. Of the imported names, only CUDAExtension affects the commands, so it takes
  // precedence over an alternative such as CppExtension.
  const bool prefers_assigned =
      assigned.kind > ValueKind::none || assigned.text.str().ends_with(k_cuda_extension_function);
  return (prefers_assigned ? assigned : before).make_conditional();
}

PythonValue apply_python_operator(const std::string& name, const PythonValue& left, const PythonValue& right) {
  const bool has_string = left.kind == ValueKind::string || right.kind == ValueKind::string;
  if (name == "+" && (left.items || right.items)) {
    return Value::make(concatenate_values(left.get_elements(), right.get_elements()));
  }
  if ((name == "+" || name == "/") && has_string) {
    return Value::make(left.to_string() + (name == "/" ? "/" : "") + right.to_string());
  }
  if (const auto left_number = parse_number(left.text.str()), right_number = parse_number(right.text.str());
      left_number && right_number && !has_string && (name == "+" || name == "*")) {
    return {ValueKind::number,
            TrackedString(std::to_string(name == "+" ? *left_number + *right_number : *left_number * *right_number),
                          left.text.get_origin())};
  }
  if (name == "%" && left.kind == ValueKind::string) {
    return format_python_string(left.text, '%', right.items ? *right.items : Values{right});
  }
  if (name.ends_with("in")) {
    return Value::make(name == "in" ? contains_python_item(right, left)
                                    : negate_tristate(contains_python_item(right, left)));
  }
  std::string relation = name;
  if (name == "is") {
    relation = "==";
  } else if (name == "is not") {
    relation = "!=";
  }
  if (right.kind == ValueKind::none && left.kind != ValueKind::unknown && !left.text.is_conditional()) {
    return Value::make(make_tristate((left.kind == ValueKind::none) == (relation == "==")));
  }
  return Value::make(is_one_of(relation, {"==", "!=", "<", "<=", ">", ">="})
                         ? compare_python_values(relation, left, right)
                         : Tristate::unknown);
}

std::optional<PythonValue> call_python_builtin(const PythonCall& call, bool is_conditional) {
  if (call.self.kind == ValueKind::string) {
    return call_string_method(call);
  }
  if (call.self.items) {
    return call_container_method(call, is_conditional);
  }
  const std::string& name = call.name;
  const Value first_argument = call.get_argument(0);
  if (name == "join" && call.self.text.str().ends_with("path")) {
    TrackedString path;
    for (const Value& part : call.arguments) {
      path = path.empty() || part.to_string()[0] == '/' ? part.to_string() : path + "/" + part.to_string();
    }
    return Value::make(path);
  }
  if (name == "dirname") {
    return Value::make(first_argument.to_string().has_unknown()
                           ? first_argument.to_string()
                           : TrackedString(get_parent_directory(first_argument.text.str()), call.origin));
  }
  if (is_one_of(name, {"str", "Path", "abspath", "realpath"})) {
    return Value::make(first_argument.to_string());
  }
  if (is_one_of(name, {"int", "float", "Version", "parse", "LooseVersion"}) &&
      Version::parse_prefix(first_argument.to_string().str())) {
    return Value{name == "int" ? ValueKind::number : ValueKind::version, first_argument.text};
  }
  if (name == "max" && first_argument.items && !first_argument.items->empty() &&
      std::ranges::all_of(
          *first_argument.items,
          [](const Value& item) { return item.to_string().is_certain() && parse_number(item.text.str()); }) &&
      (call.keywords.contains("key") || first_argument.items->front().kind == ValueKind::number)) {
    return std::ranges::max(*first_argument.items, {}, [](const Value& item) { return parse_number(item.text.str()); });
  }
  if (name == "bool") {
    return Value::make(first_argument.is_truthy());
  }
  if (is_one_of(name, {"list", "tuple", "sorted", "set"})) {
    return Value::make(call.arguments.empty() ? Values() : first_argument.get_elements());
  }
  if (name != "dict") {
    return std::nullopt;
  }
  Values entries;
  for (const auto& [key, value] : call.keywords) {
    append_all(entries, {Value::make(TrackedString(key)), value});
  }
  return Value::make(std::move(entries), ValueKind::dictionary);
}

} // namespace cuvet::project
