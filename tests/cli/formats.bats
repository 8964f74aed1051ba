# shellcheck disable=SC2030,SC2031,SC2154 # shell.bash sets $t, $g and $job, and each test is a subshell.
load shell

@test "bytes that are not UTF-8 go through JSON as base64" {
  printf '\x00\xff\x0a\x22\x80' >bytes
  mq produce "$t" -f raw bytes
  assert_output '"AP8KIoA="' query_json .value_base64 mq consume "$t" -e -f json
  mq consume "$t" -e -f json | mq produce "$t.copy" -f json
  mq consume "$t.copy" -e -f raw | cmp - bytes
}

@test "headers, key and timestamp survive a copy through JSON" {
  local record='{"timestamp":1700000000000,"key":"k","value":"v","headers":[{"key":"a","value":"1"},{"key":"n","value":null},{"key":"e","value":""},{"key":"a","value":"2"}]}'
  assert_output '' mq produce "$t" -f json <<<"$record" 2>notices
  [[ ! -s notices ]]
  mq consume "$t" -e -f json | mq produce "$t.copy" -f json
  assert_output "$record" query_json 'del(.topic, .partition, .offset)' mq consume "$t.copy" -e -f json
}

@test "empty, null and the word null differ" {
  echo 'k1:' | mq produce "$t" --key-separator :
  printf '%s\n' '{"key":"k1","value":null}' '{"value":"null"}' | mq produce "$t" -f json
  assert_output '["k1",""] ["k1",null] [null,"null"]' query_json '[.key, .value]' mq consume "$t" -e -f json
}

@test "a separator may be long, and split across two reads" {
  echo 'id7::hel::lo' | mq produce "$t" --key-separator ::
  { printf 'id7\xe2' && sleep 0.2 && printf '\x86\x92hello\n'; } | mq produce "$t" --key-separator →
  assert_output 'id7=hel::lo id7=hello' mq consume "$t" -e --key-separator =
}

@test "a delimiter is byte-exact, also across two reads" {
  { printf 'a\r\n\0' && sleep 0.2 && printf '\0b\0\0'; } | mq produce "$t" --delimiter '\0\x00'
  assert_output '"a\r\n" "b"' query_json .value mq consume "$t" -e -f json
  mq consume "$t" -e --delimiter '\0\0' | cmp - <(printf 'a\r\n\0\0b\0\0')
}

@test "an empty line is a record" {
  printf 'a\n\nb\n' | tee lines | mq produce "$t"
  assert_output 3 query_json .high_watermark mq topic describe "$t" --json
  mq consume "$t" -e | cmp - lines
}

@test "a raw file is one record with nothing added" {
  printf x >one
  : >none
  mq produce "$t" -f raw one none
  assert_output '"x" ""' query_json .value mq consume "$t" -e -f json
}

@test "CRLF, a byte-order mark, blank JSON lines and no last newline change nothing" {
  printf '\xef\xbb\xbfa\r\nb' >lines
  printf '\xef\xbb\xbf{"value":"c"}\r\n\r\n  \n{"value":"d"}' >json
  mq produce "$t" lines lines
  mq produce "$t" -f json json
  assert_output 'a b a b c d' mq consume "$t" -e
}

@test "a value that is not a string is sent as its text, digit for digit" {
  mq produce "$t" -f json <<<'{"key":12345678901234567890123,"value":{"a": [1.10, 1e999]} }'
  assert_output '12345678901234567890123={"a": [1.10, 1e999]}' mq consume "$t" -e -K =
}

@test "the format length keeps nulls" {
  printf '\0\0\0\2a\n\xff\xff\xff\xff\0\0\0\0' | tee framed | mq produce "$t" -f length
  mq consume "$t" -e -f length | cmp - framed
  assert_failure 2 'byte 6: the input ends' mq produce "$t" -f length <(head -c 8 framed)
}

