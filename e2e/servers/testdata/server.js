// A Node server that takes 5 ms a request and stops with close().
const server = require("node:http").createServer((request, response) => {
  request.resume().on("end", () => setTimeout(() => response.end("done\n"), 5));
});
server.listen(Number(process.argv[2]), "127.0.0.1");
process.on("SIGTERM", () => server.close());
