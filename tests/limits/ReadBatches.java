import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.stream.Collectors;
import java.util.stream.StreamSupport;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.utils.Utils;

/** Reads a hexadecimal record batch from each input line, and prints its values or the exception that it causes. */
public class ReadBatches {
    public static void main(String[] arguments) {
        new BufferedReader(new InputStreamReader(System.in)).lines().map(ReadBatches::readValues)
            .forEach(System.out::println);
    }

    static String readValues(String line) {
        try {
            var records = MemoryRecords.readableRecords(ByteBuffer.wrap(HexFormat.of().parseHex(line))).records();
            return StreamSupport.stream(records.spliterator(), false)
                .map(record -> HexFormat.of().formatHex(Utils.toArray(record.value())))
                .collect(Collectors.joining(","));
        } catch (RuntimeException exception) {
            return "error: " + exception + ": " + exception.getCause();
        }
    }
}
