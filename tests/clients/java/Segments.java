import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Fills a topic for each kind of batch. Arguments: brokers, replicas, and NAME VALUE for small segments. */
public class Segments {
    static final List<String> CODECS = List.of("gzip", "snappy", "lz4", "zstd");
    static final long START_TIMESTAMP = System.currentTimeMillis() - 60_000;
    static String brokers;

    public static void main(String[] arguments) throws Exception {
        brokers = arguments[0];
        createTopics(Short.parseShort(arguments[1]), Map.of(arguments[2], arguments[3], "index.interval.bytes", "500"));
        fillTopic("plain", Map.of("enable.idempotence", false));
        fillTopic("idempotent", Map.of());
        for (String codec : CODECS) {
            fillTopic(codec, Map.of("compression.type", codec));
        }
        fillTopic("transactional", Map.of("transactional.id", "writer"));
        fillTopic("compacted", Map.of("transactional.id", "compacter", "compression.type", "lz4"));
        commitOffset();
    }

    static void createTopics(short replicationFactor, Map<String, String> configs) throws Exception {
        List<String> names = new ArrayList<>(List.of("plain", "idempotent", "transactional", "compacted"));
        names.addAll(CODECS);
        List<NewTopic> topics = new ArrayList<>();
        for (String name : names) {
            Map<String, String> topicConfigs = new HashMap<>(configs);
            if (name.equals("compacted")) {
                topicConfigs.putAll(Map.of("cleanup.policy", "compact", "min.cleanable.dirty.ratio", "0.01"));
            }
            topics.add(new NewTopic(name, 1, replicationFactor).configs(topicConfigs));
        }
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", brokers))) {
            admin.createTopics(topics).all().get();
        }
    }

    /** Produces 30 batches of 20 records to `topic`. With a transactional id, every third batch is aborted. */
    static void fillTopic(String topic, Map<String, Object> configs) throws Exception {
        Map<String, Object> producerConfigs = new HashMap<>(configs);
        producerConfigs.putAll(Map.of("bootstrap.servers", brokers, "linger.ms", 1000));
        boolean isTransactional = configs.containsKey("transactional.id");
        try (var producer = new KafkaProducer<>(producerConfigs, new StringSerializer(), new StringSerializer())) {
            if (isTransactional) producer.initTransactions();
            for (int round = 0; round < 30; round++) {
                if (isTransactional) producer.beginTransaction();
                for (int i = 20 * round; i < 20 * round + 20; i++) {
                    String value = i % 37 == 0 ? null : "value-" + i + "-" + Integer.toHexString(i * 0x9e3779b1);
                    var record = new ProducerRecord<>(topic, 0, START_TIMESTAMP + 5 * i, "key-" + i % 90, value);
                    if (i % 7 == 0) record.headers().add("seven", new byte[] {'7'});
                    producer.send(record);
                }
                producer.flush();
                if (isTransactional && round % 3 == 1) producer.abortTransaction();
                if (isTransactional && round % 3 != 1) producer.commitTransaction();
            }
        }
    }

    static void commitOffset() {
        Map<String, Object> configs = Map.of("bootstrap.servers", brokers, "group.id", "readers",
                "auto.offset.reset", "earliest", "max.poll.records", 7, "enable.auto.commit", false);
        try (var consumer = new KafkaConsumer<>(configs, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of("plain"));
            while (consumer.poll(Duration.ofSeconds(1)).isEmpty()) {
                continue;
            }
            consumer.commitSync();
        }
    }
}
