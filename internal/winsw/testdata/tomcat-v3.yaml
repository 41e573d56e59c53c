# Converted from WinSW. Save it as lastcall.yaml in the XML file's folder.
#
# To check:
#   - %JAVA_HOME% became ${JAVA_HOME}: set it for the whole system or in env_file. Its value is never split into several arguments
#   - no <onfailure> asks for a restart, but a service that lastcall installs restarts after a failure: to prevent that, run: sc.exe failure "Tomcat 10" reset= 0 actions= ""
#   - <arguments> was left out, as WinSW 3 does when there is <startarguments>
#   - WinSW waits without limit after a stop command; lastcall waits stop.timeout, sends Ctrl+C, and then kills
#   - <poststop> became on_stop, which runs in this file's folder, without <env>, and within stop.budget
#   - <prestart> was not carried over: run it from a script that then starts the program
#   - <serviceaccount> was not carried over: install with --user, or set the account and its password afterwards with sc.exe config
log:
  file: Tomcat-10.wrapper.log
stop:
  budget: 2m10s
service:
  name: Tomcat 10
  start: delayed
programs:
  - name: Tomcat-10
    command: ['${LASTCALL_DIR}\tomcat\bin\catalina.bat', run, -security, -config, conf\server.xml]
    dir: tomcat
    env:
      CATALINA_HOME: ${LASTCALL_DIR}\tomcat
      JRE_HOME: ${JAVA_HOME}
      OPTIONS: -security -config conf\server.xml
    stop:
      command: ['${LASTCALL_DIR}\tomcat\bin\catalina.bat', stop, '10']
      timeout: 2m0s
on_stop:
  - name: Tomcat-10-poststop
    command: ['${LASTCALL_DIR}\backup.cmd', /all]
