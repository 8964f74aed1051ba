# shellcheck disable=SC2030,SC2031,SC2154 # shell.bash sets $t, $g and $job, and each test is a subshell.
load shell

get_committed_offsets() { query_json .committed mq group describe "$g" --json; }
get_assignment_sizes() { query_json '.partitions | length' mq group describe "$g" --members --json; }

@test "-n commits exactly that many, and the group resumes there" {
  seq 10 | mq produce "$t"
  assert_output '1 2 3' mq consume "$t" -g "$g" -n 3
  assert_output '[3,10,7]' query_json '[.committed, .end, .lag]' mq group describe "$g" --json
  assert_output '4 5 6 7 8 9 10' mq consume "$t" -g "$g" -e
  assert_output '' mq consume "$t" -g "$g" -e
  assert_output 1 mq consume "$t" -g "$g.other" -n 1
}

@test "after a failed write nothing more is committed" {
  seq 10 | mq produce "$t"
  assert_output 1 mq consume "$t" -g "$g" -n 1
  assert_failure 1 'No space left' sh -c "mq consume $t -g $g -e >/dev/full"
  assert_output 1 get_committed_offsets
  assert_output '' get_assignment_sizes
}

@test "members share the partitions, and one that is stopped commits and leaves" {
  mq topic create "$t" --partitions 4
  start_background mq consume "$t" -g "$g" >first
  start_background mq consume "$t" -g "$g" >second
  wait_until assert_output '2 2' get_assignment_sizes
  seq 100 | mq produce "$t"
  wait_until assert_output 50 grep -c '' second
  assert_failure 1 'has members' mq group reset "$g" --to earliest
  assert_failure 1 'has members' mq group delete "$g"
  kill -TERM "$job"
  assert_job_status 0
  wait_until assert_output 4 get_assignment_sizes
  seq 101 200 | mq produce "$t"
  wait_until assert_output 150 grep -c '' first
  sort -n first second | cmp - <(seq 200)
}

@test "SIGHUP commits and leaves the group, unless it is ignored" {
  seq 3 | mq produce "$t"
  start_background env --default-signal=HUP mq consume "$t" -g "$g" -X auto.commit.interval.ms=1h >first
  wait_until assert_output '1 2 3' cat first
  kill -HUP "$job"
  assert_job_status 0
  assert_output 3 get_committed_offsets
  assert_output '' get_assignment_sizes

  start_background env --ignore-signal=HUP mq consume "$t" -g "$g" -n 1 >second
  wait_until assert_output 1 get_assignment_sizes
  kill -HUP "$job"
  echo 4 | mq produce "$t"
  assert_job_status 0
  assert_output 4 cat second
}

@test "a copy names the source offset of a rejected record" {
  mq topic create "$t" --partitions 2
  mq topic create "$t.copy" --config max.message.bytes=2000
  seq 3 | mq produce "$t" --partition 0
  { seq 7 && printf '%03000d\n' 0 && seq 2; } | mq produce "$t" --partition 1
  assert_failure 1 "$t-1, offset 7: cannot write to $t.copy-0" mq consume "$t" -e --from 2 --to "$t.copy"
  assert_failure 2 "$t-1, offset 7: a record of" mq consume "$t" -e --to "$t.copy" -X max.request.size=1000
}

@test "a copy with acks=0 fails and commits nothing if the broker disconnects" {
  mq topic create "$t.copy" --config cleanup.policy=compact
  seq 3 | mq produce "$t"
  assert_failure 1 '3 records may not have been written' mq consume "$t" -g "$g" -e --to "$t.copy" -X acks=0
  assert_output '1 2 3' mq consume "$t" -g "$g" -e
}

@test "a signal stops the consumer although its reader is blocked" {
  seq 500000 | mq produce "$t"
  mkfifo stuck
  exec 8<>stuck
  start_background mq consume "$t" -g "$g" >stuck
  read -r -u 8
  kill -TERM "$job"
  assert_job_status 143
  assert_output '' get_committed_offsets
}

@test "records that were removed unread are reported" {
  seq 10 | mq produce "$t"
  mq consume "$t" -g "$g" -n 2
  mq topic trim "$t" --before 8
  run -1 --separate-stderr mq consume "$t" -g "$g" -e
  assert_equal "$output" $'9\n10'
  [[ $stderr == *'offsets 2 to 7 were removed'* ]]
  assert_output 10 get_committed_offsets
  assert_failure 1 'offsets 2 to 4 were removed' mq consume "$t" --from 2 --until 5
  assert_failure 1 'offsets 0 to 7 were removed' mq consume "$t" --from 0 -e --to "$t.copy"
  assert_output '9 10' mq consume "$t.copy" -e
}

@test "records that the reader leaves in the pipe are not committed" {
  seq 5000 | mq produce "$t"
  mq consume "$t" -g "$g" -n 1
  for end in --until-end --timeout=10s --count=3; do
    mq consume "$t" -g "$g" "$end" | sh -c 'read -r line; sleep 1.5'
    assert_equal "${PIPESTATUS[0]}" 141
    assert_output 1 get_committed_offsets
  done
  mq consume "$t" -g "$g" -e | sh -c 'sleep 0.5; cat' | cmp - <(seq 2 5000)
  assert_output 5000 get_committed_offsets
}

