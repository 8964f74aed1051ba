#include "mirror/checkpoints.h"

#include <limits>
#include <ranges>

#include "base/text.h"

namespace mq::mirror {
namespace {

constexpr std::string_view version_prefix = "v1";

// A checkpoint is "v1:ID:NUMBER:NUMBER...".
struct CheckpointFields {
  Uuid id;
  std::vector<std::int64_t> numbers;

  [[nodiscard]] std::string to_string() const {
    std::string text = fmt::format("{}:{}", version_prefix, id.to_string());
    for (const std::int64_t number : numbers) text += fmt::format(":{}", number);
    return text;
  }

  [[nodiscard]] static std::optional<CheckpointFields> parse(std::string_view text) {
    const std::vector<std::string_view> tokens = split_text(text, ':');
    const auto id = tokens.size() > 2 && tokens[0] == version_prefix ? Uuid::parse(tokens[1]) : std::nullopt;
    if (!id) return std::nullopt;
    CheckpointFields fields{*id};
    for (const std::string_view token : tokens | std::views::drop(2)) {
      const auto number = parse_integer<std::int64_t>(token);
      if (!number || *number < -1) return std::nullopt;
      fields.numbers.push_back(*number);
    }
    return fields;
  }
};

std::optional<LeaderEpoch> to_epoch(std::int64_t number) {
  if (number > std::numeric_limits<std::int32_t>::max()) return std::nullopt;
  return LeaderEpoch(static_cast<std::int32_t>(number));
}

}  // namespace

std::string TopicCheckpoint::to_string() const {
  CheckpointFields fields{source_id, {end_offset_sum, undecided_distance}};
  for (const LeaderEpoch epoch : epochs | std::views::take(max_epoch_count)) fields.numbers.push_back(epoch.value);
  return fields.to_string();
}

std::optional<TopicCheckpoint> TopicCheckpoint::parse(std::string_view text) {
  const auto fields = CheckpointFields::parse(text);
  if (!fields || fields->numbers.size() < 2 || fields->numbers.size() > max_epoch_count + 2) return std::nullopt;
  TopicCheckpoint checkpoint{fields->id, fields->numbers[0], {}, fields->numbers[1]};
  for (const std::int64_t number : fields->numbers | std::views::drop(2)) {
    const auto epoch = to_epoch(number);
    if (!epoch) return std::nullopt;
    checkpoint.epochs.push_back(*epoch);
  }
  return checkpoint;
}

// Each boundary is stored as its distance from the previous one.
std::string PartitionCheckpoint::to_string() const {
  CheckpointFields fields{source_id,
                          {producer.value, epoch.value, undecided.source.value, undecided.destination.value}};
  for (Boundary previous{Offset(0), Offset(0)}; const Boundary& boundary : boundaries) {
    fields.numbers.push_back(boundary.source - previous.source);
    fields.numbers.push_back(boundary.destination - previous.destination);
    previous = boundary;
  }
  return fields.to_string();
}

std::optional<PartitionCheckpoint> PartitionCheckpoint::parse(std::string_view text) {
  const auto fields = CheckpointFields::parse(text);
  if (!fields || fields->numbers.size() < 6 || fields->numbers.size() % 2 != 0) return std::nullopt;
  const std::vector<std::int64_t>& numbers = fields->numbers;
  const auto epoch = to_epoch(numbers[1]);
  if (!epoch) return std::nullopt;
  PartitionCheckpoint checkpoint{
      fields->id, ProducerId(numbers[0]), *epoch, {}, {Offset(numbers[2]), Offset(numbers[3])}};
  Boundary boundary{Offset(0), Offset(0)};
  for (std::size_t index = 4; index < numbers.size(); index += 2) {
    if (numbers[index] < 0 || numbers[index + 1] < 0 ||
        __builtin_add_overflow(boundary.source.value, numbers[index], &boundary.source.value) ||
        __builtin_add_overflow(boundary.destination.value, numbers[index + 1], &boundary.destination.value))
      return std::nullopt;
    checkpoint.boundaries.push_back(boundary);
  }
  return checkpoint;
}

}  // namespace mq::mirror
