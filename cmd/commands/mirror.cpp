#include <arpa/inet.h>

#include <algorithm>
#include <filesystem>

#include "base/diagnostics.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/commands.h"
#include "common/client_flags.h"
#include "mirror/mirror_job.h"
#include "tools/client_properties.h"
#include "tools/profiles.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

constexpr std::string_view mirror_description = R"(
Copies topics with their partitions, configs, committed records and group offsets, and the schemas in _schemas. SOURCE
and DESTINATION are each a cluster of mq or Apache Kafka, as HOST:PORT[,...] or profile:NAME, or the path of a data
directory. SOURCE may also be Kafka's log directories, or those of several brokers, separated by commas. It is never
changed. A directory as DESTINATION must be missing, empty, or a data directory of one mq broker.

In mq and in a directory, each record keeps its offset. In Kafka, records are renumbered, and group offsets are
translated so that no consumer skips a record. Until the copy is complete, mq rejects producers to its topics.

The same command resumes a copy that was killed, and adds the new records to one that is complete. It fails if a topic
in DESTINATION has records of its own, or if SOURCE was truncated or its topic created again. A corrupt SOURCE gives
exit status 4.

With --follow it keeps copying, and shows the lag. On SIGINT or SIGTERM it copies what remains, and exits with status 0.
If DESTINATION is a cluster, it first waits for the transactions that are open in SOURCE.
)";

// An existing directory takes precedence, so that a name such as backup-23:30 stays a path.
bool is_cluster_name(const std::string& text) {
  std::error_code ignored_error;
  if (text.contains('/') || std::filesystem::is_directory(text, ignored_error)) return false;
  return text.starts_with("profile:") || std::ranges::any_of(split_text(text, ','), [](std::string_view address) {
           return address.contains(':') && parse_integer<std::int64_t>(address.substr(address.rfind(':') + 1));
         });
}

// A mistyped address or a swapped list of sources must not become the name of a new directory.
Result<> check_new_directory_name(const std::string& text) {
  std::error_code ignored_error;
  if (std::filesystem::is_directory(text, ignored_error)) return {};
  if (text.contains("://"))
    return make_error(ErrorCode::bad_input, "DESTINATION {} is a URL; give a cluster as HOST:PORT", quote(text));
  in_addr ipv4_address{};
  const bool is_host = text == "localhost" || inet_pton(AF_INET, text.c_str(), &ipv4_address) == 1;
  const std::int64_t number = parse_integer<std::int64_t>(text).value_or(0);
  const bool is_port = number >= 1024 && number <= 65535;
  if (!is_host && !is_port && !text.contains(',') && (!text.contains(':') || text.contains('/'))) return {};
  return make_error(
      ErrorCode::bad_input,
      "DESTINATION {} is neither HOST:PORT[,...] nor one directory; if it is to be a directory, create it",
      quote(text));
}

Result<client::ClusterOptions> parse_cluster(const std::string& text, const std::optional<std::string>& config_path) {
  constexpr std::string_view prefix = "profile:";
  std::optional<std::string> profile_name;
  std::optional<std::string> addresses = text;
  if (text.starts_with(prefix)) {
    profile_name = text.substr(prefix.size());
    addresses.reset();
  } else {
    // The error of resolve_client_config() would name -b, which this command does not have.
    for (const std::string_view address : split_text(text, ',')) MQ_TRY(env::Address::parse(address));
  }
  const tools::Properties properties = MQ_TRY(tools::load_client_properties(config_path, {}));
  tools::ClientConfig config = MQ_TRY(tools::resolve_client_config(addresses, profile_name, properties));
  // Other commands prefer $MQ_BROKERS to a profile's brokers, which here would make both sides the same cluster.
  if (profile_name) {
    config.cluster.bootstrap = MQ_TRY(tools::Profiles::load_profiles()).profiles_by_name[*profile_name].brokers;
    if (config.cluster.bootstrap.empty())
      return make_error(ErrorCode::bad_input, "the profile {} has no brokers", quote(*profile_name));
  }
  MQ_TRY(tools::apply_client_properties(config, tools::ClientConfig::ClientRole::admin));
  return config.cluster;
}

std::vector<env::Path> split_directories(const std::string& text) {
  std::error_code ignored_error;
  if (std::filesystem::is_directory(text, ignored_error)) return {text};
  const std::vector<std::string_view> paths = split_text(text, ',');
  return {paths.begin(), paths.end()};
}

