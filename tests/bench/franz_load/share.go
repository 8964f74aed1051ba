package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var consumerCount = flag.Int("consumers", 1, "share: the members of the share group, which is named after the topic")

// joinDuration covers the heartbeats, five seconds apart, that assign the partitions to every member.
const joinDuration = 12 * time.Second

// runShareConsumers writes a backlog, and measures how fast a share group that has joined accepts it.
func runShareConsumers(p *producer) {
	p.runStream()
	totalCount := p.keyCount.Load() + int64(*partitionCount)
	var receivedCount atomic.Int64
	var running sync.WaitGroup
	startTime := time.Now().Add(joinDuration)
	pollContext, stopPolling := context.WithCancel(context.Background())
	defer stopPolling()
	for range *consumerCount {
		client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(*brokers, ",")...), kgo.ShareGroup(*topic),
			kgo.ConsumeTopics(*topic), kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
				exitOnError(results.Error())
			}))
		exitOnError(err)
		defer client.Close()
		running.Go(func() {
			time.Sleep(time.Until(startTime))
			for pollContext.Err() == nil {
				recordCount := int64(client.PollFetches(pollContext).NumRecords())
				client.MarkAcks(kgo.AckAccept)
				if receivedCount.Add(recordCount) >= totalCount {
					stopPolling()
				}
			}
			exitOnError(client.FlushAcks(context.Background()))
		})
	}
	time.Sleep(time.Until(startTime))
	fmt.Println("ready")
	running.Wait()
	exitOnError(json.NewEncoder(os.Stdout).Encode(map[string]float64{
		"records_per_second": float64(totalCount) / time.Since(startTime).Seconds(),
	}))
}
