// The grammar is that of src/cli/dsl.c in github.com/NVIDIA/libnvidia-container.

#include "facts/package/driver_constraint.hpp"

#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <array>
#include <compare>

namespace cuvet {
namespace {

// The brands that the driver may report for `gpu`.
std::vector<std::string_view> get_possible_gpu_brands(const GpuModel& gpu) {
  switch (gpu.market) {
  case MarketSegment::datacentre:
    if (gpu.name.starts_with("Tesla")) {
      return {"tesla"};
    }
    return {"tesla", "nvidia"};
  case MarketSegment::consumer:
    if (contains(to_lowercase(gpu.name), "titan")) {
      return {"titan", "titanrtx"};
    }
    return {"geforce"};
  case MarketSegment::workstation: return {"quadro", "quadrortx", "nvidiartx"};
  default: return {"tesla", "nvidia", "geforce", "quadro", "nvidiartx"};
  }
}

bool matches_comparison(std::strong_ordering order, std::string_view comparison) {
  if (comparison == "!=") {
    return std::is_neq(order);
  }
  if (std::is_eq(order)) {
    return contains(comparison, "=");
  }
  return contains(comparison, std::is_lt(order) ? "<" : ">");
}

// `condition` is "PROPERTY OPERATOR VALUE" without spaces, such as "cuda>=12.4".
Tristate evaluate_driver_condition(std::string_view condition, const Driver& driver, const GpuModel& gpu,
                                   std::string_view brand) {
  const size_t operator_start = std::min(condition.find_first_of("<>=!"), condition.size());
  const size_t operator_end = std::min(condition.find_first_not_of("<>=!", operator_start), condition.size());
  const std::string property = to_lowercase(condition.substr(0, operator_start));
  const std::string_view comparison = condition.substr(operator_start, operator_end - operator_start);
  const std::string_view value = condition.substr(operator_end);
  const auto bound = Version::parse(value);
  const Version driver_version = driver.version.value_or(driver.branch);

  std::strong_ordering order = std::strong_ordering::equal;
  if (property == "brand") {
    order = brand <=> std::string_view(to_lowercase(value));
  } else if (property == "cuda" && bound) {
    order = driver.cuda_version <=> *bound;
  } else if (property == "arch" && bound && gpu.arch) {
    order = gpu.arch->number <=> Arch::convert_capability(*bound).number;
  } else if (property == "driver" && bound) {
    // A branch (535) cannot be compared with one of its own releases (535.104).
    if (!driver_version.has_minor() && bound->has_minor() && driver_version.get_major() == bound->get_major()) {
      return Tristate::unknown;
    }
    order = driver_version <=> *bound;
  } else {
    return Tristate::unknown;
  }
  return matches_comparison(order, comparison) ? Tristate::yes : Tristate::no;
}

// Three-valued OR if `dominant_value` is yes, and AND if it is no. `unknown` for an empty list.
Tristate combine_condition_results(const std::vector<Tristate>& results, Tristate dominant_value) {
  if (contains_value(results, dominant_value)) {
    return dominant_value;
  }
  return results.empty() || contains_value(results, Tristate::unknown) ? Tristate::unknown : results[0];
}

Tristate evaluate_driver_expression(std::string_view expression, const Driver& driver, const GpuModel& gpu,
                                    std::string_view brand) {
  std::vector<Tristate> alternative_results;
  for (const std::string_view alternative : split_nonempty(expression)) {
    std::vector<Tristate> condition_results;
    for (const std::string_view condition : split_nonempty(alternative, ",")) {
      condition_results.push_back(evaluate_driver_condition(condition, driver, gpu, brand));
    }
    alternative_results.push_back(combine_condition_results(condition_results, Tristate::no));
  }
  return combine_condition_results(alternative_results, Tristate::yes);
}

} // namespace

Tristate DriverConstraint::evaluate(const Driver& driver, const GpuModel& gpu) const {
  std::vector<Tristate> distinct_results;
  for (const std::string_view brand : get_possible_gpu_brands(gpu)) {
    append_unique(distinct_results, evaluate_driver_expression(expression, driver, gpu, brand));
  }
  return distinct_results.size() == 1 ? distinct_results[0] : Tristate::unknown;
}

std::vector<DriverConstraint> collect_driver_constraints(const Environment& environment) {
  constexpr std::array<std::string_view, 6> k_true_values = {"1", "t", "T", "true", "TRUE", "True"};
  std::vector<DriverConstraint> constraints;
  if (const std::string* disable_value = find_env_variable(environment, "NVIDIA_DISABLE_REQUIRE");
      disable_value != nullptr && contains_value(k_true_values, *disable_value)) {
    return constraints;
  }
  for (const auto& [name, value] : environment) {
    if (name.starts_with("NVIDIA_REQUIRE_") && !name.starts_with("NVIDIA_REQUIRE_JETPACK") &&
        !trim_whitespace(value).empty()) {
      constraints.push_back({name, value});
    }
  }
  // For an image that predates NVIDIA_REQUIRE_CUDA, the toolkit enforces CUDA_VERSION instead.
  const std::string* require_cuda = find_env_variable(environment, "NVIDIA_REQUIRE_CUDA");
  const std::string* cuda_version = find_env_variable(environment, "CUDA_VERSION");
  if (const auto cuda = cuda_version != nullptr ? Version::parse_prefix(*cuda_version) : std::nullopt;
      cuda && (require_cuda == nullptr || require_cuda->empty())) {
    constraints.push_back({"CUDA_VERSION", format("cuda>={}.{}", cuda->get_major(), cuda->get_minor())});
  }
  return constraints;
}

std::optional<Version> find_min_driver_for_constraints(const std::vector<DriverConstraint>& constraints,
                                                       const GpuModel& gpu, Version min_driver) {
  const Arch arch = gpu.arch.value_or(Arch());
  const uint16_t first_branch = std::max(min_driver, find_min_driver_for_gpu(arch).value_or(Version())).get_major();
  for (uint16_t branch_number = first_branch; branch_number <= Driver::make_newest_for_gpu(arch).branch.get_major();
       ++branch_number) {
    const Driver driver = Driver::make_for_version(Version(branch_number));
    if ((branch_number == first_branch || driver.branch == Version(branch_number)) &&
        std::ranges::all_of(constraints, [&](const DriverConstraint& constraint) {
          return constraint.evaluate(driver, gpu) == Tristate::yes;
        })) {
      return Version(branch_number);
    }
  }
  return std::nullopt;
}

} // namespace cuvet
