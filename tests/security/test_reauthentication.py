"""SASL sessions that expire, and their renewal on the same connection (KIP-368)."""

import struct
import time

import pytest

from support.oauth import Issuer, authenticate_bearer, make_broker_configs, parse_authenticate_response
from support.secure import ADMIN_PASSWORD, SecureCluster, authenticate_plain
from support.wire import RequestClient, encode_array, encode_batch, encode_bytes, encode_single_topic, encode_string

ILLEGAL_SASL_STATE, SASL_AUTHENTICATION_FAILED = 34, 58
MAX_LIFETIME_MS = 600_000
METADATA_REQUEST = (3, 1, encode_array([]))
PLAIN_HANDSHAKE = (17, 1, encode_string("PLAIN"))
PRODUCE_REQUEST = (0, 3, encode_string(None) + struct.pack(">hi", -1, 10000)
                   + encode_single_topic("t", [bytes(4) + encode_bytes(encode_batch(1))]))


def make_plain_request(user, password):
    return 36, 1, encode_bytes(f"\0{user}\0{password}".encode())


def parse_produce_response(response):
    """Returns the error code and the offset."""
    return struct.unpack_from(">hq", response, 15)


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as server:
        yield server


@pytest.fixture(scope="module")
def broker(issuer, tmp_path_factory):
    configs = {"security.protocol": "SASL_PLAINTEXT", **make_broker_configs(issuer), "super.users": "User:shop",
               "connections.max.reauth.ms": MAX_LIFETIME_MS}
    with SecureCluster(tmp_path_factory.mktemp("sessions"), 1, configs) as cluster:
        cluster.add_user("ann", "hers")
        cluster.run_mq("topic", "create", "t")
        yield cluster


def test_pipelined_requests_stay_in_order_around_a_reauthentication(broker):
    with RequestClient(broker.bootstrap) as connection:
        authenticate_plain(connection, "admin", ADMIN_PASSWORD)
        for request in [*[PRODUCE_REQUEST] * 20, PLAIN_HANDSHAKE, make_plain_request("admin", ADMIN_PASSWORD),
                        PRODUCE_REQUEST]:
            connection.send_request(*request)
        results = [parse_produce_response(connection.receive_response()) for _ in range(20)]
        assert connection.receive_response()[:2] == b"\0\0"
        assert parse_authenticate_response(connection.receive_response()) == (0, "", b"", MAX_LIFETIME_MS)
        results.append(parse_produce_response(connection.receive_response()))
        assert results == [(0, results[0][1] + index) for index in range(21)]


@pytest.mark.parametrize(("user", "password", "cause"), [("ann", "hers", "change the user from 'admin' to 'ann'"),
                                                         ("admin", "wrong", "wrong password")])
def test_a_failed_reauthentication_closes_the_connection_after_the_earlier_responses(broker, user, password, cause):
    with RequestClient(broker.bootstrap) as connection:
        authenticate_plain(connection, "admin", ADMIN_PASSWORD)
        for request in [PRODUCE_REQUEST, PLAIN_HANDSHAKE, make_plain_request(user, password)]:
            connection.send_request(*request)
        assert parse_produce_response(connection.receive_response())[0] == 0
        assert connection.receive_response()[:2] == b"\0\0"
        error_code, message, _, _ = parse_authenticate_response(connection.receive_response())
        assert error_code == SASL_AUTHENTICATION_FAILED and cause in message
        assert connection.exchange_request(*METADATA_REQUEST) is None


def test_a_reauthentication_keeps_its_mechanism_and_admits_no_other_request(broker):
    with RequestClient(broker.bootstrap) as connection:
        authenticate_plain(connection, "ann", "hers")
        for mechanism in ("OAUTHBEARER", "MQ-BROKER"):
            assert connection.exchange_request(17, 1, encode_string(mechanism))[1] == ILLEGAL_SASL_STATE
        assert connection.exchange_request(*PLAIN_HANDSHAKE)[:2] == b"\0\0"
        assert connection.exchange_request(*METADATA_REQUEST) is None


def test_a_session_ends_with_its_token_unless_it_is_renewed(broker, issuer):
    with RequestClient(broker.bootstrap) as renewed, RequestClient(broker.bootstrap) as expired:
        assert authenticate_bearer(renewed, issuer.issue_token()) == MAX_LIFETIME_MS
        token = issuer.issue_token(exp=time.time() + 2)
        lifetimes = [authenticate_bearer(connection, token) for connection in (renewed, expired)]
        assert 0 < max(lifetimes) <= 2000
        time.sleep(max(lifetimes) / 1000)
        assert expired.exchange_request(*METADATA_REQUEST) is None
        assert "the session of 'shop' has expired" in broker.read_log()
        assert authenticate_bearer(renewed, issuer.issue_token()) == MAX_LIFETIME_MS
        assert parse_produce_response(renewed.exchange_request(*PRODUCE_REQUEST))[0] == 0
        assert "cannot change the user" in authenticate_bearer(renewed, issuer.issue_token(sub="ann"))
