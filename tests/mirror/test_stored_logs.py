"""Imports of partition directories that this file writes, with corrupt batches and long transactions."""

import pytest
from support.mirror import assert_mirror_fails, run_mirror
from support.mq import run_mq
from support.stored_logs import FIRST_SEGMENT, encode_data, encode_marker, write_replica


def read_offsets(directory):
    return [int(line) for line in run_mq("dump-log", directory / "t-0", "-f", "%o\n").stdout.split()]


def test_each_corrupt_batch_is_read_from_another_replica(tmp_path):
    source = f"{tmp_path}/long,{tmp_path}/short"
    batches = [encode_data()] * 6 + [encode_data(1), encode_data(), encode_marker(1, True), encode_data()]
    write_replica(tmp_path / "long", batches, {1, 4})
    write_replica(tmp_path / "short", batches[:8], {3})
    assert run_mirror(source, tmp_path / "import") == {"t": 9}
    assert read_offsets(tmp_path / "import") == [0, 1, 2, 3, 4, 5, 6, 7, 9]
    write_replica(tmp_path / "short", batches[:8], {1})
    assert_mirror_fails(source, tmp_path / "failed", f"long/t-0/{FIRST_SEGMENT}: byte {len(batches[0])}", status=4)


def test_a_corrupt_marker_does_not_turn_its_transaction_into_a_gap(tmp_path):
    # The marker is several reads after its transaction.
    batches = [encode_data(1), *[encode_data(size=50_000)] * 100, encode_marker(1, True), encode_data()]
    write_replica(tmp_path / "source", batches, {101})
    assert_mirror_fails(tmp_path / "source", tmp_path / "import", f"byte {sum(map(len, batches[:101]))}", status=4)
    write_replica(tmp_path / "source", batches)
    run_mirror(tmp_path / "source", tmp_path / "import")
    assert read_offsets(tmp_path / "import") == [*range(101), 102]


def test_transactions_are_resolved_across_more_markers_than_are_buffered(tmp_path):
    pair_count = 10_000
    short_transactions = [encode_data(4), encode_marker(4, True), encode_data(4), encode_marker(4, False)] * pair_count
    write_replica(tmp_path / "source", [encode_data(1), encode_data(2), encode_data(3), *short_transactions,
                                        encode_marker(2, True), encode_marker(3, False), encode_data(2),
                                        encode_marker(2, False), encode_data(3), encode_marker(3, True)])
    run_mirror(tmp_path / "source", tmp_path / "import")
    assert read_offsets(tmp_path / "import") == [1, *range(3, 3 + 4 * pair_count, 4), 7 + 4 * pair_count]


@pytest.mark.parametrize("later_record_count", [0, 100])
def test_a_gap_that_has_become_a_record_in_the_source_is_reported(tmp_path, later_record_count):
    batches = [encode_data(), encode_data(1), encode_data(2), *[encode_data()] * later_record_count]
    write_replica(tmp_path / "source", batches)
    assert run_mirror(tmp_path / "source", tmp_path / "import") == {"t": 1 + later_record_count}
    batches += [encode_marker(1, False), *[encode_data()] * later_record_count]
    write_replica(tmp_path / "source", batches)
    assert run_mirror(tmp_path / "source", tmp_path / "import") == {"t": later_record_count}
    write_replica(tmp_path / "source", [*batches, encode_marker(2, True)])
    assert_mirror_fails(tmp_path / "source", tmp_path / "import", "a record at offset 2 in the source, and a gap")


def test_a_source_that_cannot_be_planned_leaves_no_destination(tmp_path):
    write_replica(tmp_path / "source", [encode_data()])
    (tmp_path / "source/t-0").rename(tmp_path / "source/t-1")
    assert_mirror_fails(tmp_path / "source", tmp_path / "import", "no directory has a replica of t-0")
    assert not (tmp_path / "import").exists()


@pytest.mark.parametrize("template", ["cluster.id={}\r\n", "\ufeffcluster.id={}", "cluster.id: {}\n"])
def test_meta_properties_identify_the_cluster_in_any_syntax_of_java(tmp_path, template):
    for name in ("a", "b"):
        write_replica(tmp_path / name, [encode_data()])
        (tmp_path / name / "meta.properties").write_text(template.format(name * 22))
    assert_mirror_fails(f"{tmp_path}/a,{tmp_path}/b", tmp_path / "import", "belong to different clusters", status=2)


@pytest.mark.parametrize("name", ["meta.properties", "log-start-offset-checkpoint", "replication-offset-checkpoint"])
def test_an_unreadable_file_of_a_data_directory_is_not_treated_as_missing(tmp_path, name):
    write_replica(tmp_path / "source", [encode_data()])
    (tmp_path / "source" / name).symlink_to(name)  # Unlike permissions, a link to itself also stops root.
    assert_mirror_fails(tmp_path / "source", tmp_path / "import", name)


@pytest.mark.parametrize("text", ["0\n1\nt 0 2\n", "0\r\n1\r\nt 0 2\r\n\r\n", "\ufeff0\n1\nt 0 2"])
def test_the_checkpointed_log_start_offset_is_applied(tmp_path, text):
    write_replica(tmp_path / "source", [encode_data()] * 3)
    (tmp_path / "source/log-start-offset-checkpoint").write_text(text)
    assert run_mirror(tmp_path / "source", tmp_path / "import") == {"t": 1}


@pytest.mark.parametrize(("text", "message"), [("0\r1\rt 0 2\r", "byte 0: expected a line with the version"),
                                               ("0\n1\nt 0", "byte 4: expected TOPIC PARTITION OFFSET"),
                                               ("0\n2\nu 0 2\n", "byte 2: expected the entry count 1, found 2")])
def test_a_malformed_checkpoint_file_is_reported(tmp_path, text, message):
    write_replica(tmp_path / "source", [encode_data()] * 3)
    (tmp_path / "source/log-start-offset-checkpoint").write_text(text)
    assert_mirror_fails(tmp_path / "source", tmp_path / "import", f"log-start-offset-checkpoint: {message}", status=4)
