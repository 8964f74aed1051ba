#pragma once
#include <map>
#include <string>
#include <vector>

#include "coordinator/deadlines.h"
#include "coordinator/record_buffer.h"
#include "metadata/image.h"

namespace mq::coordinator {

struct SharePartitionState {
  metadata::PartitionId partition;
  ShareSnapshotValue snapshot;
  ErrorCode error = ErrorCode::none;  // unknown_topic_or_partition if the group has no state for the partition.
  void visit_fields(auto& f) { f(partition)(snapshot)(error); }
};

struct ShareStateResponse {
  ErrorCode error = ErrorCode::none;
  std::vector<SharePartitionState> partitions;  // In the order of the request.
  void visit_fields(auto& f) { f(error)(partitions); }
};

// A broker's request to a share coordinator. Each operation may be repeated.
struct ShareStateRequest {
  using Response = ShareStateResponse;
  // Add new values at the end.
  enum class Operation : std::int8_t {
    initialize,  // Creates each missing state, without a start offset.
    reset,       // Replaces each state by the given start offset.
    // Fences earlier loads and lower leader epochs, and returns each state. A state without a start offset gets the
    // given one.
    load,
    write,  // Stores each snapshot that has the epochs of the last load, unless a later snapshot has been stored.
    read,
    read_group,   // Returns all states of the group.
    erase_topic,  // Erases the states of each given partition's topic.
    erase_group,
  };

  Operation operation = Operation::read;
  std::string group;
  std::vector<SharePartitionState> partitions;
  void visit_fields(auto& f) { f(operation)(group)(partitions); }
};

// The share groups of one partition of __share_group_state, while this broker leads that partition. All state of a
// group is in one partition, so that one append stores the acknowledgements of a request. Every record is a whole
// snapshot, so compaction alone bounds the log. Performs no I/O: see CoordinatorRecordBuffer.
class ShareCoordinator {
 public:
  ShareCoordinator(const env::Clock& clock, metadata::ImagePtr image) : clock_(clock), image_(std::move(image)) {}

  [[nodiscard]] Result<> replay_batch(record::Batch batch);
  void finish_loading() { erase_states_of_deleted_topics(); }
  [[nodiscard]] std::vector<Buffer> take_changes() { return changes_.take_batches(); }
  void set_image(metadata::ImagePtr image);
  static void handle_tick() {}
  [[nodiscard]] static Instant get_next_tick_time() { return no_deadline; }

  [[nodiscard]] ShareStateResponse execute_request(const ShareStateRequest& request);

 private:
  using States = std::map<metadata::PartitionId, ShareSnapshotValue>;

  [[nodiscard]] ErrorCode execute_operation(const ShareStateRequest& request, const SharePartitionState& item,
                                            States& states, ShareSnapshotValue& result);
  void store_state(const std::string& group, metadata::PartitionId partition, ShareSnapshotValue& state);
  std::size_t erase_states(const std::string& group, States& states, auto is_selected);
  void erase_states_of_deleted_topics();
  [[nodiscard]] std::int32_t allocate_state_epoch();

  const env::Clock& clock_;
  metadata::ImagePtr image_;
  CoordinatorRecordBuffer changes_{clock_};
  std::map<std::string, States> groups_;
  // One counter for all states, so that a state that is erased and created again does not repeat an epoch.
  std::int32_t last_state_epoch_ = 0;
  Buffer scratch_;
};

}  // namespace mq::coordinator
