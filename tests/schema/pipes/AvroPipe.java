import java.io.BufferedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Converts between Avro's JSON encoding and a topic, with generic Avro records in Confluent's wire format:
 * AvroPipe encode|decode BOOTSTRAP REGISTRY_URL TOPIC SCHEMA_FILE [COUNT]
 */
public final class AvroPipe {
    private static final ObjectMapper MAPPER = new ObjectMapper();
    private static final int PREFIX_SIZE = 5;

    private AvroPipe() {
    }

    private static JsonNode callRegistry(HttpRequest.Builder request) throws Exception {
        try (var client = HttpClient.newHttpClient()) {
            var response = client.send(request.header("Content-Type", "application/vnd.schemaregistry.v1+json").build(),
                HttpResponse.BodyHandlers.ofString());
            if (response.statusCode() != 200) {
                throw new IllegalStateException(response.body());
            }
            return MAPPER.readTree(response.body());
        }
    }

    private static void encodeInput(String bootstrap, String registryUrl, String topic, Schema schema)
            throws Exception {
        var body = HttpRequest.BodyPublishers.ofString(MAPPER.writeValueAsString(Map.of("schema", schema.toString())));
        var versionsUri = URI.create(registryUrl + "/subjects/" + topic + "-value/versions");
        int id = callRegistry(HttpRequest.newBuilder(versionsUri).POST(body)).get("id").asInt();
        byte[] prefix = ByteBuffer.allocate(PREFIX_SIZE).put((byte) 0).putInt(id).array();
        var reader = new GenericDatumReader<>(schema);
        var writer = new GenericDatumWriter<>(schema);
        var input = DecoderFactory.get().jsonDecoder(schema, System.in);
        var bytes = new ByteArrayOutputStream();
        BinaryEncoder encoder = EncoderFactory.get().binaryEncoder(bytes, null);
        var configs = Map.<String, Object>of("bootstrap.servers", bootstrap, "batch.size", 256 << 10);
        try (var producer = new KafkaProducer<>(configs, new ByteArraySerializer(), new ByteArraySerializer())) {
            for (Object datum = null; ;) {
                try {
                    datum = reader.read(datum, input);
                } catch (EOFException endOfInput) {
                    return;
                }
                bytes.reset();
                bytes.write(prefix);
                writer.write(datum, encoder);
                encoder.flush();
                producer.send(new ProducerRecord<>(topic, bytes.toByteArray()));
            }
        }
    }

    private static void decodeRecords(String bootstrap, String registryUrl, String topic, Schema schema, long count)
        throws Exception {
        var readers = new HashMap<Integer, GenericDatumReader<Object>>();
        var writer = new GenericDatumWriter<>(schema);
        var output = EncoderFactory.get().jsonEncoder(schema,
            new BufferedOutputStream(new FileOutputStream(FileDescriptor.out), 1 << 16));
        var configs = Map.<String, Object>of("bootstrap.servers", bootstrap, "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(configs, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.assign(List.of(new TopicPartition(topic, 0)));
            BinaryDecoder decoder = null;
            Object datum = null;
            for (long readCount = 0; readCount < count;) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    byte[] value = record.value();
                    int id = ByteBuffer.wrap(value).getInt(1);
                    if (!readers.containsKey(id)) {
                        URI uri = URI.create(registryUrl + "/schemas/ids/" + id);
                        String text = callRegistry(HttpRequest.newBuilder(uri)).get("schema").asText();
                        readers.put(id, new GenericDatumReader<>(new Schema.Parser().parse(text), schema));
                    }
                    int payloadSize = value.length - PREFIX_SIZE;
                    decoder = DecoderFactory.get().binaryDecoder(value, PREFIX_SIZE, payloadSize, decoder);
                    datum = readers.get(id).read(datum, decoder);
                    writer.write(datum, output);
                    ++readCount;
                }
            }
        }
        output.flush();
    }

    public static void main(String[] arguments) throws Exception {
        var schema = new Schema.Parser().parse(Files.readString(Path.of(arguments[4])));
        if (arguments[0].equals("encode")) {
            encodeInput(arguments[1], arguments[2], arguments[3], schema);
        } else {
            decodeRecords(arguments[1], arguments[2], arguments[3], schema, Long.parseLong(arguments[5]));
        }
    }
}
