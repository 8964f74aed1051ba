# The lag that `mq group describe` reports, and the commands that change offsets.
# shellcheck disable=SC2030,SC2031,SC2034,SC2154 # shell.bash sets $t, $g and $job, and each test is a subshell.
load shell

get_offsets() { query_json .committed mq group describe "${1:-$g}" --json; }

# Creates $t with 10 records in each of 2 partitions, and commits offset 4 in both for $g.
create_group() {
  mq topic create "$t" --partitions 2
  seq 20 | mq produce "$t" --partitioner round-robin
  mq group reset "$g" --topic "$t" --to 4
}

@test "describe covers all groups, and --summary adds up the lag" {
  create_group
  mq group reset "$g.other" --topic "$t:1" --to 9
  assert_output "[\"$g\",2,12] [\"$g.other\",1,1]" query_json "select(.group | test(\"^$g\\\\b\")) |
    [.group, .partitions, .lag]" mq group describe --summary --json
  assert_output "$g.other"$'\tEmpty\t0\t1\t1\t1\t-' mq group describe "$g.other" --summary
  assert_output "$g.other"$'\t'"$t"$'\t1\t9\t10\t1\t-\t0\t-' mq group describe "$g.other"
  run -1 --separate-stderr mq group describe absent "$g" --summary
  [[ $output == "$g"$'\t'* && $stderr == *"there is no group 'absent'"* ]]
}

@test "a table that is wider than the terminal continues below" {
  create_group
  TERM=dumb script -qec "stty rows 24 cols 40; mq group describe $g --summary" /dev/null </dev/null | tr -d '\r' >table
  assert_output 'GROUP STATE MEMBERS TOPICS GROUP PARTITIONS LAG BLOCKED BY' sh -c 'grep ^GROUP table | tr -s " "'
  grep -qx "$g  *2  *12  *-" table
}

@test "groups are described in several batches" {
  create_group
  seq -f "$g.%03g,$t,0,7" 300 | mq group reset --from-file - >/dev/null
  assert_output 900 sh -c "mq group describe --summary | awk '/^$g\\./ { lag += \$6 } END { print lag }'"
}

@test "deleted records do not count as lag" {
  create_group
  mq topic trim "$t" -p 0 --before 7
  assert_output '[4,3,3] [4,6,0]' query_json '[.committed, .lag, .expired]' mq group describe "$g" --json
  assert_output 9 query_json .lag mq group describe "$g" --summary --json
}

@test "describe names the open transaction that blocks a group" {
  seq 5 | mq produce "$t"
  mq group reset "$g" --topic "$t" --to 5
  start_background_with_fifo mq produce "$t" --transactional-id "$t.load"
  echo open >&9
  wait_until assert_output "[1,\"$t.load\"]" query_json '[.lag, .blocked_by]' mq group describe "$g" --json
  assert_output "[\"$t.load\"]" query_json .blocked_by mq group describe "$g" --summary --json
  mq consume "$t" -g "$g.uncommitted" -e --isolation read_uncommitted
  assert_output null query_json .blocked_by mq group describe "$g.uncommitted" --json
  mq transaction abort "$t.load"
  wait_until assert_output null query_json .blocked_by mq group describe "$g" --json
}

@test "--shift-by moves each commit within its partition's range" {
  create_group
  mq group reset "$g" --shift-by -3
  mq group reset "$g" --topic "$t:1" --shift-by +1
  mq group reset "$g" --shift-by 5 --dry-run
  assert_output '1 2' get_offsets
  mq group reset "$g" -p 0 --shift-by 9223372036854775807 2>notices
  grep -q 'clamped 1 offset' notices
  mq group reset "$g" -p 1 --shift-by -9223372036854775808
  assert_output '10 0' get_offsets
  assert_failure 2 'no committed offset to shift' mq group reset "$g.new" --topic "$t" --shift-by 1
}

