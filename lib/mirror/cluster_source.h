#pragma once
#include "client/cluster.h"
#include "mirror/source.h"
#include "protocol/messages/fetch.h"

namespace mq::mirror {

// Reads a cluster of mq or Apache Kafka, as a read_committed consumer without a group.
class ClusterSource final : public Source {
 public:
  explicit ClusterSource(client::Cluster& cluster) : cluster_(cluster) {}

  Task<Result<std::vector<Topic>>> list_topics() override;
  Task<Result<Configs>> read_configs(std::string topic) override;
  Task<Result<LogRanges>> list_ranges(std::vector<TopicPartition> partitions) override;
  Task<Result<Offsets>> find_truncations(EpochOffsets positions) override;
  Task<Result<Chunks>> read_chunks(EpochOffsets positions, ReadLimits limits) override;
  Task<Result<GroupCommits>> read_commits() override;
  Task<Result<std::vector<security::Acl>>> read_acls() override;

 private:
  struct FetchRound {
    Chunks chunks;
    std::vector<TopicPartition> out_of_range_partitions;
    std::optional<Error> transient_error;
  };

  [[nodiscard]] std::map<NodeId, protocol::FetchRequest> make_fetch_requests(const EpochOffsets& positions,
                                                                             ReadLimits limits);
  Task<Result<FetchRound>> fetch_from_leaders(const EpochOffsets& positions, ReadLimits limits);
  [[nodiscard]] Result<> add_response(const protocol::FetchRequest& request, protocol::FetchResponse& response,
                                      FetchRound& round);

  client::Cluster& cluster_;
  // The ids of the last list_topics(). A fetch by id fails for a topic that has been created again since.
  std::map<std::string, Uuid> topic_ids_;
  // A leader fills its response in request order, so a request starts after a partition that recently had records.
  std::map<NodeId, TopicPartition> last_read_partitions_;
  std::uint64_t read_count_ = 0;
};

}  // namespace mq::mirror
