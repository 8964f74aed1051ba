# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # Inner shells expand their own words, and shell.bash sets $t and $g.
load shell

use_cluster() {
  MQ_BROKERS=$(start_broker own-broker --cluster 3 --topic "$t:2" --set broker.session.timeout.ms=1000 "$@")
  export MQ_CLUSTER_DIR=$PWD/own-broker
}

# describe_partition NODE FILTER: a jq filter on partition 0 of $t, as the node NODE reports it.
describe_partition() {
  query_json "$2" mq topic describe "$t" -p 0 --json -b "$(cut -d , -f "$1" <<<"$MQ_BROKERS")"
}

has_exited() { ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }

@test "a bad node or directory is a usage error" {
  for node in leader leader:t:x leader:t:-1 coordinator: follower ''; do
    assert_failure 2 'is not a node id, controller' mq node kill "$node"
  done
  assert_failure 2 'holds no local cluster' mq node kill 1
  assert_failure 2 'its node ids are 1 to 3' mq broker --cluster 3 -- mq node kill 4
  assert_failure 1 "no topic 'absent'" mq broker --cluster 3 -- mq node kill leader:absent
  assert_failure 1 'no partition 1' mq broker --topic t -- mq node kill leader:t:1
}

@test "each action returns once the leader has moved or the node is in sync" {
  use_cluster
  local expected_values=()
  for actions in 'kill start' 'stop start' 'pause resume' 'isolate reconnect'; do
    node=$(mq node "${actions% *}" "leader:$t")
    observer=$((node % 3 + 1))
    assert_output true describe_partition "$observer" ".leader > 0 and .leader != $node"
    mq produce "$t" -p 0 <<<"${actions% *}"
    expected_values+=("${actions% *}")
    assert_output "$node" mq node "${actions#* }" "$node"
    assert_output 3 describe_partition "$observer" '.isr | length'
  done
  assert_output "${expected_values[*]}" mq consume "$t" -e
}

@test "the controller and a coordinator are found, and an action that changes nothing fails" {
  use_cluster
  controller=$(query_json 'select(.controller == true) | .id' mq cluster --json)
  assert_output "$controller" mq node kill controller
  assert_failure 1 'it is not running' mq node pause "$controller"
  assert_output "$controller" mq node start "$controller"
  assert_failure 1 'already running' mq node start "$controller"
  assert_failure 1 'not paused' mq node resume 1
  assert_failure 1 'not isolated' mq node reconnect 1
  coordinator=$(mq node stop "coordinator:$g")
  [[ $(mq node stop "coordinator:$g" --no-wait) != "$coordinator" ]]
  assert_failure 1 'there is no controller' mq node kill controller
}

@test "a stale pid file makes no other process a node" {
  use_cluster
  mq node kill 2
  start_background sleep 600
  echo "$job" | tee own-broker/node-{1,2}/mq.pid
  assert_failure 1 'not running' mq node kill 2
  mq node kill 1
  grep -q '^State:.[RS]' "/proc/$job/status"
}

@test "a cluster whose nodes were all killed starts again, with fault injection" {
  use_cluster --fault-injection
  mq produce "$t" <<<kept
  for node in 1 2 3; do mq node kill "$node"; done
  wait_until test ! -e own-broker/mq.pid
  for node in 1 2 3; do mq node start "$node" 3>&-; done
  assert_output kept mq consume "$t" -e
  mq fault list
}

@test "a command's single broker keeps its records, topics and port across a restart" {
  assert_output '1 1 1 1 kept t' mq broker --topic t --topic deleted -- sh -ec 'cd /; echo kept | mq produce t
    mq topic delete deleted; for action in kill start stop start; do mq node $action 1; done; mq consume t -e
    mq topic list'
}

@test "restarted and paused nodes end with the command" {
  mq broker --cluster 3 -- sh -ec 'mq node start $(mq node kill 1); mq node kill 2
    mq broker --detach --data-dir "$MQ_CLUSTER_DIR" --node-id 2; mq node pause --no-wait 1; mq node pause --no-wait 2
    cat "$MQ_CLUSTER_DIR"/node-*/mq.pid >pids; echo "$MQ_CLUSTER_DIR" >directory' 3>&-
  assert_equal "$(wc -l <pids)" 3
  while read -r pid; do has_exited "$pid"; done <pids
  [[ ! -e $(<directory) ]]
}

@test "a paused node ends when its supervisor is killed" {
  start_background mq broker --cluster 3 -- sh -ec 'mq node start $(mq node kill 1); mq node pause --no-wait 1
    cat "$MQ_CLUSTER_DIR"/node-*/mq.pid >pids; touch paused; exec sleep 600'
  wait_until test -e paused
  kill -KILL "$job"
  while read -r pid; do wait_until has_exited "$pid"; done <pids
}
