// The driver commands of test_libraries.py on the Go clients:  driver CLIENT BOOTSTRAP COMMAND ARGUMENT...
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
)

type driver interface {
	createTopic(topic string, partitions, replicationFactor int)
	createPartitions(topic string, partitions int)
	describeTopic(topic string)
	setConfig(topic, name, value string)
	getConfig(topic, name string) string
	deleteTopic(topic string)
	countMembers(group string) int
	deleteGroup(group string)
	produceRecords(topic, codec string, records []record)
	runMember(inputContext context.Context, group, topic string)
	seekToTimestamp(topic string, timestamp time.Time)
}

// The operations that kafka-go does not support.
type extendedDriver interface {
	deleteRecords(topic string, offset int64)
	copyRecords(group, source, target string, count int, shouldCommit bool)
}

type record struct {
	time                    time.Time
	key, value, headerValue []byte
}

var (
	brokers = strings.Split(os.Args[2], ",")
	ctx     = context.Background()
)

func panicOnError(err error) {
	if err != nil {
		panic(err)
	}
}

func requireValue[T any](value T, err error) T {
	panicOnError(err)
	return value
}

func printRecord(partition int, offset int64, r record) {
	fmt.Printf("%d %d %d %s %s %s\n", partition, offset, r.time.UnixMilli(), r.key, r.value, r.headerValue)
}

func parseTime(text string) time.Time {
	return time.UnixMilli(requireValue(strconv.ParseInt(text, 10, 64)))
}

func readInputRecords() (records []record) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		args := strings.Fields(lines.Text())
		records = append(records, record{parseTime(args[0]), []byte(args[1]), []byte(args[2]), []byte(args[3])})
	}
	return records
}

func newInputContext() context.Context {
	inputContext, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		requireValue(io.Copy(io.Discard, os.Stdin))
	}()
	return inputContext
}

func main() {
	client := map[string]driver{"franz-go": franzGo{}, "sarama": saramaGo{}, "kafka-go": kafkaGo{}}[os.Args[1]]
	args := os.Args[4:]
	parseIntArgument := func(index int) int { return requireValue(strconv.Atoi(args[index])) }
	map[string]func(){
		"create":            func() { client.createTopic(args[0], parseIntArgument(1), parseIntArgument(2)) },
		"create_partitions": func() { client.createPartitions(args[0], parseIntArgument(1)) },
		"describe":          func() { client.describeTopic(args[0]) },
		"configure":         func() { client.setConfig(args[0], args[1], args[2]) },
		"get_config":        func() { fmt.Println(client.getConfig(args[0], args[1])) },
		"delete_records":    func() { client.(extendedDriver).deleteRecords(args[0], int64(parseIntArgument(1))) },
		"delete":            func() { client.deleteTopic(args[0]) },
		"members":           func() { fmt.Println(client.countMembers(args[0])) },
		"delete_group":      func() { client.deleteGroup(args[0]) },
		"produce":           func() { client.produceRecords(args[0], args[1], readInputRecords()) },
		"member":            func() { client.runMember(newInputContext(), args[0], args[1]) },
		"seek":              func() { client.seekToTimestamp(args[0], parseTime(args[1])) },
		"send":              func() { client.(franzGo).sendLines(args[0], args[1] == "idempotent") },
		"commit":            func() { client.(franzGo).commitFirstRecord(args[0], args[1]) },
		"assignments":       func() { client.(franzGo).printAssignments(args[0], args[1]) },
		"share":             func() { client.(franzGo).runShareWorker(args[0], args[1]) },
		"copy": func() {
			client.(extendedDriver).copyRecords(args[0], args[1], args[2], parseIntArgument(3), args[4] == "commit")
		},
	}[os.Args[3]]()
}
