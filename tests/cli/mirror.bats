# The command line of `mq mirror`. tests/mirror covers what it copies.
# shellcheck disable=SC2154 # shell.bash sets $t and $g.
load shell

@test "bad arguments are usage errors" {
  assert_failure 2 'DESTINATION' mq mirror "$MQ_BROKERS"
  assert_failure 2 'neither a directory, HOST:PORT nor profile:NAME' mq mirror missing backup
  assert_failure 2 '--follow needs a cluster as SOURCE' mq mirror --follow . backup
  assert_failure 2 '--replication-factor needs a cluster' mq mirror --replication-factor 3 "$MQ_BROKERS" backup
  assert_failure 2 '--include' mq mirror --include '(' "$MQ_BROKERS" backup
  assert_failure 2 'the same cluster' mq mirror "$MQ_BROKERS" "$MQ_BROKERS"
  assert_failure 2 'the same cluster' mq mirror "$BATS_FILE_TMPDIR/data" "$MQ_BROKERS"
  assert_failure 2 'is a URL' mq mirror "$MQ_BROKERS" "PLAINTEXT://$MQ_BROKERS"
  assert_failure 2 'nor one directory' mq mirror "$MQ_BROKERS" first,second
  assert_failure 2 'nor one directory' mq mirror "$MQ_BROKERS" "$MQ_BROKERS"x
  assert_failure 2 'nor one directory' mq mirror "$MQ_BROKERS" localhost
  assert_failure 2 'nor one directory' mq mirror "$MQ_BROKERS" 127.0.0.1
  assert_failure 2 'nor one directory' mq mirror "$MQ_BROKERS" 9092
  assert_failure 2 "mq: '127.0.0.1:99999' is not an address" mq mirror "$MQ_BROKERS" 127.0.0.1:99999
  assert_failure 2 "the parent directory 'backup' of the destination does not exist" mq mirror "$MQ_BROKERS" backup/new/
  [[ ! -e backup ]]
}

@test "a source that cannot be used leaves no directory" {
  printf 'security.protocol=SSL\n' >tls.properties
  assert_failure 1 'cannot use the source' mq mirror --source-config tls.properties "$MQ_BROKERS" backup
  assert_failure 1 "no topic 'missing'" mq mirror "$MQ_BROKERS" backup --topic missing
  [[ ! -e backup ]]
}

@test "--topic and --include select topics" {
  for name in a b c; do echo "$name" | mq produce "$t-$name"; done
  assert_output "\"$t-a\" \"$t-c\"" query_json .topic mq mirror "$MQ_BROKERS" backup -t "$t-a" --include "$t-[cd]" --json
  assert_output c mq dump-log "backup/$t-c-0" -f '%s\n'
  assert_failure 1 "no topic 'missing'" mq mirror "$MQ_BROKERS" backup --topic missing
  assert_failure 1 'no topic of the source matches' mq mirror "$MQ_BROKERS" backup --include missing
}

@test "--dry-run counts the offsets that remain, and changes nothing" {
  seq 5 | mq produce "$t"
  assert_output 5 query_json .offsets mq mirror "$MQ_BROKERS" backup -t "$t" --dry-run --json
  [[ ! -e backup ]]
  mq mirror "$MQ_BROKERS" backup -t "$t"
  seq 2 | mq produce "$t"
  cp -r backup before
  assert_output 2 query_json .offsets mq mirror "$MQ_BROKERS" backup -t "$t" --dry-run --json
  diff -r before backup
}

