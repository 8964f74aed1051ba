#include <algorithm>
#include <map>

#include "base/parallel.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/commands.h"
#include "common/inspection.h"
#include "inspect/compare.h"
#include "inspect/printer.h"
#include "inspect/repair.h"
#include "inspect/verify.h"
#include "tools/terminal.h"

namespace mq::cmd {
namespace {

using inspect::Finding;
using inspect::Severity;
using inspect::Target;

constexpr std::string_view verify_index_description = R"(
Checks the files of a partition, mq's or Apache Kafka's: every CRC, every entry of the offset, time and transaction
indexes against the log, offsets and epochs rising across segments, and file names against contents. A PATH is a file,
a partition directory, or a data directory. It is safe while a broker is running.

Each finding names the file, the byte, what was expected and what was found; of an index, only the first. A last line for each partition gives the result. The exit status is 0 if everything is valid, 3 if only indexes are wrong or
missing, and 4 if a log is corrupt or lacks records that a checkpoint or a producer snapshot shows it had. A torn last
batch that was never synced is reported, and is not corruption. Message formats 0 and 1 are checked too, as are KRaft's
snapshots (.checkpoint), which must end in a footer record. A file that cannot be read gives 1.

--repair rebuilds the wrong indexes of valid logs, keeping their owner and mode. It never changes a .log, and rejects
a directory that a broker has locked. For a corrupt log, see mq dump-log --salvage-to.

--compare compares replicas at the offsets that both have, and names the first at which they differ,
with exit status 4. A replica that is shorter, starts later or is compacted further is reported, with exit status 0. Given data directories, it
compares the partitions of the same name.
)";

class VerifyIndexCommand {
 public:
  explicit VerifyIndexCommand(const Arguments& arguments)
      : arguments_(arguments), printer_(tools::write_stdout, arguments.has_argument("--json")) {}

  // Exit status 0 means that all batches and index entries of each target were read, after any repair, and that no
  // finding is more severe than a note. With --compare, it means that each pair of replicas was read to the end.
  Result<int> run_verification() {
    MQ_TRY(arguments_.check_mutually_exclusive({"--repair", "--compare"}));
    targets_ = MQ_TRY(parse_targets(arguments_)).targets;
    const Result<> result = arguments_.has_argument("--compare") ? compare_all_replicas() : verify_all_targets();
    MQ_TRY(printer_.flush_output());
    MQ_TRY(result);
    return static_cast<int>(max_severity_);
  }

 private:
  static std::string_view get_severity_name(Severity severity, std::string_view note_label) {
    return severity == Severity::corruption    ? "damaged"
           : severity == Severity::index       ? "bad_index"
           : severity == Severity::unsupported ? "unsupported"
                                               : note_label;
  }

  static std::string colorize_result(std::string_view label, Severity severity) {
    if (!tools::should_color_stdout()) return std::string(label);
    constexpr int red = 31;
    constexpr int green = 32;
    constexpr int yellow = 33;
    return fmt::format("\x1b[{}m{}\x1b[0m",
                       severity == Severity::note         ? green
                       : severity == Severity::corruption ? red
                                                          : yellow,
                       label);
  }

  // Prints `fields` with --json, and otherwise `text`.
  Result<> print_row(std::string_view type, const ReportRow& fields, std::string_view text) {
    return (printer_.is_json() ? printer_.begin_row(type).add_field(fields) : printer_.begin_row(type, text)).end_row();
  }

  Result<> print_finding(const Finding& finding) {
    ReportRow fields;
    fields.add_field("severity", get_severity_name(finding.severity, "note"))
        .add_field("file", finding.file)
        .add_field("byte", finding.position);
    return print_row("finding", fields.add_field("message", finding.message), finding.to_string());
  }

  Result<std::vector<inspect::VerificationResult>> verify_targets(std::span<const Target> targets) {
    tools::ProgressReporter progress("verified", tools::ProgressReporter::Unit::bytes);
    const inspect::Verifier verifier{disk_, get_core_count(), is_locked_by_broker,
                                     [&](std::uint64_t total) { progress.set_total(total); },
                                     [&](std::uint64_t bytes) { progress.add_progress(bytes); }};
    return verifier.verify_partitions(targets);
  }

  Result<> check_not_locked(const Target& target) const {
    if (!is_locked_by_broker(target)) return {};
    return make_error(ErrorCode::io_error,
                      "cannot repair {}: a running broker holds the lock of its directory; stop it first",
                      quote(target.get_path()));
  }

