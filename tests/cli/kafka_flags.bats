# The flags of Kafka's tools and of kcat. tests/clients/test_kafka_command_lines.py compares them with Kafka's tools.
# shellcheck disable=SC2030,SC2031,SC2154 # shell.bash sets $t, $g and $job, and each test is a subshell.
load shell

# run_kafka_line COMMAND FLAG...: a command line that Kafka's tool would accept.
run_kafka_line() { mq "$1" --bootstrap-server "$MQ_BROKERS" "${@:2}"; }
serialization=org.apache.kafka.common.serialization

@test "Kafka's flags are not in --help, and those without an equivalent are rejected with advice" {
  [[ $(mq produce --help) != *--reader-config* && $(mq __man produce) == *--reader-config* ]]
  assert_output "$(mq --version)" mq topic --version
  assert_failure 2 '--message-send-max-retries is not supported: mq retries' mq produce --message-send-max-retries 3 "$t"
  assert_failure 2 '--force is not supported' mq topic --force --delete --topic "$t"
  assert_failure 2 "use 'mq topic reassign" mq topic --alter --topic "$t" --replication-factor 3
  assert_failure 2 'use --replica-assignment' mq topic --create --topic "$t" --disable-rack-aware
  assert_failure 2 "use 'mq group describe'" mq consume "$t" --formatter org.apache.kafka.tools.consumer.OffsetsMessageFormatter
  assert_failure 2 "--line-reader 'my.Reader' is not supported" mq produce "$t" --line-reader my.Reader
  assert_failure 2 "'my.Avro' is not supported" mq consume "$t" --value-deserializer my.Avro
  assert_failure 2 "did you mean '--whitelist'" mq consume --whitelst a
  assert_failure 2 "did you mean 'print.key'" mq consume "$t" --property print.keys=true
  assert_failure 2 "'schema.registry.url' is not supported" mq consume "$t" --property schema.registry.url=x
}

@test "a Kafka flag that is malformed or would be ignored is a usage error" {
  exec </dev/null
  assert_failure 2 '--sync takes no value' mq produce "$t" --sync=false
  assert_failure 2 '--batch-size needs a value' mq produce "$t" --batch-size
  assert_failure 2 '--formatter can be given only once' mq consume "$t" --formatter a --formatter b
  assert_failure 2 "'batch.size' is given twice" mq produce "$t" --batch-size 1 --max-partition-memory-bytes 2
  assert_failure 2 'takes true or false' mq consume "$t" --property print.key=yes
  assert_failure 2 'without --property print.headers=true' mq consume "$t" --property headers.separator=/
  assert_failure 2 'without --property parse.headers=true' mq produce "$t" --property headers.delimiter=/
  assert_failure 2 'without a deserializer' mq consume "$t" --skip-message-on-error
  assert_failure 2 'only a fixed string' mq produce "$t" --property parse.headers=true --property 'headers.separator=a|b'
  assert_failure 2 'must differ' mq produce "$t" --property parse.headers=true --property headers.delimiter=,
  assert_failure 2 'require the format lines' mq consume "$t" --json --property print.offset=true
  assert_failure 2 'and --partitions' mq topic --create --topic "$t" --replica-assignment 1 --partitions 1
  assert_failure 2 'distinct broker ids' mq topic --create --topic "$t" --replica-assignment 1:1
  assert_failure 2 'needs --partitions 2' mq topic --alter --topic "$t" --replica-assignment 1,1 --partitions 3
  assert_failure 2 '--if-exists has no effect' mq topic --describe --if-exists
}

@test "only a command line of Kafka's consumer gets its defaults" {
  printf 'a\nNULL\n' | mq produce "$t" --null-marker NULL
  assert_failure 2 'no key separator' mq produce "$t" -K : --transactional-id "$t" <<<$'k:aborted\nbad'
  assert_output 'a null aborted' run_kafka_line consume --topic "$t" --from-beginning --max-messages 3
  assert_output a run_kafka_line consume --topic "$t" -e
  assert_output a mq consume --topic "$t" --from-beginning --max-messages 2
  run -0 --separate-stderr run_kafka_line consume --topic "$t" --group "$g" --max-messages 1 --timeout-ms 1000
  assert_equal "$output/${stderr##*$'\n'}" '/Processed a total of 0 messages'
  assert_failure 1 'no record was received' mq consume "$t" --max-messages 1 --timeout-ms 100
}

@test "a command line of Kafka's consumer waits for its topic" {
  start_background run_kafka_line consume --topic "$t" --from-beginning --max-messages 1 --timeout-ms -1 >seen
  mq produce "$t" <<<late
  assert_job_status 0
  assert_output late cat seen
}

