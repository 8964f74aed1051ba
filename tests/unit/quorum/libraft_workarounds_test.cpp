#include <doctest/doctest.h>

#include <map>

#include "quorum/libraft_adapter.h"
#include "sim/disk.h"

namespace mq::quorum {
namespace {

// Runs server 1 of a three-server cluster. The test sends the messages of servers 2 and 3.
struct LibraftFixture {
  explicit LibraftFixture(bool is_voter = true) : members{.members = {{1, is_voter}, {2, true}, {3, true}}} {
    REQUIRE(raft_log.create_log(clock.generate_uuid(), 1, {{1, members}}));
    REQUIRE(adapter.start_server());
  }

  template <class Message>
  Message get_last_sent() {
    return std::get<Message>(sent_messages.at(2));
  }
  void receive_message(RaftMessage message) { REQUIRE(adapter.receive_message(2, std::move(message))); }
  void expire_timer() {
    clock.advance_time(adapter.get_deadline() - clock.now());
    REQUIRE(adapter.handle_timeout());
  }
  void start_election_for_term_2() {
    expire_timer();
    receive_message(VoteResult{.term = 2, .is_granted = true, .pre_vote = true});
    REQUIRE(adapter.get_term() == 2);
  }

  sim::ManualClock clock;
  sim::Disk disk{clock};
  RaftConfiguration members;
  RaftLog raft_log{disk, clock, "/"};
  std::map<ServerId, RaftMessage> sent_messages;
  LibraftAdapter adapter{raft_log, clock, {}, [this](ServerId recipient_id, RaftMessage message) {
                           sent_messages[recipient_id] = std::move(message);
                         }};
};

TEST_CASE_FIXTURE(LibraftFixture, "the response to AppendEntries from a stale term acknowledges no entry") {
  receive_message(AppendEntries{.term = 3, .previous_index = 1, .previous_term = 1});
  receive_message(AppendEntries{.term = 2, .previous_index = 5, .previous_term = 2});
  const auto [term, rejected_index, last_index] = get_last_sent<AppendResult>();
  CHECK(term == 3);
  CHECK(rejected_index == 0);
  CHECK(last_index == 0);
}

TEST_CASE_FIXTURE(LibraftFixture, "AppendEntries that starts before the snapshot appends the entries after it") {
  receive_message(AppendEntries{2, 1, 1, 3, {{2, Command{"b"}}, {2, Command{"c"}}}});
  REQUIRE(adapter.compact_log({3, 2, members, 1, {"state"}}, 0));
  receive_message(AppendEntries{2, 0, 0, 3, {{1, members}, {2, Command{"b"}}, {2, Command{"c"}}, {2, Command{"d"}}}});
  CHECK(get_last_sent<AppendResult>().last_index == 4);
  CHECK(raft_log.get_last_index() == 4);
}

TEST_CASE_FIXTURE(LibraftFixture, "a delayed AppendEntries rejection is ignored") {
  start_election_for_term_2();
  receive_message(VoteResult{.term = 2, .is_granted = true});
  REQUIRE(adapter.submit_entry({.body = Command{"b"}}));
  receive_message(AppendResult{.term = 2, .last_index = 2});
  for (int timeout_count = 0; timeout_count < 3; ++timeout_count) expire_timer();
  receive_message(AppendResult{.term = 2, .rejected_index = 2, .last_index = 0});
  expire_timer();
  CHECK(get_last_sent<AppendEntries>().previous_index == 2);
}

TEST_CASE_FIXTURE(LibraftFixture, "a vote rejection includes the term") {
  receive_message(AppendEntries{.term = 5, .previous_index = 1, .previous_term = 1});
  receive_message(RequestVote{.term = 2, .last_index = 1, .last_term = 1, .pre_vote = true});
  CHECK_FALSE(get_last_sent<VoteResult>().is_granted);
  CHECK(get_last_sent<VoteResult>().term == 5);
}

TEST_CASE_FIXTURE(LibraftFixture, "a change of membership inside a batch needs a restart") {
  members.members.push_back({4, false});
  receive_message(AppendEntries{2, 1, 1, 3, {{2, Command{"b"}}, {2, members}}});
  CHECK(get_last_sent<AppendResult>().last_index == 3);
  REQUIRE(adapter.confirm_membership(members, 3));
  CHECK_FALSE(adapter.has_unconfirmed_membership());
}

TEST_CASE("a standby votes once its leader has timed out") {
  LibraftFixture standby_fixture(false);
  standby_fixture.receive_message(AppendEntries{.term = 1, .previous_index = 1, .previous_term = 1});
  const RequestVote request{.term = 2, .last_index = 2, .last_term = 1};
  standby_fixture.receive_message(request);
  CHECK_FALSE(standby_fixture.get_last_sent<VoteResult>().is_granted);
  standby_fixture.clock.advance_time(Options{}.election_timeout);
  standby_fixture.receive_message(request);
  CHECK(standby_fixture.get_last_sent<VoteResult>().is_granted);
}

TEST_CASE_FIXTURE(LibraftFixture, "after a timeout a candidate starts with a pre-vote again") {
  start_election_for_term_2();
  expire_timer();
  CHECK(get_last_sent<RequestVote>().pre_vote);
  CHECK(adapter.get_term() == 2);
}

TEST_CASE_FIXTURE(LibraftFixture, "only candidates count votes") {
  receive_message(VoteResult{.term = 2, .is_granted = true, .pre_vote = true});
  CHECK(adapter.get_term() == 1);
}

}  // namespace
}  // namespace mq::quorum
