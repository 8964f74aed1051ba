# shellcheck disable=SC2030,SC2031,SC2154 # shell.bash sets $t, $g and $job, and each test is a subshell.
load shell

produce_orders() {
  mq produce "$t" -f json <<'JSON'
{"key":"a","value":{"id":0,"amount":5},"headers":[{"key":"region","value":"eu"}]}
{"key":"b","value":{"id":1,"amount":50},"headers":[{"key":"region","value":"us"},{"key":"region","value":"eu"}]}
{"key":"a","value":"not JSON"}
{"key":"ab","value":{"id":3,"amount":500},"headers":[{"key":"region","value":"eu"},{"key":"tier","value":""}]}
{"key":"a","value":null}
{"value_base64":"/2Ftb3VudA=="}
JSON
}

# assert_matches OFFSETS FLAG...: consume and dump-log both select the records at OFFSETS, and print no diagnostic.
assert_matches() {
  assert_output "$1" mq consume "$t" -e -f '%o\n' "${@:2}" 2>notices
  assert_output "$1" mq dump-log "$BATS_FILE_TMPDIR/data/$t-0" -f '%o\n' "${@:2}" 2>>notices
  assert_output '' cat notices
}

get_committed_offset() { query_json .committed mq group describe "$g" --json; }

@test "each filter selects records in a topic and in its files, and all have to match" {
  produce_orders
  assert_matches '0 2 4' --key a
  assert_matches '' --key ''
  assert_matches '0 1 3' --header region=eu
  assert_matches 3 -H region=eu -H tier=
  assert_matches '0 1 3 5' --grep amount
  assert_matches 2 --grep '^not\b'
  assert_matches '1 3' --filter '.value.amount >= 50'
  assert_matches 4 --filter '.value == null'
  assert_matches '0 3' --filter '.value.id != 1'
  assert_matches 1 --filter "any(.headers[]; .value == \"us\") and .topic == \"$t\""
  assert_matches 0 --key a -H region=eu --grep 5 --filter '.value.id < 9'
}

@test "filters work with every output format, and imply one in dump-log" {
  produce_orders
  assert_output 1 query_json .offset mq consume "$t" -e --key b --json
  assert_output 'not JSON' mq consume "$t" -e --grep not -f raw
  mq consume "$t" -e --grep not -f length | cmp - <(printf '\0\0\0\10not JSON')
  assert_output 'not JSON' mq dump-log "$BATS_FILE_TMPDIR/data/$t-0" --grep not
  assert_output 1 query_json .offset mq dump-log "$BATS_FILE_TMPDIR/data/$t-0" --key b --json
  assert_failure 2 '--summary' mq dump-log "$BATS_FILE_TMPDIR/data/$t-0" --key b --summary
}

@test "--key reads all partitions" {
  mq topic create "$t" --partitions 3
  for partition in 0 1 2; do mq produce "$t" -k a -p "$partition" <<<"$partition"; done
  mq consume "$t" --key a --expect-count 3
}

@test "-n counts matches, and a group commits past other records but not past an unwritten match" {
  produce_orders
  assert_output '0 2' mq consume "$t" -g "$g" --key a -n 2 -f '%o\n'
  assert_output 3 get_committed_offset
  run -1 bash -c "mq consume $t -g $g --key a -e -f json >/dev/full"
  assert_output 3 get_committed_offset
  assert_output '' mq consume "$t" -g "$g" --key absent -e
  assert_output 6 get_committed_offset
}

@test "a transactional copy writes the matches, and commits even if there are none" {
  produce_orders
  mq consume "$t" -g "$g" --to "$t.copy" --transactional-id "$t" --key b --until 3
  mq consume "$t" -g "$g" --to "$t.copy" --transactional-id "$t" --key b -e
  assert_output 6 get_committed_offset
  assert_output b mq consume "$t.copy" -e -f '%k\n'
}

@test "a bad pattern, expression or combination is a usage error before any connection" {
  export MQ_BROKERS=127.0.0.1:1
  assert_failure 2 "--grep: '(' is not a regular expression" mq consume "$t" --grep '('
  assert_failure 2 "--include: '*' is not a regular expression" mq consume --include '*'
  assert_failure 2 'is not a jq expression: syntax error' mq consume "$t" --filter '.value.a =='
  assert_failure 2 'nope/0 is not defined' mq dump-log . --filter nope
  assert_failure 2 "compare with '=='" mq consume "$t" --filter '.value.a = 1'
  assert_failure 2 "'env' is not available" mq consume "$t" --filter env.HOME
  assert_failure 2 'is empty' mq consume "$t" --filter ' '
  assert_failure 2 NAME=VALUE mq consume "$t" --header region
  assert_failure 2 'cannot be used together' mq consume "$t" -n 1 --expect-count 1
  assert_failure 2 'cannot be used together' mq consume --include t -p 0
  assert_failure 2 'greater than 0' mq consume "$t" --deadline 0
  assert_failure 2 '--deadline' mq group wait "$g"
}