@test "reader and formatter properties come from files and flags" {
  printf '%s\n' 'parse.headers=true' 'parse.key=true' 'key.separator=\t' 'null.marker=wrong' >reader.properties
  printf '%s\n' 'print.headers=true' 'print.key=true' 'key.separator=\ ' >formatter.properties
  mq produce "$t" --reader-config reader.properties --reader-property null.marker=- <<<$'a:1,b:-\t-\tv\n-\tk\t-'
  assert_output 'a:1,b:null null v NO_HEADERS k null' mq consume "$t" -e --formatter-config formatter.properties
  assert_output '' mq consume "$t" -e --formatter kafka.tools.NoOpMessageFormatter
  assert_failure 2 "line 1: the header 'a' has no key separator" mq produce "$t" --property parse.headers=true <<<$'a\tv'
}

@test "a record that its deserializer rejects stops the consumer before it, or is skipped" {
  printf '\0\0\0\1\nbad\n\0\0\1\0\n' | mq produce "$t"
  local flags=("$t" -e -g "$g" --value-deserializer "$serialization.IntegerDeserializer")
  run -1 --separate-stderr mq consume "${flags[@]}"
  assert_equal "$output" 1
  [[ $stderr == *'offset 1: IntegerDeserializer needs 4 bytes, but the value has 3'* ]]
  assert_output 1 query_json .committed mq group describe "$g" --json
  assert_output 256 mq consume "${flags[@]}" --skip-message-on-error
}

@test "consumer properties take effect" {
  seq 3 | mq produce "$t"
  printf '%s\n' "group.id=$g" auto.offset.reset=earliest >consumer.properties
  local flags=(--topic "$t" --max-messages 1 --consumer.config consumer.properties)
  assert_output 1 run_kafka_line consume "${flags[@]}"
  assert_output 2 run_kafka_line consume "${flags[@]}" --consumer-property enable.auto.commit=false
  assert_output 2 run_kafka_line consume "${flags[@]}"
  assert_output 1 run_kafka_line consume "${flags[@]}" --group "$g.other"
  assert_output '' mq consume "$t" -e --command-property auto.offset.reset=latest
  assert_failure 2 'group.id and --partition' run_kafka_line consume "${flags[@]}" --partition 0
  assert_failure 2 'group.id differs' mq consume "$t" -g "$g" --consumer-property group.id=other
  assert_failure 2 'conflicts with' mq consume "$t" --from-beginning --consumer-property auto.offset.reset=latest
  assert_failure 2 'takes earliest or latest' mq consume "$t" --consumer-property auto.offset.reset=none
}

@test "producer flags and properties take effect" {
  describe_batches() { query_json '[.count, .compression, .producer_id >= 0]' mq dump-log --json "$BATS_FILE_TMPDIR/data/$1-0"; }
  seq 2 | run_kafka_line produce --topic "$t" --sync --compression-codec --request-required-acks -1
  assert_output '[1,"gzip",true] [1,"gzip",true]' describe_batches "$t"
  printf '%s\n' acks=1 compression.type=lz4 >producer.properties
  run_kafka_line produce --topic "$t.b" --producer.config producer.properties --producer-property compression.type=zstd <<<v
  assert_output '[1,"zstd",false]' describe_batches "$t.b"
}

@test "-Z, -o and -c do what kcat's do" {
  printf 'a:1\n:2\nc:\nd:4\ne:5\n' >input
  mq produce "$t" -K : -Z -c 4 --timestamp 1700000000000 <input
  kcat -P -b "$MQ_BROKERS" -t "$t.kcat" -K : -Z -c 4 <input
  assert_output "$(mq consume "$t.kcat" -e -f '%K,%S;')" mq consume "$t" -e -f '%K,%S;'
  mq produce "$t" --timestamp 1700000001000 <<<later
  for flags in '-o beginning -Z' '-o 1 -c 2' '-o-2' '-o end' '-o s@1700000000001' '-o beginning -o e@1700000000001'; do
    # shellcheck disable=SC2086 # $flags is a list.
    cmp <(mq consume -t "$t" -e -K : $flags) <(kcat -C -b "$MQ_BROKERS" -t "$t" -eq -K : -X fetch.wait.max.ms=10 $flags)
  done
  assert_output 1 mq consume "$t" -g "$g" -o stored -c1
  assert_failure 2 '-o stored needs --group' mq consume "$t" -o stored
  assert_failure 2 'mq group reset' mq consume "$t" -g "$g" -o beginning
  assert_failure 2 '-o takes beginning' mq consume "$t" -o first
}

@test "after a Kafka action, --topic is a pattern unless it is a name" {
  for name in a.b a_b c; do mq topic create "$t.$name"; done
  assert_output "$t.a.b $t.a_b" mq topic --list --topic "$t.a.*"
  mq topic --alter --topic "$t.a.b,$t.c" --partitions 2
  assert_output '2 1 2' query_json .partitions mq topic --list --topic "$t\..*" --json
  mq topic --delete --topic "$t.a.b"
  assert_output "$t.a_b $t.c" mq topic --list --topic "$t\..*"
  assert_failure 2 'not a topic name' mq topic delete --topic "$t.*"
  mq topic --delete --topic "$t\..*"
  assert_failure 1 'no topic matches' mq topic --delete --topic "$t\..*"
  mq topic --delete --topic "$t\..*" --if-exists
  mq topic --alter --topic "$t" --partitions 2 --if-exists
  assert_output '' mq topic --describe --topic "$t" --if-exists
}

