#pragma once
#include "env/system_loop.h"
#include "mirror/directory_catalog.h"

namespace mq::mirror {

// Reads the data directories of one cluster of mq or Apache Kafka, on a thread of its own.
class DirectorySource final : public Source {
 public:
  // `catalog` is borrowed.
  DirectorySource(env::Loop& loop, DirectoryCatalog* catalog) : loop_(loop), catalog_(catalog) {}

  Task<Result<std::vector<Topic>>> list_topics() override;
  Task<Result<Configs>> read_configs(std::string topic) override;
  Task<Result<LogRanges>> list_ranges(std::vector<TopicPartition> partitions) override;
  Task<Result<Offsets>> find_truncations(EpochOffsets positions) override;
  Task<Result<Chunks>> read_chunks(EpochOffsets positions, ReadLimits limits) override;
  Task<Result<GroupCommits>> read_commits() override;
  Task<Result<std::vector<security::Acl>>> read_acls() override;

 private:
  [[nodiscard]] Result<Chunk> read_chunk(const TopicPartition& partition, Offset position, std::size_t max_bytes);

  env::Loop& loop_;
  // The members up to `thread_` are used only on that thread.
  DirectoryCatalog* catalog_;
  // The reader of the last chunk. Partitions are read one after the other, so it usually has the next chunk too.
  std::optional<CommittedBatchReader> reader_;
  std::pair<TopicPartition, Offset> reader_position_;
  Notices notices_;
  std::unique_ptr<env::Executor> thread_ = env::make_thread_pool(1);
};

}  // namespace mq::mirror
