<service>
  <id>Tomcat 10</id>
  <env name="CATALINA_HOME" value="%BASE%\tomcat"/>
  <env name="JRE_HOME" value="%JAVA_HOME%"/>
  <env name="OPTIONS" value="-security -config conf\server.xml"/>
  <workingdirectory>%catalina_home%</workingdirectory>
  <executable>%CATALINA_HOME%\bin\catalina.bat</executable>
  <arguments>unused</arguments>
  <startarguments>
    run
    %OPTIONS%
  </startarguments>
  <stoparguments>stop 10</stoparguments>
  <stoptimeout>2min</stoptimeout>
  <delayedAutoStart>true</delayedAutoStart>
  <log mode="none"/>
  <prestart><executable>mount.cmd</executable></prestart>
  <poststop><executable>%BASE%\backup.cmd</executable><arguments>/all</arguments></poststop>
  <serviceaccount>
    <username>.\tomcat</username>
    <password>hunter2</password>
  </serviceaccount>
</service>
