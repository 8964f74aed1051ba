package main

import (
	"context"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go"
)

type kafkaGo struct{}

func (kafkaGo) newAdmin() *kafka.Client { return &kafka.Client{Addr: kafka.TCP(brokers...)} }

func (k kafkaGo) createTopic(topic string, partitions, replicationFactor int) {
	topics := []kafka.TopicConfig{{Topic: topic, NumPartitions: partitions, ReplicationFactor: replicationFactor}}
	panicOnError(requireValue(k.newAdmin().CreateTopics(ctx, &kafka.CreateTopicsRequest{Topics: topics})).Errors[topic])
}

func (k kafkaGo) createPartitions(topic string, partitions int) {
	topics := []kafka.TopicPartitionsConfig{{Name: topic, Count: int32(partitions)}}
	panicOnError(requireValue(k.newAdmin().CreatePartitions(ctx,
		&kafka.CreatePartitionsRequest{Topics: topics})).Errors[topic])
}

func (k kafkaGo) describeTopic(topic string) {
	metadata := requireValue(k.newAdmin().Metadata(ctx, &kafka.MetadataRequest{Topics: []string{topic}}))
	for _, partition := range metadata.Topics[0].Partitions {
		fmt.Println(partition.ID, partition.Leader.ID, len(partition.Isr))
	}
}

func (k kafkaGo) setConfig(topic, name, value string) {
	resources := []kafka.IncrementalAlterConfigsRequestResource{{ResourceType: kafka.ResourceTypeTopic,
		ResourceName: topic, Configs: []kafka.IncrementalAlterConfigsRequestConfig{{Name: name, Value: value}}}}
	request := kafka.IncrementalAlterConfigsRequest{Resources: resources}
	panicOnError(requireValue(k.newAdmin().IncrementalAlterConfigs(ctx, &request)).Resources[0].Error)
}

func (k kafkaGo) getConfig(topic, name string) string {
	request := kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{
		{ResourceType: kafka.ResourceTypeTopic, ResourceName: topic, ConfigNames: []string{name}}}}
	return requireValue(k.newAdmin().DescribeConfigs(ctx, &request)).Resources[0].ConfigEntries[0].ConfigValue
}

func (k kafkaGo) deleteTopic(topic string) {
	panicOnError(requireValue(k.newAdmin().DeleteTopics(ctx,
		&kafka.DeleteTopicsRequest{Topics: []string{topic}})).Errors[topic])
}

func (k kafkaGo) countMembers(group string) int {
	description := requireValue(k.newAdmin().DescribeGroups(ctx,
		&kafka.DescribeGroupsRequest{GroupIDs: []string{group}})).Groups[0]
	panicOnError(description.Error)
	return len(description.Members)
}

func (k kafkaGo) deleteGroup(group string) {
	panicOnError(requireValue(k.newAdmin().DeleteGroups(ctx,
		&kafka.DeleteGroupsRequest{GroupIDs: []string{group}})).Errors[group])
}

func (kafkaGo) produceRecords(topic, codec string, records []record) {
	writer := kafka.Writer{Addr: kafka.TCP(brokers...), Topic: topic}
	panicOnError(writer.Compression.UnmarshalText([]byte(codec)))
	var messages []kafka.Message
	for _, r := range records {
		messages = append(messages, kafka.Message{Time: r.time, Key: r.key, Value: r.value,
			Headers: []kafka.Header{{Key: "note", Value: r.headerValue}}})
	}
	panicOnError(writer.WriteMessages(ctx, messages...))
	panicOnError(writer.Close())
}

func (kafkaGo) printRecord(m kafka.Message) {
	printRecord(m.Partition, m.Offset, record{m.Time, m.Key, m.Value, m.Headers[0].Value})
}

func (k kafkaGo) runMember(inputContext context.Context, group, topic string) {
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: brokers, GroupID: group, Topic: topic})
	for {
		message, err := reader.ReadMessage(inputContext)
		if inputContext.Err() != nil {
			break
		}
		k.printRecord(requireValue(message, err))
	}
	panicOnError(reader.Close())
}

func (k kafkaGo) seekToTimestamp(topic string, timestamp time.Time) {
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: brokers, Topic: topic})
	panicOnError(reader.SetOffsetAt(ctx, timestamp))
	k.printRecord(requireValue(reader.ReadMessage(ctx)))
}
