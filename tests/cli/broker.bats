#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # Inner shells expand their own words; bats sets $stderr.

bats_require_minimum_version 1.5.0

setup() {
  PATH=${MQ%/*}:$PATH
  cd "$BATS_TEST_TMPDIR" || return
  mkdir tmp
  export TMPDIR=$PWD/tmp
}

teardown() { mq broker --stop 2>/dev/null || true; }

start_detached_broker() {
  MQ_BROKERS=$(mq broker --detach --listen 127.0.0.1:0 "$@" 3>&-)
  export MQ_BROKERS
}

wait_until() {
  for _ in $(seq 200); do
    "$@" && return
    sleep 0.05
  done
  return 1
}

has_no_files_or_processes() { [[ -z $(ls -A tmp) ]] && ! grep -qsaF "TMPDIR=$TMPDIR/" /proc/[0-9]*/environ; }

assert_usage_error() {
  run -2 --separate-stderr mq broker "${@:2}"
  [[ $stderr == *"$1"* && ${#stderr_lines[@]} == 1 && ! -e mq-data ]]
}

@test "a command gets a broker, its streams and its exit status" {
  run -7 mq broker -- sh -c 'mq produce t && mq consume t -e && test "$MQ_BROKERS" = "$KAFKA_BOOTSTRAP_SERVERS" && exit 7' <<<hi
  [[ $output == hi ]]
  run -137 mq broker -- sh -c 'kill -9 $$'
  run -127 mq broker -- no-such-command
  has_no_files_or_processes
}

@test "a command gets a cluster with its topics" {
  run -0 mq broker --cluster 3 --topic orders:6 -- mq topic describe orders --json
  [[ $(jq -s 'map(.isr | length) | add' <<<"$output") == 18 ]]
  has_no_files_or_processes
}

@test "fifty concurrent temporary brokers succeed and leave no files or processes" {
  seq 50 | TMPDIR=$TMPDIR/ xargs -P 50 -I{} mq broker -- sh -c 'echo hi | mq produce t && mq consume t -e' >out
  [[ $(grep -cx hi out) == 50 ]]
  has_no_files_or_processes
}

@test "fifty temporary brokers that get SIGTERM or SIGKILL leave no files or processes" {
  for signal in TERM KILL; do
    local wrappers=()
    for n in $(seq 50); do
      TMPDIR=$TMPDIR/ mq broker -- sh -c "touch up-$signal-$n; exec sleep 60" 3>&- &
      wrappers+=($!)
    done
    for n in $(seq 50); do wait_until test -e "up-$signal-$n"; done
    run ! has_no_files_or_processes
    kill -s "$signal" "${wrappers[@]}"
    for wrapper in "${wrappers[@]}"; do
      wait "$wrapper" && status=0 || status=$?
      [[ $status == $((128 + $(kill -l "$signal"))) ]]
    done
    wait_until has_no_files_or_processes
  done
}

@test "data persists across a restart, and the address may change" {
  start_detached_broker
  echo kept | mq produce t
  [[ -f mq-data/t-0/00000000000000000000.log && $(stat -c %a mq-data) == 700 ]]
  pid=$(cat mq-data/mq.pid)
  mq broker --stop
  [[ ! -e mq-data/mq.pid ]] && ! grep -qs . "/proc/$pid/cmdline"
  start_detached_broker
  [[ $(mq consume t -e) == kept ]]
}

@test "a data directory takes one broker, of its own node id and format" {
  start_detached_broker
  run -1 mq broker --listen 127.0.0.1:0
  [[ $output == *"in use by process $(cat mq-data/mq.pid)"* ]]
  mq broker --stop
  run -2 mq broker --listen 127.0.0.1:0 --node-id 5
  [[ $output == *"belongs to node 1"* ]]
  sed -i 's/mq.format=.*/mq.format=99/' mq-data/meta.properties
  initial_listing=$(find mq-data -printf '%p %T@\n')
  run -2 mq broker --listen 127.0.0.1:0
  [[ $output == *"newer mq"* && $(find mq-data -printf '%p %T@\n') == "$initial_listing" ]]
}

@test "a node of a local cluster restarts from its directory, even if that is empty" {
  start_detached_broker --cluster 3
  seq 100 | mq produce t
  has_isr_size() { [[ $(mq topic describe t --json | jq '.isr | length') == "$1" ]]; }
  kill -9 "$(cat mq-data/node-1/mq.pid)"
  wait_until has_isr_size 2
  rm -r mq-data/node-1
  [[ $(mq broker --data-dir mq-data/node-1 --detach 3>&-) == "${MQ_BROKERS%%,*}" ]]
  wait_until has_isr_size 3
  cmp mq-data/node-{1,2}/t-0/00000000000000000000.log
  mq broker --stop
  [[ -z $(find mq-data -name mq.pid) ]]
}

@test "flags override variables, which override the file, however it was saved" {
  printf '\xef\xbb\xbf# ours\r\n\r\ntopics: [a, "b:2"]\r\nsettings:\r\n  num.partitions: 3' >broker.yaml
  list_partition_topics() {
    mq broker --config broker.yaml "$@" -- mq topic describe --json | jq -r .topic | tr -d '\n'
  }
  [[ $(list_partition_topics) == aaabb ]]
  [[ $(MQ_NUM_PARTITIONS=4 list_partition_topics) == aaaabb ]]
  [[ $(MQ_NUM_PARTITIONS=4 list_partition_topics --set num.partitions=1) == abb ]]
}

@test "bad flags and configs are named in one line" {
  assert_usage_error "did you mean 'log.retention.hours'" --set log.retension.hours=1
  assert_usage_error "log.sync cannot be 'maybe'" --set log.sync=maybe
  assert_usage_error "'a/b' is not a topic name" --topic a/b
  assert_usage_error "--listen" --listen 127.0.0.1:99999
  assert_usage_error "--node-id" --peers 1=127.0.0.1:1,2=127.0.0.1:2
  printf 'log.sync: true\nnode_id: 2\n' >broker.yaml
  assert_usage_error "'broker.yaml', line 2: unknown option 'node_id'; did you mean 'node-id'" --config broker.yaml
}

@test "listening beyond loopback needs --insecure, and a wildcard is never advertised" {
  assert_usage_error --insecure --listen 0.0.0.0:0
  run -0 unshare --map-root-user --net mq broker --listen 0.0.0.0:0 --insecure -- sh -c 'echo "$MQ_BROKERS"'
  [[ $output == "$(uname -n)":* ]]
}

@test "--stop with --node-id stops only that node, and --node-id starts it again" {
  start_detached_broker --cluster 3
  run -2 mq broker --stop --node-id 4
  run -2 mq broker --stop --data-dir mq-data/node-1 --node-id 2
  mq broker --stop --node-id 2
  [[ $(echo mq-data/node-*/mq.pid) == "mq-data/node-1/mq.pid mq-data/node-3/mq.pid" ]]
  run -1 mq broker --stop --node-id 2
  mq broker --detach --node-id 2 3>&-
  MQ_NODE_ID=3 mq broker --stop
  [[ $(echo mq-data/node-*/mq.pid) == "mq-data/node-1/mq.pid mq-data/node-2/mq.pid" ]]
}

@test "--stop with another node's id leaves a single broker running" {
  start_detached_broker
  run -2 mq broker --stop --node-id 2
  [[ $output == *"belongs to node 1"* ]]
  mq broker --stop --node-id 1
}

@test "a transient failure at start exits 1, so that systemd restarts the broker" {
  # In an empty network namespace no name server is reachable, so getaddrinfo returns EAI_AGAIN.
  for flag in --listen=broker.invalid:0 --peers=1=broker.invalid:9092 --set=listeners=A://broker.invalid:0 \
    --set=metrics.listen=broker.invalid:0; do
    run -1 unshare --map-root-user --net mq broker "$flag"
    [[ $output == *"broker.invalid"*"Temporary failure"* ]]
  done
  echo 'log.sync: true' >broker.yaml
  run -1 strace -o /dev/null -P "$PWD/broker.yaml" -e inject=pread64,read:error=EIO mq broker --config broker.yaml
  [[ $output == *"Input/output error"* ]]
  assert_usage_error "No such file" --config missing.yaml
}

@test "--recover-quorum makes the stopped survivor of a cluster serve again" {
  assert_usage_error "no meta.properties" --recover-quorum
  start_detached_broker --cluster 3
  seq 100 | mq produce t
  for node in 2 3; do wait_until cmp mq-data/node-{1,"$node"}/t-0/00000000000000000000.log; done
  run -1 mq broker --recover-quorum --node-id 1
  [[ $output == *"in use by process $(cat mq-data/node-1/mq.pid)"* ]]
  mq broker --stop
  rm -r mq-data/node-{2,3}
  run -2 mq broker --recover-quorum
  [[ $output == *--node-id* ]]
  run -0 mq broker --recover-quorum --data-dir mq-data/node-1
  [[ $output == *"node 1 is now the only voter"* ]]
  timeout 60 mq broker --detach 3>&-
  [[ $(mq consume t -e) == $(seq 100) ]]
}
