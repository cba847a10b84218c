#include "analysis/migrate/source/preprocessor_conditions.hpp"
#include "analysis/migrate/source_editor.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet::migration {
namespace {

// A statement such as `sums[i] += sums[i + 16]`, which reads an element that another lane writes.
struct LaneExchange {
  size_t array_index = 0;
  size_t end_index = 0;
  /// Nothing if the offset is not an integer literal.
  std::optional<int64_t> lane_offset;
};

std::optional<LaneExchange> match_lane_exchange(const TokenizedSource& source, size_t array_index) {
  const size_t assignment_index = source.skip_balanced(array_index + 1);
  if (source[array_index + 1] != "[" || !source.is_identifier(array_index) || !source.is_assignment(assignment_index)) {
    return std::nullopt;
  }
  const TokenRange written_subscript = source.get_inner_range(array_index + 1);
  for (size_t index = assignment_index; !source.is_one_of(index, {"", ";", "}"}); ++index) {
    const TokenRange read_subscript = source.get_inner_range(index + 1);
    const size_t operator_index = read_subscript.begin + written_subscript.size();
    if (source[index] == source[array_index] && source[index + 1] == "[" && operator_index + 2 == read_subscript.end &&
        source.is_one_of(operator_index, {"+", "-", "^"}) &&
        source.get_text({read_subscript.begin, operator_index}) == source.get_text(written_subscript)) {
      return LaneExchange{array_index, read_subscript.end, parse_integer_literal(source[operator_index + 1])};
    }
  }
  return std::nullopt;
}

bool has_barrier(const SourceEditor& editor, TokenRange range) {
  return editor.code.can_expand_to(editor.file, range,
                                   {"__syncthreads", "syncthreads", "__syncwarp", "sync", "barrier"});
}

// The body of the innermost loop that contains `exchange` and has its lane offset in the loop header.
std::optional<TokenRange> find_enclosing_loop_body(const TokenizedSource& source, const LaneExchange& exchange,
                                                   const FunctionDefinition& function) {
  for (size_t index = exchange.array_index; index >= function.body.begin; --index) {
    if (source.is_one_of(index, {"for", "while"})) {
      const size_t body_index = source.skip_balanced(index + 1);
      const bool is_block = source[body_index] == "{";
      const bool contains_exchange = is_block ? source.skip_balanced(body_index) > exchange.array_index
                                              : source.find_statement_start(exchange.array_index) <= index;
      if (contains_exchange &&
          source.contains_any(source.get_inner_range(index + 1), {source[exchange.end_index - 1]})) {
        return TokenRange{body_index, is_block ? source.skip_balanced(body_index) : exchange.end_index};
      }
    }
  }
  return std::nullopt;
}

bool depends_on_lockstep(const SourceEditor& editor, const FunctionDefinition& function, const LaneExchange& exchange,
                         const std::optional<LaneExchange>& previous) {
  const TokenizedSource& source = editor.source;
  if (!exchange.lane_offset) {
    const auto loop = find_enclosing_loop_body(source, exchange, function);
    return loop && !has_barrier(editor, *loop) &&
           source.contains_any({function.head_index, exchange.array_index}, {"volatile"});
  }
  const auto is_halving_step = [&](int64_t larger_offset, int64_t smaller_offset) {
    return larger_offset == 2 * smaller_offset && larger_offset <= 32;
  };
  return previous && previous->lane_offset && source[previous->array_index] == source[exchange.array_index] &&
         (is_halving_step(*previous->lane_offset, *exchange.lane_offset) ||
          is_halving_step(*exchange.lane_offset, *previous->lane_offset)) &&
         !has_barrier(editor, {previous->end_index, exchange.array_index});
}

// False for an ordinary local variable, which is private to each thread.
bool can_be_shared_memory(const SourceEditor& editor, const FunctionDefinition& function, size_t array_index) {
  const auto declaration = editor.code.find_declaration(editor.file, array_index);
  return !declaration || declaration->file != &editor.file || !function.body.contains(declaration->name_index) ||
         editor.code.can_expand_to(
             editor.file, {editor.source.find_statement_start(declaration->name_index), declaration->name_index + 2},
             {"__shared__", "volatile", "*", "&", "=", "(", "{"});
}

void check_implicit_warp_synchrony(SourceEditor& editor) {
  const TokenizedSource& source = editor.source;
  if (!editor.is_target_at_least(Version(9)) ||
      (!contains(editor.file.content, "volatile") && !contains(editor.file.content, "__shared__"))) {
    return;
  }
  for (const FunctionDefinition& function : source.get_functions()) {
    std::map<std::string_view, std::optional<LaneExchange>> last_exchange_by_array;
    for (size_t index = function.body.begin; index < function.body.end; ++index) {
      if ((source.get_branch(index).passes & k_current_gpu_passes) == 0) {
        continue;
      }
      const auto exchange = match_lane_exchange(source, index);
      if (!exchange) {
        continue;
      }
      const auto previous = std::exchange(last_exchange_by_array[source[index]], exchange);
      if (depends_on_lockstep(editor, function, *exchange, previous) &&
          editor.code.infer_execution_space(editor.file, function) != ExecutionSpace::host &&
          can_be_shared_memory(editor, function, index)) {
        editor.report(
            index, Severity::warning,
            format("threads exchange values through {} with no barrier, but since Volta a warp may not run in lockstep",
                   source[index]),
            "put __syncwarp() between each read and write, or use __shfl_down_sync");
        break;
      }
    }
  }
}

} // namespace

MigrationRule make_implicit_warp_synchrony_rule() {
  return {RuleId::implicit_warp_synchrony,
          "A reduction or scan exchanges values through shared memory with no barrier, assuming that the threads of a "
          "warp run in lockstep. With the independent thread scheduling of sm_70 and later they may not, and the "
          "results can be silently wrong.",
          check_implicit_warp_synchrony};
}

} // namespace cuvet::migration
