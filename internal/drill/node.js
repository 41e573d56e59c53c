process.on("SIGTERM", () => {
  // Have each client leave after its next answer.
  server.prependListener("request", (request, response) => response.setHeader("Connection", "close"));
  // Stop listening. server.close() would also close connections that only look idle.
  require("node:net").Server.prototype.close.call(server);
  // Close the connections that stay silent.
  setTimeout(() => server.closeIdleConnections(), 1000).unref();
});
