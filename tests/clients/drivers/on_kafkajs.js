// The driver commands of test_libraries.py on kafkajs.
'use strict'

const { once } = require('events')
const { readFileSync } = require('fs')
const { CompressionTypes, ConfigResourceTypes, Kafka, logLevel } = require('kafkajs')

const [bootstrap, command, ...args] = process.argv.slice(2)
// Logging is disabled, because kafkajs logs to stdout.
const kafka = new Kafka({ brokers: bootstrap.split(','), logLevel: logLevel.NOTHING })
const connectedClients = []

async function connectClient(client) {
  connectedClients.push(client)
  await client.connect()
  return client
}

const callAdmin = async (method, request) => (await connectClient(kafka.admin()))[method](request)

async function createConsumer(groupId, topic) {
  const consumer = await connectClient(kafka.consumer({ groupId }))
  await consumer.subscribe({ topic, fromBeginning: true })
  return consumer
}

function printRecord({ partition, message: { offset, timestamp, key, value, headers } }) {
  console.log([partition, offset, timestamp, key, value, headers.note].join(' '))
}

// Returns the first `count` messages without committing their offsets.
function receiveMessages(consumer, count) {
  const deliveries = []
  return new Promise((resolve, reject) => {
    const eachMessage = async delivery => deliveries.push(delivery) === count && resolve([...deliveries])
    consumer.run({ autoCommit: false, eachMessage }).catch(reject)
  })
}

async function createTopic(topic, numPartitions, replicationFactor) {
  if (!await callAdmin('createTopics', { topics: [{ topic, numPartitions, replicationFactor }] })) {
    throw new Error('the topic already exists')
  }
}

const createPartitions = (topic, count) => callAdmin('createPartitions', { topicPartitions: [{ topic, count }] })

async function describeTopic(topic) {
  const { topics } = await callAdmin('fetchTopicMetadata', { topics: [topic] })
  for (const { partitionId, leader, isr } of topics[0].partitions) {
    console.log([partitionId, leader, isr.length].join(' '))
  }
}

const setConfig = (topic, name, value) => callAdmin('alterConfigs', {
  resources: [{ type: ConfigResourceTypes.TOPIC, name: topic, configEntries: [{ name, value: String(value) }] }],
})

async function printConfig(topic, name) {
  const { resources } = await callAdmin('describeConfigs', {
    resources: [{ type: ConfigResourceTypes.TOPIC, name: topic, configNames: [name] }],
  })
  console.log(resources[0].configEntries[0].configValue)
}

async function deleteRecords(topic, offset) {
  const admin = await connectClient(kafka.admin())
  // kafkajs deletes records only from a topic whose metadata it has fetched.
  await admin.fetchTopicOffsets(topic)
  await admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: String(offset) }] })
}

const deleteTopic = topic => callAdmin('deleteTopics', { topics: [topic] })

async function printMemberCount(group) {
  console.log(String((await callAdmin('describeGroups', [group])).groups[0].members.length))
}

const deleteGroup = group => callAdmin('deleteGroups', [group])

async function produceRecords(topic, codec) {
  const messages = readFileSync(0, 'utf8').trim().split('\n').map(line => line.split(' '))
    .map(([timestamp, key, value, note]) => ({ timestamp, key, value, headers: { note } }))
  const compression = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP }[codec]
  await (await connectClient(kafka.producer())).send({ topic, messages, compression })
}

async function runMember(group, topic) {
  await (await createConsumer(group, topic)).run({ eachMessage: async delivery => printRecord(delivery) })
  await once(process.stdin.resume(), 'end')
}

// kafkajs consumes only as a group member, so the group's offsets are first reset to `time`.
async function seekToTimestamp(topic, time) {
  const groupId = `${topic}-${time}`
  const partitions = await (await connectClient(kafka.admin())).fetchTopicOffsetsByTimestamp(topic, time)
  await callAdmin('setOffsets', { groupId, topic, partitions })
  printRecord((await receiveMessages(await createConsumer(groupId, topic), 1))[0])
}

async function copyRecords(group, source, target, count, endOperation) {
  const producer = await connectClient(
    kafka.producer({ transactionalId: group, idempotent: true, maxInFlightRequests: 1 }))
  const deliveries = await receiveMessages(await createConsumer(group, source), count)
  const nextOffsets = new Map(
    deliveries.map(({ partition, message }) => [partition, String(Number(message.offset) + 1)]))
  const partitions = [...nextOffsets].map(([partition, offset]) => ({ partition, offset }))
  const transaction = await producer.transaction()
  await transaction.send({ topic: target, messages: deliveries.map(({ message: { key, value } }) => ({ key, value })) })
  await transaction.sendOffsets({ consumerGroupId: group, topics: [{ topic: source, partitions }] })
  await transaction[endOperation]()
}

const commands = {
  create: createTopic,
  create_partitions: createPartitions,
  describe: describeTopic,
  configure: setConfig,
  get_config: printConfig,
  delete_records: deleteRecords,
  delete: deleteTopic,
  members: printMemberCount,
  delete_group: deleteGroup,
  produce: produceRecords,
  member: runMember,
  seek: seekToTimestamp,
  copy: copyRecords,
}

commands[command](...args.map(arg => /^\d+$/.test(arg) ? Number(arg) : arg))
  .finally(() => Promise.all(connectedClients.map(client => client.disconnect())))