  Result<> verify_all_targets() {
    const bool should_repair = arguments_.has_argument("--repair");
    inspect::add_bootstrap_snapshots(disk_, targets_);
    for (const Target& target : should_repair ? std::span(targets_) : std::span<Target>())
      MQ_TRY(check_not_locked(target));
    auto verifications = MQ_TRY(verify_targets(targets_));
    for (std::size_t index = 0; index < targets_.size(); ++index) {
      inspect::VerificationResult& verification = verifications[index];
      for (const Finding& finding : verification.findings) MQ_TRY(print_finding(finding));
      if (should_repair && !verification.findings.empty()) MQ_TRY(repair_target(targets_[index], verification));
      max_severity_ = std::max(max_severity_, verification.get_severity());
      const std::string path = targets_[index].get_path();
      const std::string_view label = get_severity_name(verification.get_severity(), "sound");
      ReportRow fields;
      fields.add_field("path", path)
          .add_field("verdict", label)
          .add_field("segments", verification.segments)
          .add_field("batches", verification.batches);
      MQ_TRY(print_row("verdict", fields.add_field("bytes", verification.bytes),
                       fmt::format("{}: {} ({}, {} valid {}, {})", escape_unprintable(path),
                                   colorize_result(label, verification.get_severity()),
                                   format_count(verification.segments, "segment"), verification.batches,
                                   verification.batches == 1 ? "batch" : "batches", format_size(verification.bytes))));
    }
    return {};
  }

  Result<> repair_target(const Target& target, inspect::VerificationResult& verification) {
    MQ_TRY(check_not_locked(target));
    const auto repaired_paths = MQ_TRY(inspect::repair_indexes(disk_, target, verification));
    for (const env::Path& path : repaired_paths) {
      MQ_TRY(print_row("repaired", ReportRow().add_field("file", path), escape_unprintable(path) + ": repaired"));
    }
    if (!repaired_paths.empty()) verification = MQ_TRY(verify_targets({&target, 1}))[0];
    return {};
  }

  Result<> compare_all_replicas() {
    // Directories that were named explicitly are replicas of one partition, regardless of their names.
    const bool groups_by_name = std::ranges::any_of(targets_, &Target::is_discovered);
    std::map<std::string, std::vector<inspect::Partition>> replicas;
    for (const Target& target : targets_) {
      if (!target.is_log()) {
        return make_error(ErrorCode::bad_input, "--compare needs files with records, which {} is not",
                          quote(target.get_path()));
      }
      inspect::Partition partition = MQ_TRY(open_partition(target));
      replicas[groups_by_name ? std::string(partition.get_name()) : ""].push_back(std::move(partition));
    }
    if (replicas.size() == targets_.size()) {
      return make_error(ErrorCode::bad_input, "--compare needs at least two replicas of a partition");
    }
    for (const auto& [name, partitions] : replicas) {
      if (partitions.size() == 1)
        MQ_TRY(print_finding({Severity::note, partitions[0].directory, 0, "no other replica of it was given"}));
      for (std::size_t right_index = 1; right_index < partitions.size(); ++right_index) {
        for (std::size_t left_index = 0; left_index < right_index; ++left_index)
          MQ_TRY(compare_replica_pair(partitions[left_index], partitions[right_index]));
      }
    }
    return {};
  }

  Result<> compare_replica_pair(const inspect::Partition& left_replica, const inspect::Partition& right_replica) {
    inspect::VerificationResult verification;
    MQ_TRY(inspect::compare_replicas(disk_, left_replica, right_replica,
                                     [&](const Finding& finding) { verification.findings.push_back(finding); }));
    for (const Finding& finding : verification.findings) MQ_TRY(print_finding(finding));
    max_severity_ = std::max(max_severity_, verification.get_severity());
    const bool is_consistent = verification.get_severity() == Severity::note;
    return print_row(
        "comparison",
        ReportRow()
            .add_field("paths", std::vector{left_replica.directory, right_replica.directory})
            .add_field("agree", is_consistent),
        fmt::format("{} and {} {}", escape_unprintable(left_replica.directory),
                    escape_unprintable(right_replica.directory), is_consistent ? "agree" : "do not agree"));
  }

  const Arguments& arguments_;
  env::Disk& disk_ = env::get_system_disk();
  inspect::RowPrinter printer_;
  std::vector<Target> targets_;
  Severity max_severity_ = Severity::note;
};

}  // namespace

Command make_verify_index_command() {
  return {
      .name = "verify-index",
      .summary = "Check a partition's logs and indexes, repair indexes, or compare replicas",
      .description = verify_index_description,
      .operands = {paths_operand},
      .flags = {{"--repair", "", "Rebuild the indexes that are wrong or missing."},
                {"--compare", "", "Compare the records of replicas instead."},
                files_flag,
                json_flag},
      .examples = {{"Check a whole data directory", "mq verify-index mq-data"},
                   {"Rebuild what is wrong in one partition", "mq verify-index --repair mq-data/first-0"},
                   {"See whether two replicas agree",
                    "mq verify-index --compare mq-data/node-1/first-0 mq-data/node-2/first-0"}},
      .run = [](const Arguments& arguments) { return VerifyIndexCommand(arguments).run_verification(); },
  };
}

}  // namespace mq::cmd
