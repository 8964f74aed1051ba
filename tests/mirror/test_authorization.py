"""The ACLs that `mq mirror` needs and copies."""

from support.mirror import assert_mirror_fails, produce_numbers, read_commits, run_mirror
from support.secure import SecureCluster


def write_client_config(cluster, user, *acls):
    cluster.add_user(user, "password", *acls)
    configs = cluster.make_security_config(user, "password")
    path = cluster.root / f"{user}.properties"
    path.write_text("".join(f"{name}={value}\n" for name, value in configs.items()))
    return path


def test_the_documented_acls_suffice_and_write_does_not_replace_alter(tmp_path):
    configs = {"security.protocol": "SASL_PLAINTEXT"}
    with (SecureCluster(tmp_path / "source", configs=configs) as source,
          SecureCluster(tmp_path / "destination", configs=configs) as destination):
        produce_numbers(source, "t", range(10))
        source.run_mq("group", "reset", "g", "--topic", "t", "--to", 4)
        source_config = write_client_config(source, "reader", "--topic t --operation read",
                                            "--topic t --operation describe-configs", "--group g --operation describe")
        topic_acls = [f"--topic t --operation {name}" for name in ("create", "read", "write", "alter-configs")]
        destination_config = write_client_config(destination, "ann", *topic_acls, "--group g --operation read")
        flags = ["--source-config", source_config, "--destination-config", destination_config]
        assert_mirror_fails(source.bootstrap, destination.bootstrap, "TOPIC_AUTHORIZATION_FAILED", *flags)
        destination.run_mq("acl", "delete", "--user", "ann", "--topic", "t", "--operation", "write")
        destination.run_mq("acl", "add", "--user", "ann", "--topic", "t", "--operation", "alter")
        assert run_mirror(source.bootstrap, destination.bootstrap, *flags) == {"t": 10}
        assert read_commits(destination, "g") == ["t,0,4"]


def test_acls_are_copied_only_on_request_and_stay_revoked(tmp_path):
    configs = {"security.protocol": "SASL_PLAINTEXT"}
    with SecureCluster(tmp_path / "source", configs=configs) as source:
        source.add_user("ann", "password", "--topic t --operation read")
        produce_numbers(source, "t", range(3))
        expected = source.run_mq("acl", "list").stdout
        for action in ("add", "delete"):
            source.run_mq("acl", action, "--user", "ann", "--topic", "t", "--operation", "write")
            run_mirror("profile:test", tmp_path / "backup", "--acls", extra_environment=source.make_environment())
    with SecureCluster(tmp_path / "restored", configs=configs) as restored:
        # With swapped arguments, the new cluster's lack of ACLs must not reach the backup.
        run_mirror("profile:test", tmp_path / "backup", "--acls", extra_environment=restored.make_environment())
        for flags, expected_acls in (([], ""), (["--acls"], expected)):
            run_mirror(tmp_path / "backup", "profile:test", *flags, extra_environment=restored.make_environment())
            assert restored.run_mq("acl", "list").stdout == expected_acls
