<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mq</groupId>
  <artifactId>mirror-maker</artifactId>
  <version>1</version>
  <description>MirrorMaker 2, the peer of mq mirror in the benchmarks.</description>
  <properties>
    <kafka.version>4.3.1</kafka.version>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>connect-mirror</artifactId>
      <version>${kafka.version}</version>
    </dependency>
  </dependencies>
</project>
