# shellcheck disable=SC2030,SC2031,SC2034,SC2154 # shell.bash sets $t, and each test is a subshell.
load shell

get_retention() { query_json '[.value, .source]' mq config list --topic "$t" retention.ms --json; }

@test "each source overrides the next, until it is unset" {
  MQ_BROKERS=$(start_broker own-broker --set log.retention.ms=1h)
  mq topic create "$t"
  assert_output '["3600000","static-broker"]' get_retention
  assert_output $'log.retention.ms\t-\t7200000\tdynamic-default-broker' \
    mq config set --broker default log.retention.ms=2h
  assert_output '["7200000","dynamic-default-broker"]' get_retention
  mq config set --broker 1 log.retention.ms=3h
  assert_output '["10800000","dynamic-broker"]' get_retention
  mq config set --topic "$t" retention.ms=4h
  assert_output '["14400000","topic"]' get_retention
  assert_output $'retention.ms\t14400000\t10800000\tdynamic-broker' mq config unset --topic "$t" retention.ms
  mq config unset --broker 1 log.retention.ms
  assert_output $'log.retention.ms\t7200000\tdynamic-default-broker\ttrue' mq config list --broker default
  mq config unset --broker default log.retention.ms
  assert_output '["3600000","static-broker"]' get_retention
}

@test "a dynamic broker config takes effect at once, and survives a restart" {
  MQ_BROKERS=$(start_broker own-broker)
  seq -s , 1000 | mq produce "$t"
  mq config set --broker default message.max.bytes=1KiB
  mq broker --stop --data-dir own-broker
  MQ_BROKERS=$(start_broker own-broker)
  run ! mq produce "$t" <<<"$(seq -s , 1000)"
  mq config unset --broker default message.max.bytes
  seq -s , 1000 | wait_until mq produce "$t"
}

@test "--changed omits the defaults" {
  mq config list --broker 1 | grep -qP '^num.partitions\t1\tdefault\tfalse$'
  mq config list --broker 1 --changed >changed
  grep -qP '^log.sync\tfalse\tstatic-broker' changed
  run ! grep -P '\tdefault\t' changed
}

@test "a dry run or a rejected config changes nothing" {
  assert_output $'log.roll.ms\t604800000\t1000\tdynamic-broker' mq config set --broker 1 log.roll.ms=1s --dry-run
  assert_failure 1 'not a dynamic config' mq config set --broker 1 log.roll.ms=1s log.sync=true
  assert_failure 2 'log.segment.bytes' mq config set --broker 1 log.roll.ms=1s log.segment.bytes=many
  assert_failure 2 "did you mean 'log.retention.ms'" mq config set --broker default retention.ms=1
  assert_failure 2 "did you mean 'log.roll.ms'" mq config unset --broker default log.rol.ms
  assert_failure 2 'given twice' mq config set --broker 1 log.roll.ms=1s log.roll.ms=2s
  assert_output '"default"' query_json .source mq config list --broker 1 log.roll.ms --json
}

@test "exactly one existing resource has to be named" {
  assert_failure 2 'missing required option --broker' mq config list
  assert_failure 2 '--broker and --topic' mq config list --broker 1 --topic "$t"
  assert_failure 2 "a broker id or 'default'" mq config list --broker all
  assert_failure 1 'the live brokers are 1' mq config set --broker 7 log.roll.ms=1s
  assert_failure 1 'no topic' mq config list --topic "$t"
  assert_failure 2 "unknown config 'absent'" mq config list --broker 1 absent
  assert_failure 2 'operand 1 does not have the form NAME=VALUE' mq config set --broker 1 log.roll.ms
}

@test "a short retention requires a unit" {
  mq topic create "$t" --config retention.ms=30d
  assert_failure 2 'would keep only 10m4s800ms of records' mq config set --topic "$t" retention.ms=604800
  assert_failure 2 'or use -1' mq config set --topic "$t" retention.ms=0
  assert_failure 2 'would keep only 10 B' mq config set --topic "$t" retention.bytes=10
  assert_failure 2 'would keep only 7ms' mq config set --broker default log.retention.ms=7
  assert_failure 2 'use log.retention.ms with a unit' mq config set --broker default log.retention.hours=24
  assert_output '["2592000000","topic"]' get_retention
  local value
  for value in 3600000 -1 7ms; do mq config set --topic "$t" "retention.ms=$value"; done
  assert_output '["7","topic"]' get_retention
}

@test "a group has its own configs" {
  assert_output '["45000","default"]' \
    query_json '[.value,.source]' mq config list --group "$g" consumer.session.timeout.ms --json
  mq config set --group "$g" consumer.session.timeout.ms=10s
  assert_output '["10000","group"]' query_json '[.value,.source]' mq config list --group "$g" --changed --json
  assert_output '' mq config list --group "$g.other" --changed
  assert_failure 2 'must be less than consumer.session.timeout.ms=10000' \
    mq config set --group "$g" consumer.heartbeat.interval.ms=10s
  assert_failure 2 "did you mean 'consumer.session.timeout.ms'" mq config set --group "$g" consumer.session.timeout=1s
  mq config unset --group "$g" consumer.session.timeout.ms
  assert_output '' mq config list --group "$g" --changed
}

@test "the configs of tiered storage are stored, but it cannot be enabled" {
  mq topic create "$t" --config local.retention.ms=-2 --config remote.storage.enable=false --config cleanup.policy=
  assert_output '"" "-2" "false"' query_json .value mq config list --topic "$t" \
    cleanup.policy local.retention.ms remote.storage.enable --json
  assert_failure 2 'no tiered storage' mq config set --topic "$t" remote.storage.enable=true
}

@test "a compression level applies when the broker recompresses" {
  for codec_and_levels in 'gzip 1 9' 'lz4 9 12' 'zstd -5 19'; do
    read -r codec low_level high_level <<<"$codec_and_levels"
    sizes=()
    for level in "$low_level" "$high_level"; do
      mq topic create "$t.$codec$level" --config "compression.type=$codec" --config "compression.$codec.level=$level"
      mq produce "$t.$codec$level" -f raw /usr/share/common-licenses/GPL-3
      mq consume "$t.$codec$level" -e -f raw | cmp - /usr/share/common-licenses/GPL-3
      sizes+=("$(query_json .size_bytes mq topic describe "$t.$codec$level" --json)")
    done
    ((sizes[1] < sizes[0]))
  done
}

@test "max.decompressed.message.bytes limits each record of a compressed batch" {
  mq topic create "$t" --config max.decompressed.message.bytes=1000
  printf '%0900d\n' 1 2 3 | mq produce "$t" -z zstd
  run ! mq produce "$t" -z zstd <<<"$(printf %01100d 4)"
  [[ $output == *max.decompressed.message.bytes* ]]
  mq consume "$t" --expect-count 3 >/dev/null
}
