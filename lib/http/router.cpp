#include "http/router.h"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "base/text.h"

namespace mq::http {
namespace {

std::optional<std::string> decode_percent_escapes(std::string_view text) {
  std::string decoded_text;
  for (std::size_t index = 0; index < text.size(); ++index) {
    auto byte = static_cast<unsigned char>(text[index]);
    if (byte == '%') {
      const std::string_view digits = text.substr(index + 1, 2);
      if (std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr - digits.data() != 2)
        return std::nullopt;
      index += 2;
    }
    decoded_text += static_cast<char>(byte);
  }
  return decoded_text;
}

bool matches_media_range(std::string_view range, std::string_view media_type) {
  if (range.starts_with('*')) return true;
  return range.ends_with("/*") ? media_type.starts_with(range.substr(0, range.size() - 1)) : range == media_type;
}

}  // namespace

std::optional<std::vector<std::string>> parse_path(std::string_view path) {
  std::vector<std::string> segments;
  for (const std::string_view encoded_segment : split_text(path, '/')) {
    auto segment = decode_percent_escapes(encoded_segment);
    if (!segment) return std::nullopt;
    segments.push_back(std::move(*segment));
  }
  return segments;
}

std::optional<QueryParameters> parse_query(std::string_view query) {
  QueryParameters parameters;
  for (const std::string_view encoded_entry : split_text(query, '&')) {
    std::string entry(encoded_entry);
    std::ranges::replace(entry, '+', ' ');
    const std::size_t separator_index = entry.find('=');
    auto name = decode_percent_escapes(entry.substr(0, separator_index));
    auto value = decode_percent_escapes(separator_index == std::string::npos ? "" : entry.substr(separator_index + 1));
    if (!name || !value) return std::nullopt;
    parameters.emplace(std::move(*name), std::move(*value));
  }
  return parameters;
}

std::optional<std::vector<std::string>> match_route(std::string_view pattern,
                                                    const std::vector<std::string>& segments) {
  const std::vector<std::string_view> pattern_segments = split_text(pattern, '/');
  if (pattern_segments.size() != segments.size()) return std::nullopt;
  std::vector<std::string> arguments;
  for (const auto& [expected_segment, segment] : std::views::zip(pattern_segments, segments)) {
    if (expected_segment == "*") {
      arguments.push_back(segment);
    } else if (expected_segment != segment) {
      return std::nullopt;
    }
  }
  return arguments;
}

std::optional<std::string_view> select_media_type(std::string_view accept,
                                                  const std::vector<std::string_view>& offered_types) {
  std::optional<std::string_view> best_type;
  double best_quality = 0;
  const std::string lower_case_accept = to_lower_case(accept);
  for (const std::string_view entry : split_text(lower_case_accept, ',')) {
    const std::vector<std::string_view> parts = split_text(entry, ';');
    double quality = 1;
    for (const std::string_view part : parts)
      if (part.starts_with("q=")) std::from_chars(part.data() + 2, part.data() + part.size(), quality);
    for (const std::string_view media_type : offered_types) {
      if (parts.empty() || quality <= best_quality || !matches_media_range(parts.front(), media_type)) continue;
      best_type = media_type;
      best_quality = quality;
    }
  }
  return best_type;
}

}  // namespace mq::http
