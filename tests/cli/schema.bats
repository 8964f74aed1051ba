# mq schema, and encoding and decoding in produce, consume, dump-log and fixtures.
# shellcheck disable=SC2030,SC2031,SC2034,SC2154 # shell.bash sets $t and $g, and each test is a subshell.
load shell

# Replaces the broker of shell.bash with one that has a registry.
setup_file() {
  MQ=${MQ:-$BATS_TEST_DIRNAME/../../build/release/mq}
  PATH=$(dirname "$MQ"):$PATH
  export XDG_CONFIG_HOME=$BATS_FILE_TMPDIR/config data_directory=$BATS_FILE_TMPDIR/data
  MQ_BROKERS=$(start_broker "$data_directory" --schema-registry 2>"$BATS_FILE_TMPDIR/log")
  MQ_SCHEMA_REGISTRY_URL=$(grep -oE 'http://[0-9.:]+' "$BATS_FILE_TMPDIR/log")
  export MQ_BROKERS MQ_SCHEMA_REGISTRY_URL
}

# write_record_schema FILE FIELDS: an Avro record that is named after the topic.
write_record_schema() { echo "{\"type\":\"record\",\"name\":\"$t\",\"fields\":[$2]}" >"$1"; }

register_order() {
  write_record_schema order.avsc '{"name":"id","type":"long"},{"name":"note","type":["null","string"],"default":null}'
  mq schema register "$t-value" order.avsc >/dev/null
}

# register_text SUBJECT AVRO_SCHEMA
register_text() { mq schema register "$1" - --type avro <<<"$2" >/dev/null; }

@test "schemas are registered, listed, checked and deleted" {
  register_order
  write_record_schema next.avsc '{"name":"id","type":"long"},{"name":"count","type":"int","default":1}'
  write_record_schema breaking.avsc '{"name":"id","type":"string"},{"name":"city","type":"string"}'
  assert_output '' mq schema check "$t-value" next.avsc
  run -1 --separate-stderr mq schema check "$t-value" breaking.avsc
  [[ $output == *TYPE_MISMATCH* && $output == *city* ]]
  assert_failure 1 incompatible mq schema register "$t-value" breaking.avsc
  assert_output 2 query_json .version mq schema register "$t-value" next.avsc --json
  assert_output 1 query_json .version mq schema register "$t-value" order.avsc --json
  mq schema list | grep -qx "$t-value"
  assert_output '1 2' query_json .version mq schema list "$t-value" --json
  assert_output "$(jq -c . order.avsc)" mq schema get "$t-value:1"
  id=$(query_json .id mq schema get "$t-value" --json)
  assert_output 2 query_json .version mq schema delete "$t-value:latest" --json
  assert_output 1 query_json .version mq schema list "$t-value" --json
  assert_output "$(jq -c . next.avsc)" mq schema get --id "$id"
  assert_output '1 2' query_json .version mq schema delete "$t-value" --permanent --json
  assert_failure 1 'not found' mq schema get --id "$id"
  assert_failure 1 'not found' mq schema delete "$t-value"
  assert_output '' mq schema delete "$t-value" --if-exists
}

@test "a subject's compatibility level overrides the default until it is unset" {
  register_order
  write_record_schema breaking.avsc '{"name":"id","type":"string"}'
  assert_output '["NONE","subject"] ["READWRITE","default"]' \
    query_json '[.value,.source]' mq schema config "$t-value" --compatibility none --json
  mq schema check "$t-value" breaking.avsc
  assert_output '"BACKWARD" "READWRITE"' query_json .value mq schema config "$t-value" --unset --json
  run -1 mq schema check "$t-value" breaking.avsc
  assert_failure 2 compatibility mq schema config --compatibility sideways
}

