<?xml version="1.0" encoding="UTF-8"?>
<service>
  <id>shop</id>
  <name>Café Shop</name>
  <description>Shop backend</description>
  <env name="PROFILE" value="prod"/>
  <executable>java</executable>
  <startarguments>-Xlog:gc*,heap*:file=gc_%p_%t.log -Dlogs=${user.home} -jar "%BASE%\shop app.jar" --profile=%PROFILE%</startarguments>
  <stopexecutable>%BASE%\curl\curl.exe</stopexecutable>
  <stoparguments>-X POST http://127.0.0.1:8080/actuator/shutdown</stoparguments>
  <stoptimeout>30 sec</stoptimeout>
  <startmode>Automatic</startmode>
  <logpath>%BASE%\logs</logpath>
  <log mode="roll-by-size">
    <sizeThreshold>10240</sizeThreshold>
  </log>
  <onfailure action="restart" delay="10 sec"/>
  <depend>postgresql</depend>
</service>
