// An HTTP server on loopback that serves ranges as a good one does, until a test makes it misbehave.
import "./offline.js";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { createServer, request as send } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export class TestServer {
  /** By decoded path: `{ bytes, etag }`. */
  objects = new Map();
  /** Of each request: `{ method, url, headers }`. */
  requests = [];
  sentBytes = 0;
  /** Milliseconds before each reply. */
  delay = 0;
  mostAtOnce = 0;
  /** `(request, response, number)` answers in the place of `serve`. Numbers start at 0. */
  handle = undefined;
  origin = "";
  #atOnce = 0;
  #versions = 0;
  #server;

  /** With `tls`, which has a key and a certificate, it speaks HTTPS. It keeps no process alive. */
  static async start(tls = undefined) {
    const started = new TestServer();
    const answer = (request, response) => started.#answer(request, response);
    const server = tls ? createSecureServer(tls, answer) : createServer(answer);
    server.on("connection", (socket) => socket.unref());
    await once(server.listen({ port: 0, host: "127.0.0.1" }).unref(), "listening");
    started.#server = server;
    started.origin = `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}`;
    return started;
  }

  /** Node's own server, for the events that `handle` does not cover. */
  get listener() {
    return this.#server;
  }

  /** Gives the URL. */
  put(name, bytes) {
    this.objects.set(`/${name}`, { bytes, etag: `"${++this.#versions}"` });
    return this.urlOf(name);
  }

  /** Serves a copy of a local file, or of a folder with all that is in it. Gives the URL. */
  putTree(name, path) {
    for (const [key, bytes] of filesUnder(name, path)) this.put(key, bytes);
    return this.urlOf(name);
  }

  urlOf(name) {
    return `${this.origin}/${name.split("/").map(encodeURIComponent).join("/")}`;
  }

  /** Forgets the requests so far, and behaves well again. */
  reset() {
    Object.assign(this, { requests: [], sentBytes: 0, delay: 0, mostAtOnce: 0, handle: undefined });
  }

  /** The reply of a good server, for a test to send as it is or to spoil. */
  replyTo({ url, headers }, name = decodeURIComponent(url.split("?")[0])) {
    const { bytes, etag } = this.objects.get(name) ?? {};
    if (!bytes) return { status: 404 };
    if (headers["if-match"] && headers["if-match"] !== etag) return { status: 412 };
    const [, first, last] = /^bytes=(\d*)-(\d*)$/.exec(headers.range ?? "") ?? [];
    if (first === undefined) return { status: 200, headers: { etag }, body: bytes };
    const start = first === "" ? Math.max(0, bytes.length - Number(last)) : Number(first);
    const end = Math.min(first === "" || last === "" ? Infinity : Number(last) + 1, bytes.length);
    if (start >= end)
      return { status: 416, headers: { "content-range": `bytes */${bytes.length}` } };
    const range = `bytes ${start}-${end - 1}/${bytes.length}`;
    const body = bytes.subarray(start, end);
    return { status: 206, headers: { etag, "content-range": range }, body };
  }

  /** A header that is undefined is left out. */
  send(response, { status, headers = {}, body = new Uint8Array(0) }) {
    const all = Object.entries({ "content-length": Buffer.byteLength(body), ...headers });
    this.sentBytes += body.length;
    response.writeHead(status, Object.fromEntries(all.filter(([, value]) => value !== undefined)));
    response.end(body);
  }

  serve(request, response) {
    this.send(response, this.replyTo(request));
  }

  /** Passes a request on to another server of the test's, and gives its whole reply. */
  async forward(request, origin) {
    const { method, url: path, headers } = request;
    const body = Buffer.concat(await request.toArray());
    const { port } = new URL(origin);
    // A kept connection may be one that the other server is just closing, as after a refused upload.
    const outgoing = send({ host: "127.0.0.1", port, method, path, headers, agent: false }).end(
      body,
    );
    const [reply] = await once(outgoing, "response");
    const passed = { ...reply.headers, "transfer-encoding": undefined };
    return {
      status: reply.statusCode,
      headers: passed,
      body: Buffer.concat(await reply.toArray()),
    };
  }

  async [Symbol.asyncDispose]() {
    this.#server.closeAllConnections();
    this.#server.close();
  }

  async #answer(request, response) {
    const { method, url, headers } = request;
    const number = this.requests.push({ method, url, headers }) - 1;
    this.mostAtOnce = Math.max(this.mostAtOnce, ++this.#atOnce);
    response.on("close", () => this.#atOnce--);
    if (this.delay > 0) await sleep(this.delay);
    try {
      await (this.handle ? this.handle(request, response, number) : this.serve(request, response));
    } catch (error) {
      // A client that hangs up makes the reading of its body fail.
      if (!request.socket.destroyed) throw error;
    }
  }
}

/** The keys and bytes of a file, or of all the files in a folder, if it were called `name`. */
export function filesUnder(name, path) {
  if (statSync(path).isFile()) return [[name, readFileSync(path)]];
  return readdirSync(path).flatMap((each) => filesUnder(`${name}/${each}`, join(path, each)));
}
