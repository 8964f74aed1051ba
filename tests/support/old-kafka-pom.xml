<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mq</groupId>
  <artifactId>old-kafka</artifactId>
  <version>1</version>
  <description>The broker of an older Apache Kafka release, selected with -Dkafka.version.</description>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>${kafka.version}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <!-- The last release for the SLF4J 1.7 API, which these brokers use. -->
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