@test "a template accepts kcat's placeholders" {
  echo value | mq produce "$t" -k key -H a=1 -H b=2 --timestamp 2023-11-14T23:13:20+01:00
  assert_output "${t}[0]@0 1700000000000 key=value 3 5 a=1,b=2 %" \
    mq consume "$t" -e -f '%t[%p]@%o %T %k=%s %K %S %h %%\n'
  assert_failure 2 "'%x'" mq consume "$t" -e -f %x
}

@test "bad input stops there, after delivering what came before" {
  printf 'a:1\nb:2\nc\nd:4\n' >input
  assert_failure 2 "input, line 3: there is no key separator ':'; 2 records written, resume from line 3" \
    mq produce "$t" -K : input
  assert_output '1 2' mq consume "$t" -e
}

@test "ambiguous JSON is rejected with its cause" {
  assert_failure 2 "unknown field 'valeu'; did you mean 'value'" mq produce "$t" -f json <<<'{"valeu":1}'
  assert_failure 2 '"value" is missing' mq produce "$t" -f json <<<'{"key":"k"}'
  assert_failure 2 'not valid JSON' mq produce "$t" -f json <<<'{"value":[1,]}'
  assert_failure 2 NaN mq produce "$t" -f json <<<'{"value":{"n":NaN}}'
  assert_failure 2 'negative' mq produce "$t" -f json <<<'{"value":1,"timestamp":-5}'
  assert_failure 2 '--partition auto' mq produce "$t" -f json <<<'{"value":1,"partition":4}'
  assert_failure 2 UTF-16 mq produce "$t" <(echo hi | iconv -t UTF-16)
  assert_failure 2 'CR alone' mq produce "$t" <(printf 'a\rb\r')
  assert_failure 2 'cannot read absent' mq produce "$t" <(echo hi) absent
  assert_output '' mq consume "$t" -e
}

@test "flags override the fields of JSON" {
  mq produce "$t" -f json -k new --partition auto \
    --timestamp now <<<'{"key":"old","value":"v","partition":9,"timestamp":5}'
  assert_output '["new",true]' query_json '[.key, .timestamp > 5]' mq consume "$t" -e -f json
}

@test "control bytes are escaped on a terminal only" {
  printf 'a\033[2Jb\n' | tee input | mq produce "$t"
  mq consume "$t" -e | cmp - input
  assert_output $'a\\x1b[2Jb\r' script -qec "mq consume $t -e" /dev/null
}

@test "an empty line is skipped when there is a key separator" {
  mq topic create "$t" --config cleanup.policy=compact
  printf '\na:1\n\r\n  \nb:2\n\n' | mq produce "$t" -K :
  assert_output 'a:1 b:2' mq consume "$t" -e -K :
}

@test "the value of a short flag may be an equals sign" {
  echo 'a=1' | mq produce "$t" -K=
  assert_output '["a","1"]' query_json '[.key, .value]' mq consume "$t" -e -f json
}

@test "a record that the broker rejects is named by its file and line" {
  mq topic create "$t" --partitions 3 --config cleanup.policy=compact
  printf '{"key":"a","value":1}\n\n' >first
  printf '%s\n' '{"key":"a","value":2}' '' '{"key":"b","value":3}' '{"value":4}' '{"key":"a","value":5}' >second
  assert_failure 2 'second, line 4: cannot write' mq produce "$t" -f json first second
}

@test "the records before a rejected one are delivered, and none after it" {
  mq topic create "$t" --partitions 1 --config cleanup.policy=compact
  printf '%s\n' '{"key":"a","value":1}' '{"key":"b","value":2}' '{"value":3}' '{"key":"c","value":4}' >input
  assert_failure 2 'input, line 3: cannot write' mq produce "$t" -f json input
  assert_output '1 2' mq consume "$t" -e
}

