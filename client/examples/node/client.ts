// A client of the server that the TENSIFT_* variables name.

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { credentials, loadPackageDefinition, Metadata } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

import type { ProtoGrpcType } from "./generated/service.ts";

// These must match the flags that the types were generated with, in package.json.
const definition = loadSync("tensift/v1/service.proto", {
  includeDirs: [join(import.meta.dirname, "../../../proto")],
  longs: String, // A number would round a 64-bit integer, such as a version.
  enums: String,
  defaults: true,
  oneofs: true,
});
const { tensift } = loadPackageDefinition(definition) as unknown as ProtoGrpcType;
const { TENSIFT_SERVER, TENSIFT_TLS_CA, TENSIFT_TOKEN } = process.env;

export const client = new tensift.v1.TensorService(
  TENSIFT_SERVER || "127.0.0.1:50051",
  TENSIFT_TLS_CA
    ? credentials.createSsl(readFileSync(TENSIFT_TLS_CA))
    : credentials.createInsecure(),
);

/** Goes with each call. */
export const metadata = new Metadata();
if (TENSIFT_TOKEN) metadata.set("authorization", `Bearer ${TENSIFT_TOKEN}`);