@test "a signal ends the wait for the reader of the pipe, without a commit" {
  seq 10 | mq produce "$t"
  mq consume "$t" -g "$g" -n 1
  mkfifo unread
  exec 8<>unread
  start_background mq consume "$t" -g "$g" -e >unread
  read -r -u 8
  kill -TERM "$job" || true
  assert_job_status 143
  assert_output 1 get_committed_offsets
}

@test "a group reads an added partition from its start, whatever --from is" {
  mq topic create "$t"
  start_background mq consume "$t" -g "$g" --from latest >seen
  wait_until assert_output 0 get_committed_offsets
  mq topic alter "$t" --partitions 2
  mq produce "$t" -p 1 <<<first
  wait_until assert_output first cat seen
}

@test "a group without a coordinator is a failure that names the cause" {
  MQ_BROKERS=$(start_broker own-broker --set offsets.topic.replication.factor=3)
  export MQ_BROKERS
  mq produce "$t" <<<one
  assert_failure 1 'cannot create __consumer_offsets' timeout 20 mq consume "$t" -g "$g" -e -X request.timeout.ms=2s
  run -1 timeout 20 mq consume "$t" -g "$g" -e --timeout 3s
  [[ ${lines[0]} == *'waiting to join'*'cannot create __consumer_offsets'* ]]
  assert_output 1 grep -c 'cannot create __consumer_offsets' own-broker/mq.log
}

@test "--to keeps partitions if the counts are equal" {
  for topic in "$t" "$t.same" "$t.murmur" "$t.expected"; do mq topic create "$topic" --partitions 4; done
  mq topic create "$t.wider" --partitions 15
  list_partitions() { mq consume "$1" -e -f '%k %p\n' | sort; }
  seq -f '%g:v' 100 | mq produce "$t" -K : --partitioner crc32
  seq -f '%g:v' 100 | mq produce "$t.expected" -K :
  mq consume "$t" -e --to "$t.same"
  cmp <(list_partitions "$t") <(list_partitions "$t.same")
  mq consume "$t" -e --to "$t.murmur" -X partitioner=sticky
  cmp <(list_partitions "$t.expected") <(list_partitions "$t.murmur")
  mq produce "$t" -k TT0124 <<<v
  mq consume "$t" -e --to "$t.wider"
  list_partitions "$t.wider" | grep -qx 'TT0124 10'
}

@test "a group is listed, reset and deleted" {
  seq 10 | mq produce "$t"
  mq consume "$t" -g "$g" -e
  mq group list | grep -qx "$g"
  mq group reset "$g" --to earliest --dry-run
  assert_output 10 get_committed_offsets
  mq group reset "$g" --to 8
  assert_output '9 10' mq consume "$t" -g "$g" -e
  mq group delete "$g"
  assert_failure 1 'no group' mq group describe "$g"
  mq group reset "$g" --to -1 --topic "$t"
  assert_output 10 mq consume "$t" -g "$g" -e
}

@test "a bad line leaves nothing of a transaction visible" {
  assert_failure 2 'nothing was committed' mq produce "$t" -K : --transactional-id "$t" <<<$'k:a\nbad'
  mq produce "$t" --transactional-id "$t" <<<b
  assert_output b mq consume "$t" -e
  assert_output 'a b' mq consume "$t" -e --isolation read_uncommitted
}

@test "a signal aborts a transaction" {
  start_background_with_fifo mq produce "$t" --transactional-id "$t"
  echo a >&9
  wait_until assert_output a mq consume "$t" -e --isolation read_uncommitted
  kill -TERM "$job"
  assert_job_status 143
  echo b | mq produce "$t"
  assert_output b mq consume "$t" -e
}

@test "a killed transaction blocks readers until the next run with its id" {
  seq 0 4 | mq produce "$t"
  start_background_with_fifo mq produce "$t" --transactional-id "$t"
  echo open >&9
  wait_until assert_output open mq consume "$t" --from 5 -e --isolation read_uncommitted
  kill -KILL "$job"
  assert_output '0 1 2 3 4' mq consume "$t" -e 2>notices
  grep -q 'open transaction' notices
  assert_output "[\"$t\",5,true]" query_json '[.transactional_id, .first_offset, .holds_readers]' \
    mq transaction describe -t "$t" --json
  assert_output '"Ongoing"' query_json .state mq transaction describe "$t" --json
  mq produce "$t" --transactional-id "$t" <<<next
  assert_output '0 1 2 3 4 next' mq consume "$t" -e
}

@test "a fenced producer cannot commit" {
  start_background_with_fifo mq produce "$t" --transactional-id "$t" 2>errors
  echo a >&9
  wait_until assert_output a mq consume "$t" -e --isolation read_uncommitted
  mq transaction abort "$t"
  exec 9>&-
  assert_job_status 1
  grep -q 'another producer' errors
  assert_output '' mq consume "$t" -e
}

@test "--to copies each record once, with its offsets" {
  seq 10 | mq produce "$t" -k key -H a=1
  mq consume "$t" -g "$g" --to "$t.copy" --transactional-id "$t" -n 4
  assert_output 4 get_committed_offsets
  mq consume "$t" -g "$g" --to "$t.copy" --transactional-id "$t" -e
  cmp <(mq consume "$t" -e -f '%k %s %h %T\n') <(mq consume "$t.copy" -e -f '%k %s %h %T\n')
}
