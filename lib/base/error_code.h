#pragma once
#include <cstdint>
#include <string>

namespace mq {

// Columns: name, wire value, and whether the error is retriable.
#define MQ_ERROR_CODES(X)                             \
  X(unknown_server_error, -1, false)                  \
  X(none, 0, false)                                   \
  X(offset_out_of_range, 1, false)                    \
  X(corrupt_message, 2, true)                         \
  X(unknown_topic_or_partition, 3, true)              \
  X(invalid_fetch_size, 4, false)                     \
  X(leader_not_available, 5, true)                    \
  X(not_leader_or_follower, 6, true)                  \
  X(request_timed_out, 7, true)                       \
  X(broker_not_available, 8, false)                   \
  X(replica_not_available, 9, true)                   \
  X(message_too_large, 10, false)                     \
  X(offset_metadata_too_large, 12, false)             \
  X(network_exception, 13, true)                      \
  X(coordinator_load_in_progress, 14, true)           \
  X(coordinator_not_available, 15, true)              \
  X(not_coordinator, 16, true)                        \
  X(invalid_topic_exception, 17, false)               \
  X(record_list_too_large, 18, false)                 \
  X(not_enough_replicas, 19, true)                    \
  X(not_enough_replicas_after_append, 20, true)       \
  X(invalid_required_acks, 21, false)                 \
  X(illegal_generation, 22, false)                    \
  X(inconsistent_group_protocol, 23, false)           \
  X(invalid_group_id, 24, false)                      \
  X(unknown_member_id, 25, false)                     \
  X(invalid_session_timeout, 26, false)               \
  X(rebalance_in_progress, 27, false)                 \
  X(invalid_commit_offset_size, 28, false)            \
  X(topic_authorization_failed, 29, false)            \
  X(group_authorization_failed, 30, false)            \
  X(cluster_authorization_failed, 31, false)          \
  X(invalid_timestamp, 32, false)                     \
  X(unsupported_sasl_mechanism, 33, false)            \
  X(illegal_sasl_state, 34, false)                    \
  X(unsupported_version, 35, false)                   \
  X(topic_already_exists, 36, false)                  \
  X(invalid_partitions, 37, false)                    \
  X(invalid_replication_factor, 38, false)            \
  X(invalid_replica_assignment, 39, false)            \
  X(invalid_config, 40, false)                        \
  X(not_controller, 41, true)                         \
  X(invalid_request, 42, false)                       \
  X(unsupported_for_message_format, 43, false)        \
  X(policy_violation, 44, false)                      \
  X(out_of_order_sequence_number, 45, false)          \
  X(duplicate_sequence_number, 46, false)             \
  X(invalid_producer_epoch, 47, false)                \
  X(invalid_txn_state, 48, false)                     \
  X(invalid_producer_id_mapping, 49, false)           \
  X(invalid_transaction_timeout, 50, false)           \
  X(concurrent_transactions, 51, true)                \
  X(transaction_coordinator_fenced, 52, false)        \
  X(transactional_id_authorization_failed, 53, false) \
  X(security_disabled, 54, false)                     \
  X(operation_not_attempted, 55, false)               \
  X(kafka_storage_error, 56, true)                    \
  X(sasl_authentication_failed, 58, false)            \
  X(unknown_producer_id, 59, false)                   \
  X(reassignment_in_progress, 60, false)              \
  X(non_empty_group, 68, false)                       \
  X(group_id_not_found, 69, false)                    \
  X(fetch_session_id_not_found, 70, true)             \
  X(invalid_fetch_session_epoch, 71, true)            \
  X(topic_deletion_disabled, 73, false)               \
  X(fenced_leader_epoch, 74, true)                    \
  X(unknown_leader_epoch, 75, true)                   \
  X(unsupported_compression_type, 76, false)          \
  X(stale_broker_epoch, 77, false)                    \
  X(offset_not_available, 78, true)                   \
  X(member_id_required, 79, false)                    \
  X(preferred_leader_not_available, 80, true)         \
  X(group_max_size_reached, 81, false)                \
  X(fenced_instance_id, 82, false)                    \
  X(eligible_leaders_not_available, 83, true)         \
  X(election_not_needed, 84, true)                    \
  X(no_reassignment_in_progress, 85, false)           \
  X(group_subscribed_to_topic, 86, false)             \
  X(invalid_record, 87, false)                        \
  X(unstable_offset_commit, 88, true)                 \
  X(throttling_quota_exceeded, 89, true)              \
  X(producer_fenced, 90, false)                       \
  X(resource_not_found, 91, false)                    \
  X(duplicate_resource, 92, false)                    \
  X(unacceptable_credential, 93, false)               \
  X(invalid_update_version, 95, false)                \
  X(unknown_topic_id, 100, true)                      \
  X(broker_id_not_registered, 102, false)             \
  X(inconsistent_topic_id, 103, true)                 \
  X(inconsistent_cluster_id, 104, false)              \
  X(transactional_id_not_found, 105, false)           \
  X(ineligible_replica, 107, false)                   \
  X(fenced_member_epoch, 110, false)                  \
  X(unreleased_instance_id, 111, false)               \
  X(unsupported_assignor, 112, false)                 \
  X(stale_member_epoch, 113, false)                   \
  X(mismatched_endpoint_type, 114, false)             \
  X(unsupported_endpoint_type, 115, false)            \
  X(transaction_abortable, 120, false)                \
  X(invalid_record_state, 121, false)                 \
  X(share_session_not_found, 122, true)               \
  X(invalid_share_session_epoch, 123, true)           \
  X(fenced_state_epoch, 124, false)                   \
  X(invalid_regular_expression, 128, false)           \
  X(rebootstrap_required, 129, false)                 \
  X(streams_invalid_topology, 130, false)             \
  X(streams_invalid_topology_epoch, 131, false)       \
  X(streams_topology_fenced, 132, false)              \
  X(share_session_limit_reached, 133, true)           \
  X(group_deletion_failed, 134, false)                \
  X(streams_topology_description_update_failed, 135, false)

// Kafka's error codes. Values below -1 are local errors, which are never sent on the wire.
enum class ErrorCode : std::int16_t {
#define MQ_ENUMERATOR(name, number, retriable) name = (number),
  MQ_ERROR_CODES(MQ_ENUMERATOR)
#undef MQ_ENUMERATOR
      bad_input = -2,  // An invalid flag, config or input: exit status 2.
  io_error = -3,
  not_found = -4,
  disk_full = -5,
  corrupt_data = -6,  // The stored bytes differ from the bytes that were written.
  connection_refused = -7,
  closed = -8,        // The peer has closed the socket or pipe.
  interrupted = -9,   // A signal has stopped the command.
  diverged = -10,     // This node's log has diverged from the cluster's log.
  cancelled = -11,    // The result is no longer needed: its owner has stopped, or the log has changed.
  would_block = -12,  // The read needs disk I/O or verification; see env::NonblockingReadScope.
  broken_pipe = -13,  // The reader of standard output has closed it: exit status 141, without a diagnostic.
};

// Returns Kafka's name for `code`, such as "NOT_LEADER_OR_FOLLOWER".
[[nodiscard]] std::string get_error_name(ErrorCode code);
[[nodiscard]] bool is_retriable(ErrorCode code);
// Maps a local error to the closest Kafka error code. Other codes are unchanged.
[[nodiscard]] ErrorCode to_wire(ErrorCode code);

}  // namespace mq
