# shellcheck disable=SC2030,SC2031,SC2154 # shell.bash sets $t, $g and $job, and each test is a subshell.
load shell

@test "the flags of Kafka's scripts are accepted" {
  seq 100 >some-file
  mq topic --create --replication-factor 1 --partitions 3 --topic first
  mq topic --list | grep -qx first
  mq produce --broker-list "$MQ_BROKERS" --topic first <some-file
  [[ -s $BATS_FILE_TMPDIR/data/first-2/00000000000000000000.log ]]
  assert_equal "$(mq consume --bootstrap-server "$MQ_BROKERS" --from-beginning --topic first --max-messages 10 | wc -l)" 10
  mq consume first -e | sort -n | cmp - some-file
  mq topic --delete --topic first
  assert_failure 1 "no topic 'first'" mq consume first -e

  echo k,v | mq produce --topic "$t" --property parse.key=true --property key.separator=,
  assert_output $'k\tv' mq consume --topic "$t" --from-beginning --timeout-ms 500 --property print.key=true
  assert_failure 2 -b mq topic --list --zookeeper localhost:2181
}

@test "produce and consume forward records without delay" {
  mq topic create "$t"
  start_background sh -c "mq consume $t --from-beginning -n 2 | cat >seen"
  start_background_with_fifo mq produce "$t"
  echo typed >&9
  wait_until assert_output typed cat seen
  echo more >&9
  exec 9>&-
  assert_job_status 0
  wait_until assert_output 'typed more' cat seen
}

@test "keys are partitioned as by the Java client, or as by librdkafka" {
  mq topic create "$t" --partitions 15
  assert_output $'10\t0' mq produce "$t" -k TT0124 --report <<<v
  assert_output $'9\t0' mq produce "$t" -k TT0124 --report --partitioner crc32 <<<v
  assert_output $'2\t0' mq produce "$t" -k TT0124 --report --partition 2 <<<v
}

@test "records without a key are distributed round-robin, and the report is in their order" {
  mq topic create "$t" --partitions 3
  seq 3000 | mq produce "$t" --report >report
  assert_output '1000 1000 1000' query_json .high_watermark mq topic describe "$t" --json
  mq consume "$t" -e -f '%s %p\t%o\n' | sort -n | cut -d ' ' -f 2 | cmp - report
}

@test "every level of acks delivers, in order" {
  for acks in 0 1 all; do
    seq 20000 | mq produce "$t.$acks" --acks "$acks" -X batch.size=4KiB
    mq consume "$t.$acks" --from-beginning -n 20000 | cmp - <(seq 20000)
  done
}

@test "batches are split for a topic that takes only small ones" {
  mq topic create "$t" --config max.message.bytes=2000
  seq 20000 | mq produce "$t"
  mq consume "$t" -e | cmp - <(seq 20000)
  assert_failure 2 max.message.bytes mq produce "$t" -f raw <(seq 2000)
}

@test "-e ends after a commit marker, an empty partition and one whose records were deleted" {
  mq topic create "$t" --partitions 3
  echo kept | mq produce "$t" -p 0 --transactional-id "$t"
  echo trimmed | mq produce "$t" -p 1
  mq topic trim "$t" -p 1 --before 1
  assert_output kept mq consume "$t" -e
}

@test "-e ends where compaction has removed the last records" {
  MQ_BROKERS=$(start_broker own-broker --set log.cleaner.backoff.ms=20 --set log.retention.check.interval.ms=20)
  mq topic create "$t" --config cleanup.policy=compact --config delete.retention.ms=1 --config segment.ms=50 \
    --config min.cleanable.dirty.ratio=0 --config max.compaction.lag.ms=50
  printf '%s\n' '{"key":"a","value":"1"}' '{"key":"b","value":"2"}' '{"key":"b","value":null}' | mq produce "$t" -f json
  wait_until assert_output a mq consume "$t" -e -f '%k\n'
}

@test "offsets and times choose the range" {
  for n in 0 1 2 3 4; do echo "$n" | mq produce "$t" --timestamp "2024-05-0$((n + 1))"; done
  assert_output '1 2' mq consume "$t" --from 1 --until 3
  assert_failure 2 '--until 1 is below --from 3' mq consume "$t" -g "$t" --from 3 --until 1
  assert_failure 2 'is below --from 2024-05-04' mq consume "$t" --from 2024-05-04 --until 2024-05-01
  assert_output '3 4' mq consume "$t" --from -2 -e
  assert_output '1 2' mq consume "$t" --from 2024-05-01T00:00:01Z --until 2024-05-04
  assert_output 4 mq consume "$t" --from @1714867200000 -e
  assert_output '' mq consume "$t" --from '15m ago' -e
  assert_failure 2 "'yesterday' is not a time" mq consume "$t" --from yesterday
}