@test "exported offsets are restored from the file" {
  create_group
  mq group reset "$g" --export >saved.csv
  assert_output "$t,0,4 $t,1,4" cat saved.csv
  assert_output "$t,0,10 $t,1,10" mq group reset "$g" --to latest --export
  assert_output '4 4' get_offsets
  mq group reset "$g" --to latest --export --execute
  mq group reset "$g" --from-file saved.csv -p 1
  assert_output '10 4' get_offsets
  local other="$g, \"other\""
  mq group reset "$other" --from-file saved.csv
  mq group reset "$g" "$other" --export >both.csv
  mq group delete "$g" "$other"
  mq group reset --from-file both.csv
  assert_output '10 4' get_offsets
  assert_output '4 4' get_offsets "$other"
}

@test "a bad offsets file changes nothing" {
  create_group
  assert_failure 2 "line 2: 'x' is not an offset" mq group reset "$g" --from-file - <<<"$t,0,1"$'\n'"$t,1,x"
  assert_failure 2 'already has another offset' mq group reset "$g" --from-file - <<<"$t,0,1"$'\n'"$t,0,2"
  assert_failure 2 'every row has a group' mq group reset "$g" --from-file - <<<"$t,0,1"$'\n'"$g,$t,1,2"
  assert_failure 2 'exactly one GROUP' mq group reset --from-file - <<<"$t,0,1"
  assert_failure 2 "no offsets for group '$g'" mq group reset "$g" --from-file - <<<"other,$t,0,1"
  assert_failure 1 'no partition 2' mq group reset --from-file - <<<"$g,$t,0,1"$'\n'"$g.z,$t,2,1"
  assert_failure 1 "no topic 'absent'" mq group reset "$g" --from-file - <<<"$t,0,1"$'\n'"absent,0,1"
  assert_output '4 4' get_offsets
}

@test "a running group can be copied and exported, but its offsets cannot be deleted" {
  create_group
  start_background mq consume "$t" -g "$g" >/dev/null
  wait_until assert_output '10 10' get_offsets
  mq group reset "$g.copy" --from-group "$g"
  assert_output '10 10' get_offsets "$g.copy"
  assert_output "$t,0,10 $t,1,10" mq group reset "$g" --export
  assert_failure 1 "subscribe to topic '$t'" mq group delete-offsets "$g" --topic "$t"
  assert_failure 1 'has members' mq group reset "$g.copy" "$g" --to earliest
  assert_output '10 10' get_offsets "$g.copy"
  assert_failure 1 "no group 'absent'" mq group reset "$g.copy" --from-group absent
}

@test "delete-offsets prints what it has deleted" {
  create_group
  assert_output "$t"$'\t1\t4' mq group delete-offsets "$g" --topic "$t" -p 1
  assert_output 0 query_json .partition mq group describe "$g" --json
  assert_failure 1 'no group' mq group delete-offsets absent --topic "$t"
  assert_failure 2 'missing required option --topic' mq group delete-offsets "$g"
}

@test "Kafka's --reset-offsets is a dry run without --execute" {
  create_group
  mq group --reset-offsets --group "$g" --all-topics --to-earliest 2>notices
  grep -q -- '--execute' notices
  mq group --reset-offsets "$g" --to earliest --json
  assert_output '4 4' get_offsets
  mq group --reset-offsets --group "$g" --topic "$t:0" --by-duration P1DT1H0.5S --execute
  assert_output '0 4' get_offsets
  mq group --reset-offsets --group "$g" --topic "$t:1" --to-datetime 2200-01-01T00:00:00.000 --execute
  assert_output '0 10' get_offsets
  assert_failure 2 'not an ISO 8601 duration' mq group --reset-offsets --group "$g" --all-topics --by-duration P1M
  assert_failure 2 'needs --topic, --all-topics' mq group --reset-offsets --group "$g" --to-latest --execute
}

