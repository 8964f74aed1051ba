#include "base/uuid.h"

#include <algorithm>

#include "base/base64.h"
#include "base/bytes.h"

namespace mq {

std::string Uuid::to_string() const {
  char bytes[16];
  store_big_endian(bytes, high_bits);
  store_big_endian(bytes + 8, low_bits);
  std::string text = to_base64({bytes, sizeof bytes});
  text.resize(text.find('='));
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

std::optional<Uuid> Uuid::parse(std::string_view text) {
  const auto bytes = from_base64(text);
  if (!bytes || bytes->size() != 16) return std::nullopt;
  return Uuid{load_big_endian<std::uint64_t>(bytes->data()), load_big_endian<std::uint64_t>(bytes->data() + 8)};
}

}  // namespace mq
