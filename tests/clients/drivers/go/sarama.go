package main

import (
	"context"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

type saramaGo struct{}

func (saramaGo) newAdmin() sarama.ClusterAdmin {
	return requireValue(sarama.NewClusterAdmin(brokers, sarama.NewConfig()))
}

func (s saramaGo) createTopic(topic string, partitions, replicationFactor int) {
	detail := sarama.TopicDetail{NumPartitions: int32(partitions), ReplicationFactor: int16(replicationFactor)}
	panicOnError(s.newAdmin().CreateTopic(topic, &detail, false))
}

func (s saramaGo) createPartitions(topic string, partitions int) {
	panicOnError(s.newAdmin().CreatePartitions(topic, int32(partitions), nil, false))
}

func (s saramaGo) describeTopic(topic string) {
	for _, partition := range requireValue(s.newAdmin().DescribeTopics([]string{topic}))[0].Partitions {
		fmt.Println(partition.ID, partition.Leader, len(partition.Isr))
	}
}

func (s saramaGo) setConfig(topic, name, value string) {
	entries := map[string]sarama.IncrementalAlterConfigsEntry{name: {Value: &value}}
	panicOnError(s.newAdmin().IncrementalAlterConfig(sarama.TopicResource, topic, entries, false))
}

func (s saramaGo) getConfig(topic, name string) string {
	resource := sarama.ConfigResource{Type: sarama.TopicResource, Name: topic, ConfigNames: []string{name}}
	return requireValue(s.newAdmin().DescribeConfig(resource))[0].Value
}

func (s saramaGo) deleteRecords(topic string, offset int64) {
	panicOnError(s.newAdmin().DeleteRecords(topic, map[int32]int64{0: offset}))
}

func (s saramaGo) deleteTopic(topic string) { panicOnError(s.newAdmin().DeleteTopic(topic)) }

func (s saramaGo) countMembers(group string) int {
	return len(requireValue(s.newAdmin().DescribeConsumerGroups([]string{group}))[0].Members)
}

func (s saramaGo) deleteGroup(group string) { panicOnError(s.newAdmin().DeleteConsumerGroup(group)) }

func (saramaGo) produceRecords(topic, codec string, records []record) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	panicOnError(config.Producer.Compression.UnmarshalText([]byte(codec)))
	var messages []*sarama.ProducerMessage
	for _, r := range records {
		messages = append(messages, &sarama.ProducerMessage{Topic: topic, Timestamp: r.time, Key: sarama.ByteEncoder(r.key),
			Value: sarama.ByteEncoder(r.value), Headers: []sarama.RecordHeader{{Key: []byte("note"), Value: r.headerValue}}})
	}
	panicOnError(requireValue(sarama.NewSyncProducer(brokers, config)).SendMessages(messages))
}

type saramaHandler func(sarama.ConsumerGroupSession, *sarama.ConsumerMessage)

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (handler saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		handler(session, message)
	}
	return nil
}

func (saramaGo) consumeInGroup(sessionContext context.Context, group, topic string, handler saramaHandler) {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	consumer := requireValue(sarama.NewConsumerGroup(brokers, group, config))
	for sessionContext.Err() == nil {
		panicOnError(consumer.Consume(sessionContext, []string{topic}, handler))
	}
	panicOnError(consumer.Close())
}

func (saramaGo) printRecord(m *sarama.ConsumerMessage) {
	printRecord(int(m.Partition), m.Offset, record{m.Timestamp, m.Key, m.Value, m.Headers[0].Value})
}

func (s saramaGo) runMember(inputContext context.Context, group, topic string) {
	s.consumeInGroup(inputContext, group, topic,
		func(session sarama.ConsumerGroupSession, message *sarama.ConsumerMessage) {
			session.MarkMessage(message, "")
			s.printRecord(message)
		})
}

func (s saramaGo) seekToTimestamp(topic string, timestamp time.Time) {
	client := requireValue(sarama.NewClient(brokers, sarama.NewConfig()))
	offset := requireValue(client.GetOffset(topic, 0, timestamp.UnixMilli()))
	s.printRecord(<-requireValue(requireValue(sarama.NewConsumerFromClient(client)).ConsumePartition(
		topic, 0, offset)).Messages())
}

func (s saramaGo) copyRecords(group, source, target string, count int, shouldCommit bool) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Producer.Transaction.ID = group
	// Sarama rejects a transactional id without these three configs.
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Net.MaxOpenRequests = 1
	producer := requireValue(sarama.NewSyncProducer(brokers, config))
	panicOnError(producer.BeginTxn())

	messages := make(chan *sarama.ConsumerMessage, count)
	sessionContext, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		var copies []*sarama.ProducerMessage
		for range count {
			m := <-messages
			panicOnError(producer.AddMessageToTxn(m, group, nil))
			copies = append(copies,
				&sarama.ProducerMessage{Topic: target, Key: sarama.ByteEncoder(m.Key), Value: sarama.ByteEncoder(m.Value)})
		}
		panicOnError(producer.SendMessages(copies))
		if shouldCommit {
			panicOnError(producer.CommitTxn())
		} else {
			panicOnError(producer.AbortTxn())
		}
	}()
	s.consumeInGroup(sessionContext, group, source,
		func(_ sarama.ConsumerGroupSession, m *sarama.ConsumerMessage) { messages <- m })
}
