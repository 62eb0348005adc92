// Runs SQL over a trace with Perfetto's own trace processor, built as WebAssembly.
//
//   node perfetto-sql.js ENGINE_FOLDER TRACE 'select count(*) from slice' ...
//
// Prints each query's rows, cells joined by tabs. install-perfetto gives the folder.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const vm = require('node:vm');

/** @typedef {Record<number, any[]>} Message a protobuf message's values, by field number */
/** @typedef {(method: number, args?: Buffer) => Message[]} Call */

// Field numbers of Perfetto's trace_processor.proto.
const Method = { APPEND: 1, FINALIZE: 2, QUERY: 3 };
const Rpc = { SEQ: 1, METHOD: 2, APPEND_DATA: 101, QUERY_ARGS: 103, APPEND_RESULT: 201, QUERY_RESULT: 203 };
const Cell = { INT: 2, DOUBLE: 3, STRING: 4, BLOB: 5 };
const APPEND_BYTES = 1 << 24;

/** @param {number} value */
function varint(value) {
  const bytes = [];
  for (; value > 127; value = Math.floor(value / 128)) bytes.push((value % 128) | 128);
  return Buffer.from([...bytes, value]);
}
/** @type {(field: number, value: number) => Buffer} */
const intField = (field, value) => Buffer.concat([varint(field * 8), varint(value)]);
/** @type {(field: number, bytes: Buffer) => Buffer} */
const bytesField = (field, bytes) => Buffer.concat([varint(field * 8 + 2), varint(bytes.length), bytes]);

/**
 * @param {Buffer} bytes
 * @param {{at: number}} cursor
 */
function readVarint(bytes, cursor) {
  for (let value = 0n, shift = 0n; ; shift += 7n) {
    const byte = bytes[cursor.at++];
    value |= BigInt(byte & 127) << shift;
    if (!(byte & 128)) return value;
  }
}

/**
 * @param {Buffer} bytes
 * @returns {Message}
 */
function decode(bytes) {
  /** @type {Message} */
  const message = {};
  for (const cursor = { at: 0 }; cursor.at < bytes.length; ) {
    const key = Number(readVarint(bytes, cursor));
    const values = (message[key >> 3] ??= []);
    const wire = key & 7;
    if (wire === 0) {
      values.push(readVarint(bytes, cursor));
      continue;
    }
    const size = wire === 2 ? Number(readVarint(bytes, cursor)) : wire === 1 ? 8 : 4;
    values.push(bytes.subarray(cursor.at, (cursor.at += size)));
  }
  return message;
}

/**
 * Starts the engine as the web worker that it expects to be.
 * @param {string} folder
 * @returns {Promise<Call>}
 */
async function startEngine(folder) {
  const wasm = fs.readFileSync(path.join(folder, 'trace_processor.wasm'));
  /** @type {Record<string, any>} */
  const worker = {
    console: { log() {}, warn() {}, error: console.error },
    performance, crypto, TextDecoder, TextEncoder, setTimeout, clearTimeout,
    WebAssembly, Uint8Array, TypeError, RangeError,
    importScripts() {},
    location: { href: 'file:///' },
    XMLHttpRequest: class { response = wasm; open() {} send() {} },
  };
  worker.self = worker;
  vm.runInNewContext(fs.readFileSync(path.join(folder, 'engine_bundle.js'), 'utf8'), worker);
  await new Promise((resolve) => setImmediate(resolve));

  /** @type {Buffer[]} */
  let replies;
  let seq = 0;
  /** @type {Record<string, Function>} */
  const port = { postMessage: (/** @type {Uint8Array} */ data) => replies.push(Buffer.from(data)) };
  worker.onmessage({ data: port });
  return (method, args = Buffer.alloc(0)) => {
    replies = [];
    const request = Buffer.concat([intField(Rpc.SEQ, seq++), intField(Rpc.METHOD, method), args]);
    port.onmessage({ data: bytesField(1, request) });
    return decode(Buffer.concat(replies))[1].map(decode);
  };
}

/**
 * @param {Call} call
 * @param {Buffer} trace
 */
function load(call, trace) {
  for (let at = 0; at < trace.length; at += APPEND_BYTES) {
    const [reply] = call(Method.APPEND, bytesField(Rpc.APPEND_DATA, trace.subarray(at, at + APPEND_BYTES)));
    const error = decode(reply[Rpc.APPEND_RESULT][0])[2];
    if (error) throw new Error(String(error[0]));
  }
  call(Method.FINALIZE);
}

/** @param {Buffer} batch */
function* cellsOf(batch) {
  const { 1: types, 2: ints, 3: doubles, 4: blobs, 5: text } = decode(batch);
  const strings = String(text?.[0] ?? '').split('\0');
  const cursor = { at: 0 };
  let double = 0, string = 0, blob = 0;
  for (const type of types?.[0] ?? []) {
    if (type === Cell.INT) yield BigInt.asIntN(64, readVarint(ints[0], cursor));
    else if (type === Cell.DOUBLE) yield doubles[0].readDoubleLE(8 * double++);
    else if (type === Cell.STRING) yield strings[string++];
    else yield type === Cell.BLOB ? blobs[blob++] : null;
  }
}

/**
 * @param {Call} call
 * @param {string} sql
 */
function* query(call, sql) {
  let width = 0;
  let row = [];
  for (const reply of call(Method.QUERY, bytesField(Rpc.QUERY_ARGS, bytesField(1, Buffer.from(sql))))) {
    const { 1: columns, 2: error, 3: batches = [] } = decode(reply[Rpc.QUERY_RESULT][0]);
    if (error) throw new Error(String(error[0]));
    width ||= columns?.length;
    for (const batch of batches) {
      for (const cell of cellsOf(batch)) {
        if (row.push(cell) < width) continue;
        yield row;
        row = [];
      }
    }
  }
}

/** @param {string[]} _ */
async function main([folder, trace, ...queries]) {
  if (!queries.length) throw new Error("usage: perfetto-sql.js ENGINE_FOLDER TRACE 'SQL' ...");
  const call = await startEngine(folder);
  load(call, fs.readFileSync(trace));
  for (const sql of queries) for (const row of query(call, sql)) console.log(row.join('\t'));
}

main(process.argv.slice(2)).catch((error) => {
  console.error(`perfetto-sql: ${error.message}`);
  process.exitCode = 1;
});
