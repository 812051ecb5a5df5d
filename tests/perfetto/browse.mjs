// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
//
// node browse.mjs TRACE SEARCH [PREFIX]: opens a trace in Perfetto's UI, in headless Chromium,
// expands its groups, and selects the first slice that SEARCH finds. It prints what the page shows
// as JSON Lines, and with a PREFIX saves a picture of each step.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { extname, join } from "node:path";

import { cache, uiDirectory } from "./assets.mjs";

/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(join(cache, "node/"))("playwright-core");

const TIMEOUT_MS = 120_000;
// Tracks are drawn on a canvas, which gives no sign that it is finished.
const DRAWING_MS = 3000;
const GROUP = ".track-group-panel";
const TRACK = ".track-shell";

/** @type {Record<string, string>} */
const CONTENT_TYPES = {
	".html": "text/html",
	".css": "text/css",
	".js": "text/javascript",
	".wasm": "application/wasm",
};

const [trace, search, prefix] = process.argv.slice(2);
if (!search) throw new Error("usage: node browse.mjs TRACE SEARCH [PREFIX]");

/**
 * This build of the UI asks its server for the trace, and for two descriptions of it.
 * @param {string} path
 */
async function contentOf(path) {
	if (path === "/vizviewer_info" || path === "/file_info") return "{}";
	return readFile(path === "/localtrace" ? trace : join(uiDirectory, path));
}

const server = createServer((request, response) => {
	const { pathname } = new URL(request.url ?? "/", "http://localhost");
	const path = pathname === "/" ? "/index.html" : pathname;
	const type = CONTENT_TYPES[extname(path)] ?? "application/octet-stream";

	contentOf(path).then(
		(content) => response.writeHead(200, { "content-type": type }).end(content),
		() => response.writeHead(404).end(),
	);
});

await once(server.listen(0, "127.0.0.1"), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
const origin = `http://127.0.0.1:${port}`;
const browser = await chromium.launch({
	executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
	args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});

/** @param {object} object */
function print(object) {
	console.log(JSON.stringify(object));
}

/**
 * @param {import("playwright-core").Page} page
 * @param {string} step
 */
async function photograph(page, step) {
	if (!prefix) return;
	await page.waitForTimeout(DRAWING_MS);
	await page.screenshot({ path: `${prefix}-${step}.png` });
}

/**
 * Prints the headings of groups and tracks from the top down, each track with its group's.
 * @param {import("playwright-core").Page} page
 * @param {string} step
 */
async function printHeadings(page, step) {
	const headings = await page.locator(`${GROUP} h1, ${TRACK} h1`).evaluateAll(
		(elements, selector) =>
			elements.map((element) => ({
				isGroup: element.closest(selector) !== null,
				name: /** @type {HTMLElement} */ (element).innerText.replace(/\s+/g, " "),
				// Two lines are a pixel or two taller than their box.
				cut:
					element.scrollWidth > element.clientWidth ||
					element.scrollHeight > element.clientHeight + 4,
			})),
		GROUP,
	);
	let group = "";

	for (const { isGroup, name, cut } of headings) {
		if (isGroup) group = name;
		print({ type: `${step} ${isGroup ? "group" : "track"}`, group, name, cut: Number(cut) });
	}
	await photograph(page, step);
}

try {
	const page = await browser.newPage({
		viewport: { width: 1500, height: 1000 },
		serviceWorkers: "block",
	});

	page.setDefaultTimeout(TIMEOUT_MS);
	await page.route(
		(url) => url.origin !== origin,
		(route) => route.abort(),
	);
	await page.routeWebSocket(/./, (socket) => socket.close());
	await page.addInitScript('localStorage.setItem("cookieAck", "true")');
	await page.goto(origin);
	await page.locator(GROUP).first().waitFor();
	await printHeadings(page, "collapsed");

	await page.click('[title="Expand all"]');
	await page.locator(`${GROUP}[collapsed=true]`).first().waitFor({ state: "detached" });
	await printHeadings(page, "expanded");

	await page.locator(".omnibox input").fill(search);
	await page.locator(".stepthrough .current", { hasText: /\/ [1-9]/ }).waitFor();
	await page.keyboard.press("Enter");
	const details = page.locator(".pf-details-shell", { hasText: "Arguments" });

	print({ type: "selection", text: (await details.innerText()).replace(/\s+/g, " ") });
	await photograph(page, "selected");
	for (const problem of await page.locator(".error-box, .modal-dialog").all())
		print({ type: "problem", text: await problem.innerText() });
} finally {
	await browser.close();
	server.close();
}
