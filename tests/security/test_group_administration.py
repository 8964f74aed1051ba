"""`mq group` by a user who may read only one of a group's two topics."""

from support.secure import SecureCluster


def test_a_denied_group_or_commit_exits_1(tmp_path):
    with SecureCluster(tmp_path, configs={"security.protocol": "SASL_PLAINTEXT", "log.sync": "false"}) as broker:
        for topic in ("allowed", "denied"):
            broker.run_mq("produce", topic, input="a\n")
        broker.run_mq("group", "reset", "billing", "audit", "--topic", "allowed", "--topic", "denied", "--to", 0)
        broker.add_user("reader", "password", "--group billing --operation read", "--topic allowed --operation read",
                        "--topic denied --operation describe")
        profile = broker.make_security_config("reader", "password")
        for arguments, error in ((["describe", "audit", "--summary"], "GROUP_AUTHORIZATION_FAILED"),
                                 (["reset", "billing", "--to", "latest"], "TOPIC_AUTHORIZATION_FAILED")):
            result = broker.run_mq("group", *arguments, profile=profile, check=False)
            assert (result.returncode, result.stdout) == (1, "") and error in result.stderr
        assert "denied,0,0" in broker.run_mq("group", "reset", "billing", "--export").stdout
