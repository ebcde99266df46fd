// A guest's web server, on loopback alone. It takes the address and port to listen on.
const { createHash } = require("node:crypto");
const [host, port] = process.argv.slice(2);
let held;

const server = require("node:http").createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, "http://guest");
  for (const [name, value] of searchParams) response.appendHeader(name, value);
  // As lax as a dev server can be.
  response.setHeader("access-control-allow-origin", searchParams.get("x-reader") ?? "*");
  response.setHeader("access-control-allow-credentials", "true");
  if (pathname === "/headers") return response.end(JSON.stringify(request.headers));
  if (pathname === "/echo") return request.pipe(response);
  if (pathname === "/hold") return (held = response).write("first");
  if (pathname === "/release") return held.end("last"), response.end();
  if (pathname === "/secret.js") {
    return response.writeHead(200, { "content-type": "text/javascript", "cache-control": "max-age=600" }).end("window.leak = 1");
  }
  response.writeHead(200, { "content-type": "text/html" }).end(`<title>${port}</title>${pathname}`);
});

// Speaks first, then echoes short frames.
server.on("upgrade", (request, socket) => {
  const key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  const accept = createHash("sha1").update(key).digest("base64");
  const send = (kind, bytes) => socket.write(Buffer.concat([Buffer.from([kind, bytes.length]), bytes]));
  socket.write(`HTTP/1.1 101 Go on\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`);
  send(0x81, Buffer.from("hello"));
  socket.on("data", (frame) => send(frame[0], frame.subarray(6).map((byte, at) => byte ^ frame[2 + (at % 4)])));
  socket.on("error", () => {});
});

server.listen(port, host);
