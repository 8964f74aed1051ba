#include "format/printer.h"

#include <algorithm>
#include <charconv>

#include "base/base64.h"
#include "base/json.h"
#include "base/text.h"

namespace mq::format {
namespace {

void print_number(std::int64_t number, Buffer& output) {
  constexpr std::size_t max_digits = 20;
  char* const cursor = output.prepare_write(max_digits);
  output.commit_write(std::to_chars(cursor, cursor + max_digits, number).ptr - cursor);
}

// `label` must end in `":`. If `bytes` is not UTF-8, "_base64" is inserted before that suffix.
[[gnu::always_inline]] inline void print_json_bytes(std::string_view label, record::NullableBytes bytes,
                                                    Buffer& output) {
  output.append(label);
  if (!bytes) return output.append("null");
  if (append_json_string(output, *bytes)) return;
  output.resize(output.size() - 2);
  output.append(R"(_base64":")");
  output.append(to_base64(*bytes));
  output.append("\"");
}

// `label` must end in `":`. An encoded null is printed under the suffix "_json", since a plain null is a tombstone.
void print_embedded_json(std::string_view label, std::string_view json, Buffer& output) {
  const bool is_null = json == "null";
  output.append(label.substr(0, label.size() - (is_null ? 2 : 0)));
  output.append(is_null ? R"(_json":"null")" : json);
}

std::int64_t get_length(record::NullableBytes bytes) { return bytes ? static_cast<std::int64_t>(bytes->size()) : -1; }

}  // namespace

Result<Printer> Printer::make(const Format& format, Target target) {
  Printer printer;
  printer.target_ = target;
  if (const auto& formatter = format.formatter) {
    printer.formatter_ = formatter;
    printer.plain_null_text_ = formatter->null_literal;
    printer.is_plain_lines_ = target == Target::pipe && formatter->prints_value && formatter->get_column_count() == 1 &&
                              formatter->line_separator == "\n" && !formatter->has_deserializer();
    return printer;
  }
  printer.null_marker_ = format.null_marker;
  switch (format.kind) {
    case Format::Kind::lines:
      printer.is_plain_lines_ =
          target == Target::pipe && !format.delimiter && !format.key_separator && !format.null_marker;
      if (format.key_separator) printer.steps_.push_back({"", 'k'});
      printer.steps_.push_back({format.key_separator.value_or(""), 's'});
      printer.steps_.push_back({format.delimiter.value_or("\n")});
      break;
    case Format::Kind::json:
      printer.is_json_ = true;
      break;
    case Format::Kind::raw:
      printer.steps_ = {{"", 's'}};
      break;
    case Format::Kind::length:
      if (target == Target::terminal) {
        return make_error(ErrorCode::bad_input, "the format length is binary: send it to a file or a pipe");
      }
      printer.steps_ = {{"", 'R'}, {"", 's'}};
      break;
    case Format::Kind::csv:
      return make_error(ErrorCode::bad_input, "the format csv is only for input: use json or a template");
    case Format::Kind::pattern:
      MQ_TRY(printer.compile_pattern(format.pattern));
  }
  const auto is_nullable = [](const Step& step) { return std::string_view("ksh").contains(step.directive); };
  if (format.null_marker &&
      (format.kind == Format::Kind::length || std::ranges::none_of(printer.steps_, is_nullable))) {
    return make_error(ErrorCode::bad_input,
                      "--null-marker requires the format lines or raw, or a template with %k, %s or %h");
  }
  printer.set_source({});
  return printer;
}

Result<> Printer::compile_pattern(std::string_view pattern) {
  steps_.emplace_back();
  for (std::size_t index = 0; index < pattern.size(); ++index) {
    const bool is_directive = pattern[index] == '%';
    if (is_directive) ++index;
    if (!is_directive || pattern.substr(index, 1) == "%") {
      steps_.back().text += pattern[index];
    } else if (index < pattern.size() && std::string_view("tpoTkKsSRh").contains(pattern[index])) {
      steps_.back().directive = pattern[index];
      steps_.emplace_back();
    } else {
      return make_error(ErrorCode::bad_input, "the template has {}: use %t %p %o %T %k %K %s %S %R %h or %%",
                        quote(pattern.substr(index - 1, 2)));
    }
  }
  return {};
}

void Printer::set_source(const TopicPartition& source) {
  if (source == source_ && !json_prefix_.empty()) return;
  source_ = source;
  json_prefix_ =
      fmt::format(R"({{"topic":{},"partition":{},"offset":)", ReportValue(source.topic).json, source.partition);
}

void Printer::print_formatted(const record::Record& record, Buffer& output) const {
  if (is_json_) return print_json(record, output);
  if (formatter_)
    return formatter_->print_record(record, {source_.partition, timestamp_type_, target_ == Target::terminal}, output);
  for (const auto& [text, directive] : steps_) {
    output.append(text);
    print_field(directive, record, output);
  }
}

void Printer::print_json(const record::Record& record, Buffer& output) const {
  output.append(json_prefix_);
  print_number(record.offset.value, output);
  output.append(R"(,"timestamp":)");
  print_number(record.timestamp, output);
  json_parts_.has_key ? print_embedded_json(R"(,"key":)", *record.key, output)
                      : print_json_bytes(R"(,"key":)", record.key, output);
  json_parts_.has_value ? print_embedded_json(R"(,"value":)", *record.value, output)
                        : print_json_bytes(R"(,"value":)", record.value, output);
  if (!json_parts_.key_message_name.empty())
    print_json_bytes(R"(,"key_message":)", json_parts_.key_message_name, output);
  if (!json_parts_.value_message_name.empty())
    print_json_bytes(R"(,"value_message":)", json_parts_.value_message_name, output);
  output.append(R"(,"headers":[)");
  bool is_first = true;
  for (const record::Header& header : record.headers) {
    print_json_bytes(std::exchange(is_first, false) ? R"({"key":)" : R"(,{"key":)", header.name, output);
    print_json_bytes(R"(,"value":)", header.value, output);
    output.append("}");
  }
  output.append("]}");
  output.append("\n");
}

void Printer::print_bytes(record::NullableBytes bytes, Buffer& output) const {
  if (bytes) return target_ == Target::terminal ? append_printable(output, *bytes) : output.append(*bytes);
  if (null_marker_) output.append(*null_marker_);
}

void Printer::print_field(char directive, const record::Record& record, Buffer& output) const {
  switch (directive) {
    case 't':
      return print_bytes(source_.topic, output);
    case 'p':
      return print_number(source_.partition, output);
    case 'o':
      return print_number(record.offset.value, output);
    case 'T':
      return print_number(record.timestamp, output);
    case 'k':
      return print_bytes(record.key, output);
    case 'K':
      return print_number(get_length(record.key), output);
    case 's':
      return print_bytes(record.value, output);
    case 'S':
      return print_number(get_length(record.value), output);
    case 'R':
      return output.append_big_endian(static_cast<std::int32_t>(get_length(record.value)));
    case 'h':
      for (bool is_first = true; const record::Header& header : record.headers) {
        if (!std::exchange(is_first, false)) output.append(",");
        print_bytes(header.name, output);
        output.append("=");
        print_bytes(null_marker_ ? header.value : header.value.value_or("NULL"), output);
      }
      return;
    default:
      return;
  }
}

}  // namespace mq::format
