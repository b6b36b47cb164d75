// Requests to the server. Each answer is a line of JSON, and then any pixels.

export const NO_ANSWER = "The server did not answer. Try again.";
const GIVE_UP_MS = 5000;
const DISK_MS = 60_000;
const token = new URLSearchParams(location.search).get("token") ?? "";

/** The server answered, and said no. */
export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @typedef {Record<string, string | number> | string[][]} Query */

/** @param {string} path @param {Query} query */
function address(path, query) {
  const pairs = Array.isArray(query)
    ? query
    : Object.entries(query).map(([name, value]) => [name, `${value}`]);
  return `${path}?${new URLSearchParams([["token", token], ...pairs])}`;
}

/** @param {string} path @param {Query} query @param {RequestInit} options */
async function ask(path, query, options) {
  const signal = AbortSignal.timeout(path === "news" ? GIVE_UP_MS : DISK_MS);
  const response = await fetch(address(path, query), { ...options, signal });
  if (!response.ok) throw new Refusal(await response.text(), response.status);
  const bytes = new Uint8Array(await response.arrayBuffer());
  const end = bytes.indexOf(10);
  const facts = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  if (end + 1 < bytes.length) (facts.frame ?? facts).pixels = bytes.subarray(end + 1);
  return facts;
}

/** @param {string} path @param {Query} [query] */
export const get = (path, query = {}) => ask(path, query, {});

/** @param {string} path @param {Query} [query] @param {URLSearchParams} [body] */
export const post = (path, query = {}, body = undefined) => ask(path, query, { method: "POST", body });

/** For what needs no answer, and may outlive the page. @param {string} path */
export const tell = (path) => navigator.sendBeacon(address(path, {}));

/** @param {unknown} error */
export const reasonOf = (error) => (error instanceof Refusal ? error.message : NO_ANSWER);

/** @param {number} ms */
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
