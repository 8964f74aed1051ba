<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mq</groupId>
  <artifactId>checkstyle</artifactId>
  <version>1</version>
  <description>The linter of the Java test programs.</description>
  <dependencies>
    <dependency>
      <groupId>com.puppycrawl.tools</groupId>
      <artifactId>checkstyle</artifactId>
      <version>14.6.0</version>
    </dependency>
  </dependencies>
</project>
