# shellcheck disable=SC2030,SC2031,SC2034,SC2154 # shell.bash sets $t, $g and $job, and each test is a subshell.
load shell

get_config() { query_json "select(.name == \"$1\") | .value" mq topic describe "$t" --configs --json; }

@test "a topic is created once, and deleted once" {
  mq topic create "$t" --partitions 2
  assert_failure 1 'already exists' mq topic create "$t"
  mq topic create "$t" --if-not-exists
  echo v | mq produce "$t" -p 1
  assert_output '{"topic":"t1","partition":1,"leader":1,"leader_epoch":0,"replicas":[1],"isr":[1],"start_offset":0,"high_watermark":1,"log_end_offsets":{"1":1},"size_bytes":69}' \
    mq topic describe "$t" -p 1 --json
  mq topic delete "$t"
  assert_failure 1 'no topic' mq topic delete "$t"
  assert_failure 1 'no topic' mq topic describe "$t"
  mq topic delete "$t" --if-exists
}

@test "the deletion of several topics stops at the first error" {
  for suffix in a b c d e; do mq topic create "$t-$suffix"; done
  assert_failure 1 "no topic '$t-missing'" mq topic delete "$t"-{a,b,missing,c}
  assert_failure 1 "no topic '$t-c'" mq topic delete "$t"-{c,c,d}
  assert_equal "$(mq topic list | grep "^$t-")" "$t-d"$'\n'"$t-e"
  mq topic delete --if-exists "$t"-{a,d,d,{1..150},e}
  assert_equal "$(mq topic list | grep "^$t-")" ''
}

@test "a batch that rolls a segment of a LogAppendTime topic is accepted" {
  mq topic create "$t" --config message.timestamp.type=LogAppendTime --config segment.bytes=20000
  for _ in 1 2 3; do head -c 12000 /dev/urandom | base64 -w0 | mq produce "$t"; done
  assert_output '0 1 2' mq consume "$t" -e -f '%o\n'
}

@test "a broker's error is reported" {
  assert_failure 1 INVALID_REPLICATION_FACTOR mq topic create "$t" --replication-factor 2
  assert_failure 2 retention.ms mq topic create "$t" --config retention.mss=1
  assert_failure 2 --partitions mq topic create "$t" --partitions 0
}

@test "alter applies both the partition count and the configs, or neither" {
  mq topic create "$t" --partitions 2
  mq topic alter "$t" --partitions 3 --config retention.ms=1h
  assert_output '0 1 2' query_json .partition mq topic describe "$t" --json
  assert_failure 1 'cannot shrink' mq topic alter "$t" --partitions 1 --config retention.ms=2h
  assert_output '"3600000"' get_config retention.ms
  mq topic alter "$t" --delete-config retention.ms
  assert_output '"604800000"' get_config retention.ms
}

@test "internal topics are listed only with --all" {
  echo v | mq produce "$t"
  mq consume "$t" -g "$g" -e
  assert_equal "$(mq topic list | grep -c __consumer_offsets)" 0
  mq topic list --all | grep -qx __consumer_offsets
}

@test "trim advances the log start offset, by offset or by time" {
  mq topic create "$t" --partitions 2
  seq 5 | mq produce "$t" -p 0 --timestamp 2024-05-01
  echo new | mq produce "$t" -p 0
  assert_failure 2 --partition mq topic trim "$t" --before 2
  assert_failure 2 'offset 7 is beyond the end offset 6' mq topic trim "$t" --before 7 -p 0
  assert_output '[0,4]' query_json '[.from, .to]' mq topic trim "$t" --before 4 -p 0 --dry-run --json
  mq topic trim "$t" --before 2 -p 0
  assert_output '3 4 5 new' mq consume "$t" -e
  mq topic trim "$t" --before '1h ago'
  assert_output new mq consume "$t" -e
}

@test "apply creates the declared topics, is idempotent, and never deletes" {
  mq topic create "$t.other"
  printf '\xef\xbb\xbftopics:\r\n\r\n  - name: %s\r\n    partitions: 2\r\n    config: {retention.ms: 1d}' "$t" \
    >topics.yaml
  assert_output '"create" "set" "set"' query_json .action mq topic apply topics.yaml --dry-run --json
  assert_failure 1 'no topic' mq topic describe "$t"
  mq topic apply topics.yaml
  assert_output '' mq topic apply topics.yaml
  printf 'topics:\n  %s:\n    partitions: 3\n    config:\n      retention.ms: 5000\n' "$t" >topics.yaml
  assert_output '["2","3"] ["86400000","5000"]' query_json '[.from, .to]' mq topic apply topics.yaml --json
  mq topic describe "$t.other"
}

