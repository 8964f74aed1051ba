#pragma once
#include <deque>
#include <set>

#include "broker/command_results.h"
#include "broker/peers.h"
#include "controller/controller.h"
#include "quorum/quorum.h"

namespace mq::broker {

// This node's member of the Raft quorum: it builds the image from the committed entries and, while it leads, runs the
// controller. Runs on the control loop.
class MetadataLog final : quorum::QuorumListener {
 public:
  struct Events {
    std::function<void()> on_change;  // The image, the controller or the quorum state may have changed.
    std::function<void(Error)> on_failure;
  };

  MetadataLog(const Config& config, const BrokerEnvironment& environment, Peers& peers, Events events);
  // See quorum::Options for the parameters.
  [[nodiscard]] Result<> open(Uuid cluster, quorum::Index known_commit_index);

  [[nodiscard]] const metadata::Image& get_image() const { return image_; }
  // Returns the index of the last entry that changed the image.
  [[nodiscard]] quorum::Index get_index() const { return index_; }
  [[nodiscard]] const quorum::Quorum& get_quorum() const { return *quorum_; }
  // Returns the ids of the most recently deleted topics whose deletion is committed.
  [[nodiscard]] const std::set<Uuid>& get_deleted_topics() const { return deleted_topics_; }
  void transfer_leadership();

 private:
  struct PendingResponse {
    quorum::Index index = 0;
    controller::Commands::Response response;
    Callback<controller::Commands::Response> send;
  };

  void send_frame(NodeId destination_id, std::string frame) override;
  void apply_entry(quorum::Index index, std::string_view entry) override;
  std::string make_snapshot() override;
  void restore_snapshot(quorum::Index index, std::string_view snapshot) override;
  [[nodiscard]] bool is_successor_state(std::string_view snapshot) const override;
  [[nodiscard]] bool is_removed(NodeId node) const override { return image_.get_removed_brokers().contains(node); }

  void register_peer_handlers();
  void record_deletion(Uuid topic_id);
  void on_commands(controller::Commands commands, Callback<controller::Commands::Response> respond);
  void on_peer_lost(NodeId node);
  void handle_tick();
  void process_state(const Result<>& result = {});
  void handle_leadership_change();
  [[nodiscard]] Result<> propose_records(std::vector<StoredResponse> results = {});

  const Config& config_;
  const BrokerEnvironment& environment_;
  Peers& peers_;
  Events events_;
  std::unique_ptr<env::Timer> timer_;
  Instant timer_deadline_ = Instant::max();
  std::unique_ptr<quorum::Quorum> quorum_;
  std::optional<Error> failure_;
  metadata::Image image_;
  std::set<Uuid> deleted_topics_;
  std::deque<Uuid> deletion_order_;  // The elements of `deleted_topics_`, oldest first.
  ResponseCache results_;
  quorum::Index index_ = 0;

  std::optional<NodeId> previous_leader_;
  std::optional<std::uint64_t> term_;
  std::unique_ptr<controller::Controller> controller_;
  Instant next_controller_tick_time_;
  metadata::Image proposed_image_;
  ResponseCache proposed_results_;     // Also holds the committed results.
  std::set<Uuid> proposed_deletions_;  // Topic deletions that are not committed yet.
  quorum::Index proposed_index_ = 0;
  std::deque<PendingResponse> pending_responses_;
};

}  // namespace mq::broker