@test "a schema file is read as editors save it, and an invalid one is named" {
  register_order
  { printf '\xef\xbb\xbf' && jq . order.avsc | sed 's/$/\r/'; } >windows.avsc
  iconv -t UTF-16 order.avsc >WIDE.AVSC
  for file in windows.avsc WIDE.AVSC; do
    assert_output 1 query_json .version mq schema register "$t-value" "$file" --json
  done
  echo '{"type":"record"' >truncated.avsc
  for command in register check; do assert_failure 2 "'truncated.avsc'" mq schema "$command" "$t.new" truncated.avsc; done
  assert_failure 2 'add --type' mq schema register "$t-value" order.txt
  assert_failure 2 'without a version' mq schema register "$t-value:2" order.avsc
}

@test "a subject may have any characters" {
  register_text "$t/a b?c#%41" '"string"'
  mq schema list | grep -qxF "$t/a b?c#%41"
  assert_output '"string"' mq schema get "$t/a b?c#%41:1"
}

@test "JSON lines and CSV rows are encoded, and filters see the decoded value" {
  register_order
  printf '{"id":9007199254740993,"note":"big"}\r\n\n{"id":2}\n' | mq produce "$t" --value-schema "$t-value"
  printf 'id;note\n3;007\n4;\n' | mq produce "$t" -f csv --value-schema "$t-value:1"
  assert_output '{"id":9007199254740993,"note":"big"} {"id":2,"note":null} {"id":3,"note":"007"} {"id":4,"note":null}' \
    mq consume "$t" -e --decode
  assert_output 2 mq consume "$t" -e --decode --filter '.value.id == 3' -f '%o\n'
  assert_output 0 mq consume "$t" -e --decode --grep '"note":"big"' -f '%o\n'
  mq consume "$t" -e --decode --filter '.value.id == 2' --to "$t.copy"
  cmp <(mq consume "$t" --from 1 -n 1 -f raw) <(mq consume "$t.copy" -e -f raw)
}

@test "a record that does not fit stops produce after the records before it" {
  register_order
  printf '{"id":1}\n{"id":"two"}\n{"id":3}\n' >orders.jsonl
  run -2 mq produce "$t" --value-schema "$t-value" orders.jsonl
  [[ $output == *'line 2'*id*long*'1 record written'* ]]
  assert_output '{"id":1,"note":null}' mq consume "$t" -e --decode
  assert_failure 1 "has no subject '$t-other'" mq produce "$t" --value-schema "$t-other" orders.jsonl
}

@test "a record that cannot be decoded is named and printed as it is" {
  register_order
  echo plain | mq produce "$t"
  printf '\0\x7f\0\0\0x' | mq produce "$t" -f raw
  echo '{"id":1}' | mq produce "$t" --value-schema "$t-value"
  for command in "consume $t -e" "dump-log $data_directory/$t-0"; do
    # shellcheck disable=SC2086
    run -1 --separate-stderr mq $command --decode --json
    assert_equal "$(jq -ac .value <<<"$output" | paste -s)" $'"plain"\t"\\u0000\\u007f\\u0000\\u0000\\u0000x"\t{"id":1,"note":null}'
    [[ $stderr == *"$t-0, offset 0: cannot decode the value"*"$t-0, offset 1:"*"id 2130706432"* ]]
  done
}

@test "keys, tombstones and encoded nulls pass through decode and encode unchanged" {
  register_text "$t-key" '"string"'
  register_text "$t-value" '["null","string","long"]'
  mq produce "$t" -f json --key-schema "$t-key" --value-schema "$t-value" <<'JSON'
{"key":"12","value":12}
{"key":"ab","value":"12"}
{"key":"{\"a\":1}","value":null}
{"key":null,"value_json":"null"}
{"key":"\"q\"","value":"null"}
JSON
  assert_output '"12"=12 "ab"="12" "{\"a\":1}"= =null "\"q\""="null"' mq consume "$t" -e --decode -K =
  assert_output '"12"' mq consume "$t" -e --decode --key ab
  mq consume "$t" -e --decode --json | mq produce "$t.copy" -f json --key-schema "$t-key" --value-schema "$t-value"
  cmp <(mq consume "$t" -e -f '%K %k %S %s') <(mq consume "$t.copy" -e -f '%K %k %S %s')
}

