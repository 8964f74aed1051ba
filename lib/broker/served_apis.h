#pragma once
#include <vector>

// Every API that the broker serves, which is also all that it advertises, by its request type in mq::protocol.
// clang-format off
#define MQ_SERVED_APIS(X) \
  X(ProduceRequest) \
  X(FetchRequest) \
  X(ListOffsetsRequest) \
  X(MetadataRequest) \
  X(OffsetCommitRequest) \
  X(OffsetFetchRequest) \
  X(FindCoordinatorRequest) \
  X(JoinGroupRequest) \
  X(HeartbeatRequest) \
  X(LeaveGroupRequest) \
  X(SyncGroupRequest) \
  X(DescribeGroupsRequest) \
  X(ListGroupsRequest) \
  X(SaslHandshakeRequest) \
  X(ApiVersionsRequest) \
  X(CreateTopicsRequest) \
  X(DeleteTopicsRequest) \
  X(DeleteRecordsRequest) \
  X(InitProducerIdRequest) \
  X(OffsetForLeaderEpochRequest) \
  X(AddPartitionsToTxnRequest) \
  X(AddOffsetsToTxnRequest) \
  X(EndTxnRequest) \
  X(WriteTxnMarkersRequest) \
  X(TxnOffsetCommitRequest) \
  X(DescribeAclsRequest) \
  X(CreateAclsRequest) \
  X(DeleteAclsRequest) \
  X(DescribeConfigsRequest) \
  X(AlterConfigsRequest) \
  X(DescribeLogDirsRequest) \
  X(SaslAuthenticateRequest) \
  X(CreatePartitionsRequest) \
  X(DeleteGroupsRequest) \
  X(ElectLeadersRequest) \
  X(IncrementalAlterConfigsRequest) \
  X(AlterPartitionReassignmentsRequest) \
  X(ListPartitionReassignmentsRequest) \
  X(OffsetDeleteRequest) \
  X(DescribeClientQuotasRequest) \
  X(AlterClientQuotasRequest) \
  X(DescribeUserScramCredentialsRequest) \
  X(AlterUserScramCredentialsRequest) \
  X(DescribeQuorumRequest) \
  X(UpdateFeaturesRequest) \
  X(DescribeClusterRequest) \
  X(DescribeProducersRequest) \
  X(UnregisterBrokerRequest) \
  X(DescribeTransactionsRequest) \
  X(ListTransactionsRequest) \
  X(ConsumerGroupHeartbeatRequest) \
  X(ConsumerGroupDescribeRequest) \
  X(ListConfigResourcesRequest) \
  X(DescribeTopicPartitionsRequest) \
  X(ShareGroupHeartbeatRequest) \
  X(ShareGroupDescribeRequest) \
  X(ShareFetchRequest) \
  X(ShareAcknowledgeRequest) \
  X(StreamsGroupHeartbeatRequest) \
  X(StreamsGroupDescribeRequest) \
  X(DescribeShareGroupOffsetsRequest) \
  X(AlterShareGroupOffsetsRequest) \
  X(DeleteShareGroupOffsetsRequest) \
  X(StreamsGroupTopologyDescriptionUpdateRequest) \
  X(SyncFaultsRequest) \
  X(MirrorAppendRequest)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses)
namespace mq::protocol {
#define MQ_DECLARE_REQUEST(Request) struct Request;
MQ_SERVED_APIS(MQ_DECLARE_REQUEST)
#undef MQ_DECLARE_REQUEST
}  // namespace mq::protocol

namespace mq::broker {

struct Handler;

template <class Request>
struct ApiTag {};

// Each overload is defined with make_handler() in a file of handlers/, which instantiates the codec for its API there.
// A definition for an unlisted API does not compile, and a listed API without a definition does not link.
namespace apis {
#define MQ_DECLARE_HANDLER(Request) [[nodiscard, gnu::cold]] Handler bind_handler(ApiTag<protocol::Request> api);
MQ_SERVED_APIS(MQ_DECLARE_HANDLER)
#undef MQ_DECLARE_HANDLER
}  // namespace apis
// NOLINTEND(bugprone-macro-parentheses)

// Returns the handlers of MQ_SERVED_APIS, sorted by API key.
[[nodiscard]] const std::vector<Handler>& get_all_handlers();

}  // namespace mq::broker
