import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Properties;
import java.util.TreeSet;

import static java.nio.charset.StandardCharsets.UTF_8;

/** Prints a line for each file: its entries as hexadecimal NAME=VALUE pairs, or "invalid". */
public final class PropertiesReference {
    private PropertiesReference() { }

    private static String encodeText(String text) {
        return HexFormat.of().formatHex(text.getBytes(UTF_8));
    }

    public static void main(String[] paths) throws IOException {
        for (String path : paths) {
            var properties = new Properties();
            try (Reader reader = Files.newBufferedReader(Path.of(path))) {
                properties.load(reader);
            } catch (IllegalArgumentException error) {
                System.out.println("invalid");
                continue;
            }
            var entries = new TreeSet<String>();
            for (String name : properties.stringPropertyNames()) {
                if (!name.isEmpty()) {
                    entries.add(encodeText(name) + "=" + encodeText(properties.getProperty(name)));
                }
            }
            System.out.println(String.join(" ", entries));
        }
    }
}
