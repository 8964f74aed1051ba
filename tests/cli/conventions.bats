# What all commands have in common: usage errors, suggestions, wait notices and terminal output.
# shellcheck disable=SC2030,SC2031,SC2034,SC2154 # shell.bash sets $t, $g and $job, and each test is a subshell.
load shell

# Prints what the command writes to a terminal, without carriage returns.
run_on_terminal() { (set -o pipefail && TERM=xterm script -qec "$*" /dev/null </dev/null | tr -d '\r'); }

# assert_confirmation TEXT COMMAND...: the last line on a terminal is "mq: TEXT".
assert_confirmation() {
  local output
  output=$(run_on_terminal "${@:2}") || return
  assert_equal "${output##*$'\n'}" "mq: $1"
}

@test "an admin flag that would be ignored is a usage error" {
  assert_failure 2 'TOPIC and --all' mq topic describe "$t" --all
  assert_failure 2 '--configs and --partition' mq topic describe "$t" --configs -p 0
  assert_failure 2 "'retention.ms' is given twice" mq topic create "$t" --config retention.ms=1 --config retention.ms=2
  assert_failure 2 'both --config and --delete-config' \
    mq topic alter "$t" --config retention.ms=1 --delete-config retention.ms
  assert_failure 2 '--no-wait has no effect' mq topic reassign --no-wait
  assert_failure 2 '--cancel and --throttle' mq topic reassign --cancel --throttle 1MiB
  for flag in --throttle=1MiB --no-wait --json --dry-run; do
    assert_failure 2 "--undo and ${flag%=*}" mq cluster drain 1 --undo "$flag"
  done
  assert_failure 2 'ID and --partition' mq transaction describe load -p 0
  assert_failure 2 '--prefix has no effect' mq acl add --user u --operation all --cluster --prefix
  assert_failure 2 '--producer has no effect' mq acl add --user u --producer --consumer --group "$g"
  assert_failure 2 '--consumer has no effect' mq acl list --consumer --operation describe --cluster
}

@test "a broker flag that would be ignored is a usage error" {
  for mode in --stop --recover-quorum; do
    for flag in --{listen,advertise}=127.0.0.1:0 --insecure --cluster=3 --peers=1=127.0.0.1:1 --set=log.sync=false \
      --unset=log.sync --topic=t; do
      assert_failure 2 "$mode and ${flag%%=*}" mq broker "$mode" --data-dir absent "$flag"
    done
  done
}

@test "a produce or consume flag that would be ignored is a usage error" {
  exec </dev/null
  assert_failure 2 'no effect with --partition' mq produce "$t" -p 0 --partitioner sticky
  assert_failure 2 'no effect on records with a key' mq produce "$t" -K : -X partitioner=round-robin
  assert_failure 2 'crc32 has no effect' mq produce "$t" --partitioner crc32
  assert_failure 2 "'acks' is given twice" mq produce "$t" --acks 1 -X acks=all
  assert_failure 2 'without --transactional-id' mq produce "$t" -X transaction.timeout.ms=1s
  assert_failure 2 'without --property parse.key=true' mq produce "$t" --property key.separator=:
  assert_failure 2 'and --key-separator' mq produce "$t" -K : --property parse.key=false
  assert_failure 2 'and --key-separator' mq produce "$t" -K : --property parse.key=true --property key.separator=,
  assert_failure 2 'and --delimiter' mq produce "$t" -D , --property line.separator=:
  for config in session.timeout.ms=10s auto.commit.interval.ms=1s group.protocol=classic; do
    assert_failure 2 'without --group' mq consume "$t" -e -X "$config"
  done
  for flag in --key-separator=: --delimiter=: --property=print.key=true; do
    assert_failure 2 "--to and ${flag%%=*}" mq consume "$t" -e --to "$t.copy" "$flag"
  done
}

@test "only a typo or a synonym gets a suggestion" {
  assert_failure 2 "did you mean '--to earliest'" mq group reset "$g" --to-earliest
  assert_failure 2 "did you mean '--dry-run'" mq group reset "$g" --dryrun
  assert_failure 2 "did you mean 'list'" mq topic ls
  assert_failure 2 "did you mean 'describe'" mq topic Descirbe
  assert_failure 2 "see 'mq consume --help'" mq consume "$t" --to-earliest
  assert_failure 2 "see 'mq topic create --help'" mq topic create "$t" --if-exists
  assert_failure 2 "see 'mq topic elect --help'" mq topic elect --clean
  assert_failure 2 "see 'mq user --help'" mq user get
  assert_failure 2 '--help lists them' mq produce "$t" -X min.request.size=1
}

