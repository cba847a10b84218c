#include "facts/buildfile/lexical.hpp"
#include "facts/buildfile/python/python_interpreter.hpp"
#include "facts/buildfile/shell/shell.hpp"
#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <span>

namespace cuvet::project {

PythonValue SetupPyInterpreter::lookup_name(const TrackedString& name) const {
  for (const SymbolTable* names : {&m_frames.back().names, &m_frames.front().names, &m_predefined_names}) {
    if (const auto entry = names->find(name.str()); entry != names->end()) {
      return entry->second;
    }
  }
  return {PythonValue::Kind::unknown, name};
}

bool SetupPyInterpreter::is_environment(const PythonValue& value) {
  return value.kind == PythonValue::Kind::unknown && value.text.str().ends_with("environ");
}

PythonValue SetupPyInterpreter::get_environment_variable(const PythonValue& name, const PythonValue& default_value) {
  const TrackedString* value = m_context.find_environment_variable(name.to_string().str(), m_exported_variables);
  if (value != nullptr) {
    return PythonValue::make(*value);
  }
  return name.to_string().is_certain() ? default_value : PythonValue();
}

PythonValue SetupPyInterpreter::call_function(const PythonNode& function, const PythonCall& call) {
  if (std::ranges::find(m_frames, &function, &Frame::function) != m_frames.end()) {
    return {};
  }
  Frame frame{.function = &function};
  for (size_t i = 1; i < function.children.size(); ++i) {
    const PythonNode& parameter = function.children[i];
    const std::string& name = parameter.text.str();
    if (call.keywords.contains(name)) {
      frame.names[name] = call.keywords.at(name);
    } else if (i <= call.arguments.size()) {
      frame.names[name] = call.arguments[i - 1];
    } else if (parameter.kind == Kind::keyword) {
      frame.names[name] = evaluate_expression(parameter.children[0]);
    } else {
      frame.names[name] = {PythonValue::Kind::unknown, parameter.text};
    }
  }
  m_frames.push_back(std::move(frame));
  run_statement(function.children[0]);
  PythonValue result = m_frames.back().return_value.value_or(m_predefined_names["None"]);
  m_frames.pop_back();
  return result;
}

std::optional<PythonValue> SetupPyInterpreter::simulate_system_query(const PythonCall& call) {
  if (call.name == "getenv" || (is_environment(call.self) && (call.name == "get" || call.name == "setdefault"))) {
    PythonValue value = get_environment_variable(
        call.get_argument(0), call.keywords.contains("default") ? call.keywords.at("default") : call.get_argument(1));
    if (call.name == "setdefault") {
      m_exported_variables.try_emplace(call.get_argument(0).text.str(),
                                       value.to_string().make_conditional(m_is_conditional));
    }
    return value;
  }
  const TrackedString path = call.get_argument(0).to_string();
  if (is_one_of(call.name, {"exists", "isdir", "isfile"}) && !call.arguments.empty()) {
    return PythonValue::make(
        make_tristate(m_context.files.exists(resolve_path_from(m_directory, path.str())), path.is_certain()));
  }
  if (call.name == "system" && call.self.text.str() == "platform") {
    return PythonValue::make(TrackedString("Linux"));
  }
  if (call.name == "check_output" && call.get_argument(0).items && call.get_argument(0).items->size() == 2) {
    const auto command = call.get_argument(0).get_elements();
    return PythonValue::make(
        simulate_shell_output(m_context, "'" + command[0].to_string() + "' " + command[1].to_string(), m_directory));
  }
  const bool is_gpu_available =
      call.name == "is_available" && call.self.text.str() == "torch.cuda" && m_context.options.has_gpu;
  return is_gpu_available ? std::optional(m_predefined_names["True"]) : std::nullopt;
}

PythonValue SetupPyInterpreter::evaluate_call(const PythonNode& node) {
  const PythonNode& callee = node.children[0];
  PythonCall call{callee.text.str(), callee.text.get_origin()};
  call.self = callee.kind == Kind::attribute ? evaluate_expression(callee.children[0]) : PythonValue();
  for (const PythonNode& argument : std::span(node.children).subspan(1)) {
    if (argument.kind == Kind::keyword) {
      call.keywords[argument.text.str()] = evaluate_expression(argument.children[0]);
    } else if (argument.kind == Kind::operation && argument.text.str() == "**") {
      const PythonValue unpacked = evaluate_expression(argument.children[0]);
      if (unpacked.kind != PythonValue::Kind::dictionary) {
        continue;
      }
      for (const PythonValue& key : unpacked.get_elements()) {
        const PythonValue* value = unpacked.find_entry(key.text.str());
        call.keywords[key.text.str()] = value != nullptr ? *value : PythonValue();
      }
    } else {
      call.arguments.push_back(evaluate_expression(argument));
    }
  }
  const PythonValue callee_value = callee.kind == Kind::name ? lookup_name(callee.text) : PythonValue();
  if (callee_value.function != nullptr) {
    return call_function(*callee_value.function, call);
  }
  // Resolves an alias, as after `extension = CUDAExtension`.
  if (callee_value.is_import()) {
    call.name = split_string(callee_value.text.str(), ".").back();
  }
  auto result = simulate_system_query(call);
  if (!result) {
    result = call_python_builtin(call, m_is_conditional);
  }
  if (!result) {
    add_python_commands(m_context, call,
                        {.build_system = BuildSystem::python,
                         .origin = call.origin,
                         .directory = m_directory,
                         .is_optional = m_is_conditional || callee_value.text.is_conditional()},
                        m_exported_variables);
  }
  return result.value_or(PythonValue{PythonValue::Kind::unknown, TrackedString::make_unknown(call.origin)});
}

PythonValue SetupPyInterpreter::evaluate_operation(const PythonNode& node) {
  const std::string& name = node.text.str();
  if (name == "if") {
    const Tristate condition = evaluate_expression(node.children[1]).is_truthy();
    if (condition != Tristate::unknown) {
      return evaluate_expression(node.children[condition == Tristate::yes ? 0 : 2]);
    }
    const PythonValue true_value = evaluate_expression(node.children[0]);
    return merge_conditional_assignment(evaluate_expression(node.children[2]), true_value);
  }
  PythonValue left = evaluate_expression(node.children[0]);
  if (node.children.size() == 1) {
    if (name == "not") {
      return PythonValue::make(negate_tristate(left.is_truthy()));
    }
    return name == "-" && left.text.str() == "1" ? PythonValue{left.kind, "-1"} : PythonValue();
  }
  if (name == "and" || name == "or") {
    const Tristate short_circuit_value = make_tristate(name == "or");
    if (left.is_truthy() == short_circuit_value) {
      return left;
    }
    const PythonValue right = evaluate_expression(node.children[1]);
    return left.is_truthy() != Tristate::unknown ||
                   (right.kind == PythonValue::Kind::boolean && right.is_truthy() == short_circuit_value)
               ? right
               : right.make_conditional();
  }
  const PythonValue right = evaluate_expression(node.children[1]);
  if (name.ends_with("in") && is_environment(right)) {
    return apply_python_operator(name == "in" ? "is not" : "is",
                                 get_environment_variable(left, m_predefined_names["None"]),
                                 m_predefined_names["None"]);
  }
  return apply_python_operator(name, left, right);
}

PythonValue SetupPyInterpreter::evaluate_subscript(const PythonNode& node) {
  const PythonValue object = evaluate_expression(node.children[0]);
  const PythonValue key = evaluate_expression(node.children.back());
  PythonValue unknown{PythonValue::Kind::unknown, TrackedString::make_unknown(node.text.get_origin())};
  if (is_environment(object)) {
    return get_environment_variable(key, unknown);
  }
  if (const PythonValue* entry = object.find_entry(key.to_string().str())) {
    return *entry;
  }
  size_t size = 0;
  if (object.kind == PythonValue::Kind::list) {
    size = object.items->size();
  } else if (object.kind == PythonValue::Kind::string && object.text.is_certain()) {
    size = object.text.size();
  }
  const size_t index = key.to_string().str() == "-1" ? size - 1 : parse_number(key.to_string().str()).value_or(size);
  if (index >= size) {
    return unknown;
  }
  return object.items ? (*object.items)[index] : PythonValue::make(object.text.slice(index, 1));
}

void SetupPyInterpreter::for_each_element(const PythonNode& variable, const PythonNode& list,
                                          const std::function<bool()>& body) {
  for (const PythonValue& item : evaluate_expression(list).get_elements()) {
    const bool is_conditional = item.kind == PythonValue::Kind::unknown || item.text.is_conditional();
    assign(variable, item, /*is_conditional=*/false);
    const ScopedValue conditional_scope(m_is_conditional, m_is_conditional || is_conditional);
    const ScopedValue frame_conditional_scope(m_frames.back().is_conditional,
                                              m_frames.back().is_conditional || is_conditional);
    if (!body()) {
      return;
    }
  }
}

PythonValue SetupPyInterpreter::evaluate_collection(const PythonNode& node) {
  std::vector<PythonValue> items;
  if (node.kind == Kind::comprehension) {
    for_each_element(node.children[1], node.children[2], [&] {
      const Tristate filter_result =
          node.children.size() > 3 ? evaluate_expression(node.children[3]).is_truthy() : Tristate::yes;
      if (filter_result != Tristate::no) {
        items.push_back(evaluate_expression(node.children[0]).make_conditional(filter_result == Tristate::unknown));
      }
      return true;
    });
    return PythonValue::make(std::move(items));
  }
  for (const PythonNode& part : node.children) {
    const bool is_unpacked = part.kind == Kind::operation && part.children.size() == 1 && part.text[0] == '*';
    const PythonValue value = evaluate_expression(is_unpacked ? part.children[0] : part);
    if (!is_unpacked) {
      items.push_back(value);
    } else if (value.items) {
      append_all(items, *value.items);
    } else if (node.kind == Kind::list) {
      append_all(items, value.get_elements());
    }
  }
  return PythonValue::make(std::move(items),
                           node.kind == Kind::list ? PythonValue::Kind::list : PythonValue::Kind::dictionary);
}

PythonValue SetupPyInterpreter::evaluate_expression(const PythonNode& node) {
  const auto nesting_guard = m_context.enter_nested_scope(node.text.get_origin());
  PythonValue value = evaluate_node(node);
  m_context.consume_step_budget(node.text.get_origin(),
                                value.text.size() + (value.items ? value.items->size() * 128 : 0));
  if (value.items) {
    m_allocated_lists.insert(value.items);
  }
  return value;
}

PythonValue SetupPyInterpreter::evaluate_node(const PythonNode& node) {
  switch (node.kind) {
  case Kind::name: return lookup_name(node.text);
  case Kind::number: return {PythonValue::Kind::number, node.text};
  case Kind::string: return PythonValue::make(node.text);
  case Kind::concatenation: {
    TrackedString text;
    for (const PythonNode& part : node.children) {
      text += evaluate_expression(part).to_string();
    }
    return PythonValue::make(std::move(text));
  }
  case Kind::list:
  case Kind::dictionary:
  case Kind::comprehension: return evaluate_collection(node);
  case Kind::attribute: {
    const PythonValue object = evaluate_expression(node.children[0]);
    if (node.text.str() == "CUDA_HOME") {
      return lookup_name(node.text);
    }
    const TrackedString object_name =
        object.kind == PythonValue::Kind::unknown ? object.text : TrackedString::make_unknown(node.text.get_origin());
    return lookup_name(object_name + "." + node.text);
  }
  case Kind::call: return evaluate_call(node);
  case Kind::subscript: return evaluate_subscript(node);
  case Kind::operation: return evaluate_operation(node);
  default: return {PythonValue::Kind::unknown, TrackedString::make_unknown(node.text.get_origin())};
  }
}

} // namespace cuvet::project
