import java.lang.reflect.Method;

import org.apache.kafka.common.config.ConfigDef;

/** Prints NAME=DEFAULT for each broker config of the Kafka release on the class path. */
public final class BrokerConfigDefaults {
    private BrokerConfigDefaults() { }

    public static void main(String[] arguments) throws ReflectiveOperationException {
        // Kafka 2.8 has configDef() only on the Scala companion object.
        Class<?> companion = Class.forName("kafka.server.KafkaConfig$");
        Method method = companion.getDeclaredMethod("configDef");
        method.setAccessible(true);
        var definition = (ConfigDef) method.invoke(companion.getField("MODULE$").get(null));
        for (ConfigDef.ConfigKey key : definition.configKeys().values()) {
            boolean hasValue = key.hasDefault() && key.defaultValue != null;
            String value = hasValue ? ConfigDef.convertToString(key.defaultValue, key.type) : "";
            System.out.println(key.name + "=" + value);
        }
    }
}
