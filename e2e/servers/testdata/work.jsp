<%@ page session="false" %><% request.getInputStream().readAllBytes(); Thread.sleep(5); %>done
