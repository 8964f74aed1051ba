# Strimzi's KafkaTopic resources as a manifest.
# shellcheck disable=SC2154 # shell.bash sets $t.
load shell

# print_topic NAME [SPEC_LINE...]: a KafkaTopic document.
print_topic() {
  printf '%s\n' --- 'apiVersion: kafka.strimzi.io/v1beta2' 'kind: KafkaTopic' metadata: "  name: $1" \
    '  labels: {strimzi.io/cluster: main}' spec:
  printf '  %s\n' "${@:2}"
}

@test "several KafkaTopic resources are applied, and other kinds are skipped with a notice" {
  {
    print_topic "$t" 'partitions: 3' 'replicas: 1' 'config: {retention.ms: 7200000, cleanup.policy: "compact,delete"}'
    printf '%s\n' --- 'apiVersion: kafka.strimzi.io/v1beta2' 'kind: KafkaUser' 'metadata: {name: ann}'
    print_topic resource-name "topicName: ${t}_B" 'config:'
    echo ---
  } >topics.yaml
  mq topic apply topics.yaml 2>notices
  assert_equal "$(<notices)" "mq: topics.yaml, line 12: skipping a resource of kind 'KafkaUser'"
  assert_output '0 1 2' query_json .partition mq topic describe "$t" --json
  assert_output '"compact,delete" "7200000"' query_json 'select(.source == "topic") | .value' \
    mq topic describe "$t" --configs --json
  assert_output 0 query_json .partition mq topic describe "${t}_B" --json
  assert_output '' mq topic apply topics.yaml --json
}

@test "a broker reads the list that kubectl prints, without its unmanaged, paused and internal topics" {
  jq -n '{apiVersion: "v1", kind: "List", items: [
    {metadata: {name: "managed"}, spec: {partitions: 2}, status: {topicName: "managed"}},
    {metadata: {name: "consumer-offsets---84e7"}, spec: {topicName: "__consumer_offsets", partitions: 50}},
    {metadata: {name: "paused", annotations: {"strimzi.io/pause-reconciliation": "True"}}},
    {metadata: {name: "unmanaged", annotations: {"strimzi.io/managed": "false"}}}
  ] | map(. + {apiVersion: "kafka.strimzi.io/v1", kind: "KafkaTopic"})}' >topics.json
  assert_output '"managed"' query_json .topic mq broker --manifest topics.json -- mq topic list --json
}

@test "an invalid resource names its line, and nothing is applied" {
  { print_topic "$t" && print_topic other 'partitons: 2'; } >topics.yaml
  assert_failure 2 "line 16: unknown name 'partitons'; did you mean 'partitions'" mq topic apply topics.yaml
  { print_topic "$t" && print_topic other "topicName: $t"; } >topics.yaml
  assert_failure 2 "line 10: topic '$t' is given twice" mq topic apply topics.yaml
  { print_topic "$t" && printf '%s\n' --- 'topics: [a]'; } >topics.yaml
  assert_failure 2 'line 10: expected a Kubernetes resource' mq topic apply topics.yaml
  { print_topic "$t" && print_topic other | sed s/main/staging/; } >topics.yaml
  assert_failure 2 "line 10: strimzi.io/cluster is 'staging', and 'main'" mq topic apply topics.yaml
  printf '%s\n' 'apiVersion: v1' 'kind: ConfigMap' >topics.yaml
  assert_failure 2 'no KafkaTopic resource' mq topic apply topics.yaml
  run -1 mq topic describe "$t"
}
