// Converts between JSON lines of orders and a topic, with franz-go's package sr and Avro:
//
//	pipe encode|decode BOOTSTRAP REGISTRY_URL TOPIC SCHEMA_FILE [COUNT]
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"strconv"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

type item struct {
	SKU      string `avro:"sku" json:"sku"`
	Quantity int    `avro:"quantity" json:"quantity"`
}

type order struct {
	ID       int64   `avro:"id" json:"id"`
	Customer string  `avro:"customer" json:"customer"`
	Amount   float64 `avro:"amount" json:"amount"`
	Status   string  `avro:"status" json:"status"`
	Items    []item  `avro:"items" json:"items"`
	Note     *string `avro:"note" json:"note"`
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func createSerde(id int, schemaText string) *sr.Serde {
	schema := avro.MustParse(schemaText)
	serde := sr.NewSerde()
	serde.Register(id, order{},
		sr.EncodeFn(func(value any) ([]byte, error) { return avro.Marshal(schema, value) }),
		sr.DecodeFn(func(payload []byte, value any) error { return avro.Unmarshal(schema, payload, value) }))
	return serde
}

func encodeInput(ctx context.Context, client *kgo.Client, registry *sr.Client, topic, schemaFile string) {
	text, err := os.ReadFile(schemaFile)
	exitOnError(err)
	registered, err := registry.CreateSchema(ctx, topic+"-value", sr.Schema{Schema: string(text), Type: sr.TypeAvro})
	exitOnError(err)
	serde := createSerde(registered.ID, registered.Schema.Schema)
	var records []*kgo.Record
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var value order
		exitOnError(input.Decode(&value))
		records = append(records, &kgo.Record{Topic: topic, Value: serde.MustEncode(value)})
	}
	exitOnError(client.ProduceSync(ctx, records...).FirstErr())
}

func decodeRecords(ctx context.Context, client *kgo.Client, registry *sr.Client, topic string, remainingCount int) {
	client.AddConsumeTopics(topic)
	output := json.NewEncoder(os.Stdout)
	for remainingCount > 0 {
		fetches := client.PollFetches(ctx)
		exitOnError(fetches.Err())
		for record := range fetches.RecordsAll() {
			id, _, err := new(sr.ConfluentHeader).DecodeID(record.Value)
			exitOnError(err)
			schema, err := registry.SchemaByID(ctx, id)
			exitOnError(err)
			var value order
			exitOnError(createSerde(id, schema.Schema).Decode(record.Value, &value))
			exitOnError(output.Encode(value))
			remainingCount--
		}
	}
}

func main() {
	client, err := kgo.NewClient(kgo.SeedBrokers(os.Args[2]))
	exitOnError(err)
	defer client.Close()
	registry, err := sr.NewClient(sr.URLs(os.Args[3]))
	exitOnError(err)
	if os.Args[1] == "encode" {
		encodeInput(context.Background(), client, registry, os.Args[4], os.Args[5])
		return
	}
	count, err := strconv.Atoi(os.Args[6])
	exitOnError(err)
	decodeRecords(context.Background(), client, registry, os.Args[4], count)
}
