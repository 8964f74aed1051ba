mq-user(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-user - list, add and delete users and their SCRAM credentials

# SYNOPSIS

*mq user* COMMAND [FLAG...]

# DESCRIPTION

A user authenticates with SCRAM-SHA-256, SCRAM-SHA-512 or, on mq's brokers, PLAIN, and can do
nothing until 'mq acl' allows it. Brokers keep only salted hashes of passwords.

# COMMANDS

## mq user list [FLAG...]

Print the names of users.

*--json*
	Print one JSON object a line.

## mq user set USER [FLAG...]

Add a user, or change a password.

On a terminal, it prompts for the password, which is otherwise the first line of standard input.

*--password-file* FILE
	Take the password from the file's first line.

## mq user delete USER [FLAG...]

Delete a user.

Its ACLs stay until 'mq acl delete --user USER'. On mq's brokers, its connections close.

*--if-exists*
	Succeed if there is no such user.

# FLAGS OF EVERY COMMAND

*-b, --bootstrap-server, --broker-list* HOST:PORT[,...]
	The bootstrap brokers. The default is the property bootstrap.servers, else $MQ\_BROKERS, else the
	profile's, else 127.0.0.1:9092.

*--profile* NAME
	A cluster named in ~/.config/mq/config.yaml, with its security configs.

*--command-config* FILE
	Read client properties, as a Java client or kcat has them. Flags override them.

*--command-property* NAME=VALUE
	A client property, which overrides that of --command-config. May be repeated.

# EXAMPLES

List them:

```
mq user list
```

Add a user:

```
mq user set billing --password-file billing.password
```

Delete a user:

```
mq user delete billing
```

# SEE ALSO

*mq*(1), *mq-config*(5)