@test "a key gets the type of its schema" {
  register_text "$t-key" '"long"'
  register_text "$t-text" '"string"'
  echo 7:a | mq produce "$t" -K : --key-schema "$t-key"
  echo '{"id":8}' | mq produce "$t" --key-field id --key-schema "$t-key"
  printf 'id,item\n009,lamp\n' | mq produce "$t" -f csv --key-field id --key-schema "$t-text"
  printf 'a\nb\n' | mq produce "$t" --key 10 --key-schema "$t-text"
  run -1 --separate-stderr mq consume "$t" -e --decode -f '%k '
  assert_equal "$output" '7 8 "009" "10" "10" '
  assert_failure 2 'key does not fit' mq produce "$t" -K : --key-schema "$t-key" <<<seven:a
}

@test "a 64-bit integer key that begins like a schema id is not decoded" {
  register_text "$t-value" '"string"'
  id=$(query_json .id mq schema get "$t-value" --json)
  key=$(printf '\0\0\0\0%b\4ab' "\\x$(printf %x "$id")" | base64)
  echo "{\"key_base64\":\"$key\",\"value\":\"v\"}" | mq produce "$t" -f json --value-schema "$t-value"
  assert_output '8 "v"' mq consume "$t" -e --decode -f '%K %s'
}

@test "references are registered and resolved" {
  echo "syntax = \"proto3\"; package $t; message Money { int64 cents = 1; }" >money.proto
  echo "syntax = \"proto3\"; package $t; import \"money.proto\"; message A {} message Order { Money total = 1; }" >order.proto
  assert_failure 2 money.proto mq schema register "$t-value" order.proto
  mq schema register "$t-money" money.proto
  mq schema register "$t-value" order.proto --reference "money.proto=$t-money"
  echo '{"total":{"cents":5}}' | mq produce "$t" --value-schema "$t-value" --message Order
  expected_value='{"total":{"cents":"5"}}'
  assert_output "$expected_value" mq consume "$t" -e --decode
  assert_output "$expected_value" mq dump-log "$data_directory/$t-0" --decode
  assert_output "$expected_value" mq consume "$t" -e --schema-file order.proto --schema-file money.proto
}

@test "a schema file has imports that are relative to the root of its source tree" {
  mkdir -p protos/shop/v1 protos/common
  echo 'syntax = "proto3"; message Money { int32 cents = 1; }' >protos/common/money.proto
  echo "syntax = 'proto3'; import 'common/money.proto'; message Item { Money price = 1; }" >protos/shop/v1/item.proto
  echo 'syntax = "proto3"; import "shop/v1/item.proto"; message Order { Item item = 1; }' >protos/shop/v1/order.proto
  flags=(--schema-file=protos/{shop/v1/order,shop/v1/item,common/money}.proto)
  mq produce "$t" "${flags[@]}" <<<'{"item":{"price":{"cents":5}}}'
  assert_output '{"item":{"price":{"cents":5}}}' mq consume "$t" -e "${flags[@]}"
}

@test "each Protobuf record keeps its message through decode and encode" {
  echo 'syntax = "proto3"; package shop; message Order { int32 id = 1; } message Refund { int32 id = 2; }' >events.proto
  for part in key value; do mq schema register "$t-$part" events.proto; done
  encode() { mq produce "$@" --key-schema "$t-key" --value-schema "$t-value"; }
  encode "$t" -K = --message Refund <<<'{"id":1}={"id":1}'
  encode "$t" -K = --key-message Refund <<<'{"id":2}={"id":2}'
  assert_output '[null,"shop.Refund"] ["shop.Refund",null]' \
    query_json '[.key_message,.value_message]' mq consume "$t" -e --decode --json
  mq consume "$t" -e --decode --json | encode "$t.copy" -f json
  cmp <(mq consume "$t" -e -f '%K %k %S %s') <(mq consume "$t.copy" -e -f '%K %k %S %s')
  assert_failure 2 "no message 'Invoice'" encode "$t" -f json <<<'{"value":{},"value_message":"Invoice"}'
}

