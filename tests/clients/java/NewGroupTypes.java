import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Reads from a topic in a KIP-848 group and in a share group. Arguments: brokers and topic. */
public class NewGroupTypes {
    static final Duration POLL_TIMEOUT = Duration.ofMillis(200);

    public static void main(String[] arguments) {
        Map<String, Object> commonConfigs = Map.of("bootstrap.servers", arguments[0]);
        String topic = arguments[1];
        var deserializer = new StringDeserializer();
        var consumerConfig = new HashMap<>(commonConfigs);
        consumerConfig.putAll(Map.of("group.id", "modern", "group.protocol", "consumer"));
        var shareConfig = new HashMap<>(commonConfigs);
        shareConfig.put("group.id", "shared");
        try (var producer = new KafkaProducer<>(commonConfigs, new StringSerializer(), new StringSerializer());
                var consumer = new KafkaConsumer<>(consumerConfig, deserializer, deserializer);
                var shareConsumer = new KafkaShareConsumer<>(shareConfig, deserializer, deserializer)) {
            consumer.subscribe(List.of(topic));
            shareConsumer.subscribe(List.of(topic));
            // Both groups start at the end of the topic, whenever they get their assignment.
            int consumedCount = 0;
            int sharedCount = 0;
            while (consumedCount == 0 || sharedCount == 0) {
                producer.send(new ProducerRecord<>(topic, "value"));
                consumedCount += consumer.poll(POLL_TIMEOUT).count();
                sharedCount += shareConsumer.poll(POLL_TIMEOUT).count();
            }
            consumer.commitSync();
            shareConsumer.commitSync();
        }
    }
}
