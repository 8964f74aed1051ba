#include "broker/monitoring/exposition.h"

#include <fmt/core.h>

#include "base/json.h"

namespace mq::broker {
namespace {

// Clients choose group ids, and a group id that is not UTF-8 would make the whole page invalid.
std::string format_label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char character : escape_unprintable(value)) {
    if (character == '\\' || character == '"') text += '\\';
    text += character;
  }
  return text + "\",";
}

std::string format_seconds(Duration duration) {
  return fmt::format("{}", std::chrono::duration<double>(duration).count());
}

}  // namespace

void Exposition::add_header(std::string_view name, std::string_view help, std::string_view type) {
  name_ = fmt::format("mq_{}", name);
  text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
}

Exposition& Exposition::declare_metric(std::string_view name, std::string_view help) {
  add_header(name, help, name.ends_with("_total") ? "counter" : name.ends_with("_seconds") ? "histogram" : "gauge");
  return *this;
}

void Exposition::add_duration_gauge(std::string_view name, std::string_view help, std::optional<Duration> value) {
  add_header(name, help, "gauge");
  if (value) add_line("", {}, "", format_seconds(*value));
}

void Exposition::add_sample(std::int64_t value, Labels labels) { add_line("", labels, "", std::to_string(value)); }

void Exposition::add_sample(const Histogram& histogram, Labels labels) {
  std::uint64_t cumulative_count = 0;
  for (std::size_t i = 0; i < histogram.counts.size(); ++i) {
    cumulative_count += histogram.counts[i];
    add_line("_bucket", labels, i < Histogram::bounds.size() ? format_seconds(Histogram::bounds[i]) : "+Inf",
             std::to_string(cumulative_count));
  }
  add_line("_sum", labels, "", format_seconds(Duration(histogram.total)));
  add_line("_count", labels, "", std::to_string(cumulative_count));
}

void Exposition::add_line(std::string_view suffix, Labels labels, std::string_view bucket_bound,
                          std::string_view value) {
  std::string label_text;
  for (const auto& [name, text] : labels) label_text += format_label(name, text);
  if (!bucket_bound.empty()) label_text += format_label("le", bucket_bound);
  if (!label_text.empty()) label_text = '{' + label_text.substr(0, label_text.size() - 1) + '}';
  text_ += fmt::format("{}{}{} {}\n", name_, suffix, label_text, value);
}

}  // namespace mq::broker
