<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mq</groupId>
  <artifactId>oauth-issuer</artifactId>
  <version>1</version>
  <description>The OAuth issuer of the tests with third-party clients.</description>
  <dependencies>
    <dependency>
      <groupId>no.nav.security</groupId>
      <artifactId>mock-oauth2-server</artifactId>
      <version>6.0.2</version>
    </dependency>
  </dependencies>
</project>
