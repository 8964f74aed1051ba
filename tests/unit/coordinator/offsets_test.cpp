#include "unit/coordinator/group_coordinator_fixture.h"

namespace mq::coordinator {
namespace {

struct OffsetFixture : GroupCoordinatorFixture {
  void commit_in_transaction(std::int64_t producer, std::int64_t offset) {
    auto [response, batches] = groups->get_offset_manager().prepare_commit(
        {.group = "g", .producer = ProducerId(producer), .epoch = 0, .topics = {{"t", {{0, Offset(offset)}}}}});
    REQUIRE(response.topics.at(0).partitions.at(0).error == ErrorCode::none);
    append_batch(std::move(batches.at(0)));
  }
  void end_transaction(std::int64_t producer, bool commit) {
    append_batch(record::build_marker({ProducerId(producer), 0, commit}, 0));
  }
};

TEST_CASE_FIXTURE(OffsetFixture, "a missing offset is -1, and null metadata reads back as empty") {
  CHECK(fetch_offset().offset == Offset(-1));
  CHECK(fetch_offset().error == ErrorCode::none);
  CHECK(commit_offset(5) == ErrorCode::none);
  fail_over();
  CHECK(fetch_offset().offset == Offset(5));
  CHECK(fetch_offset().metadata == "");
}

TEST_CASE_FIXTURE(OffsetFixture, "a rejected commit does not create a group") {
  CHECK(commit_offset(1, "", -1, 4) == ErrorCode::unknown_topic_or_partition);
  CHECK(commit_offset(1, "member", 3) == ErrorCode::group_id_not_found);
  const auto response = groups->get_offset_manager().commit_offsets(
      {.group = "g", .topics = {{"t", {{.metadata = std::string(4097, 'x')}}}}});
  CHECK(response.topics.at(0).partitions.at(0).error == ErrorCode::offset_metadata_too_large);
  CHECK(get_state() == "Dead");
}

TEST_CASE_FIXTURE(OffsetFixture, "an offset in a transaction is unstable until its marker") {
  commit_offset(1);
  commit_in_transaction(7, 2);
  fail_over();
  CHECK(fetch_offset().offset == Offset(1));
  CHECK(fetch_offset(true).error == ErrorCode::unstable_offset_commit);
  end_transaction(7, false);
  CHECK(fetch_offset(true).offset == Offset(1));
  commit_in_transaction(7, 3);
  end_transaction(7, true);
  CHECK(fetch_offset(true).offset == Offset(3));
}

TEST_CASE_FIXTURE(OffsetFixture, "the later offset commit takes precedence, regardless of marker order") {
  commit_in_transaction(1, 10);
  commit_in_transaction(2, 20);
  end_transaction(2, true);
  end_transaction(1, true);
  CHECK(fetch_offset().offset == Offset(20));
  commit_in_transaction(1, 30);
  commit_offset(40);
  end_transaction(1, true);
  CHECK(fetch_offset().offset == Offset(40));
  fail_over();
  CHECK(fetch_offset().offset == Offset(40));
}

TEST_CASE_FIXTURE(OffsetFixture, "an offset is unstable until its last open transaction ends") {
  commit_in_transaction(1, 10);
  commit_in_transaction(2, 20);
  end_transaction(1, true);
  CHECK(fetch_offset(true).error == ErrorCode::unstable_offset_commit);
  end_transaction(2, false);
  CHECK(fetch_offset(true).offset == Offset(10));
}

TEST_CASE_FIXTURE(OffsetFixture, "deleting a topic keeps the offsets of the topics that sort next to it") {
  const Uuid preceding_topic = create_topic("s", 1);
  const Uuid following_topic = create_topic("t2", 1);
  commit_offset(5);
  std::ignore = groups->get_offset_manager().commit_offsets(
      {.group = "g", .topics = {{"s", {{0, Offset(1)}}}, {"t2", {{0, Offset(1)}}}}});
  REQUIRE(groups->get_offset_manager().fetch_offsets({"g"}, false).topics.size() == 3);
  for (const Uuid id : {preceding_topic, following_topic}) image.apply_metadata_record(metadata::TopicRemoval{id});
  publish_image();
  CHECK(groups->get_offset_manager().fetch_offsets({"g"}, false).topics.size() == 1);
  CHECK(fetch_offset().offset == Offset(5));
}

TEST_CASE_FIXTURE(OffsetFixture, "a recreated topic inherits no offsets") {
  commit_offset(5);
  flush_records();
  SUBCASE("while the coordinator is running") {}
  SUBCASE("while no coordinator is running") { groups.reset(); }
  image.apply_metadata_record(metadata::TopicRemoval{image.find_topic("t")->id});
  create_topic("t", 4);
  if (!groups) fail_over();
  CHECK(fetch_offset().offset == Offset(-1));
}

TEST_CASE_FIXTURE(OffsetFixture, "deleting a topic erases its remaining offset after another was aborted or deleted") {
  SUBCASE("a committed offset remains after an abort") {
    commit_offset(5);
    commit_in_transaction(1, 6);
    end_transaction(1, false);
  }
  SUBCASE("a pending offset remains after an offset deletion") {
    commit_offset(5, "", -1, 1);
    commit_in_transaction(2, 6);
    REQUIRE(groups->get_offset_manager().delete_offsets({"g", {{"t", {1}}}}).error == ErrorCode::none);
  }
  image.apply_metadata_record(metadata::TopicRemoval{image.find_topic("t")->id});
  create_topic("t", 4);
  end_transaction(2, true);
  CHECK(fetch_offset().offset == Offset(-1));
}

TEST_CASE_FIXTURE(OffsetFixture, "offset retention of a standalone consumer starts at the commit time") {
  commit_offset(1);
  advance_time(6 * 24h);
  commit_offset(2, "", -1, 1);
  advance_time(25h);
  const auto all_offsets = groups->get_offset_manager().fetch_offsets({"g"}, false).topics.at(0).partitions;
  REQUIRE(all_offsets.size() == 1);
  CHECK(all_offsets[0].offset == Offset(2));
}

TEST_CASE_FIXTURE(OffsetFixture, "a wall-clock step does not expire offsets") {
  commit_offset(1);
  clock.step_wall_time(1000 * 24h);
  advance_time(6 * 24h);
  CHECK(fetch_offset().offset == Offset(1));
  advance_time(25h);
  CHECK(fetch_offset().offset == Offset(-1));
}

TEST_CASE_FIXTURE(OffsetFixture, "no offset expires early if the coordinator's clock is ahead or its skew is unknown") {
  commit_offset(1);
  clock.step_wall_time(8 * 24h);
  SUBCASE("the clock is ahead") { skew.set_offset(8 * 24h); }
  SUBCASE("the clock skew is unknown") { skew.set_offset(std::nullopt); }
  fail_over();
  advance_time(1h);
  CHECK(fetch_offset().offset == Offset(1));
  // A skew of zero means that the majority of nodes agrees with the stepped clock.
  skew.set_offset(0ms);
  fail_over();
  advance_time(1h);
  CHECK(fetch_offset().offset == Offset(-1));
}

TEST_CASE_FIXTURE(OffsetFixture, "an offset stored by a coordinator whose clock is behind does not expire early") {
  clock.step_wall_time(-8 * 24h);
  skew.set_offset(-8 * 24h);
  commit_offset(1);
  clock.step_wall_time(8 * 24h);
  skew.set_offset(0ms);
  fail_over();
  advance_time(6 * 24h);
  CHECK(fetch_offset().offset == Offset(1));
  advance_time(25h);
  CHECK(fetch_offset().offset == Offset(-1));
}

TEST_CASE_FIXTURE(OffsetFixture,
                  "a retried group deletion succeeds and deletes nothing, also on the next coordinator") {
  const Uuid request_id{7, 7};
  commit_offset(1);
  REQUIRE(groups->delete_group("g", request_id) == ErrorCode::none);
  SUBCASE("on the same coordinator") {}
  SUBCASE("on the next coordinator") { fail_over(); }
  CHECK(groups->delete_group("g", request_id) == ErrorCode::none);
  CHECK(groups->delete_group("g", {8, 8}) == ErrorCode::group_id_not_found);
  commit_offset(2);
  CHECK(groups->delete_group("g", request_id) == ErrorCode::none);
  CHECK(fetch_offset().offset == Offset(2));
}

TEST_CASE("the coordinator partition of a group matches Java's string hash") {
  CHECK(get_coordinator_partition("console-consumer", 50) == 40);
  CHECK(get_coordinator_partition("polygenelubricants", 50) == 0);  // The hash is INT_MIN.
  CHECK(get_coordinator_partition("é😀", 1'000'000) == 996'812);
}

TEST_CASE("records of an unknown type are skipped, and those of older versions are read") {
  CHECK(std::get<UnknownRecord>(decode_group_record(std::string("\0\x63", 2), "?").value()).type == 99);
  const std::string key("\0\0\0\1g\0\1t\0\0\0\2", 12);
  const std::string value = protocol::encode_blob(OffsetValue{Offset(9), {}, "note", 100, 200}, 1).bytes;
  const auto stored_record = std::get<StoredRecord<OffsetKey>>(decode_group_record(key, value).value());
  CHECK(stored_record.key.partition == TopicPartition{"t", 2});
  CHECK(stored_record.value->metadata == "note");
  CHECK(stored_record.value->expire_time == 200);
  CHECK_FALSE(decode_group_record(key, "x"));
  CHECK_FALSE(decode_group_record(std::nullopt, value));
}

}  // namespace
}  // namespace mq::coordinator
