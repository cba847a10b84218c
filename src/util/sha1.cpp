#include "util/sha1.hpp"

#include <sha1.h>

#include <array>
#include <cstdint>

namespace cuvet {

std::string compute_sha1(std::initializer_list<std::string_view> parts) {
  SHA1_CTX context;
  SHA1Init(&context);
  for (const std::string_view part : parts) {
    SHA1Update(&context, reinterpret_cast<const uint8_t*>(part.data()), part.size());
  }
  std::array<char, SHA1_DIGEST_STRING_LENGTH> digest{};
  return SHA1End(&context, digest.data());
}

} // namespace cuvet
