#!/usr/bin/env bats
# mq dump-log and mq verify-index, on files that a real broker wrote.
# shellcheck disable=SC2016,SC2154 # Inner shells expand their own variables, and bats sets $stderr.
bats_require_minimum_version 1.5.0

# Records 0 to 1999, whose values are their offsets, ten to a batch, in several segments.
setup_file() {
  export MQ=${MQ:-$BATS_TEST_DIRNAME/../../build/release/mq}
  seq 0 1999 | "$MQ" broker --data-dir "$BATS_FILE_TMPDIR/data" --set log.segment.bytes=10000 \
    --set log.index.interval.bytes=500 -- \
    sh -c 'kcat -P -b "$MQ_BROKERS" -t first -X batch.num.messages=10 -X linger.ms=1000 -X enable.idempotence=true'
}

setup() {
  cp -a "$BATS_FILE_TMPDIR/data" "$BATS_TEST_TMPDIR/data"
  cd "$BATS_TEST_TMPDIR" || return
  first_segment=data/first-0/00000000000000000000
}

# overwrite_byte FILE BYTE
overwrite_byte() { printf '\377' | dd of="$1" bs=1 seek="$2" conv=notrunc status=none; }
get_batch_position() { "$MQ" dump-log --json data/first-0 --from "$1" --until $(($1 + 1)) | jq .position; }

@test "dump-log prints a line a batch, and a line an index entry" {
  [ "$("$MQ" dump-log data/first-0 | wc -l)" = 200 ]
  [ "$("$MQ" dump-log --json "$first_segment.log" | head -1 | jq -c '[.base_offset, .last_offset, .count, .position, .crc_ok]')" = '[0,9,10,0,true]' ]
  read -r offset position < <("$MQ" dump-log --json "$first_segment.index" | jq -r '"\(.offset) \(.position)"')
  [ "$(get_batch_position "$offset")" = "$position" ]
  [ "$("$MQ" dump-log data/first-0/leader-epoch-checkpoint | wc -l)" = 1 ]
}

@test "dump-log accepts the flags of Kafka's script" {
  run -0 "$MQ" dump-log --files "$first_segment.log,$first_segment.timeindex" --print-data-log
  [ "${lines[0]} ${lines[1]}" = "Dumping $first_segment.log Log starting offset: 0" ]
  [[ ${lines[3]} == '| offset: 0 CreateTime: '*' keySize: -1 valueSize: 1 sequence: 0 headerKeys: [] payload: 0' ]]
  [[ ${lines[-1]} == 'timestamp: '*' offset: '* ]]
  run -2 "$MQ" dump-log data --max-bytes 100
  [[ $output == *"--max-bytes needs Kafka's output layout"* ]]

  run -0 "$MQ" dump-log --files "$first_segment.log,$first_segment.timeindex" --records
  [[ ${lines[1]} == '  offset=0 timestamp='*' key=null value="0"' ]]
  [[ ${lines[-1]} == "file=\"$first_segment.timeindex\" timestamp="* ]]
}

@test "in Kafka's layout, a corrupt batch and a wrong index fail" {
  run -0 "$MQ" dump-log --files "$first_segment.index" --index-sanity-check
  [ "${lines[1]}" = "$first_segment.index passed sanity check." ]
  overwrite_byte "$first_segment.index" 7
  run -3 "$MQ" dump-log --files "$first_segment.index" --index-sanity-check
  [[ $output != *passed* ]]
  overwrite_byte "$first_segment.log" 70
  run -4 "$MQ" dump-log --files "$first_segment.log" --print-data-log
  [[ ${lines[2]} == 'baseOffset: 0 '*' isvalid: false' && $output != *'| offset: 0 '* && $output == *'| offset: 10 '* ]]
}

@test "dump-log -f prints records, from and until" {
  diff <("$MQ" dump-log data -f lines) <(seq 0 1999)
  [ "$("$MQ" dump-log data/first-0 -f '%t[%p]@%o=%s ' --from 1234 --until 1236)" = 'first[0]@1234=1234 first[0]@1235=1235 ' ]
  [ "$("$MQ" dump-log data/first-0 -f lines --from -1)" = 1999 ]
  [ "$("$MQ" dump-log data/first-0 -f lines --until 2001-01-01)" = '' ]
}

@test "dump-log ends quietly when its reader does" {
  run --separate-stderr bash -c '"$MQ" dump-log --records data data data | head -1 >/dev/null; exit "${PIPESTATUS[0]}"'
  [[ $status == 141 && $stderr == '' ]]
}

