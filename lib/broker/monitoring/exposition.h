#pragma once
#include <initializer_list>
#include <optional>
#include <string>

#include "base/histogram.h"

namespace mq::broker {

// Prometheus's text format. All the samples of a metric have to follow its declaration.
class Exposition {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  // The type is counter if `name` ends in _total, histogram if it ends in _seconds, and otherwise gauge.
  Exposition& declare_metric(std::string_view name, std::string_view help);
  // Adds a gauge with one sample in seconds, or with no sample if `value` is null.
  void add_duration_gauge(std::string_view name, std::string_view help, std::optional<Duration> value);
  void add_sample(std::int64_t value, Labels labels = {});
  void add_sample(const Histogram& histogram, Labels labels = {});

  [[nodiscard]] std::string take_text() && { return std::move(text_); }

 private:
  void add_header(std::string_view name, std::string_view help, std::string_view type);
  void add_line(std::string_view suffix, Labels labels, std::string_view bucket_bound, std::string_view value);

  std::string name_;
  std::string text_;
};

}  // namespace mq::broker
