mq-acl(1) "mq"

; Generated from the descriptions in cmd/ by `./dev man`.

# NAME

mq-acl - list, add and delete ACLs

# SYNOPSIS

*mq acl* COMMAND [FLAG...]

# DESCRIPTION

With authentication enabled, a user may do only what some ACL allows and none denies. Allowing read,
write, delete or alter also allows describe. The user admin and those in super.users may do
anything. The operations are:

```
  topic             read write create delete alter describe describe-configs alter-configs
  group             read delete describe
  transactional-id  write describe
  cluster           create alter describe describe-configs alter-configs idempotent-write
```

Each also has all. Whoever may alter the cluster can change users and ACLs, and so can do anything.

# COMMANDS

## mq acl list [FLAG...]

Print the ACLs that match the flags.

## mq acl add [FLAG...]

Add allow or deny ACLs.

## mq acl delete [FLAG...]

Delete the ACLs that match the flags, and print them.

*--dry-run*
	Show what would change, and change nothing.

# FLAGS OF EVERY COMMAND

*--user* NAME
	A user, the subject of a certificate such as CN=shop, ANONYMOUS, or \* for everyone.

*--topic* NAME
	A topic, or \* for all. May be repeated.

*--group* NAME
	A group, or \* for all. May be repeated.

*--transactional-id* ID
	A transactional id, or \* for all. May be repeated.

*--cluster*
	The cluster.

*--prefix*
	Treat the resource names as prefixed patterns.

*--operation* NAME[,...]
	An operation. May be repeated.

*--producer*
	Write on the topics and transactional ids.

*--consumer*
	Read on the topics and groups.

*--deny*
	Deny ACLs, which take precedence over allow ACLs.

*--host* IP
	Only for connections from that address.

*--json*
	Print one JSON object a line.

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

List a user's ACLs:

```
mq acl list --user billing
```

Let a user write:

```
mq acl add --user shop --producer --topic orders
```

Let a user consume in a group:

```
mq acl add --user billing --consumer --topic orders --group billing
```

Give a team its own topics:

```
mq acl add --user ads --operation all --topic ads. --prefix
```

Delete all of a user's ACLs:

```
mq acl delete --user billing
```

# SEE ALSO

*mq*(1), *mq-config*(5)
