import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** BOOTSTRAP FROM TO: copies records exactly once, in small transactions, until it fails. */
public final class Copier {
    private Copier() { }

    public static void main(String[] args) {
        Map<String, Object> consumerConfigs = Map.of("bootstrap.servers", args[0], "group.id", "copier",
            "group.instance.id", "copier", "enable.auto.commit", false, "auto.offset.reset", "earliest",
            "isolation.level", "read_committed", "max.poll.records", 20);
        Map<String, Object> producerConfigs = Map.of("bootstrap.servers", args[0], "transactional.id", "copier");
        try (var consumer = new KafkaConsumer<>(consumerConfigs, new StringDeserializer(), new StringDeserializer());
             var producer = new KafkaProducer<>(producerConfigs, new StringSerializer(), new StringSerializer())) {
            producer.initTransactions();
            consumer.subscribe(List.of(args[1]));
            while (true) {
                var records = consumer.poll(Duration.ofMillis(100));
                if (records.isEmpty()) {
                    continue;
                }
                producer.beginTransaction();
                records.forEach(record -> producer.send(new ProducerRecord<>(args[2], record.value(), record.value())));
                producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
                producer.commitTransaction();
                System.out.println("committed " + records.count());
            }
        }
    }
}
