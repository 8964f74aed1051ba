import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Scanner;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The driver commands of test_libraries.py and test_injected_faults.py on Kafka's Java client. */
public final class Driver {
    private static final Duration POLL_TIMEOUT = Duration.ofMillis(100);
    private static String bootstrap;

    private Driver() { }

    public static void main(String[] args) throws Exception {
        bootstrap = args[0];
        switch (args[1]) {
            case "produce" -> produceRecords(args[2], args[3]);
            case "member" -> runMember(args[2], args[3]);
            case "seek" -> seekToTimestamp(new TopicPartition(args[2], 0), Long.parseLong(args[3]));
            case "copy" -> copyRecords(args[2], args[3], args[4], Integer.parseInt(args[5]), args[6].equals("commit"));
            case "send" -> sendLines(args[2], args[3].equals("idempotent"));
            case "commit" -> commitFirstRecord(args[2], args[3]);
            case "assignments" -> printAssignments(args[2], args[3]);
            default -> {
                try (var admin = Admin.create(makeConfigs(Map.of()))) {
                    runAdminCommand(admin, args[1], args[2], Arrays.copyOfRange(args, 3, args.length));
                }
            }
        }
    }

    private static void runAdminCommand(Admin admin, String command, String name, String[] args) throws Exception {
        var names = List.of(name);
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, name);
        switch (command) {
            case "create" -> admin.createTopics(List.of(
                new NewTopic(name, Integer.parseInt(args[0]), Short.parseShort(args[1])))).all().get();
            case "create_partitions" -> admin.createPartitions(
                Map.of(name, NewPartitions.increaseTo(Integer.parseInt(args[0])))).all().get();
            case "describe" -> admin.describeTopics(names).allTopicNames().get().get(name).partitions()
                .forEach(partition -> printFields(partition.partition(), partition.leader().id(),
                    partition.isr().size()));
            case "configure" -> admin.incrementalAlterConfigs(Map.of(resource,
                List.of(new AlterConfigOp(new ConfigEntry(args[0], args[1]), AlterConfigOp.OpType.SET)))).all().get();
            case "get_config" -> printFields(
                admin.describeConfigs(List.of(resource)).all().get().get(resource).get(args[0]).value());
            case "delete_records" -> admin.deleteRecords(
                Map.of(new TopicPartition(name, 0), RecordsToDelete.beforeOffset(Long.parseLong(args[0])))).all().get();
            case "delete" -> admin.deleteTopics(names).all().get();
            case "members" -> printFields(admin.describeConsumerGroups(names).all().get().get(name).members().size());
            case "delete_group" -> admin.deleteConsumerGroups(names).all().get();
            default -> throw new IllegalArgumentException(command);
        }
    }

    private static void produceRecords(String topic, String codec) throws Exception {
        try (var producer = createProducer(Map.of("compression.type", codec))) {
            var sendFutures = new Scanner(System.in).useDelimiter("\n").tokens().map(line -> {
                var fields = line.split(" ");
                var record = new ProducerRecord<>(topic, null, Long.valueOf(fields[0]), fields[1], fields[2]);
                record.headers().add("note", fields[3].getBytes(UTF_8));
                return producer.send(record);
            }).toList();
            for (Future<?> future : sendFutures) {
                future.get();
            }
        }
    }

    private static void runMember(String group, String topic) {
        Thread stdinThread = new Thread(() -> new Scanner(System.in).hasNext());
        stdinThread.setDaemon(true);
        stdinThread.start();
        try (var consumer = createSubscribedConsumer(group, topic, true)) {
            while (stdinThread.isAlive()) {
                consumer.poll(POLL_TIMEOUT).forEach(Driver::printRecord);
            }
        }
    }

    private static void seekToTimestamp(TopicPartition partition, long timestamp) {
        try (var consumer = createConsumer(Map.of())) {
            consumer.assign(List.of(partition));
            consumer.seek(partition, consumer.offsetsForTimes(Map.of(partition, timestamp)).get(partition).offset());
            Optional<ConsumerRecord<String, String>> firstRecord = Optional.empty();
            while (firstRecord.isEmpty()) {
                firstRecord = consumer.poll(POLL_TIMEOUT).records(partition).stream().findFirst();
            }
            printRecord(firstRecord.get());
        }
    }

    private static void copyRecords(String group, String source, String target, int count, boolean shouldCommit) {
        try (var producer = createProducer(Map.of("transactional.id", group));
             var consumer = createSubscribedConsumer(group, source, false)) {
            producer.initTransactions();
            producer.beginTransaction();
            var nextOffsets = new HashMap<TopicPartition, OffsetAndMetadata>();
            for (int copiedCount = 0; copiedCount < count;) {
                var records = consumer.poll(POLL_TIMEOUT);
                records.forEach(record -> producer.send(new ProducerRecord<>(target, record.key(), record.value())));
                nextOffsets.putAll(records.nextOffsets());
                copiedCount += records.count();
            }
            producer.flush();
            producer.sendOffsetsToTransaction(nextOffsets, consumer.groupMetadata());
            if (shouldCommit) {
                producer.commitTransaction();
            } else {
                producer.abortTransaction();
            }
        }
    }

    private static void sendLines(String topic, boolean isIdempotent) throws Exception {
        try (var producer = createProducer(Map.of("enable.idempotence", isIdempotent, "request.timeout.ms", 3000))) {
            for (var lines = new Scanner(System.in); lines.hasNextLine();) {
                String line = lines.nextLine();
                producer.send(new ProducerRecord<>(topic, line)).get();
                printFields(line);
            }
        }
    }

    private static void commitFirstRecord(String group, String topic) {
        try (var consumer = createSubscribedConsumer(group, topic, false)) {
            for (int recordCount = 0; recordCount == 0;) {
                recordCount = consumer.poll(POLL_TIMEOUT).count();
            }
            try {
                consumer.commitSync();
                printFields("committed");
            } catch (CommitFailedException | RebalanceInProgressException exception) {
                printFields("failed");
            }
        }
    }

    private static void printAssignments(String group, String topic) {
        try (var consumer = createConsumer(Map.of("group.id", group, "heartbeat.interval.ms", 100))) {
            consumer.subscribe(List.of(topic), new ConsumerRebalanceListener() {
                @Override
                public void onPartitionsRevoked(Collection<TopicPartition> partitions) { }

                @Override
                public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
                    printFields("assigned");
                }
            });
            while (true) {
                consumer.poll(POLL_TIMEOUT);
            }
        }
    }

    private static Map<String, Object> makeConfigs(Map<String, Object> overrides) {
        var configs = new HashMap<>(overrides);
        configs.put("bootstrap.servers", bootstrap);
        return configs;
    }

    private static KafkaProducer<String, String> createProducer(Map<String, Object> overrides) {
        return new KafkaProducer<>(makeConfigs(overrides), new StringSerializer(), new StringSerializer());
    }

    private static KafkaConsumer<String, String> createConsumer(Map<String, Object> overrides) {
        return new KafkaConsumer<>(makeConfigs(overrides), new StringDeserializer(), new StringDeserializer());
    }

    private static KafkaConsumer<String, String> createSubscribedConsumer(String group, String topic,
            boolean enableAutoCommit) {
        var consumer = createConsumer(Map.of("group.id", group, "auto.offset.reset", "earliest",
            "isolation.level", "read_committed", "enable.auto.commit", enableAutoCommit));
        consumer.subscribe(List.of(topic));
        return consumer;
    }

    private static void printRecord(ConsumerRecord<String, String> record) {
        printFields(record.partition(), record.offset(), record.timestamp(), record.key(), record.value(),
            new String(record.headers().lastHeader("note").value(), UTF_8));
    }

    private static void printFields(Object... fields) {
        System.out.println(Arrays.stream(fields).map(String::valueOf).collect(Collectors.joining(" ")));
    }
}
