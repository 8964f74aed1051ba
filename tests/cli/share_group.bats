# `mq consume --share-group`, and `mq group` on share groups.
# shellcheck disable=SC2030,SC2031,SC2034,SC2154 # shell.bash sets $t, $g and $job, and each test is a subshell.
load shell

# Makes the share group $g start at the log start offset, and sets the given configs.
configure_group() { mq config set --group "$g" share.auto.offset.reset=earliest "$@"; }
consume_shared() { mq consume "$t" --share-group "$g" --deadline 30s "$@"; }
get_progress() { query_json '[.committed, .lag]' mq group describe "$g" --json; }

@test "-n takes exactly that many records, and uses no delivery of the others" {
  configure_group share.delivery.count.limit=2
  seq 5 | mq produce "$t"
  for value in 1 2 3; do assert_output "$value" consume_shared -n 1; done
  assert_output '[3,2]' get_progress
  assert_output '4 5' consume_shared -n 2
  assert_failure 1 'after 0 records of 1' consume_shared -n 1 --timeout 200ms
}

@test "members of one partition get each record once" {
  configure_group
  seq 6000 | mq produce "$t"
  start_background consume_shared -n 3000 >first
  consume_shared -n 3000 >second
  assert_job_status 0
  sort -n first second | cmp - <(seq 6000)
}

@test "a new share group starts at the end, or at an age" {
  echo old | mq produce "$t"
  assert_output '' consume_shared --timeout 1s
  echo new | mq produce "$t"
  assert_output new consume_shared -n 1
  mq config set --group "$g.age" share.auto.offset.reset=by_duration:PT1H
  g=$g.age assert_output 'old new' consume_shared -n 2
  assert_failure 2 by_duration mq config set --group "$g" share.auto.offset.reset=by_duration:1h
}

@test "records that were not read from the pipe are released" {
  configure_group
  seq 3 | mq produce "$t"
  consume_shared -n 1 | { sleep 1; }
  assert_output '1 2 3' consume_shared -n 3
  assert_output '[3,0]' get_progress
}

@test "locks are renewed while the reader is slow" {
  configure_group share.record.lock.duration.ms=2000
  echo 1 | mq produce "$t"
  assert_equal "$(consume_shared -n 1 | (sleep 3 && cat))" 1
  assert_output '[1,0]' get_progress
}

@test "aborted and deleted records are skipped" {
  configure_group share.isolation.level=read_committed
  seq 3 | mq produce "$t"
  mq topic trim "$t" --before 2
  start_background_with_fifo mq produce "$t" --transactional-id "$t"
  echo aborted >&9
  wait_until assert_output '3 aborted' mq consume "$t" -e --isolation read_uncommitted
  mq transaction abort "$t"
  echo committed | mq produce "$t" --transactional-id "$t.other"
  assert_output '3 committed' consume_shared -n 2
}

@test "a record that reaches the delivery count limit goes to the dead-letter topic" {
  mq topic create "dlq.$t" --config errors.deadletterqueue.group.enable=true
  configure_group share.delivery.count.limit=2 "errors.deadletterqueue.topic.name=dlq.$t" \
    errors.deadletterqueue.copy.record.enable=true
  printf '%s\n' poison ok ok | mq produce "$t"
  fail_one_delivery() { consume_shared -n 1 >/dev/full; }
  for _ in 1 2; do assert_failure 1 'No space left' fail_one_delivery; done
  assert_output 'ok ok' consume_shared -n 2
  assert_output poison mq consume "dlq.$t" --from-beginning -n 1 --deadline 30s --header "__dlq.errors.group=$g" \
    --header __dlq.errors.offset=0 --header __dlq.errors.delivery.count=2
  wait_until assert_output '[3,0]' get_progress
}

@test "mq group lists, resets and deletes a share group" {
  configure_group
  seq 3 | mq produce "$t"
  start_background mq consume "$t" --share-group "$g" >output
  wait_until assert_output '[3,0]' get_progress
  assert_output '"share"' query_json "select(.group == \"$g\") | .type" mq group list --json
  assert_failure 1 'has members' mq group reset "$g" --to 1
  assert_failure 1 'has members' mq group delete "$g"
  kill "$job"
  assert_job_status 0
  mq group reset "$g" --to 1
  assert_output '2 3' consume_shared -n 2
  mq group delete-offsets "$g" --topic "$t"
  assert_output 1 consume_shared -n 1
  mq group delete "$g"
  assert_output '1 2' consume_shared -n 2
}

@test "flags that select offsets or records, and consumer groups, are rejected" {
  seq 3 | mq produce "$t"
  assert_failure 2 share.auto.offset.reset consume_shared --from-beginning
  assert_failure 2 --share-group consume_shared -e
  assert_failure 2 --grep consume_shared --grep 2
  mq consume "$t" -g "$g" -e
  assert_failure 1 'not a share group' consume_shared -n 1
}

@test "consumer configs that a share group would ignore are rejected" {
  configure_group
  seq 3 | mq produce "$t"
  assert_failure 2 'set share.isolation.level' consume_shared -n 1 -X isolation.level=read_committed
  assert_failure 2 'fetch.max.bytes has no effect' consume_shared -n 1 -X fetch.max.bytes=1MiB
  assert_failure 2 'set share.auto.offset.reset' consume_shared -n 1 --command-property auto.offset.reset=earliest
  echo enable.auto.commit=false >client.properties
  assert_failure 2 'enable.auto.commit has no effect' consume_shared -n 1 --command-config client.properties
  echo auto.offset.reset=latest >client.properties
  assert_output 1 consume_shared -n 1 --command-config client.properties
  assert_failure 1 "shows the group's type" mq consume "$t" -g "$g" -e
}

@test "mq dump-log decodes the state and the members of a share group" {
  configure_group
  seq 3 | mq produce "$t"
  assert_output '1 2' consume_shared -n 2
  dump_topic() { for directory in "$BATS_FILE_TMPDIR/data/$1"-*; do mq dump-log "$directory"; done; }
  dump_topic __share_group_state | grep "kind=share_snapshot group_id=$g .* start_offset=2 "
  dump_topic __consumer_offsets | grep "kind=share_member group=$g .* topics=$t"
}

@test "idle members of one partition take turns" {
  configure_group
  mq topic create "$t"
  for output_file in first second; do start_background mq consume "$t" --share-group "$g" >"$output_file"; done
  wait_until assert_output 2 query_json .members mq group describe "$g" --summary --json
  produce_until_both_have_records() { echo job | mq produce "$t" && sleep 0.1 && [[ -s first && -s second ]]; }
  wait_until produce_until_both_have_records
}
