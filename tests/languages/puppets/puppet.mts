// Makes calls with the Node client. ../puppet.py says what comes in and goes out.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

import { Client, type Reply, TensiftError, Tensor } from "tensift";

type Json = Record<string, any>;

let client: Client;
let answers: AsyncGenerator<Reply>;

function decode(value: Json): any {
  if (!("data" in value))
    return "int" in value ? BigInt(value.int) : (value.float ?? value.bool ?? value);
  const tensor = Tensor.zeros(value.shape, value.dtype);
  new Uint8Array(tensor.data.buffer).set(Buffer.from(value.data, "base64"));
  return tensor;
}

function encode({ dtype, shape, data }: Tensor): Json {
  return { dtype, shape, data: Buffer.from(data.buffer).toString("base64") };
}

async function call(order: Json, v: Json): Promise<Json> {
  const { name, text, token, namespace, retries, writes, transient } = order;
  const options = {
    timeoutMs: order.timeout_ms,
    signal: order.cancel_ms && AbortSignal.timeout(order.cancel_ms),
    ifVersion: order.if_version,
  };
  switch (order.call) {
    case "connect": {
      const [ca, cert, key] = [order.ca, order.cert, order.key].map(
        (path) => path && readFileSync(path),
      );
      client?.close();
      client = new Client(order.address, {
        token,
        namespace,
        retries,
        tls: ca && { ca, cert, key },
      });
      return {};
    }
    case "run":
      return {
        results: (await client.run(text, v, { ...options, writes, ifVersions: order.if_versions }))
          .results,
      };
    case "select":
      return { results: [await client.maskedSelect(v.x, v.mask, options)] };
    case "assign":
      return { results: [await client.maskedAssign(v.x, v.mask, v.value, options)] };
    case "reshape_like":
      return { results: [await client.reshapeLike(v.x, v.like, options)] };
    case "put":
      await client.put(name, v.x, {
        ...options,
        ifAbsent: order.if_absent,
        ttlMs: order.ttl_ms,
        transient,
      });
      return {};
    case "get": {
      const tensor = await client.get(name, options);
      return { results: [tensor], version: tensor.version };
    }
    case "append": {
      const { start, stop } = await client.append(name, v.rows, options);
      return { rows: [start, stop] };
    }
    case "delete":
      return { version: (await client.delete(name, options)).version };
    case "list":
      return {
        listed: (await client.list(name)).map((one) => [
          one.name,
          one.dtype,
          one.shape,
          one.ttlMs < Infinity,
        ]),
      };
    case "watch":
      answers = client.watch(text, v);
  }
  return { results: (await answers.next()).value.results };
}

async function obey(order: Json): Promise<Json> {
  const given = Object.entries<Json>(order.values ?? {});
  const values = Object.fromEntries(given.map(([name, value]) => [name, decode(value)]));
  const start = performance.now();
  let reply: Json = {};
  for (let i = 0; i < (order.repeat ?? 1); i++) reply = await call(order, values);
  const seconds = (performance.now() - start) / 1000;
  return { ...reply, seconds, results: (reply.results ?? []).map(encode) };
}

for await (const line of createInterface(process.stdin)) {
  const answer = await obey(JSON.parse(line)).catch((error: unknown) => {
    if (error instanceof TensiftError) return { reason: error.reason, message: error.message };
    throw error;
  });
  console.log(JSON.stringify(answer));
}
