# bash completion for mq. The candidates come from mq itself, which knows its flags and can ask the brokers.
_mq() {
  local line=${COMP_LINE:0:COMP_POINT} words answer candidate
  # COMP_WORDS would split HOST:PORT at the colon.
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  local current=${words[-1]}
  mapfile -t answer < <("${words[0]/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  case ${answer[0]-} in
    files) compopt -o default ;;
    directories) compopt -o dirnames ;;
    words)
      # Not by compgen -W, which would run whatever a group's name holds.
      for candidate in "${answer[@]:1}"; do
        [[ $candidate == "$current"* ]] && COMPREPLY+=("$(printf %q "$candidate")")
      done
      ;;
  esac
  return 0
}
complete -F _mq mq
