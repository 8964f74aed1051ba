// The load generator of the default-config benchmarks: franz-go with its defaults (acks=all, idempotent), but without
// linger or compression. It prints "ready" once each partition has been written, and then its measurements as JSON.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	brokers        = flag.String("brokers", "", "the bootstrap addresses")
	topic          = flag.String("topic", "", "an existing topic")
	partitionCount = flag.Int("partitions", 1, "the partition count of the topic")
	mode           = flag.String("mode", "prime", "prime, request, stream, paced or share")
	valueSize      = flag.Int("value_size", 200, "the bytes in each value")
	writerCount    = flag.Int("writers", 1, "request: the writers that each wait for their acknowledgement")
	duration       = flag.Duration("duration", 0, "request: how long to run; by default until stdin is closed")
	recordCount    = flag.Int("records", 0, "stream, paced and share: the records to write")
	rate           = flag.Int("rate", 2000, "paced: the records per second")
)

type producer struct {
	client   *kgo.Client
	value    []byte
	keyCount atomic.Int64
}

func newProducer(options ...kgo.Opt) *producer {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(*brokers, ",")...),
		kgo.DefaultProduceTopic(*topic), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	exitOnError(err)
	value := make([]byte, *valueSize)
	for index := range value {
		value[index] = byte(rand.Uint32())
	}
	return &producer{client: client, value: value}
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func checkDelivery(_ *kgo.Record, err error) { exitOnError(err) }

// makeRecord returns a record with a distinct key.
func (p *producer) makeRecord() *kgo.Record {
	return &kgo.Record{Key: strconv.AppendInt(nil, p.keyCount.Add(1), 10), Value: p.value}
}

func (p *producer) flushRecords() { exitOnError(p.client.Flush(context.Background())) }

// writeToEachPartition writes one record to each partition.
func writeToEachPartition() {
	p := newProducer(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer p.client.Close()
	for partition := range int32(*partitionCount) {
		record := p.makeRecord()
		record.Partition = partition
		p.client.Produce(context.Background(), record, checkDelivery)
	}
	p.flushRecords()
}

// runRequests returns the latency of each record.
func (p *producer) runRequests() []time.Duration {
	var isStopped atomic.Bool
	go func() {
		if *duration > 0 {
			time.Sleep(*duration)
		} else {
			_, err := io.Copy(io.Discard, os.Stdin)
			exitOnError(err)
		}
		isStopped.Store(true)
	}()
	latencies := make([][]time.Duration, *writerCount)
	var writers sync.WaitGroup
	for writer := range latencies {
		writers.Go(func() {
			for !isStopped.Load() {
				startTime := time.Now()
				exitOnError(p.client.ProduceSync(context.Background(), p.makeRecord()).FirstErr())
				latencies[writer] = append(latencies[writer], time.Since(startTime))
			}
		})
	}
	writers.Wait()
	return slices.Concat(latencies...)
}

func (p *producer) runStream() {
	for range *recordCount {
		p.client.Produce(context.Background(), p.makeRecord(), checkDelivery)
	}
	p.flushRecords()
}

// runPaced returns the latency of each record. It sends on schedule, whether or not earlier records are acknowledged.
func (p *producer) runPaced() []time.Duration {
	latencies := make([]time.Duration, *recordCount)
	var deliveries sync.WaitGroup
	deliveries.Add(len(latencies))
	startTime := time.Now()
	for index := range latencies {
		time.Sleep(time.Until(startTime.Add(time.Duration(index) * time.Second / time.Duration(*rate))))
		sendTime := time.Now()
		p.client.Produce(context.Background(), p.makeRecord(), func(_ *kgo.Record, err error) {
			exitOnError(err)
			latencies[index] = time.Since(sendTime)
			deliveries.Done()
		})
	}
	deliveries.Wait()
	return latencies
}

func main() {
	flag.Parse()
	writeToEachPartition()
	p := newProducer()
	// The first record loads the metadata and the producer id.
	exitOnError(p.client.ProduceSync(context.Background(), p.makeRecord()).FirstErr())
	if *mode == "share" {
		runShareConsumers(p)
		return
	}
	fmt.Println("ready")

	var latencies []time.Duration
	startTime := time.Now()
	switch *mode {
	case "prime":
	case "request":
		latencies = p.runRequests()
	case "stream":
		p.runStream()
	case "paced":
		latencies = p.runPaced()
	default:
		log.Fatalf("unknown -mode %q", *mode)
	}
	measurements := map[string]float64{
		"records_per_second": float64(p.keyCount.Load()-1) / time.Since(startTime).Seconds(),
		"acknowledged_count": float64(p.keyCount.Load() + int64(*partitionCount)),
	}
	if len(latencies) > 0 {
		slices.Sort(latencies)
		measurements["p99_ms"] = latencies[len(latencies)*99/100].Seconds() * 1000
		measurements["max_ms"] = latencies[len(latencies)-1].Seconds() * 1000
	}
	exitOnError(json.NewEncoder(os.Stdout).Encode(measurements))
}