@test "a jq expression does not load ~/.jq" {
  echo 'def is_large: true;' >.jq
  HOME=$PWD assert_failure 2 'is_large/0 is not defined' mq consume "$t" --filter is_large
}

@test "--expect-count gives both numbers" {
  produce_orders
  assert_output '0 2 4' mq consume "$t" --key a --expect-count 3 -f '%o\n'
  assert_failure 1 'expected 2 records, but found 3' mq consume "$t" --key a --expect-count 2
  assert_failure 1 'expected 4 records, but found 3' mq consume "$t" --key a --expect-count 4 -e --deadline 60s
  wait_until assert_failure 1 'expected 7 records, but found 6' mq consume "$t" --expect-count 7 --deadline 500ms
}

@test "--expect-count with --deadline does not pass while records are unread" {
  head -c 30000000 /dev/zero | tr '\0' x | fold -w 10000 | mq produce "$t"
  mq produce "$t" <<<last
  # The reader starts after the deadline, and until then its backpressure stops the fetches.
  count_with_late_reader() {
    assert_failure 1 'expected 0 records, but found 3001' bash -o pipefail -c \
      "mq consume $t --expect-count 0 --deadline 500ms | { sleep 1; cat; }"
  }
  wait_until count_with_late_reader
}

@test "--deadline and a signal stop a filter that does not terminate, and nothing is committed" {
  produce_orders
  mq group reset "$g" --topic "$t" --to 0
  # The notice about the failure at offset 0 shows that the filter has started.
  local filter='if .offset == 0 then error("started") else until(false; .) end'
  start_background mq consume "$t" -g "$g" --filter "$filter" 2>notices
  wait_until grep started notices
  kill -TERM "$job"
  wait_until assert_failure 1 'the deadline of 500ms passed while a filter or a schema lookup was still running' \
    timeout -s KILL 20 mq consume "$t" --expect-count 0 --deadline 500ms --filter 'until(false; .)'
  wait_until grep 'interrupted while a filter or a schema lookup was still running' notices
  assert_job_status 143
  assert_output 0 get_committed_offset
}

@test "--deadline is a failure only if a count, an end or a topic is missing" {
  produce_orders
  wait_until assert_failure 1 'the deadline of 500ms passed after 3 records of 4' \
    mq consume "$t" --from-beginning --key a -n 4 --deadline 500ms
  assert_failure 1 'before the end' mq consume "$t" --until 7 --deadline 200ms
  assert_failure 1 'the deadline of 200ms passed' mq consume "$t.absent" --expect-count 0 --deadline 200ms
  commit_at_deadline() { mq consume "$t" -g "$g" --key absent --deadline 1s && assert_output 6 get_committed_offset; }
  wait_until commit_at_deadline
}

@test "--deadline bounds the wait for a reader of the output, and commits nothing unread" {
  produce_orders
  mq group reset "$g" --topic "$t" --to 0
  mkfifo output
  exec 8<>output
  run -1 timeout 30 bash -c "mq consume $t -g $g -e --deadline 300ms >output"
  [[ $output == *'the deadline of 300ms passed'* ]]
  assert_output 0 get_committed_offset
}

@test "--deadline bounds the wait for a broker that does not respond" {
  local address pid
  address=$(start_broker own-broker)
  pid=$(<own-broker/mq.pid)
  kill -STOP "$pid"
  run timeout 20 mq consume "$t" -b "$address" --deadline 200ms
  local consume_result="$status $output"
  run timeout 20 mq group wait "$g" -b "$address" --deadline 200ms
  kill -CONT "$pid"
  assert_equal "$consume_result" '1 mq: the deadline of 200ms passed after 0 records, while waiting for the brokers'
  assert_equal "$status $output" "1 mq: group '$g' did not catch up within 200ms: no broker has described it"
}

@test "with --deadline, a missing topic is waited for and read from its start" {
  mq produce "$t.first" <<<a
  start_background mq consume "$t.first" "$t.second" --from-beginning -n 3 --deadline 60s >output
  wait_until assert_output a cat output
  printf 'b\nc\n' | mq produce "$t.second"
  assert_job_status 0
  assert_output 'a b c' cat output

  start_background mq consume "$t" -n 1 --deadline 60s >output 2>notices
  wait_until assert_output "mq: waiting for topic '$t'" cat notices
  mq produce "$t" <<<d
  assert_job_status 0
  assert_output d cat output
}

