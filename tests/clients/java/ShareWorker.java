import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** The driver command "share" of test_share_groups.py. Arguments: brokers, "share", group and topic. */
public class ShareWorker {
    private static final Duration POLL_TIMEOUT = Duration.ofMillis(100);
    private static final Duration PROCESSING_TIME = Duration.ofMillis(20);

    public static void main(String[] arguments) throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", arguments[0], "group.id", arguments[2]);
        var deserializer = new StringDeserializer();
        try (var consumer = new KafkaShareConsumer<>(config, deserializer, deserializer)) {
            consumer.subscribe(List.of(arguments[3]));
            while (true) {
                for (var record : consumer.poll(POLL_TIMEOUT)) {
                    System.out.println(record.value() + " " + record.deliveryCount().orElseThrow());
                }
                Thread.sleep(PROCESSING_TIME);
            }
        }
    }
}
