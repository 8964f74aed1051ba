# shellcheck disable=SC2030,SC2031,SC2154 # shell.bash sets $t, $g and $job, and each test is a subshell.
load shell

@test "a CSV row becomes a JSON object of strings, keyed by a column" {
  printf 'id,name,amount\n007,"Doe, Jane",1.10\n12345678901234567890,"say ""hi""",\n' >orders.csv
  mq produce "$t" -f csv --key-field id orders.csv
  assert_output '007={"id":"007","name":"Doe, Jane","amount":"1.10"} 12345678901234567890={"id":"12345678901234567890","name":"say \"hi\"","amount":""}' \
    mq consume "$t" -e -K =
}

@test "each CSV file has its own header, delimiter and encoding, and a skipped title is reported" {
  printf 'Orders;\r\n;\r\nid;name\r\n1;Zoë\r\n' >first.csv
  printf 'name\tid\r\nÅsa\t2\r\n' | iconv -t UTF-16 >second.csv
  mq produce "$t" -f csv --key-field id first.csv second.csv 2>notices
  assert_output 'mq: first.csv: skipped the title above the header on line 3' cat notices
  assert_output '1={"id":"1","name":"Zoë"} 2={"name":"Åsa","id":"2"}' mq consume "$t" -e -K =
}

@test "a CSV row is sent as soon as the input pauses" {
  mq topic create "$t"
  start_background_with_fifo mq produce "$t" -f csv
  printf 'a,b\n1,2\n' >&9
  wait_until assert_output '{"a":"1","b":"2"}' mq consume "$t" -e
  exec 9>&-
  assert_job_status 0
}

@test "bad CSV stops at its line, after delivering what came before" {
  printf 'id,note\n1,"two\nlines"\n2,a,b\n3,c\n' >input
  assert_failure 2 'input, line 4: the row has 3 cells, but the header on line 1 has 2' mq produce "$t" -f csv input
  assert_output '"two\nlines"' query_json .note mq consume "$t" -e
  assert_failure 2 "no column 'notes' for the key; did you mean 'note'" mq produce "$t" -f csv --key-field notes input
}

@test "a CSV row that the broker rejects is named by its file and line" {
  mq topic create "$t" --config cleanup.policy=compact
  printf 'id,note\n1,a\n' >first
  printf 'id,note\n2,"b\nc"\n-,"d\ne"\n' >second
  assert_failure 2 'second, line 4: cannot write' mq produce "$t" -f csv --key-field id --null-marker - first second
}

@test "--key-field takes the key from a JSON value, which is sent unchanged" {
  printf '%s\n' '{"customer": {"id": 9007199254740993}}' '' '{"customer":{"id":"c\u00e9"}}' >input
  mq produce "$t" --key-field customer.id input
  mq produce "$t" --key-field id -f json <<<'{"key":"old","value":"{\"id\":\"new\"}"}'
  assert_output '9007199254740993={"customer": {"id": 9007199254740993}} cé={"customer":{"id":"c\u00e9"}} new={"id":"new"}' \
    mq consume "$t" -e -K =
  assert_failure 2 "line 1: the value has no field 'id'" mq produce "$t" --key-field id input
  assert_failure 2 'requires a JSON value' mq produce "$t" --key-field id <<<'id=1'
}

@test "--null-marker reads and prints null keys and values" {
  printf 'a:NULL\nNULL:b\nc:\n' | tee input | mq produce "$t" -K : --null-marker NULL
  assert_output '["a",null] [null,"b"] ["c",""]' query_json '[.key, .value]' mq consume "$t" -e -f json
  mq consume "$t" -e -K : --null-marker NULL | cmp - input
  assert_output 'a=- -=b c=' mq consume "$t" -e -f '%k=%s\n' --null-marker -
  assert_output '- b ' mq dump-log "$BATS_FILE_TMPDIR/data/$t-0" -f '%s ' --until 2 --null-marker -
  printf 'x\n\ny\n' | mq produce "$t.empty" --null-marker ''
  assert_output '"x" null "y"' query_json .value mq consume "$t.empty" -e -f json
}

@test "a dump by kcat -J is loaded with its keys, headers, nulls and timestamps" {
  local record='{"timestamp":1700000000000,"key":"k","value":"v\n","headers":[{"key":"a","value":"1"},{"key":"n","value":null}]}'
  printf '%s\n' "$record" '{"key":"k","value":null}' | mq produce "$t" -f json
  kcat -b "$MQ_BROKERS" -C -t "$t" -e -q -J >dump
  mq produce "$t.copy" -f json dump
  jq . dump | mq produce "$t.indented" -f json
  for topic in "$t.copy" "$t.indented"; do
    assert_equal "$(query_json 'del(.topic)' mq consume "$topic" -e -f json)" \
      "$(query_json 'del(.topic)' mq consume "$t" -e -f json)"
  done
}

@test "input and output flags that would have no effect are usage errors" {
  assert_failure 2 'cannot be used together' mq produce "$t" --key-field id --key k
  assert_failure 2 'cannot be used together' mq produce "$t" --key-field id -K :
  assert_failure 2 '--key-field cannot be empty' mq produce "$t" --key-field ''
  assert_failure 2 'is one byte' mq produce "$t" -f csv -D ';;'
  assert_failure 2 'only for input' mq consume "$t" -f csv
  for format in json length '%o\n'; do
    assert_failure 2 '--null-marker requires' mq consume "$t" -f "$format" --null-marker NULL
  done
  assert_failure 2 '--null-marker' mq consume "$t" --to other --null-marker NULL
}
