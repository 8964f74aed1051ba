<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mq</groupId>
  <artifactId>avro</artifactId>
  <version>1</version>
  <description>The Avro implementation that the property tests compare lib/schema/avro with.</description>
  <dependencies>
    <dependency>
      <groupId>org.apache.avro</groupId>
      <artifactId>avro</artifactId>
      <version>1.12.2</version>
    </dependency>
  </dependencies>
</project>