@test "a command line of Kafka's topics tool gets its output" {
  assert_output "Created topic $t." run_kafka_line topic --create --topic "$t" --replica-assignment 1 --config retention.ms=5
  local id
  id=$(mq topic --list --topic "$t" --json | jq -r .id)
  run -0 run_kafka_line topic --describe --topic-id "$id"
  [[ ${lines[0]} == "Topic: $t"$'\tTopicId: '"$id"$'\tPartitionCount: 1\tReplicationFactor: 1\tConfigs: '*retention.ms=5* ]]
  assert_equal "${lines[1]}" $'\tTopic: '"$t"$'\tPartition: 0\tLeader: 1\tReplicas: 1\tIsr: 1\tElr: \tLastKnownElr: '
  assert_output '' run_kafka_line topic --describe --under-replicated-partitions
  assert_output 0 query_json .partition mq topic describe "$t" --at-min-isr-partitions --json
  mq consume "$t" -e -g "$g"
  [[ $(run_kafka_line topic --list) == *__consumer_offsets* ]]
  [[ $(run_kafka_line topic --list --exclude-internal && mq topic --list) != *__consumer_offsets* ]]
  assert_failure 1 'no topic matches' run_kafka_line topic --delete --topic '__consumer.*'
}

@test "--delete deletes no topic that only resembles its --topic" {
  for name in "$t" "$t.a" "${t}_a" "${t}b" "$t-1"; do mq topic create "$name"; done
  assert_failure 2 'not a glob' mq topic --delete --topic "$t-*"
  assert_failure 1 'no topic matches' mq topic --delete --topic "$t b"
  mq topic --delete --topic "'$t.a, $t-1'"
  assert_output "$t ${t}_a ${t}b" mq topic --list --topic "$t(|_a|b|.a|-1)"
}

@test "an invalid or missing topic name is not skipped" {
  mq topic create "$t"
  assert_failure 2 'not a topic name' mq topic list --topic "$t.*"
  assert_failure 2 'not a topic name' mq topic alter "$t.*" --partitions 2 --if-exists
  assert_failure 1 "no topic matches '$t.missing'" mq topic describe "$t" "$t.missing" --exclude-internal
}

@test "a command line that Kafka's tool would reject keeps mq's output and defaults" {
  mq produce "$t" <<<a
  mq topic create "$t.b"
  assert_output "$(mq topic describe "$t" | paste -sd ' ')" run_kafka_line topic describe --topic "$t"
  [[ $(run_kafka_line topic --describe --topic "$t" --topic "$t.b") != *Topic:* ]]
  assert_output '' run_kafka_line topic create --topic "$t.c"
  local flags=(--topic "$t" --max-messages 1 --timeout-ms 20000)
  assert_output a mq consume --broker-list "$MQ_BROKERS" "${flags[@]}" --group "$g"
  assert_output a run_kafka_line consume "${flags[@]}" --topic "$t.b" --group "$g.b"
  assert_failure 1 'no record was received' run_kafka_line consume --topic "$t" --offset 1 --max-messages 1 --timeout-ms 100
}

@test "an application's properties file moves no group, fences no producer and hides no records" {
  seq 2 | mq produce "$t"
  printf '%s\n' "group.id=$g.app" "transactional.id=$g.app" auto.offset.reset=latest >app.properties
  local flags=("$t" --command-config app.properties)
  assert_failure 0 "add --group '$g.app'" mq consume "${flags[@]}" -e
  assert_failure 0 "add --transactional-id '$g.app'" mq produce "${flags[@]}" </dev/null
  [[ $(mq group list && mq transaction list) != *"$g.app"* ]]
  flags+=(--command-property group.id=)
  assert_output '1 2' mq consume "${flags[@]}" -e
  assert_failure 1 'expected 0 records, but found 2' mq consume "${flags[@]}" --expect-count 0
  assert_failure 2 'mq group reset' mq consume "$t" -e -o beginning --command-property "group.id=$g"
  assert_output '1 2' mq consume "$t" -e -o stored --command-property "group.id=$g"
}

@test "Kafka's producer flags do not change the meaning of mq's" {
  assert_failure 2 '--timeout is linger.ms' mq produce "$t" --timeout 5s </dev/null
  assert_failure 2 'conflicts with acks=1' mq produce "$t" --request-required-acks 1 --producer-property acks=all </dev/null
  assert_failure 2 'has no effect' mq produce "$t" -p 0 --producer-property partitioner=sticky </dev/null
  printf 'a\tb' | run_kafka_line produce --topic "$t" --timeout 1 --property 'line.separator=\t'
  assert_output 'a b' mq consume "$t" -e
}
