#include "cuda/driver_version.hpp"

#include "cuda/driver.hpp"
#include "cuda/toolkit.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

// The last five digits of the Windows file version are NVIDIA's version. Its third component is 10 to 19.
std::optional<Version> convert_windows_driver_version(std::string_view text) {
  const auto components = split_string(text, ".");
  if (components.size() != 4 || components[2].size() != 2 || components[2][0] != '1' || components[3].size() > 4) {
    return std::nullopt;
  }
  const std::string digits = format("{}{:0>4}", components[2][1], components[3]);
  return Version::parse(format("{}.{}", digits.substr(0, 3), digits.substr(3)));
}

} // namespace

int get_newest_plausible_cuda_major() {
  constexpr int k_future_major_count = 5;
  return Driver::make_for_version(get_newest_known_driver()).cuda_version.get_major() + k_future_major_count;
}

Version normalize_driver_version(Version version) {
  constexpr int k_max_driver_major = 999;
  const std::string text = version.str();
  version = convert_windows_driver_version(text).value_or(version);
  if (version.get_major() > k_max_driver_major) {
    const std::string digits = std::to_string(version.get_major());
    throw Error("driver {0} is ambiguous: it could be 'driver {1}.{2}', or the end of a Windows version. Write it like "
                "'driver {1}' or 'driver 31.0.15.5186'",
                text, digits.substr(0, 3), digits.substr(3));
  }
  if (version.get_major() >= k_min_driver_major) {
    return version;
  }
  if (version.get_major() <= get_newest_plausible_cuda_major() && split_string(text, ".").size() < 4) {
    throw Error("{0} is not a driver version. Did you mean 'cuda {0}'?", text);
  }
  throw Error("{} is not an NVIDIA driver version. Write it like 'driver 551.86' or 'driver 31.0.15.5186'", text);
}

Version normalize_cuda_version(Version version) {
  const int major = version.get_major();
  if (major <= get_newest_plausible_cuda_major()) {
    return to_major_minor(version);
  }
  if (!version.has_minor() && major / 10 <= get_newest_plausible_cuda_major()) {
    throw Error("{} is not a CUDA version. Did you mean 'cuda {}.{}'?", major, major / 10, major % 10);
  }
  throw Error("{0} is not a CUDA version. Did you mean 'driver {0}'?", version.str());
}

} // namespace cuvet
