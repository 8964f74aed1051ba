import os
import subprocess

import pytest
from confluent_kafka import Producer


def run_mq(arguments):
    return subprocess.run(["mq", *arguments.split()], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def send_payment(payment_id):
    """The code under test."""
    producer = Producer({"bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"], "enable.idempotence": True})
    producer.produce("payments", key=payment_id, value="10 EUR")
    assert producer.flush(60) == 0


@pytest.fixture(autouse=True)
def clear_faults():
    yield
    run_mq("fault clear")


def test_a_lost_acknowledgement_does_not_duplicate_a_payment():
    run_mq("fault add --api Produce --topic payments --count 1 --drop-response")
    send_payment("p1")
    run_mq("consume payments --key p1 --until-end --expect-count 1")


def test_a_payment_survives_the_crash_of_its_leader():
    send_payment("p2")
    node = run_mq("node kill leader:payments")
    try:
        run_mq("consume payments --key p2 --until-end --expect-count 1")
    finally:
        run_mq(f"node start {node}")
