import java.io.IOException;
import java.util.Arrays;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Produced;

/** BOOTSTRAP FROM TO STATE_DIRECTORY PROTOCOL: counts words exactly once with Kafka Streams, until its input closes. */
public final class WordCount {
    private WordCount() { }

    public static void main(String[] args) throws IOException {
        var stringSerde = Serdes.String();
        var builder = new StreamsBuilder();
        builder.stream(args[1], Consumed.with(stringSerde, stringSerde))
            .flatMapValues(line -> Arrays.stream(line.split("[^A-Za-z]+")).filter(word -> !word.isEmpty()).toList())
            .groupBy((key, word) -> word, Grouped.with(stringSerde, stringSerde))
            .count()
            .toStream()
            .mapValues(count -> Long.toString(count))
            .to(args[2], Produced.with(stringSerde, stringSerde));

        var configs = new Properties();
        configs.putAll(Map.of("bootstrap.servers", args[0], "application.id", "word-count", "state.dir", args[3],
            "processing.guarantee", "exactly_once_v2", "replication.factor", 3, "group.protocol", args[4]));
        try (var streams = new KafkaStreams(builder.build(), configs)) {
            streams.start();
            System.in.read();
        }
    }
}
