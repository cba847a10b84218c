#include "cuvet/status.hpp"

#include "cuda/status.hpp"

namespace cuvet {

namespace {

std::string_view get_error_family(Api api) {
  switch (api) {
  case Api::runtime: return "runtime";
  case Api::driver: return "driver";
  case Api::runtime_before_10_1: break;
  }
  return k_legacy_runtime_family;
}

} // namespace

std::string_view error_name(int code, Api api) {
  const ErrorCodeInfo* row = find_error_code(get_error_family(api), code);
  return row != nullptr ? row->name : "";
}

std::string_view error_description(int code, Api api) {
  const auto current_code = to_current_error_code(error_name(code, api));
  return current_code ? get_error_code_description(*current_code) : "";
}

} // namespace cuvet