@test "a directory that is in use, is Kafka's or is the source is no destination" {
  seq 5 | mq produce "$t"
  assert_failure 1 'is in use by process' mq mirror "$MQ_BROKERS" "$BATS_FILE_TMPDIR/data"
  mkdir kafka
  printf 'version=1\nnode.id=1\n' >kafka/meta.properties
  assert_failure 2 'no valid mq.format' mq mirror "$MQ_BROKERS" kafka
  mq mirror "$MQ_BROKERS" backup -t "$t"
  assert_failure 2 'is part of the source' mq mirror backup ./backup/
  assert_failure 2 'contains the source' mq mirror backup .
  assert_failure 2 'is inside the data directory' mq mirror "$MQ_BROKERS" backup/copy-1
  assert_failure 2 'is inside the data directory' mq mirror "$MQ_BROKERS" "backup/$t-0/copy"
  ln -s backup link
  assert_failure 2 'is part of the source' mq mirror backup link/
  mkdir -p project/metadata
  assert_failure 2 "contains 'metadata' and is not a data directory" mq mirror "$MQ_BROKERS" project
  mkdir documents
  touch documents/letter
  assert_failure 2 "contains 'letter' and is not a data directory" mq mirror "$MQ_BROKERS" documents
  assert_failure 2 'is not a directory' mq mirror "$MQ_BROKERS" documents/letter
  assert_output letter ls -A documents
}

@test "swapped arguments leave the directory of a stopped broker unchanged" {
  seq 5 | mq produce "$t" -b "$(start_broker original)"
  mq broker --stop --data-dir original
  mq mirror original backup
  cp -r original before
  assert_failure 1 'has records of its own' mq mirror backup original
  diff -r before original
}

@test "a topic with its own records, or of an earlier topic, is rejected" {
  seq 5 | mq produce "$t"
  destination=$(start_broker own-broker)
  echo own | mq produce -b "$destination" "$t"
  assert_failure 1 "$t-0 has records of its own" mq mirror "$MQ_BROKERS" "$destination" -t "$t"
  echo own | mq produce -b "$destination" "$t"

  mq mirror "$MQ_BROKERS" backup -t "$t"
  mq topic delete "$t"
  seq 9 | mq produce "$t"
  assert_failure 1 'was created again in the source' mq mirror "$MQ_BROKERS" backup -t "$t"
}

@test "a topic with more partitions in the destination is rejected" {
  seq 5 | mq produce "$t"
  destination=$(start_broker own-broker)
  mq topic create "$t" --partitions 2 -b "$destination"
  assert_failure 1 'has 2 partitions in the destination and 1' mq mirror "$MQ_BROKERS" "$destination" -t "$t"
}

@test "records that the source deleted before their copy are reported" {
  seq 2 | mq produce "$t"
  mq mirror "$MQ_BROKERS" backup -t "$t"
  seq 3 6 | mq produce "$t"
  mq topic trim "$t" --before 4
  mq mirror "$MQ_BROKERS" backup -t "$t" 2>notices
  grep 'offsets 2 to 3 were deleted in the source' notices
  assert_output '5 6' mq dump-log "backup/$t-0" -f '%s\n'
}

@test "corruption is named by file and byte, with exit status 4" {
  for value in first second; do echo "$value" | mq produce "$t"; done
  mq mirror "$MQ_BROKERS" backup -t "$t"
  printf X | dd of="backup/$t-0/00000000000000000000.log" bs=1 seek=68 conv=notrunc status=none
  assert_failure 4 "backup/$t-0/00000000000000000000.log: byte 0" mq mirror backup restored
}

@test "without a metadata log retention is unlimited, and it says so" {
  mq topic create "$t" --config retention.ms=1h
  seq 5 | mq produce "$t"
  mq mirror "$MQ_BROKERS" backup -t "$t"
  rm -r backup/metadata
  mq mirror backup own-broker 2>notices
  grep 'retention is unlimited' notices
  assert_output '"-1"' query_json 'select(.name == "retention.ms").value' \
    mq config list --topic "$t" --json -b "$(start_broker own-broker)"
}

@test "--follow reports the lag, and copies the rest after a signal" {
  seq 5 | mq produce "$t"
  start_background mq mirror --follow "$MQ_BROKERS" backup -t "$t" 2>progress
  wait_until grep 'lag 0, copied 5 records' progress
  seq 6 7 | mq produce "$t"
  kill -TERM "$job"
  assert_job_status 0
  assert_output '1 2 3 4 5 6 7' mq dump-log "backup/$t-0" -f '%s\n'
}
