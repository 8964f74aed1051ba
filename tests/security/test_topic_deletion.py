"""`mq topic delete` of several topics, by a user who may delete only some of them."""

from support.secure import SecureCluster


def test_no_topic_is_deleted_after_a_denied_deletion(tmp_path):
    with SecureCluster(tmp_path, configs={"security.protocol": "SASL_PLAINTEXT", "log.sync": "false"}) as broker:
        for topic in "abcd":
            broker.create_topic(topic)
        broker.add_user("clerk", "password", "--topic c --operation describe",
                        *(f"--topic {topic} --operation delete" for topic in "abd"))
        profile = broker.make_security_config("clerk", "password")
        result = broker.run_mq("topic", "delete", *"abcd", profile=profile, check=False)
        assert result.returncode == 1 and "topic 'c'" in result.stderr and "TOPIC_AUTHORIZATION_FAILED" in result.stderr
        assert broker.run_mq("topic", "list").stdout.split() == ["c", "d"]
