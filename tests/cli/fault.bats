# `mq fault` on one broker. tests/faults/test_fault_injection.py covers clusters and the wire protocol.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # Inner shells expand their own words, and shell.bash sets $t and $g.
load shell

use_faulty_broker() { MQ_BROKERS=$(start_broker own-broker --fault-injection); }

@test "a bad fault is a usage error, before any connection" {
  export MQ_BROKERS=invalid-address:port
  assert_failure 2 'specify one of --error' mq fault add --api Produce
  assert_failure 2 '--error and --disconnect' mq fault add --error NOT_COORDINATOR --disconnect
  assert_failure 2 '--count and --probability' mq fault add --disconnect --count 1 --probability 0.5
  assert_failure 2 "did you mean 'Produce'" mq fault add --disconnect --api Prodcue
  assert_failure 2 "unknown API 'SyncFaults'" mq fault add --disconnect --api SyncFaults
  assert_failure 2 "did you mean 'NOT_COORDINATOR'" mq fault add --error NOT_COORDINATER
  assert_failure 2 "unknown error 'NONE'" mq fault add --error NONE
  assert_failure 2 '--count' mq fault add --disconnect --count 0
  assert_failure 2 '--latency' mq fault add --latency 0
  assert_failure 2 '--latency' mq fault add --latency 30d
  for probability in 0 1.5 nan 50% ''; do
    assert_failure 2 '--probability' mq fault add --disconnect --probability "$probability"
  done
  assert_failure 2 "'a/b'" mq fault add --disconnect --topic a/b
  assert_failure 2 'Heartbeat requests name no topic' mq fault add --disconnect --api Heartbeat --topic t
  assert_failure 2 'Metadata requests name no partition' mq fault add --disconnect --api Metadata --partition 0
  assert_failure 2 'Fetch requests name no group' mq fault add --disconnect --api Fetch --group g
}

@test "a broker with lasting data accepts faults only with --fault-injection" {
  assert_failure 1 'not started with --fault-injection' mq fault add --disconnect
  assert_failure 1 'not started with --fault-injection' mq fault list
  assert_failure 1 'not started with --fault-injection' mq broker --data-dir data -- mq fault add --disconnect
  mq broker --data-dir data --fault-injection -- mq fault add --disconnect
  assert_failure 1 'not started with --fault-injection' mq broker --data-dir data -- mq fault list
  mq broker -- mq fault add --disconnect
}

@test "an error rejects matching requests until its count is reached" {
  use_faulty_broker
  mq fault add --api produce --topic "$t" --count 2 --error topic-authorization-failed
  mq produce other <<<passes
  assert_failure 1 TOPIC_AUTHORIZATION_FAILED mq produce "$t" <<<first
  assert_output '[2,1]' query_json '[.count, .hit_count]' mq fault list --json
  assert_failure 1 TOPIC_AUTHORIZATION_FAILED mq produce "$t" <<<second
  mq produce "$t" <<<third
  assert_output third mq consume "$t" -e
  assert_output $'1\terror\tTOPIC_AUTHORIZATION_FAILED\t-\tProduce\t'"$t"$'\t-\t-\t-\t-\t2\t-\t2' mq fault list
}

@test "a dropped response executes the request, and a disconnect does not" {
  use_faulty_broker
  mq fault add --api Produce --topic dropped --count 1 --drop-response
  mq fault add --api Produce --topic disconnected --count 1 --disconnect
  for topic in dropped disconnected; do mq produce "$topic" -X enable.idempotence=false <<<v; done
  assert_output 'v v' mq consume dropped -e
  assert_output v mq consume disconnected -e
  assert_output '1 1' query_json .hit_count mq fault list --json
}

@test "latency delays a request, and combines with a later fault" {
  use_faulty_broker
  mq fault add --api Produce --latency 300ms
  mq fault add --api Produce --count 1 --error NOT_ENOUGH_REPLICAS
  local start_time=${EPOCHREALTIME/./}
  mq produce "$t" <<<v
  ((${EPOCHREALTIME/./} - start_time >= 600000))
  assert_output '2 1' query_json .hit_count mq fault list --json
}

@test "a fault that matches every request spares mq fault, and is cleared by id or with all" {
  use_faulty_broker
  for api in ApiVersions Metadata; do mq fault add --api "$api" --disconnect; done
  mq fault add --disconnect --probability 1
  mq fault add --disconnect --probability 0.25 --client-id shop --group "$g" --node 1
  assert_failure 2 'no node 2' mq fault add --disconnect --node 2
  assert_output '0 0 0 0' query_json .hit_count mq fault list --json
  assert_failure 1 'no fault 5' mq fault clear 1 5
  mq fault clear 1 3
  assert_output '[2,null] [4,0.25]' query_json '[.id, .probability]' mq fault list --json
  mq fault clear
  assert_output '' mq fault list
  mq topic list
}

@test "--fault-seed needs a command, three nodes and fault injection" {
  assert_failure 2 'needs -- COMMAND' mq broker --cluster 3 --fault-seed 1
  assert_failure 2 'needs --cluster 3' mq broker --fault-seed 1 -- true
  assert_failure 2 'needs --fault-injection' mq broker --cluster 3 --data-dir data --fault-seed 1 -- true
  assert_failure 2 '--fault-seed' mq broker --cluster 3 --fault-seed x -- true
  [[ ! -e data ]]
}

@test "--fault-seed logs the same faults for the same seed, and passes on the exit status" {
  for log_file in first second; do
    # shellcheck disable=SC2094 # The command waits for a line in the log.
    mq broker --cluster 3 --fault-seed 1 -- sh -c 'echo v | mq produce t && mq consume t -e &&
      until grep -q "round 1: mq node" "$0"; do sleep 0.05; done; exit 7' "$log_file" >output 2>"$log_file" || status=$?
    assert_equal "$status $(<output)" '7 v'
  done
  assert_equal "$(grep -m 5 'fault seed 1, round 1: mq ' first)" "$(grep -m 5 'fault seed 1, round 1: mq ' second)"
  grep -q 'mq fault add --api Produce --count [12] --drop-response' first
}
