# For the tests of client commands: one broker per file, and a new topic name and directory per test.
bats_require_minimum_version 1.5.0

setup_file() {
  MQ=${MQ:-$BATS_TEST_DIRNAME/../../build/release/mq}
  PATH=$(dirname "$MQ"):$PATH
  export XDG_CONFIG_HOME=$BATS_FILE_TMPDIR/config
  MQ_BROKERS=$(start_broker "$BATS_FILE_TMPDIR/data")
  export MQ_BROKERS
}

teardown_file() { mq broker --stop --data-dir "$BATS_FILE_TMPDIR/data"; }

setup() {
  cd "$BATS_TEST_TMPDIR" || return
  export t=t$BATS_TEST_NUMBER g=g$BATS_TEST_NUMBER
  background_pids=()
}

teardown() {
  for pid in "${background_pids[@]}"; do { kill -KILL "$pid" && wait "$pid"; } 2>/dev/null || true; done
  [[ ! -d own-broker ]] || mq broker --stop --data-dir own-broker || true
}

start_broker() { mq broker --detach --listen 127.0.0.1:0 --set log.sync=false --data-dir "$@" 3>&-; }

# Runs a command in the background, as $job, with its input from the file $input_file.
start_background() {
  "$@" <"${input_file:-/dev/null}" 3>&- 9>&- &
  job=$!
  background_pids+=("$job")
}

# Like start_background, for a command that reads what the test writes to descriptor 9.
start_background_with_fifo() {
  mkfifo input.fifo
  input_file=input.fifo start_background "$@"
  exec 9>input.fifo
  rm input.fifo
}

assert_job_status() {
  local status=0
  wait "$job" || status=$?
  assert_equal "$status" "$1"
}

wait_until() {
  local deadline=$((SECONDS + 30))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || {
      "$@"
      return
    }
    sleep 0.05
  done
}

assert_equal() {
  [[ $1 == "$2" ]] && return
  printf 'expected: %s\n  actual: %s\n' "$2" "$1" >&2
  return 1
}

# assert_output TEXT COMMAND...: COMMAND succeeds, and its output lines, joined by spaces, equal TEXT.
assert_output() {
  local lines
  lines=$("${@:2}") || return
  assert_equal "${lines//$'\n'/ }" "$1"
}

# assert_failure STATUS TEXT COMMAND...: COMMAND exits with STATUS and prints one line containing TEXT to stderr.
assert_failure() {
  local status=0 message
  message=$("${@:3}" 2>&1 >/dev/null) || status=$?
  assert_equal "$status" "$1" || echo "$message" >&2
  [[ $status == "$1" && $message == *"$2"* && $message != *$'\n'* ]] || assert_equal "$message" "one line with: $2"
}

# query_json FILTER COMMAND...: the command's JSON lines through jq.
query_json() { (set -o pipefail && "${@:2}" | jq -c "$1"); }