@test "a schema file takes the Protobuf message from the header of a record" {
  echo 'syntax = "proto3"; message Order { int32 id = 1; } message Refund { int32 cents = 1; }' >events.proto
  header=$(printf '\1%s\2\2' 0123456789abcdef | base64)
  mq produce "$t" -f json <<JSON
{"value":"\u0008\u0005","headers":[{"key":"__value_schema_id","value_base64":"$header"}]}
JSON
  assert_output '{"cents":5}' mq consume "$t" -e --schema-file events.proto
}

@test "a CSV cell may have the booleans of a spreadsheet" {
  write_record_schema row.avsc '{"name":"a","type":"boolean"},{"name":"b","type":["null","boolean"]},{"name":"c","type":"string"}'
  echo 'syntax = "proto3"; message Row { bool a = 1; optional bool b = 2; string c = 3; }' >row.proto
  echo '{"properties":{"a":{"type":"boolean"},"b":{"type":["null","boolean"]},"c":{"type":"string"}}}' >row.json
  for file in row.avsc row.proto row.json; do
    printf 'a,b,c\nTRUE,False,TRUE\n' | mq produce "$t.$file" -f csv --schema-file "$file"
    assert_output '{"a":true,"b":false,"c":"TRUE"}' mq consume "$t.$file" -e --schema-file "$file"
  done
}

@test "a spreadsheet's serial number is not read as a date" {
  write_record_schema row.avsc '{"name":"day","type":{"type":"int","logicalType":"date"}}'
  assert_failure 2 'line 3' mq produce "$t" -f csv --schema-file row.avsc <<<$'day\n2024-05-13\n45425'
  assert_output '{"day":"2024-05-13"}' mq consume "$t" -e --schema-file row.avsc
}

@test "a URL with an incorrect path is not mistaken for a missing schema" {
  register_order
  echo '{"id":1}' | mq produce "$t" --value-schema "$t-value"
  url_flag=--schema-registry-url=$MQ_SCHEMA_REGISTRY_URL/api
  assert_failure 1 'check the path' mq schema check "$t-value" order.avsc "$url_flag"
  assert_failure 1 'check the path' mq schema delete "$t-value" --if-exists "$url_flag"
  assert_failure 1 'check the path' mq consume "$t" -e -g "$g" --decode "$url_flag"
  assert_output '{"id":1,"note":null}' mq consume "$t" -e -g "$g" --decode
}

@test "a schema file encodes and decodes without a registry" {
  register_order
  echo '{"id":1}' | mq produce "$t" --value-schema "$t-value"
  unset MQ_SCHEMA_REGISTRY_URL
  echo '{"id":2,"note":"a"}' | mq produce "$t" --schema-file order.avsc
  cmp <(mq consume "$t" --from 1 -n 1 -f raw) <(printf '\4\2\2a')
  assert_output '{"id":1,"note":null} {"id":2,"note":"a"}' mq consume "$t" -e --schema-file order.avsc
  assert_output '{"id":2,"note":"a"}' mq dump-log "$data_directory/$t-0" --from 1 --schema-file order.avsc
  assert_failure 2 'no schema registry is configured' mq consume "$t" -e --decode
}

@test "a group commits no record that it could not look up" {
  register_order
  echo '{"id":1}' | mq produce "$t" --value-schema "$t-value"
  assert_failure 1 'schema registry' mq consume "$t" -e -g "$g" --decode --schema-registry-url "http://$MQ_BROKERS"
  assert_output '{"id":1,"note":null}' \
    mq consume "$t" -e -g "$g" --decode --schema-registry-url "http://$MQ_BROKERS,$MQ_SCHEMA_REGISTRY_URL/"
}

