package payments

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func runMq(t *testing.T, arguments string) string {
	t.Helper()
	command := exec.Command("mq", strings.Fields(arguments)...)
	command.Stderr = t.Output()
	output, err := command.Output()
	if err != nil {
		t.Fatalf("mq %s: %v", arguments, err)
	}
	return strings.TrimSpace(string(output))
}

// sendPayment is the code under test.
func sendPayment(ctx context.Context, paymentID string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(os.Getenv("KAFKA_BOOTSTRAP_SERVERS"), ",")...))
	if err != nil {
		return err
	}
	defer client.Close()
	record := &kgo.Record{Topic: "payments", Key: []byte(paymentID), Value: []byte("10 EUR")}
	return client.ProduceSync(ctx, record).FirstErr()
}

func TestLostAcknowledgementDoesNotDuplicatePayment(t *testing.T) {
	runMq(t, "fault add --api Produce --topic payments --count 1 --drop-response")
	defer runMq(t, "fault clear")
	if err := sendPayment(t.Context(), "p1"); err != nil {
		t.Fatal(err)
	}
	runMq(t, "consume payments --key p1 --until-end --expect-count 1")
}

func TestPaymentSurvivesLeaderCrash(t *testing.T) {
	if err := sendPayment(t.Context(), "p2"); err != nil {
		t.Fatal(err)
	}
	node := runMq(t, "node kill leader:payments")
	defer runMq(t, "node start "+node)
	runMq(t, "consume payments --key p2 --until-end --expect-count 1")
}
