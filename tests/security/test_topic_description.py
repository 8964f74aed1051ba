"""`mq topic describe` by a user who may describe a topic, but not the cluster."""

from support.mq import parse_json_lines
from support.secure import SecureCluster


def test_only_the_size_is_missing(tmp_path):
    with SecureCluster(tmp_path, configs={"security.protocol": "SASL_PLAINTEXT", "log.sync": "false"}) as broker:
        broker.run_mq("produce", "orders", input="a\n")
        broker.add_user("reader", "password", "--topic orders --operation describe",
                        "--topic orders --operation describe-configs")
        profile = broker.make_security_config("reader", "password")
        [admin_row] = broker.describe_topic("orders")
        assert admin_row["size_bytes"] > 0
        for flags in ([], ["--at-min-isr-partitions"]):
            result = broker.run_mq("topic", "describe", "orders", "--json", *flags, profile=profile)
            assert parse_json_lines(result.stdout) == [admin_row | {"size_bytes": None}]