@test "apply changes nothing if any of the file is wrong" {
  printf 'topics:\n  - name: %s\n  - name: b\n    partitons: 2\n' "$t" >topics.yaml
  assert_failure 2 "topics.yaml, line 4: unknown name 'partitons'; did you mean 'partitions'" mq topic apply topics.yaml
  printf 'topics:\n  - name: %s\n  - name: b\n    replication-factor: 9\n' "$t" >topics.yaml
  assert_failure 1 "topics.yaml, line 3: cannot create topic 'b'" mq topic apply topics.yaml
  printf 'topics:\n  - name: %s\n    config:\n      cleanup.policy: delete\n      retention.ms: soon\n' "$t" \
    >topics.yaml
  assert_failure 2 'topics.yaml, line 5: cannot create topic' mq topic apply topics.yaml
  printf 'topics:\n  - name: %s\n    replication-factor: 1\n    replication_factor: 2\n' "$t" >topics.yaml
  assert_failure 2 'topics.yaml, line 4: the replication factor is given twice' mq topic apply topics.yaml
  assert_failure 1 'no topic' mq topic describe "$t"
}

@test "a cluster shows a fenced broker, and leadership returns to it" {
  MQ_BROKERS=$(start_broker own-broker --cluster 3)
  export MQ_BROKERS
  mq topic create "$t" --partitions 3
  seq 9 | mq produce "$t"
  mq cluster --check
  kill -KILL "$(cat own-broker/node-2/mq.pid)"
  wait_until assert_output 3 query_json 'select(.kind == "cluster") | .under_replicated' mq cluster --json
  assert_output 2 query_json 'select(.state == "down") | .id' mq cluster --json
  assert_failure 1 '3 partitions' mq cluster --check
  wait_until assert_output '{"1":3,"3":3} {"1":3,"3":3} {"1":3,"3":3}' query_json .log_end_offsets \
    mq topic describe "$t" --json

  mq broker --detach --data-dir own-broker/node-2 3>&-
  wait_until mq cluster --check
  mq topic elect "$t"
  assert_output 'true true true' query_json '.leader == .replicas[0]' mq topic describe "$t" --json
  mq topic reassign "$t" -p 0 --replicas 3,2
  assert_output '[3,2]' query_json .replicas mq topic describe "$t" -p 0 --json
}

@test "apply compares config values by their type" {
  cat >topics.yaml <<YAML
topics:
  - name: $t
    config:
      cleanup.policy: "delete, compact"
      min.cleanable.dirty.ratio: 0.50
      unclean.leader.election.enable: True
      min.insync.replicas: 01
YAML
  mq topic apply topics.yaml
  assert_output '' mq topic apply topics.yaml
  sed -i 's/delete, compact/compact/' topics.yaml
  assert_output '"cleanup.policy"' query_json .setting mq topic apply topics.yaml --json
}

@test "a YAML merge key takes a list, in which earlier mappings take precedence" {
  cat >topics.yaml <<YAML
topics:
  - {name: $t.a, config: &a {retention.ms: 1000, segment.ms: 70000}}
  - {name: $t.b, config: &b {retention.ms: 2000, retention.bytes: 3000}}
  - {name: $t, config: {<<: [*a, *b], segment.ms: 80000}}
YAML
  mq topic apply topics.yaml
  assert_output '"3000" "1000" "80000"' query_json 'select(.source == "topic") | .value' \
    mq topic describe "$t" --configs --json
}

@test "YAML that is indented with a tab is reported as such" {
  printf 'topics:\n  - name: a\n\tpartitions: 2\n' >topics.yaml
  assert_failure 2 'line 3: this is not valid YAML: the line is indented with a tab' mq topic apply topics.yaml
  printf 'settings:\n  log.sync: false\n\tnum.partitions: 2\n' >broker.yaml
  assert_failure 2 'indented with a tab' mq broker --config broker.yaml --listen 127.0.0.1:0 -- true
}

@test "a no-break space or a Markdown fence in YAML is reported as such" {
  printf 'topics:\n  - name:\xc2\xa0a\n    partitions: 2\n' >topics.yaml
  assert_failure 2 'line 2: this is not valid YAML: the line has a no-break space' mq topic apply topics.yaml
  printf '%s\n' '```yaml' 'topics: [a]' '```' >topics.yaml
  assert_failure 2 'line 1: this is not valid YAML: remove the Markdown code fence' mq topic apply topics.yaml
}

@test "the lines of a broker config file may end in CR alone" {
  printf 'topics: [a]\rnum.partitions: 2\r' >broker.yaml
  assert_output 2 query_json .partitions mq broker --config broker.yaml --listen 127.0.0.1:0 -- mq topic list --json
}

@test "a broker config file with two documents is rejected" {
  printf -- '---\nnum.partitions: 2\n---\nnum.partitions: 3\n' >broker.yaml
  assert_failure 2 'line 4: a second document' mq broker --config broker.yaml --listen 127.0.0.1:0 -- true
}

@test "a bootstrap address may start with a listener name" {
  for name in SASL_SSL plaintext INTERNAL; do mq topic list -b "$name://$MQ_BROKERS"; done
  assert_failure 2 'is not an address' mq topic list -b "http://$MQ_BROKERS"
}

@test "describe shows the size of each partition in its last column" {
  mq topic create "$t" --partitions 2
  seq 1000 | mq produce "$t" -p 0
  local size
  size=$(stat -c %s "$BATS_FILE_TMPDIR/data/$t-0/"*.log)
  assert_output "$size 0" query_json .size_bytes mq topic describe "$t" --json
  assert_output "$size 0" sh -c "mq topic describe $t | cut -f 10-"
}
