"""Scenarios for SASL, SCRAM credentials and ACLs, on brokers without authentication."""

from differential.session import register_scenario
from support.codec import collect_error_codes

ACL_CREATION = {"ResourceType": 2, "ResourceName": "t", "ResourcePatternType": 3, "Principal": "User:a", "Host": "*",
                "Operation": 3, "PermissionType": 3}
ACL_FILTER = {"ResourceTypeFilter": 1, "ResourceNameFilter": None, "PatternTypeFilter": 3, "PrincipalFilter": None,
              "HostFilter": None, "Operation": 1, "PermissionType": 1}


@register_scenario("SaslHandshake", "SaslAuthenticate")
def check_sasl_authentication(session):
    session.send_and_record("without SASL", "SaslHandshake", Mechanism="PLAIN")
    session.send_and_record("without SASL", "SaslAuthenticate", AuthBytes=b"\0a\0b")


@register_scenario("DescribeAcls", "CreateAcls", "DeleteAcls")
def check_acls(session):
    session.send_and_record("without authentication", "CreateAcls", Creations=[ACL_CREATION])
    session.send_and_record("without authentication", "DescribeAcls", **ACL_FILTER)
    session.send_and_record("without authentication", "DeleteAcls", Filters=[ACL_FILTER])


@register_scenario("DescribeUserScramCredentials", "AlterUserScramCredentials")
def check_scram_credentials(session):
    def alter_credentials(label, deletions=(), **fields):
        credential = {"Name": user, "Mechanism": 1, "Iterations": 4096, "Salt": b"salt", "SaltedPassword": bytes(32)}
        session.send_and_record(label, "AlterUserScramCredentials",
                                lambda response: {"errors": sorted(collect_error_codes(response))},
                                Upsertions=[{**credential, **fields}] if fields else [],
                                Deletions=[{"Name": user, "Mechanism": mechanism} for mechanism in deletions])

    user = session.make_unique_name("user")
    session.send_and_record("unknown", "DescribeUserScramCredentials", Users=[{"Name": user}])
    alter_credentials("deleting an unknown one", [1])
    alter_credentials("few iterations", Iterations=4095)
    alter_credentials("many iterations", Iterations=16385)
    alter_credentials("no name", Name="")
    alter_credentials("unknown mechanism", Mechanism=3)
    alter_credentials("created", Iterations=5000)
    session.poll_until("DescribeUserScramCredentials", lambda response: collect_error_codes(response) == {0},
                       Users=[{"Name": user}])
    session.send_and_record("known", "DescribeUserScramCredentials", Users=[{"Name": user}])
    session.send_and_record("twice", "DescribeUserScramCredentials", Users=[{"Name": user}] * 2)
    session.send_and_record("all", "DescribeUserScramCredentials", Users=None)
    alter_credentials("changed and deleted at once", [1], Iterations=4096)
    alter_credentials("deleting the other mechanism", [2])
    alter_credentials("deleted", [1])


@register_scenario("UnregisterBroker")
def check_unregister_broker(session):
    session.send_and_record("unknown", "UnregisterBroker", BrokerId=77)
