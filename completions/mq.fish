# fish completion for mq. The candidates come from mq itself, which knows its flags and can ask the brokers.
function __mq_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l answer ($words[1] __complete $words[2..] "$current" 2>/dev/null)
    switch "$answer[1]"
        case files
            __fish_complete_path "$current"
        case directories
            __fish_complete_directories "$current"
        case words
            printf '%s\n' $answer[2..]
    end
end
complete -c mq -f -a '(__mq_complete)'