@test "the registry's URL comes from a profile or from client properties" {
  register_order
  export XDG_CONFIG_HOME=$PWD
  mkdir mq
  echo "profiles: {default: {brokers: '$MQ_BROKERS', schema.registry.url: '$MQ_SCHEMA_REGISTRY_URL'}}" >mq/config.yaml
  echo "schema.registry.url=$MQ_SCHEMA_REGISTRY_URL" >client.properties
  unset MQ_SCHEMA_REGISTRY_URL
  assert_output 1 query_json .version env -u MQ_BROKERS mq schema list "$t-value" --json
  assert_output 1 query_json .version mq schema list "$t-value" --json --command-config client.properties
  run -2 mq schema list --schema-registry-url 'http://ann:p@ss word@127.0.0.1:1'
  [[ $output == *percent-encoded* && $output != *'ss word'* ]]
  run -2 mq schema list --schema-registry-url 'http://localhost:1/secret@127.0.0.1:1'
  [[ $output == *percent-encoded* && $output != *secret* ]]
}

@test "dump-log takes the schemas from the data directory, or from another" {
  register_order
  echo '{"id":1}' | mq produce "$t" --value-schema "$t-value"
  mkdir copy
  cp -r "$data_directory/$t-0" copy
  assert_failure 2 'no _schemas-0 beside' mq dump-log "copy/$t-0" --decode
  assert_output '{"id":1,"note":null}' mq dump-log "copy/$t-0" --decode --schemas-from "$data_directory"
  assert_output '{"id":1,"note":null}' mq dump-log "copy/$t-0" --decode --schema-registry-url "$MQ_SCHEMA_REGISTRY_URL"
  cp -r "$data_directory/_schemas-0" copy
  assert_output '{"id":1,"note":null}' mq dump-log copy --decode
}

@test "a fixture registers its schema file, and is checked before anything starts" {
  write_record_schema order.avsc '{"name":"id","type":"long"}'
  printf 'id\n1\n2\n' >orders.csv
  echo "topics: [{name: $t, records: {file: orders.csv, value-schema: order.avsc}}]" >topics.yaml
  mq topic apply topics.yaml
  assert_output '{"id":1} {"id":2}' mq consume "$t" -e --decode
  assert_output '{"id":1} {"id":2}' mq broker --schema-registry --manifest topics.yaml -- mq consume "$t" -e --decode
  assert_failure 2 'needs --schema-registry' mq broker --manifest topics.yaml -- true
  echo three >>orders.csv
  assert_failure 2 'line 4: the value does not fit' mq broker --schema-registry --manifest topics.yaml -- true
}

@test "a schema flag that would be ignored is a usage error" {
  exec </dev/null
  assert_failure 2 '--message' mq produce "$t" --message Order
  assert_failure 2 '--key-schema' mq produce "$t" --key-schema "$t-key"
  assert_failure 2 '--value-schema and --schema-file' mq produce "$t" --value-schema a --schema-file a.avsc
  assert_failure 2 '--schema-registry-url' mq consume "$t" -e --schema-registry-url http://127.0.0.1:1
  assert_failure 2 'without a filter' mq consume "$t" -e --decode --to "$t.copy"
  assert_failure 2 '--decode and --summary' mq dump-log "$data_directory" --decode --summary
}

@test "a long input is encoded in order, up to the line that does not fit" {
  register_order
  seq 60000 | sed 's/.*/{"id":&,"note":null}/' >expected
  for line_number in 2 9000 12000 60000; do
    mq topic create "$t-$line_number" --partitions 1
    sed -e "${line_number}s/[0-9][0-9]*/true/" -e '1s/$/\n/' expected >input
    run mq produce "$t-$line_number" --value-schema "$t-value" <input
    [[ $status == 2 && $output == *"line $((line_number + 1)): the value does not fit"* ]]
    mq consume "$t-$line_number" --until-end --decode | cmp - <(head -n $((line_number - 1)) expected)
  done
}