@test "dump-log --offset shows each step of the look-up" {
  run -0 "$MQ" dump-log data/first-0 --offset 1234 --json
  [ "$(jq -r .type <<<"$output" | xargs)" = 'segment index scan batch record' ]
  [ "$(jq -r .value <<<"${lines[4]}")" = 1234 ]
  run -1 "$MQ" dump-log data/first-0 --offset 2000
  [[ $output == *'no record at offset 2000: it ends before 2000'* ]]
}

@test "dump-log exits 2 for an offset beyond the end, and for a time in another unit" {
  run -0 "$MQ" dump-log data -f lines --from 2000 --until 5000
  [ "$output" = '' ]
  for flag in --from --offset; do
    run -2 "$MQ" dump-log data "$flag" 2001
    [ "$output" = 'mq: offset 2001 is beyond the end offset 2000' ]
  done
  for flag in --from --until --offset; do
    run -2 "$MQ" dump-log data "$flag" 1700000060000
    [[ $output == *'write @1700000060000' ]]
  done
  run -2 "$MQ" dump-log data --from @1700000060
  [[ $output == *@1700000060000* ]]
  run -2 "$MQ" dump-log data --from 20 --until 10
}

@test "dump-log exits 4 for an offset in a corrupt last batch" {
  segments=(data/first-0/*.log)
  overwrite_byte "${segments[-1]}" $(($(get_batch_position 1990) + 70))
  run -4 "$MQ" dump-log data -f lines --from 1995
  run -4 "$MQ" dump-log data --offset 1995
}

@test "dump-log exits 1 for records that its decoder cannot read" {
  run -1 --separate-stderr "$MQ" dump-log data --cluster-metadata-decoder --until 2
  [[ ${lines[2]} == *'key=null value="1"' ]]
  [[ $stderr == *'printed 2 records as bytes'*'at offset 0: frame version 48 is unknown' ]]
}

@test "a flag that would be ignored is a usage error" {
  run -2 "$MQ" dump-log data --offsets-decoder -f lines
  run -2 "$MQ" dump-log data --share-group-state-decoder --summary
  run -2 "$MQ" dump-log data --share-group-state-decoder --cluster-metadata-decoder
  run -2 "$MQ" dump-log data -f json --key-separator :
  run -2 "$MQ" dump-log "$first_segment.index" --from 5
  run -2 "$MQ" dump-log "$first_segment.index" --records
  run -2 "$MQ" verify-index --compare "$first_segment.index" "$first_segment.timeindex"
}

@test "a terminal gets readable times and a coloured result" {
  run -0 script -qec '"$MQ" dump-log data --records --until 1' /dev/null
  [[ ${lines[0]} == *' max_timestamp=20'??-*Z' '* && ${lines[1]} == *' timestamp=20'??-*Z' '* ]]
  run -0 env -u NO_COLOR TERM=xterm script -qec '"$MQ" verify-index data' /dev/null
  [[ $output == *$'\e[32msound\e[0m'* ]]
}

@test "dump-log --summary summarizes a data directory" {
  run -0 "$MQ" dump-log data --summary --json
  [ "$(jq -c '[.partition, .start_offset, .end_offset, .records, .producers]' <<<"$output")" = '["first-0",0,2000,2000,1]' ]
}

@test "dump-log continues after corruption, names its bytes, and exits 4" {
  from=$(get_batch_position 20) to=$(get_batch_position 30)
  overwrite_byte "$first_segment.log" $((from + 70))
  run -4 --separate-stderr "$MQ" dump-log data/first-0 -f lines
  [ "$output" = "$(seq 0 19; seq 30 1999)" ]
  [[ $stderr == *"$first_segment.log: byte $from: expected CRC"*"bytes $from to $((to - 1))" ]]
  [ "$("$MQ" dump-log --json data/first-0 | jq 'select(.crc_ok | not).base_offset')" = 20 ]
}

@test "a broker serves a salvaged partition, with the same offsets" {
  overwrite_byte "$first_segment.log" $(($(get_batch_position 20) + 9))
  run -4 "$MQ" dump-log data/first-0 --salvage-to saved
  "$MQ" verify-index saved
  run -2 "$MQ" dump-log data/first-0 --salvage-to saved
  rm -r data/first-0
  mv saved data/first-0
  run -0 --separate-stderr "$MQ" broker --data-dir data -- sh -c 'kcat -C -b "$MQ_BROKERS" -t first -eq -f "%o\n"'
  [ "$output" = "$(seq 0 19; seq 30 1999)" ]
}

@test "verify-index exits 3 for a bad index, which --repair rebuilds with its mode" {
  run -0 "$MQ" verify-index data
  [[ $output == 'data/first-0: sound ('* ]]
  overwrite_byte "$first_segment.index" 15
  chmod 640 "$first_segment.index"
  rm "$first_segment.timeindex"
  logs=$(cksum data/first-0/*.log)
  run -3 "$MQ" verify-index data
  [[ ${lines[0]} == "$first_segment.index: byte 8: expected "*', found '* ]]
  [ "${lines[1]}" = "$first_segment.timeindex: byte 0: expected an index, found no file" ]
  run -0 "$MQ" verify-index --repair data
  run -0 "$MQ" verify-index data
  [ "$(stat -c %a "$first_segment.index")" = 640 ]
  [ "$(cksum data/first-0/*.log)" = "$logs" ]
}

@test "verify-index exits 4 for a corrupt log, also with --repair" {
  overwrite_byte "$first_segment.log" 70
  run -4 "$MQ" verify-index --json "$first_segment.log"
  [ "$(jq -c '[.severity, .file, .byte]' <<<"${lines[0]}")" = "[\"damaged\",\"$first_segment.log\",0]" ]
  run -4 "$MQ" verify-index --repair data
}

@test "a torn last batch is reported, and is not corruption" {
  logs=(data/first-0/*.log)
  head -c 70 "$first_segment.log" >>"${logs[-1]}"
  run -0 "$MQ" verify-index data
  [[ ${lines[0]} == *'the last batch is torn'* ]]
  [ "$("$MQ" dump-log data -f lines | tail -1)" = 1999 ]
}

@test "verify-index exits 4 for a truncated batch that had been synced" {
  logs=(data/first-0/*.log)
  truncate -s -5 "${logs[-1]}"
  run -4 "$MQ" verify-index data
  [[ $output == *'expected the log to reach offset 2000'*'ends at 1990'* ]]
  [ "$("$MQ" dump-log data -f lines | tail -1)" = 1989 ]
}

@test "verify-index exits 4 for a partition that was copied before the high watermarks were" {
  cp -a data/first-0 earlier
  seq 5 | "$MQ" broker --data-dir data -- "$MQ" produce first
  rm -r data/first-0
  mv earlier data/first-0
  run -4 "$MQ" verify-index data
  [[ ${lines[0]} == *'expected the log to reach offset 2005, as the data directory records'* ]]
  run -1 "$MQ" broker --data-dir data -- "$MQ" cluster --check
}

@test "dump-log finds Kafka's log start offset through a symbolic link" {
  printf '0\n1\nfirst 0 5\n' >data/log-start-offset-checkpoint
  rm data/high-watermarks
  ln -s data/first-0 link
  diff <("$MQ" dump-log link -f lines) <(seq 5 1999)
}

@test "dump-log omits deleted records unless they are requested" {
  "$MQ" broker --data-dir data -- "$MQ" topic trim first --before 5
  diff <("$MQ" dump-log data -f lines) <(seq 5 1999)
  diff <("$MQ" dump-log "$first_segment.log" -f lines --until 7) <(seq 5 6)
  diff <("$MQ" dump-log data -f lines --include-deleted) <(seq 0 1999)
  run -1 --separate-stderr "$MQ" dump-log data -f lines --from 2 --until 6
  [[ $output == 5 && $stderr == *'offsets 2 to 4 have been deleted'* ]]
  run -1 "$MQ" dump-log data/first-0 --offset 4
  [[ $output == *'it starts at 5'* ]]
  run -2 "$MQ" dump-log data --include-deleted
}

@test "--repair rejects the directory of a running broker" {
  run -1 "$MQ" broker --data-dir data -- "$MQ" verify-index --repair data/first-0
  [[ $output == *'a running broker holds the lock'* ]]
}

@test "--compare names the first offset at which replicas differ" {
  cp -a data shorter
  logs=(shorter/first-0/*.log)
  rm "${logs[-1]}"
  run -0 "$MQ" verify-index --compare data shorter
  [[ ${lines[0]} == *'shorter: it lacks'* ]]
  echo other | "$MQ" broker --data-dir other -- sh -c 'kcat -P -b "$MQ_BROKERS" -t first'
  run -4 "$MQ" verify-index --compare data/first-0 other/first-0
  [[ ${lines[0]} == *'the replicas differ at offset 0'* ]]
}

@test "wrong paths and flags are rejected by name" {
  run -1 "$MQ" dump-log missing.log
  [[ $output == *missing.log* ]]
  run -2 "$MQ" verify-index data/meta.properties
  run -2 "$MQ" dump-log "$first_segment.index" -f json
  run -2 "$MQ" dump-log data --summary --offset 1
  run -2 "$MQ" verify-index --compare data/first-0
}
