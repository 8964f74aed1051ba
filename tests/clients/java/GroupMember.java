import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** BOOTSTRAP GROUP TOPIC PROTOCOL: prints the values that it reads, until its input closes. */
public final class GroupMember {
    private GroupMember() { }

    public static void main(String[] args) {
        var configs = new HashMap<String, Object>(Map.of("bootstrap.servers", args[0], "group.id", args[1],
            "group.protocol", args[3], "auto.offset.reset", "earliest", "auto.commit.interval.ms", 100));
        if (args[3].equals("classic")) {
            configs.putAll(Map.of("session.timeout.ms", 3000, "heartbeat.interval.ms", 100));
        }
        Thread stdinThread = new Thread(() -> new Scanner(System.in).hasNext());
        stdinThread.setDaemon(true);
        stdinThread.start();
        try (var consumer = new KafkaConsumer<>(configs, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(args[2]));
            while (stdinThread.isAlive()) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    System.out.println(record.value());
                }
            }
        }
    }
}