@test "conflicting group flags are usage errors" {
  assert_failure 2 '--to and --shift-by' mq group reset "$g" --to 1 --shift-by 1
  assert_failure 2 '--dry-run and --execute' mq group reset "$g" --to 1 --dry-run --execute
  assert_failure 2 'missing required option --to' mq group reset "$g"
  assert_failure 2 'needs GROUP' mq group reset --to earliest
  assert_failure 2 'needs GROUP' mq group delete
  assert_failure 2 'TOPIC:0,1,2' mq group reset "$g" --to 1 --topic "$t:x"
  assert_failure 2 '--summary and --members' mq group describe --summary --members
  assert_failure 2 'without --watch' mq group describe --interval 1s
  assert_failure 2 'at least 100ms' mq top --interval 1ms
}

@test "an offsets file is read as a spreadsheet saves it" {
  create_group
  local rows
  for rows in 'T;0;1\r\nT;1;2\r\n' 'T\t0\t1\nT\t1\t2' 'T,0,1\rT,1,2\r' 'T,0,1,,\n,,,,\nT,1,2,,\n' \
    'sep=|\nT|0|1\nT|1|2\n' 'Group,Topic,Partition,Offset\n G , T, 0, 1\nG,T,1,2\n'; do
    printf '%b' "$rows" | sed -E "s/\\bT\\b/$t/g; s/\\bG\\b/$g/" >saved.csv
    assert_output "$t,0,1 $t,1,2" mq group reset "$g" --from-file saved.csv --export
  done
  printf '%s\t0\t3\r\n' "$t" | iconv -t UTF-16 >saved.csv
  assert_output "$t,0,3" mq group reset "$g" --from-file saved.csv --export
  assert_failure 2 'has rounded it' mq group reset "$g" --from-file - <<<"$t,0,1.23457E+11"
  assert_failure 2 'line 2' mq group reset --from-file - <<<"$g,$t,0,1"$'\n'"$g,$t,1,"
}

@test "a named topic or partition without a new offset is an error" {
  create_group
  mq topic create "$t.other"
  assert_failure 2 "no new offset of '$t.other'" mq group reset "$g" -t "$t" -t "$t.other" --from-file - <<<"$t,0,1"
  assert_failure 2 "no new offset of '$t-1'" mq group reset "$g" -t "$t:0,1" --from-file - <<<"$t,0,1"
  assert_failure 2 "no new offset of '$t.other'" mq group reset "$g.copy" -t "$t" -t "$t.other" --from-group "$g"
  assert_failure 2 'not an integer' mq group reset "$g" --shift-by +-1
  assert_output '4 4' get_offsets
}

@test "--export fails for a named group without offsets, and skips one among all groups" {
  MQ_BROKERS=$(start_broker own-broker)
  create_group
  mq topic create "$t.empty"
  start_background mq consume "$t.empty" -g "$g.idle"
  wait_until assert_output 1 query_json .members mq group describe "$g.idle" --summary --json
  assert_output "$g,$t,0,4 $g,$t,1,4" mq group reset --all-groups --export
  assert_failure 2 'has no offsets in the selected' mq group reset "$g.typo" --topic "$t" --export
}

@test "a reset reports a new group on a terminal, and creates none with an empty name" {
  create_group
  script -qec "mq group reset $g.typo -t $t --to 1" /dev/null </dev/null | grep -q "created group '$g.typo'"
  assert_failure 1 "no group ''" mq group reset '' --topic "$t" --to 1
  assert_failure 1 "no group ''" mq group reset --from-file - <<<",$t,0,1"
}

@test "a group's name adds no column, and no escape sequence on a terminal" {
  create_group
  mq group reset "$g"$'\t\e[2J' --from-group "$g"
  assert_output "$g"'\x09\x1b[2J'$'\tEmpty\t0\t1\t2\t12\t-' mq group describe "$g"$'\t\e[2J' --summary
  printf '%s\t\e[2J,%s,0,1\n' "$g" "$t" >saved.csv
  script -qec 'mq group reset --from-file saved.csv --export' /dev/null </dev/null | grep -qF '\x1b[2J'
}

@test "--watch exits 1 if its last sample lacks a named group" {
  assert_failure 1 "no group 'absent'" mq group describe absent --watch -n 1
}