Result<mirror::MirrorJob> parse_mirror_job(const Arguments& arguments) {
  const std::string source = *arguments.get_string("SOURCE");
  const std::string destination = *arguments.get_string("DESTINATION");
  if (split_text(source, ',').empty() || destination.empty())
    return make_error(ErrorCode::bad_input, "SOURCE and DESTINATION cannot be empty");
  mirror::MirrorJob job{.source = split_directories(source),
                        .destination = destination,
                        .is_following = arguments.has_argument("--follow"),
                        .copies_acls = arguments.has_argument("--acls"),
                        .is_dry_run = arguments.has_argument("--dry-run")};
  const auto reject_flags = [&](std::initializer_list<std::string_view> flags, std::string_view operand) -> Result<> {
    for (const std::string_view flag : flags) {
      if (arguments.has_argument(flag))
        return make_error(ErrorCode::bad_input, "{} needs a cluster as {}, not a directory", flag, operand);
    }
    return {};
  };
  if (is_cluster_name(source)) {
    job.source = MQ_TRY(parse_cluster(source, arguments.get_string("--source-config")));
  } else {
    MQ_TRY(reject_flags({"--follow", "--source-config"}, "SOURCE"));
  }
  if (is_cluster_name(destination)) {
    job.destination = MQ_TRY(parse_cluster(destination, arguments.get_string("--destination-config")));
  } else {
    MQ_TRY(reject_flags({"--replication-factor", "--destination-config"}, "DESTINATION"));
    MQ_TRY(check_new_directory_name(destination));
  }
  job.filter.names.insert_range(arguments.get_all("--topic"));
  job.filter.pattern = MQ_TRY(
      arguments.get_parsed("--include", [](const std::string& text) { return mq::Pattern::compile_pattern(text); }));
  if (const auto replica_count =
          MQ_TRY(arguments.get_integer("--replication-factor", 1, std::numeric_limits<std::int16_t>::max())))
    job.replication_factor = static_cast<std::int16_t>(*replica_count);
  return job;
}

Result<int> run_mirror(const Arguments& arguments) {
  const mirror::MirrorJob job = MQ_TRY(parse_mirror_job(arguments));
  const Result<mirror::MirrorReport> report = mirror::run_mirror_job(job);
  if (get_error_code(report) == ErrorCode::corrupt_data) {
    print_diagnostic(report.error().message);
    return corrupt_log;
  }
  if (const int exit_status = MQ_TRY(report).interrupt_exit_status) return exit_status;

  const bool is_for_terminal = tools::is_for_terminal(parse_output_format(arguments));
  std::vector<ReportRow> rows;
  for (const mirror::TopicReport& topic : report->topics) {
    ReportRow& row = rows.emplace_back();
    row.add_field("topic", topic.name).add_field("partitions", topic.partition_count);
    row.add_field(job.is_dry_run ? "offsets" : "records", topic.record_count);
    if (job.is_dry_run) continue;
    row.add_field("bytes", is_for_terminal ? ReportValue(format_size(topic.byte_count)) : topic.byte_count);
  }
  MQ_TRY(print_report(rows, arguments));
  tools::print_confirmation(fmt::format(
      "{} {} and the offsets of {}{} to the {} {}", job.is_dry_run ? "would copy" : "copied",
      format_count(rows.size(), "topic"), format_count(report->group_count, "group"),
      job.copies_acls ? fmt::format(", and {},", format_count(report->acl_count, "ACL")) : "",
      job.has_directory_destination() ? "directory" : "cluster", quote(*arguments.get_string("DESTINATION"))));
  return success;
}

}  // namespace

Command make_mirror_command() {
  return {
      .name = "mirror",
      .summary = "Migrate, back up, restore or import topics, keeping their offsets",
      .description = mirror_description,
      .operands = {{"SOURCE", true, false, CompletionType::directory},
                   {"DESTINATION", true, false, CompletionType::directory}},
      .flags = {{"-t,--topic", "TOPIC", "Copy this topic. The default is all whose names do not start with __.", true},
                {"--include", "REGEX", "Copy the topics whose whole name matches."},
                {"-f,--follow", "", "Keep copying new records, topics and group offsets until a signal arrives."},
                {"--acls", "", "Copy all ACLs too."},
                {"--replication-factor", "N", "Replicas of the topics that it creates. The default is the broker's."},
                {"--source-config", "FILE", "Read client properties for SOURCE.", false, CompletionType::file},
                {"--destination-config", "FILE", "Read client properties for DESTINATION.", false,
                 CompletionType::file},
                {"--dry-run", "", "List what would be copied, and change nothing."},
                json_flag},
      .examples = {{"Back up a cluster, or add to the last backup", "mq mirror 127.0.0.1:9092 backup"},
                   {"See what a restore would copy", "mq mirror --dry-run backup restored"}},
      .run = run_mirror,
  };
}

}  // namespace mq::cmd