@test "an oversized record is named by its line under every partitioner" {
  mq topic create "$t" --partitions 3 --config max.message.bytes=20000
  seq 7 >first
  { seq 1000 && printf '%030000d\n' 0 && seq 1000; } >large
  { seq 1000 && printf '%05000d\n' 0 && seq 1000; } >medium
  assert_failure 2 'large, line 1001: cannot write' mq produce "$t" first large
  assert_failure 2 'large, record 1001: cannot write' mq produce "$t" -D '\n' first large
  mq topic alter "$t" --config max.message.bytes=4000
  for flag in --partitioner=round-robin --partitioner=sticky --partition=1 --key=k; do
    assert_failure 2 'medium, line 1001: cannot write' mq produce "$t" "$flag" first medium
  done
}

@test "on several partitions, exactly the records before a rejected one are written" {
  mq topic create "$t.key" --partitions 4 --config cleanup.policy=compact
  mq topic create "$t.time" --partitions 4 --config message.timestamp.before.max.ms=1h
  mq topic create "$t.size" --partitions 4 --config max.message.bytes=4000
  local -A rejected_records=([key]='{"value":0}' [time]='{"key":"k","value":0,"timestamp":5}'
    [size]="{\"key\":\"k\",\"value\":\"$(printf %05000d 0)\"}")
  seq 2000 | sed 's/.*/{"key":"&","value":&}/' >valid
  for cause in key time size; do
    cat valid - valid <<<"${rejected_records[$cause]}" >input
    run -2 mq produce "$t.$cause" -f json input
    [[ $output == 'mq: input, line 2001: cannot write'*'; 2000 records written, resume from line 2001' ]]
    mq consume "$t.$cause" -e | sort -n | cmp - <(seq 2000)
  done
  mq topic trim "$t.size" --before latest
  { seq 2000 && printf '%05000d\n' 0 && seq 2000; } >input
  assert_failure 2 '2000 records written, resume from line 2001' mq produce "$t.size" input
  mq consume "$t.size" -e | sort -n | cmp - <(seq 2000)
}

@test "no record is written after one that compression expands beyond max.message.bytes" {
  mq topic create "$t" --partitions 3 --config max.message.bytes=2000000
  { seq 5 && tr -d '\r\n' </dev/urandom | head -c 1999890 && echo && seq 50; } >input
  assert_failure 2 '; 5 records written, resume from line 6' mq produce "$t" -z lz4 input
  mq consume "$t" -e | sort -n | cmp - <(seq 5)
}

@test "with acks=0, batches fit max.message.bytes" {
  for topic in "$t" "$t.copy"; do mq topic create "$topic" --config max.message.bytes=10000; done
  seq 20000 >input
  mq produce "$t" --acks 0 input
  wait_until assert_output 20000 mq consume "$t" --from 19999 -e
  mq consume "$t" -e --to "$t.copy" -X acks=0
  wait_until assert_output 20000 mq consume "$t.copy" --from 19999 -e
  mq consume "$t.copy" -e | cmp - input
}

@test "with acks=0, a rejected record is bad input at its line" {
  mq topic create "$t" --config cleanup.policy=compact
  printf '%s\n' '{"key":"k","value":1}' '{"value":2}' '{"key":"k","value":3}' >input
  run -2 mq produce "$t" --acks 0 -f json input
  [[ $output == 'mq: input, line 2: 1 record may not have been written'*'; 1 record written, resume from line 2' ]]
  wait_until assert_output 1 mq consume "$t" -e
}

@test "a record that fits max.message.bytes once compressed is written" {
  mq topic create "$t" --partitions 2 --config max.message.bytes=4000
  { seq 5 && printf '%09000d\n' 6 && seq 7 9; } >input
  mq produce "$t" -z zstd input
  mq consume "$t" -e | sort -n | cmp - input
}

@test "a dump of six partitions into a missing topic names --partition auto" {
  mq topic create "$t" --partitions 6
  seq 12 | mq produce "$t"
  mq consume "$t" -e -f json >dump
  assert_failure 2 '--partition auto' mq produce "$t.missing" -f json dump
  mq produce "$t.copy" -f json --partition auto dump
  mq consume "$t.copy" -e | sort -n | cmp - <(seq 12)
}
