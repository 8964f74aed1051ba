#pragma once
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Parses the target of a request, and selects a route and a media type for it.
namespace mq::http {

// Returns the percent-decoded segments of `path`, without empty ones, or nothing if an escape is malformed.
[[nodiscard]] std::optional<std::vector<std::string>> parse_path(std::string_view path);

using QueryParameters = std::multimap<std::string, std::string, std::less<>>;
// Returns nothing if an escape is malformed.
[[nodiscard]] std::optional<QueryParameters> parse_query(std::string_view query);

// Matches `segments` against a `pattern` such as "subjects/*/versions", and returns the segments at its asterisks.
[[nodiscard]] std::optional<std::vector<std::string>> match_route(std::string_view pattern,
                                                                  const std::vector<std::string>& segments);

// Returns the entry of `offered_types` that the Accept header `accept` prefers, or nothing if it allows none.
[[nodiscard]] std::optional<std::string_view> select_media_type(std::string_view accept,
                                                                const std::vector<std::string_view>& offered_types);

}  // namespace mq::http
