# Manifests with records, for `mq broker` and `mq topic apply`.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154 # Inner shells expand their own words, and shell.bash sets $t.
load shell

# write_manifest [FIELD]: a topic $t with two records, and the further line FIELD.
write_manifest() {
  mkdir -p fixtures
  printf 'id,item\n007,lamp\n8,"a, b"\n' >fixtures/orders.csv
  printf '%s\n' topics: "  - name: $t" '    records: {file: orders.csv, format: csv, key-field: id}' "    ${1:-}" \
    >fixtures/topics.yaml
}

expected_records='007={"id":"007","item":"lamp"} 8={"id":"8","item":"a, b"}'

@test "a broker loads a manifest or a config's topics before the command runs, and only once" {
  write_manifest 'config: {retention.ms: 1d}'
  for flags in '--manifest' '--cluster 3 --manifest' '--config'; do
    for _ in first second; do
      # shellcheck disable=SC2086 # $flags has several words.
      assert_output "$expected_records" mq broker --data-dir "data$flags" $flags fixtures/topics.yaml -- \
        mq consume "$t" -e -f '%k=%s\n'
    done
  done
  assert_output '"retention.ms"' query_json 'select(.source == "topic") | .name' \
    mq broker --manifest fixtures/topics.yaml -- mq topic describe "$t" --configs --json
}

@test "a broker that requires authentication loads its manifest" {
  write_manifest
  echo secret >password
  for size in '' --cluster=3; do
    mq broker --data-dir "data$size" $size --manifest fixtures/topics.yaml --set security.protocol=SASL_PLAINTEXT \
      --set admin.password.file=password -- true
    grep -rqa --include='*0.log' lamp "data$size"
  done
}

@test "topic apply reports the load, and concurrent runs load once" {
  write_manifest 'config: {file.delete.delay.ms: 5}'
  assert_output '"2"' query_json 'select(.action == "load") | .to' mq topic apply fixtures/topics.yaml --dry-run --json
  assert_failure 1 "$t" mq topic describe "$t"
  seq 4 | xargs -P 4 -I{} mq topic apply fixtures/topics.yaml
  assert_output "$expected_records" mq consume "$t" -e -f '%k=%s\n'
  assert_output '' mq topic apply fixtures/topics.yaml
}

@test "NAME:PARTITIONS creates a missing topic and changes no other, in a manifest and in a config" {
  for topics in '["a:2", b]' '{a: 2, b: }' '[a: 2, b]'; do
    echo "topics: $topics" >topics.yaml
    for flag in --manifest --config; do
      assert_output '"a" "a" "b"' query_json .topic mq broker "$flag" topics.yaml -- mq topic describe --json
    done
  done
  mq topic create "$t" --partitions 3
  assert_output '' mq topic apply - <<<"topics: ['$t:2']"
}

@test "a bad manifest or fixture is a usage error, and nothing is started" {
  assert_rejected() {
    assert_failure 2 "$1" mq broker --manifest fixtures/topics.yaml -- touch started
    assert_failure 2 "$1" mq broker --manifest fixtures/topics.yaml --listen 127.0.0.1:0 --detach
    [[ ! -e started && ! -e mq-data ]]
  }
  write_manifest 'config: {retension.ms: 1}'
  assert_rejected "line 4: "
  write_manifest 'replication-factor: 3'
  assert_rejected 'needs at least --cluster 3'
  write_manifest
  assert_failure 2 'given twice' mq broker --manifest fixtures/topics.yaml --topic "$t" -- true
  echo 9,too,many >>fixtures/orders.csv
  assert_rejected 'orders.csv, line 4'
  rm fixtures/orders.csv
  assert_rejected 'orders.csv'
  for field in 'format: xml' 'keyfield: id' 'key-field: absent' 'format: [csv]'; do
    write_manifest
    sed -i "s/format: csv, key-field: id/$field/" fixtures/topics.yaml
    assert_rejected 'topics.yaml, line 3'
  done
}

@test "a topic whose load is rejected is deleted again" {
  write_manifest 'config: {cleanup.policy: compact}'
  sed -i 's/, key-field: id//' fixtures/topics.yaml
  assert_failure 2 "topic '$t' was deleted again" mq topic apply fixtures/topics.yaml
  assert_failure 1 "$t" mq topic describe "$t"
  assert_failure 2 "topic '$t' was deleted again" mq broker --manifest fixtures/topics.yaml -- touch started
  [[ ! -e started ]]
}

@test "a topic whose load was killed does not pass as loaded" {
  write_manifest
  MQ_BROKERS=$(start_broker own-broker --fault-injection)
  mq fault add --api Produce --latency 1h
  start_background mq topic apply fixtures/topics.yaml
  wait_until sh -c 'mq fault list --json | jq -e ".hit_count > 0"'
  kill -KILL "$job"
  mq fault clear
  run -1 mq topic apply fixtures/topics.yaml
  [[ $output == *'was interrupted'* ]]
  mq topic delete "$t"
  mq topic apply fixtures/topics.yaml
  assert_output "$expected_records" mq consume "$t" -e -f '%k=%s\n'
}

@test "a marked topic that another producer writes to fails the manifest, and is kept" {
  write_manifest
  mq topic create "$t" --config file.delete.delay.ms=60047
  mq produce "$t" <<<kept
  start_background sh -c 'while echo later | mq produce "$0"; do sleep 0.2; done' "$t"
  run -1 timeout 60 mq topic apply fixtures/topics.yaml
  [[ $output == *'unset file.delete.delay.ms to keep the topic'* ]]
  mq topic alter "$t" --delete-config file.delete.delay.ms
  assert_output '' mq topic apply fixtures/topics.yaml
  assert_output kept mq consume "$t" --from-beginning -n 1
}

@test "a manifest that declares the marker's value can be applied again" {
  write_manifest 'config: {file.delete.delay.ms: 60047}'
  mq topic apply fixtures/topics.yaml
  assert_output '' mq topic apply fixtures/topics.yaml
  assert_output "$expected_records" mq consume "$t" -e -f '%k=%s\n'
}