@test "a change is confirmed on a terminal, and not in a pipe" {
  assert_confirmation "created topic '$t'" mq topic create "$t"
  assert_confirmation "topic '$t' already exists" mq topic create "$t" --if-not-exists
  assert_confirmation "altered topic '$t'" mq topic alter "$t" --config retention.ms=1d
  assert_confirmation "wrote 3 records to topic '$t'" "seq 3 | mq produce $t --transactional-id $t"
  assert_confirmation 'this was a dry run: nothing has changed' mq topic trim "$t" --before 1 --dry-run
  assert_confirmation 'deleted records from 1 partition' mq topic trim "$t" --before 1
  assert_confirmation 'completed the reassignment' mq topic reassign "$t" --replicas 1
  assert_confirmation 'elected 0 leaders' mq topic elect "$t"
  assert_confirmation "reset 1 offset of group '$g'" mq group reset "$g" -t "$t" --to latest
  assert_confirmation "deleted group '$g'" mq group delete "$g"
  assert_confirmation "fenced transactional id '$t', which has no open transaction now" mq transaction abort "$t"
  assert_confirmation 'uncordoned broker 1' mq cluster drain 1 --undo
  echo "topics: [$t]" >topics.yaml
  assert_confirmation 'all topics match the manifest' mq topic apply topics.yaml
  assert_confirmation "deleted topic '$t'" mq topic delete "$t"
  assert_output '' run_on_terminal "mq topic create $t | cat"
  assert_equal "$(mq topic delete "$t" 2>&1)" ''
}

@test "changes to users, ACLs and brokers are confirmed on a terminal" {
  echo secret >password
  MQ_BROKERS=$(start_broker own-broker --set security.protocol=SASL_PLAINTEXT --set admin.password.file="$PWD/password")
  mkdir mq
  printf '%s\n' 'profiles:' '  default:' "    brokers: $MQ_BROKERS" '    security.protocol: SASL_PLAINTEXT' \
    '    sasl.username: admin' '    sasl.password.file: ../password' >mq/config.yaml
  export XDG_CONFIG_HOME=$PWD MQ_BROKERS=''
  assert_confirmation "set the password of user 'shop'" mq user set shop --password-file password
  assert_confirmation 'added 1 ACL' mq acl add --user shop --producer --topic "$t"
  assert_confirmation 'deleted 1 ACL' mq acl delete --user shop
  assert_confirmation "deleted user 'shop'" mq user delete shop
  assert_confirmation stopped mq broker --stop --data-dir own-broker
}

@test "states are coloured on a terminal, unless NO_COLOR is set" {
  [[ $(NO_COLOR='' run_on_terminal mq cluster) == *$'\e[32mup\e[0m     true'* ]]
  [[ $(NO_COLOR=1 run_on_terminal mq cluster) != *$'\e'* ]]
  [[ $(NO_COLOR='' run_on_terminal mq cluster --json) != *$'\e'* ]]
  assert_output $'broker\t1\t'"$MQ_BROKERS"$'\tup\ttrue' sh -c 'mq cluster | grep ^broker | cut -f 1-5'
}

@test "durations and sizes have units on a terminal only" {
  mq topic create "$t" --config retention.ms=36h --config segment.bytes=64MiB
  [[ $(run_on_terminal mq topic describe "$t" --configs) == *'129600000 (1d12h)'*'67108864 (64.0 MiB)'* ]]
  assert_output "$t"$'\tretention.ms\t129600000\ttopic' sh \
    -c "mq topic describe $t --configs | grep -P '\tretention.ms'"
  mq produce "$t" --transactional-id "$t" <<<v
  [[ $(run_on_terminal mq transaction describe "$t") == *'60000 (1m)'* ]]
}

@test "--help separates each subcommand from its summary" {
  local command subcommand help
  for command in cluster group schema topic; do
    help=$(mq "$command" --help)
    for subcommand in $(mq __complete "$command" "" | tail -n +2); do [[ $help == *$'\n'"  $subcommand  "* ]]; done
  done
}
