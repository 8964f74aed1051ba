import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import org.apache.avro.NameValidator;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.Decoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;

/** Prints the result of org.apache.avro for each JSON request on stdin. See avro_reference.py. */
public class AvroReference {
    private static final ObjectMapper MAPPER = new ObjectMapper();
    private static final EncoderFactory ENCODERS = new EncoderFactory().configureBlockSize(64);

    public static void main(String[] arguments) throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            ObjectNode response = MAPPER.createObjectNode();
            try {
                handleRequest(MAPPER.readTree(line), response);
            } catch (RuntimeException | IOException exception) {
                response.put("error", exception.toString());
            }
            System.out.write(MAPPER.writeValueAsBytes(response));
            System.out.write('\n');
        }
        System.out.flush();
    }

    private static Schema parseSchema(JsonNode text) {
        return new Schema.Parser(NameValidator.STRICT_VALIDATOR).setValidateDefaults(true).parse(text.asText());
    }

    private static void handleRequest(JsonNode request, ObjectNode response) throws IOException {
        Schema schema = parseSchema(request.get("schema"));
        response.put("canonical", schema.toString());
        if (request.has("writer")) {
            ArrayNode reasons = response.putArray("reasons");
            SchemaCompatibility.checkReaderWriterCompatibility(schema, parseSchema(request.get("writer"))).getResult()
                .getIncompatibilities().forEach(reason -> reasons.add(reason.getType().name()));
        }
        if (request.has("json")) {
            Decoder decoder = DecoderFactory.get().jsonDecoder(schema, request.get("json").asText());
            writeEncodings(schema, new GenericDatumReader<>(schema).read(null, decoder), response);
        }
        if (request.has("payload")) {
            byte[] payload = HexFormat.of().parseHex(request.get("payload").asText());
            Decoder decoder = DecoderFactory.get().binaryDecoder(payload, null);
            writeEncodings(schema, new GenericDatumReader<>(schema).read(null, decoder), response);
        }
    }

    private static void writeEncodings(Schema schema, Object value, ObjectNode response) throws IOException {
        var output = new ByteArrayOutputStream();
        writeValue(schema, value, ENCODERS.binaryEncoder(output, null));
        response.put("payload", HexFormat.of().formatHex(output.toByteArray()));
        output.reset();
        writeValue(schema, value, ENCODERS.blockingBinaryEncoder(output, null));
        response.put("blocked_payload", HexFormat.of().formatHex(output.toByteArray()));
        output.reset();
        writeValue(schema, value, ENCODERS.jsonEncoder(schema, output));
        response.put("json", output.toString(StandardCharsets.UTF_8));
    }

    private static void writeValue(Schema schema, Object value, Encoder encoder) throws IOException {
        new GenericDatumWriter<>(schema).write(value, encoder);
        encoder.flush();
    }
}
