"""Scenarios for describing and altering client quotas."""

from differential.session import register_scenario

EXACT_NAME, DEFAULT_ENTITY, ANY_NAME = 0, 1, 2


def make_entry(entity, *operations):
    """`entity` has (type, name) pairs, and each of `operations` is a key and a value, or None to remove it."""
    return {"Entity": [{"EntityType": entity_type, "EntityName": name} for entity_type, name in entity],
            "Ops": [{"Key": key, "Value": value or 0, "Remove": value is None} for key, value in operations]}


@register_scenario("AlterClientQuotas", "DescribeClientQuotas")
def check_quotas(session):
    user, client = ("user", session.make_unique_name("u")), ("client-id", session.make_unique_name("c"))
    byte_rate = ("producer_byte_rate", 1000)

    def make_filters(*filters):
        return [dict(zip(("EntityType", "MatchType", "Match"), fields, strict=True)) for fields in filters]

    def sort_entries(response):
        entries = response["Entries"] and [
            str((sorted(map(str, entry["Entity"])), sorted(map(str, entry["Values"])))) for entry in response["Entries"]
            if session.prefix in str(entry)]
        return {**response, "Entries": entries}

    def wait_for_entries(count):
        session.poll_until("DescribeClientQuotas", lambda response: len(response["Entries"]) == count,
                           Components=make_filters(own_user))

    own_user = ("user", EXACT_NAME, user[1])
    for label, entries in {
        "user": [make_entry([user], byte_rate, ("request_percentage", 12.5))],
        "both": [make_entry([user, client], ("consumer_byte_rate", 5))],
        "default client": [make_entry([user, ("client-id", None)], ("controller_mutation_rate", 0.5))],
        "no entity": [make_entry([], byte_rate)],
        "unknown type": [make_entry([("group", "g")], byte_rate)],
        "empty name": [make_entry([("user", "")], byte_rate)],
        "repeated type": [make_entry([user, user], byte_rate)],
        "repeated key": [make_entry([user], byte_rate, byte_rate)],
        "unknown key": [make_entry([user], ("no_such_rate", 1))],
        "zero": [make_entry([user], ("producer_byte_rate", 0))],
        "negative": [make_entry([user], ("request_percentage", -1))],
        "fraction": [make_entry([user], ("producer_byte_rate", 1.5))],
        "absent key": [make_entry([client], ("producer_byte_rate", None))],
    }.items():
        session.send_and_record(label, "AlterClientQuotas", Entries=entries)
    session.send_and_record("validation", "AlterClientQuotas", Entries=[make_entry([client], byte_rate)],
                            ValidateOnly=True)
    wait_for_entries(3)
    for label, filters in {
        "all": [], "user": [own_user], "any client": [own_user, ("client-id", ANY_NAME, None)],
        "default client": [("client-id", DEFAULT_ENTITY, None)], "addresses": [("ip", ANY_NAME, None)],
        "address and user": [("ip", ANY_NAME, None), own_user], "repeated": [own_user, own_user],
        "unknown type": [("group", ANY_NAME, None)], "no name": [("user", EXACT_NAME, None)],
        "needless name": [("user", ANY_NAME, "u")], "unknown match": [("user", 7, None)],
    }.items():
        for is_strict in (False, True):
            session.send_and_record(f"{label}, strict={is_strict}", "DescribeClientQuotas", sort_entries,
                                    Components=make_filters(*filters), Strict=is_strict)
    session.send_and_record("removal", "AlterClientQuotas",
                            Entries=[make_entry([user, client], ("consumer_byte_rate", None))])
    wait_for_entries(2)