@test "an offset beyond the end, or a time in another unit, is a usage error that gives the correct syntax" {
  mq topic create "$t" --partitions 2
  seq 5 | mq produce "$t" -p 0
  for position in 1700000060{,000,000000,000000000} @1700000060{,000000,000000000}; do
    assert_failure 2 'write @1700000060000' mq consume "$t" -e --from "$position"
    assert_failure 2 'write @1700000060000' mq consume "$t" -e --until "$position"
    assert_failure 2 'write @1700000060000' mq topic trim "$t" -p 0 --before "$position"
    assert_failure 2 'write @1700000060000' mq group reset "$g" --topic "$t" --to "$position"
  done
  assert_failure 2 'write @1700000060000' mq produce "$t" --timestamp 1700000060 <<<v
  assert_failure 2 'offset 6 is beyond the end offset 5' mq consume "$t" -e --from 6
  assert_failure 2 'offset 6 is beyond the end offset 5' mq group reset "$g" --topic "$t" --to 6
  assert_output '' mq consume "$t" -e --from 5
  assert_output '4 5' mq consume "$t" --from 3 --timeout 1s
  assert_output '1 2 3 4 5' mq consume "$t" -e --from @0 --until 100
}

@test "it starts at the end, and a timeout fails only with a count or an end" {
  echo old | mq produce "$t"
  echo other | mq produce "$t.2"
  assert_output '' mq consume "$t" --timeout 200ms
  assert_failure 1 '1 record of 2' mq consume "$t" --from-beginning -n 2 --timeout 1s
  assert_equal "$(mq consume "$t" "$t.2" -e | sort | xargs)" 'old other'
}

@test "a closed pipe ends it quietly, whether or not records still arrive" {
  for count in 1 500000; do
    seq "$count" | mq produce "$t.$count"
    mq consume "$t.$count" --from-beginning 2>errors | head -1 >first
    assert_equal "${PIPESTATUS[0]} $(cat first errors)" '141 1'
  done
}

@test "when the broker stays down, produce reports the unacknowledged record count" {
  MQ_BROKERS=$(start_broker own-broker)
  start_background_with_fifo mq produce "$t" -X delivery.timeout.ms=2s 2>errors
  echo first >&9
  wait_until assert_output first mq consume "$t" -e
  kill -KILL "$(cat own-broker/mq.pid)"
  seq 6 >&9
  assert_job_status 1
  grep -q '6 records not acknowledged, 1 record written' errors
  assert_failure 1 "$MQ_BROKERS" mq topic list
}

@test "reading a topic that is then deleted fails" {
  echo one | mq produce "$t"
  start_background mq consume "$t" --from-beginning >seen 2>errors
  wait_until assert_output one cat seen
  mq topic delete "$t"
  assert_job_status 1
  grep -q 'has been deleted' errors
}

@test "a usage error suggests the closest valid argument" {
  assert_failure 2 "did you mean 'produce'" mq prodcue
  assert_failure 2 "did you mean '--from-beginning'" mq consume "$t" --from-begining
  assert_failure 2 "did you mean 'enable.idempotence'" mq produce "$t" -X enable.idempotance=true
  assert_failure 2 "'a b' is not a topic name" mq produce 'a b'
  assert_failure 2 "'' is not a topic name" mq produce ''
  assert_failure 2 --partition mq produce "$t" --partition -1
  assert_failure 2 'needs TOPIC' mq consume
}

@test "brokers come from -b, then the variable, then the profile" {
  local broker_address=$MQ_BROKERS
  export XDG_CONFIG_HOME=$PWD
  mkdir mq
  printf 'default: here\r\nprofiles:\r\n  here:\r\n    brokers: [%s]\r\n' "$broker_address" >mq/config.yaml
  MQ_BROKERS='not an address' mq topic list -b "$broker_address"
  MQ_BROKERS='not an address' assert_failure 2 MQ_BROKERS mq topic list --profile here
  MQ_BROKERS='' mq topic list --profile here
  MQ_BROKERS='' mq topic list
  assert_failure 2 "did you mean 'here'" mq topic list --profile hare
}

@test "an error in a profile names its line" {
  export XDG_CONFIG_HOME=$PWD
  mkdir mq
  write_profile() { printf '%s\n' 'profiles:' '  here:' "    brokers: $MQ_BROKERS" "$@" >mq/config.yaml; }
  write_profile '    security.protocol: TLS'
  assert_failure 2 'config.yaml, line 4: security.protocol' mq topic list --profile here
  write_profile '    security.protocol: SASL_PLAINTEXT' '    sasl.username: me' '    sasl.password.file: absent'
  assert_failure 2 'config.yaml, line 6: ' mq topic list --profile here
  write_profile '    ssl.ca.location: absent'
  assert_failure 2 'config.yaml, line 2: cannot use' mq topic list --profile here
  write_profile 'default: other'
  MQ_BROKERS='' assert_failure 2 "config.yaml, line 4: there is no profile 'other'" mq topic list
}
