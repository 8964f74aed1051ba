import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class PaymentsTest {
    static String runMq(String arguments) throws Exception {
        Process process = new ProcessBuilder(("mq " + arguments).split(" ")).start();
        String output = process.inputReader().readAllAsString();
        assertEquals(0, process.waitFor(), process.errorReader().readAllAsString());
        return output.strip();
    }

    /** The code under test. */
    static void sendPayment(String paymentId) throws Exception {
        Map<String, Object> configs = Map.of("bootstrap.servers", System.getenv("KAFKA_BOOTSTRAP_SERVERS"));
        try (var producer = new KafkaProducer<>(configs, new StringSerializer(), new StringSerializer())) {
            producer.send(new ProducerRecord<>("payments", paymentId, "10 EUR")).get();
        }
    }

    @AfterEach
    void clearFaults() throws Exception {
        runMq("fault clear");
    }

    @Test
    void lostAcknowledgementDoesNotDuplicatePayment() throws Exception {
        runMq("fault add --api Produce --topic payments --count 1 --drop-response");
        sendPayment("p1");
        runMq("consume payments --key p1 --until-end --expect-count 1");
    }

    @Test
    void paymentSurvivesLeaderCrash() throws Exception {
        sendPayment("p2");
        String node = runMq("node kill leader:payments");
        try {
            runMq("consume payments --key p2 --until-end --expect-count 1");
        } finally {
            runMq("node start " + node);
        }
    }
}