@test "--include matches whole names, except internal topics and the destination" {
  for suffix in a b bc; do mq produce "$t.$suffix" <<<"$suffix"; done
  assert_equal "$(mq consume --include "$t\\.." -e | sort | xargs)" 'a b'
  assert_equal "$(mq consume "$t.bc" "$t.a" --include "$t\\.a" -g "$g" -e | sort | xargs)" 'a bc'
  mq consume --include "$t\\.b.*" --to "$t.bc" --expect-count 1
  assert_failure 1 'could not find a topic that matches --include' mq consume --include '__.*' -e
}

@test "--include reads topics that are created later, alone and in a group of either protocol" {
  mq produce "$t.a" <<<a
  local name
  start_background mq consume --include "$t\\..*" --from-beginning -n 2 >alone
  for name in classic consumer; do
    start_background mq consume --include "$t\\..*" -g "$g.$name" -X "group.protocol=$name" -n 2 >"$name"
  done
  wait_until assert_output 'a a a' cat alone classic consumer
  mq produce "$t.b" <<<b
  wait_until assert_output 'a b a b a b' cat alone classic consumer
  for job in "${background_pids[@]}"; do assert_job_status 0; done
}

@test "--include continues after a topic is deleted, and reads it again if it is recreated" {
  for suffix in a b; do mq produce "$t.$suffix" <<<"$suffix"; done
  local name names=(alone classic consumer) arguments=(consume --include "$t\\..*" --from-beginning -n 4)
  start_background mq "${arguments[@]}" >alone 2>alone.log
  for name in classic consumer; do
    start_background mq "${arguments[@]}" -g "$g.$name" -X "group.protocol=$name" >"$name" 2>"$name.log"
  done
  start_background mq "${arguments[@]}" -g "$g" --to "$t-copy" --transactional-id "$t" 2>copy.log
  wait_until assert_output 'a a a b b b' sort "${names[@]}"
  wait_until mq consume "$t-copy" --expect-count 2
  mq topic delete "$t.a" "$t.b"
  for name in "${names[@]}" copy; do
    wait_until grep "topic '$t.a' has been deleted; continuing" "$name.log"
    wait_until grep "topic '$t.b' has been deleted; continuing" "$name.log"
  done
  mq produce "$t.a" <<<c
  mq produce "$t.c" <<<d
  wait_until assert_output 'a a a b b b c c c d d d' sort "${names[@]}"
  for job in "${background_pids[@]}"; do assert_job_status 0; done
  mq consume "$t-copy" --expect-count 4
}

@test "--include exits 1 if a deleted topic had unread records" {
  head -c 30000000 /dev/zero | tr '\0' x | fold -w 10000 | mq produce "$t.a"
  mq produce "$t.b" <<<b
  mkfifo output
  start_background bash -c "exec mq consume --include '$t\\..' -e >output 2>notices"
  exec 8<output
  read -r -n 1 <&8
  mq topic delete "$t.a"
  cat <&8 >/dev/null
  assert_job_status 1
  grep "topic '$t.a' has been deleted; continuing" notices
  grep -E "$t.a-0: offsets [0-9]+ to 2999 were removed before they were read" notices
}

@test "group wait returns once the lag of all partitions is small enough" {
  mq topic create "$t" --partitions 2
  seq 3 | mq produce "$t" -p 0
  seq 2 | mq produce "$t" -p 1
  assert_failure 1 "group '$g' did not catch up within 200ms" mq group wait "$g" --deadline 200ms
  mq group reset "$g" --topic "$t" -p 0 --to 2
  mq group wait "$g" --max-lag 3 --deadline 60s
  wait_until assert_failure 1 "its lag is 3, expected at most 2; $t-1 has a lag of 2" \
    mq group wait "$g" --max-lag 2 --deadline 500ms
  start_background mq consume "$t" -g "$g" -X auto.commit.interval.ms=50 >/dev/null
  mq group wait "$g" --members 1 --deadline 60s
  assert_output '3 2' get_committed_offset
  assert_failure 1 'did not catch up' mq group wait "$g" --members 2 --deadline 300ms
  kill "$job"
  mq group wait "$g" --members 0 --deadline 60s
}

@test "group wait does not count transaction markers and aborted records as lag" {
  seq 2 | mq produce "$t" --transactional-id "$t"
  run -2 mq produce "$t" -K : --transactional-id "$t" <<<$'k:aborted\nbad'
  mq group reset "$g" --topic "$t" --to 1
  assert_failure 1 'did not catch up' mq group wait "$g" --deadline 500ms
  mq group reset "$g" --to 2
  mq group wait "$g" --deadline 60s
}
