<configuration>
  <id>nginx</id>
  <name>nginx</name>
  <description>Web server</description>
  <workingdirectory>C:\nginx</workingdirectory>
  <executable>C:\nginx\nginx.exe</executable>
  <argument>-p</argument>
  <argument>C:\nginx\temp files</argument>
  <startargument>-q</startargument>
  <stopargument>-s</stopargument>
  <stopargument>quit</stopargument>
  <startmode>Manual</startmode>
  <logpath>C:\nginx\logs\</logpath>
  <logmode>roll</logmode>
</configuration>
