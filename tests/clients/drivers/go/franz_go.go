package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

type franzGo struct{}

func (franzGo) newClient(options ...kgo.Opt) *kgo.Client {
	return requireValue(kgo.NewClient(append(options, kgo.SeedBrokers(brokers...))...))
}

func (f franzGo) newAdmin() *kadm.Client { return kadm.NewClient(f.newClient()) }

func (f franzGo) createTopic(topic string, partitions, replicationFactor int) {
	requireValue(f.newAdmin().CreateTopic(ctx, int32(partitions), int16(replicationFactor), nil, topic))
}

func (f franzGo) createPartitions(topic string, partitions int) {
	panicOnError(requireValue(f.newAdmin().UpdatePartitions(ctx, partitions, topic)).Error())
}

func (f franzGo) describeTopic(topic string) {
	for _, partition := range requireValue(f.newAdmin().ListTopics(ctx, topic))[topic].Partitions {
		fmt.Println(partition.Partition, partition.Leader, len(partition.ISR))
	}
}

func (f franzGo) setConfig(topic, name, value string) {
	panicOnError(requireValue(f.newAdmin().AlterTopicConfigs(ctx,
		[]kadm.AlterConfig{{Name: name, Value: &value}}, topic))[0].Err)
}

func (f franzGo) getConfig(topic, name string) string {
	for _, config := range requireValue(f.newAdmin().DescribeTopicConfigs(ctx, topic))[0].Configs {
		if config.Key == name {
			return config.MaybeValue()
		}
	}
	return ""
}

func (f franzGo) deleteRecords(topic string, offset int64) {
	panicOnError(requireValue(f.newAdmin().DeleteRecords(ctx,
		kadm.OffsetsList{{Topic: topic, At: offset}}.Offsets())).Error())
}

func (f franzGo) deleteTopic(topic string) { requireValue(f.newAdmin().DeleteTopic(ctx, topic)) }

func (f franzGo) countMembers(group string) int {
	return len(requireValue(f.newAdmin().DescribeGroups(ctx, group))[group].Members)
}

func (f franzGo) deleteGroup(group string) { requireValue(f.newAdmin().DeleteGroup(ctx, group)) }

func (f franzGo) produceRecords(topic, codec string, records []record) {
	codecs := map[string]kgo.CompressionCodec{"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression()}
	var messages []*kgo.Record
	for _, r := range records {
		messages = append(messages, &kgo.Record{Topic: topic, Timestamp: r.time, Key: r.key, Value: r.value,
			Headers: []kgo.RecordHeader{{Key: "note", Value: r.headerValue}}})
	}
	panicOnError(f.newClient(kgo.ProducerBatchCompression(codecs[codec])).ProduceSync(ctx, messages...).FirstErr())
}

func (franzGo) makeSubscriptionOptions(group, topic string) []kgo.Opt {
	return []kgo.Opt{kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())}
}

func (franzGo) printRecord(r *kgo.Record) {
	printRecord(int(r.Partition), r.Offset, record{r.Timestamp, r.Key, r.Value, r.Headers[0].Value})
}

func (f franzGo) runMember(inputContext context.Context, group, topic string) {
	client := f.newClient(f.makeSubscriptionOptions(group, topic)...)
	defer client.Close()
	for inputContext.Err() == nil {
		client.PollFetches(inputContext).EachRecord(f.printRecord)
	}
	panicOnError(client.CommitUncommittedOffsets(ctx))
}

func (f franzGo) seekToTimestamp(topic string, timestamp time.Time) {
	startOffsets := map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AfterMilli(timestamp.UnixMilli())}}
	fetches := f.newClient(kgo.ConsumePartitions(startOffsets)).PollRecords(ctx, 1)
	panicOnError(fetches.Err())
	fetches.EachRecord(f.printRecord)
}

func (f franzGo) copyRecords(group, source, target string, count int, shouldCommit bool) {
	options := append(f.makeSubscriptionOptions(group, source), kgo.SeedBrokers(brokers...), kgo.TransactionalID(group))
	session := requireValue(kgo.NewGroupTransactSession(options...))
	defer session.Close()
	panicOnError(session.Begin())
	var copies []*kgo.Record
	for len(copies) < count {
		fetches := session.PollFetches(ctx)
		panicOnError(fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) {
			copies = append(copies, &kgo.Record{Topic: target, Key: r.Key, Value: r.Value})
		})
	}
	panicOnError(session.ProduceSync(ctx, copies...).FirstErr())
	requireValue(session.End(ctx, kgo.TransactionEndTry(shouldCommit)))
}

func (f franzGo) sendLines(topic string, isIdempotent bool) {
	options := []kgo.Opt{kgo.DefaultProduceTopic(topic), kgo.ProduceRequestTimeout(3 * time.Second)}
	if !isIdempotent {
		options = append(options, kgo.DisableIdempotentWrite())
	}
	client := f.newClient(options...)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		panicOnError(client.ProduceSync(ctx, kgo.StringRecord(lines.Text())).FirstErr())
		fmt.Println(lines.Text())
	}
}

func (f franzGo) commitFirstRecord(group, topic string) {
	client := f.newClient(append(f.makeSubscriptionOptions(group, topic), kgo.DisableAutoCommit())...)
	defer client.Close()
	fetches := client.PollRecords(ctx, 1)
	panicOnError(fetches.Err())
	if client.CommitRecords(ctx, fetches.Records()...) == nil {
		fmt.Println("committed")
	} else {
		fmt.Println("failed")
	}
}

func (f franzGo) printAssignments(group, topic string) {
	client := f.newClient(append(f.makeSubscriptionOptions(group, topic), kgo.HeartbeatInterval(100*time.Millisecond),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { fmt.Println("assigned") }))...)
	for {
		client.PollFetches(ctx)
	}
}

func (f franzGo) runShareWorker(group, topic string) {
	client := f.newClient(kgo.ShareGroup(group), kgo.ConsumeTopics(topic))
	for {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { fmt.Println(string(r.Value), r.DeliveryCount()) })
		time.Sleep(20 * time.Millisecond)
	}
}
