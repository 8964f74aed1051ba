#include "broker/monitoring/metrics_filter.h"

#include "base/text.h"

namespace mq::broker {
namespace {

bool is_sample_authorized(std::string_view line, const Authorizer& authorizer) {
  using enum security::Resource;
  // `position` is at the brace or the comma before each NAME="VALUE".
  for (std::size_t position = line.find('{'); position < line.size() && line[position] != '}'; ++position) {
    const std::size_t name_end = line.find('=', position);
    const std::string_view name = line.substr(position + 1, name_end - position - 1);
    std::string value;
    for (position = name_end + 2; line[position] != '"'; ++position) {
      position += line[position] == '\\' ? 1 : 0;
      value += line[position];
    }
    if (name != "topic" && name != "group") continue;
    if (!authorizer.is_authorized(security::Operation::describe, name == "topic" ? topic : group, value)) return false;
  }
  return true;
}

}  // namespace

std::string remove_unauthorized_samples(std::string page, const Authorizer& authorizer) {
  if (authorizer.is_authorized(security::Operation::describe, security::Resource::cluster, security::cluster_resource))
    return page;
  std::string filtered_page;
  for (const std::string_view line : split_text(page, '\n')) {
    if (line.starts_with('#') || is_sample_authorized(line, authorizer)) filtered_page.append(line).push_back('\n');
  }
  return filtered_page;
}

}  // namespace mq::broker
