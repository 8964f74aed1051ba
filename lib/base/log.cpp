#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/json.h"

namespace mq::log {
namespace {

constexpr std::string_view line_prefix = "%Y-%m-%dT%H:%M:%S.%eZ %-7l ";

bool is_json_format = false;

spdlog::logger& get_logger() {
  static spdlog::logger instance = [] {
    spdlog::logger new_logger("mq", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    new_logger.set_pattern(fmt::format("{}%v", line_prefix), spdlog::pattern_time_type::utc);
    return new_logger;
  }();
  return instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
  using namespace spdlog::level;
  constexpr level_enum levels[] = {level_enum::debug, level_enum::info, level_enum::warn, err, off};
  return levels[static_cast<int>(level)];
}

}  // namespace

void set_level(Level level) { get_logger().set_level(to_spdlog(level)); }

void set_layout(Format format, std::string_view source) {
  is_json_format = format == Format::json;
  const std::string pattern =
      is_json_format ? fmt::format(R"({{"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","source":{},"message":%v}})",
                                   ReportValue(source).json)
                     : fmt::format("{}{}%v", line_prefix, source.empty() ? "" : fmt::format("[{}] ", source));
  get_logger().set_pattern(pattern, spdlog::pattern_time_type::utc);
}

void write(Level level, fmt::string_view format, fmt::format_args args) {
  if (!get_logger().should_log(to_spdlog(level))) return;
  const std::string message = fmt::vformat(format, args);
  get_logger().log(to_spdlog(level), is_json_format ? ReportValue(escape_unprintable(message)).json : message);
}

}  // namespace mq::log
