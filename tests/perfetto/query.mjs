// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
//
// node query.mjs TRACE SQL...: runs each query in Perfetto's own trace processor, and prints each
// row as a JSON object on a line.
import { readFileSync } from "node:fs";
import { setImmediate as nextTick } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

import { versionedAsset } from "./assets.mjs";

// From Perfetto's trace_processor.proto
const STREAM = { message: 1 };
const RPC = { sequence: 1, request: 2, traceData: 101, query: 103, appended: 201, result: 203 };
const METHOD = { append: 1, finish: 2, query: 3 };
const APPENDED = { error: 2 };
const QUERY = { sql: 1 };
const RESULT = { column: 1, error: 2, batch: 3 };
const BATCH = { types: 1, integers: 2, doubles: 3, strings: 5 };
const CELL = { integer: 2, double: 3, string: 4 };
const WIRE = { varint: 0, bytes: 2 };

const CHUNK_BYTES = 1 << 20;

/** @param {number} value */
function varint(value) {
	const bytes = [];

	for (; value >= 128; value = Math.floor(value / 128)) bytes.push((value % 128) | 128);
	return Buffer.from([...bytes, value]);
}

/**
 * @param {number} number
 * @param {number | Buffer} value
 */
function field(number, value) {
	if (typeof value === "number") return Buffer.concat([varint(number * 8), varint(value)]);
	return Buffer.concat([varint(number * 8 + WIRE.bytes), varint(value.length), value]);
}

class Reader {
	/** @param {Buffer} bytes */
	constructor(bytes) {
		this.bytes = bytes;
		this.at = 0;
	}

	varint() {
		let value = 0n;

		for (let shift = 0n; ; shift += 7n) {
			const byte = this.bytes.readUInt8(this.at++);

			value |= BigInt(byte & 127) << shift;
			if (byte < 128) return BigInt.asIntN(64, value);
		}
	}
}

/**
 * @param {Buffer} message
 * @param {number} number
 * @returns {Buffer[]} The values of a length-delimited field.
 */
function values(message, number) {
	const reader = new Reader(message);
	const found = [];

	while (reader.at < message.length) {
		const tag = Number(reader.varint());
		const size = Number(reader.varint());

		if (tag % 8 === WIRE.varint) continue;
		if (tag % 8 !== WIRE.bytes) throw new Error(`unexpected tag ${tag}`);
		if (tag >> 3 === number) found.push(message.subarray(reader.at, reader.at + size));
		reader.at += size;
	}
	return found;
}

/**
 * @param {Buffer} batch
 * @returns {string[]} Its cells as JSON, which keeps 64-bit integers whole.
 */
function cellsOf(batch) {
	const [types, integers, doubles, strings] = Object.values(BATCH).map((number) =>
		Buffer.concat(values(batch, number)),
	);
	const integerReader = new Reader(integers);
	const texts = strings.toString().split("\0");
	let nextDouble = 0;
	let nextText = 0;

	return Array.from(types, (type) => {
		if (type === CELL.integer) return String(integerReader.varint());
		if (type === CELL.double) return JSON.stringify(doubles.readDoubleLE(8 * nextDouble++));
		return type === CELL.string ? JSON.stringify(texts[nextText++]) : "null";
	});
}

/**
 * Starts the web worker that the UI would, in an imitation of a worker's globals.
 * @returns {Promise<(method: number, argument?: Buffer) => Buffer[]>} Makes a call.
 */
async function startEngine() {
	/** @type {Buffer[]} */
	const replies = [];
	const port = {
		/** @type {(event: {data: Uint8Array}) => void} */
		onmessage: () => {},
		/** @param {Uint8Array} bytes */
		postMessage: (bytes) => replies.push(Buffer.from(bytes)),
	};
	const worker = {
		self: {},
		/** @type {(event: {data: typeof port}) => void} */
		onmessage: () => {},
		console: { ...console, log: console.error },
		location: { href: "http://localhost/" },
		importScripts: () => {},
		XMLHttpRequest: class {
			response = readFileSync(versionedAsset("trace_processor.wasm"));
			open() {}
			send() {}
		},
		...{ TextDecoder, Uint8Array, performance, crypto, setTimeout, clearTimeout },
	};
	let sequence = 0;

	worker.self = worker;
	runInNewContext(readFileSync(versionedAsset("engine_bundle.js"), "utf8"), worker);
	await nextTick();
	worker.onmessage({ data: port });

	return (method, argument = Buffer.alloc(0)) => {
		const request = [field(RPC.sequence, sequence++), field(RPC.request, method), argument];

		port.onmessage({ data: field(STREAM.message, Buffer.concat(request)) });
		return values(Buffer.concat(replies.splice(0)), STREAM.message);
	};
}

/**
 * @param {Buffer[]} messages
 * @param {number} number
 */
function failOnError(messages, number) {
	const error = Buffer.concat(messages.flatMap((message) => values(message, number)));

	if (error.length) throw new Error(error.toString());
}

/** @param {Buffer[]} results */
function printRows(results) {
	const columns = values(results[0], RESULT.column).map((name) => JSON.stringify(`${name}`));

	for (const batch of results.flatMap((result) => values(result, RESULT.batch))) {
		const cells = cellsOf(batch);
		let lines = "";

		for (let row = 0; row < cells.length; row += columns.length)
			lines += `{${columns.map((name, i) => `${name}:${cells[row + i]}`).join()}}\n`;
		process.stdout.write(lines);
	}
}

const [path, ...queries] = process.argv.slice(2);
if (!queries.length) throw new Error("usage: node query.mjs TRACE SQL...");

// Optimising the engine takes several times as long as a test's queries.
setFlagsFromString("--no-wasm-tier-up");
setFlagsFromString("--no-wasm-dynamic-tiering");

const trace = readFileSync(path);
const call = await startEngine();

for (let at = 0; at < trace.length; at += CHUNK_BYTES) {
	const replies = call(METHOD.append, field(RPC.traceData, trace.subarray(at, at + CHUNK_BYTES)));

	failOnError(
		replies.flatMap((reply) => values(reply, RPC.appended)),
		APPENDED.error,
	);
}
call(METHOD.finish);

for (const sql of queries) {
	const replies = call(METHOD.query, field(RPC.query, field(QUERY.sql, Buffer.from(sql))));
	const results = replies.flatMap((reply) => values(reply, RPC.result));

	failOnError(results, RESULT.error);
	printRows(results);
}
