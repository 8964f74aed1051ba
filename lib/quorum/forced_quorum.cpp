#include "quorum/forced_quorum.h"

#include "quorum/raft_log.h"

namespace mq::quorum {

Result<> force_new_quorum(env::Disk& disk, env::Clock& clock, const env::Path& directory, const Options& options,
                          const StateRebuilder& rebuild_state) {
  RaftLog raft_log(disk, clock, directory);
  MQ_TRY(raft_log.load_log());
  std::vector<std::string_view> entries;
  if (raft_log.get_snapshot().index > 0) entries.emplace_back(raft_log.get_snapshot().state.bytes);
  for (Index index = raft_log.get_snapshot().index + 1; index <= raft_log.get_last_index(); ++index) {
    if (const auto* command = std::get_if<Command>(&raft_log.get_entry(index).body))
      entries.emplace_back(command->bytes);
  }
  std::string state = MQ_TRY(rebuild_state(entries, raft_log.get_last_index()));
  if (!raft_log.has_file()) MQ_TRY(raft_log.create_log(options.cluster, generate_server_id(options.self, clock), {}));

  // The generation increment is random, so that two quorums that were forced on different nodes get different
  // generations, and one quorum stops the other.
  const Index known_index = std::max(raft_log.get_last_index(), options.known_commit_index);
  const std::uint64_t generation = get_quorum_generation(known_index) + 1 + clock.generate_random() % 1024;
  const Index index = generation << quorum_generation_shift;
  const Term term = raft_log.get_vote().term + 1;
  const RaftConfiguration membership{.members = {{raft_log.get_server_id(), true}}, .is_bootstrapped = true};
  return raft_log.save_snapshot({.term = term},
                                {index, term, membership, index, {std::move(state)}, clock.generate_random()}, 0);
}

}  // namespace mq::quorum
