// Requests to the server. An answer is kept until the catalog changes, and is then asked for again.

import { redraw } from "./redraw.js";
import { fetchWithToken, keepToken } from "./token.js";

const KEPT_ANSWERS = 30;
const POLL_MILLISECONDS = 2000;
/** These answers rest on the files too, which can change with no commit. */
const ABOUT_FILES = "api/duplicates";
const BUSY_POLL_MILLISECONDS = 500;
const SAVING_MILLISECONDS = 60_000;

/** The server's refusal, or with the status 0 its silence. */
export class Failure extends Error {
  /** @param {string} message @param {number} status @param {Gone} [gone] */
  constructor(message, status, gone) {
    super(message);
    this.status = status;
    this.gone = gone;
  }
}

/** Thrown by `need` while an answer is on its way. */
export const PENDING = Symbol("pending");

/** @type {{catalog?: Catalog, trouble?: Failure, unsaved: number}} */
export const server = { unsaved: 0 };
/** @type {Map<string, Asked<any>>} */
const answers = new Map();
/** @type {Promise<unknown>} */
let writing = Promise.resolve();

/** @param {string} path @param {Pairs} parameters */
const apiUrl = (path, parameters = []) => `api/${path}?${new URLSearchParams(parameters)}`;

const silence = () => {
  throw new Failure("The server cannot be reached. Is cbir serve still running?", 0);
};

/** @param {string} path @param {Pairs} parameters @param {RequestInit} options */
async function respond(path, parameters, options = {}) {
  const response = await fetchWithToken(apiUrl(path, parameters), options).catch(silence);
  if (response.ok) return response;
  const { error = `The server failed (${response.status}).`, gone } = await response.json().catch(() => ({}));
  throw new Failure(error, response.status, gone);
}

/**
 * @template {keyof Answers} Path
 * @param {Path} path @param {Pairs} parameters @param {RequestInit} options
 * @returns {Promise<Answers[Path]>}
 */
export async function request(path, parameters = [], options = {}) {
  return (await respond(path, parameters, options)).json().catch(silence);
}

/**
 * Save an answer as a file, and return any notice that came with it. A plain link could not send the token.
 * @param {string} path @param {Pairs} parameters @param {string} name @param {object} [body]
 */
export async function download(path, parameters, name, body) {
  const response = await respond(path, parameters, body && { method: "POST", body: JSON.stringify(body) });
  const href = URL.createObjectURL(await response.blob().catch(silence));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MILLISECONDS);
  return response.headers.get("X-Notice");
}

/**
 * A request that changes the catalog. They go one by one, since each may have to wait for its lock.
 * @type {typeof request}
 */
export function write(path, parameters, options) {
  const done = writing.then(() => request(path, parameters, options)).finally(follow);
  count(1);
  writing = done.catch(() => {}).then(() => count(-1));
  return done;
}

/** @param {number} writes */
function count(writes) {
  server.unsaved += writes;
  redraw();
}

/**
 * What is known of an answer now. The page is drawn again when more is. An earlier state's answer stands meanwhile.
 * @template {keyof Answers} Path
 * @param {Path} path @param {Pairs} parameters
 * @returns {Asked<Answers[Path]>}
 */
export function ask(path, parameters = []) {
  const url = apiUrl(path, parameters);
  const asked = answers.get(url) ?? {};
  answers.delete(url);
  answers.set(url, asked);
  asked.isWanted = true;
  if (!asked.loading && asked.generation !== server.catalog?.generation) load(asked, path, parameters);
  return asked;
}

/**
 * The answer. Without one it throws `PENDING` or a `Failure`, for whoever draws the view.
 * @template {keyof Answers} Path
 * @param {Path} path @param {Pairs} parameters
 * @returns {Answers[Path]}
 */
export function need(path, parameters = []) {
  const { value, failure } = ask(path, parameters);
  if (value) return value;
  throw failure ?? PENDING;
}

/** @param {Asked<any>} asked @param {keyof Answers} path @param {Pairs} parameters */
async function load(asked, path, parameters) {
  const [loading, generation] = [new AbortController(), server.catalog?.generation];
  Object.assign(asked, { loading, failure: undefined });
  try {
    /** @type {any} */
    const value = await request(path, parameters, { signal: loading.signal });
    // An answer that only tells of progress leaves the question open.
    Object.assign(asked, value.progress ? { progress: value.progress } : { value, generation, progress: undefined });
  } catch (failure) {
    const isRefusal = failure instanceof Failure && failure.status > 0 && failure.status < 500;
    if (!loading.signal.aborted) Object.assign(asked, { failure, generation }, isRefusal && { value: undefined });
  }
  asked.loading = undefined;
  redraw();
}

/** After a draw: give up the requests that it did not ask for, and the oldest answers. */
export function dropUnwanted() {
  for (const [url, asked] of answers) {
    if (!asked.isWanted) asked.loading?.abort();
    if (!asked.isWanted && (answers.size > KEPT_ANSWERS || url.startsWith(ABOUT_FILES))) answers.delete(url);
    asked.isWanted = false;
  }
}

/**
 * Drop the answers to a kind of request, where an earlier one would mislead even for a moment.
 * @param {string} path
 */
export function forget(path) {
  for (const url of answers.keys()) if (url.startsWith(`api/${path}`)) answers.delete(url);
  redraw();
}

/** Ask again for whatever failed. */
export function retry() {
  for (const asked of answers.values()) if (asked.failure) asked.generation = undefined;
  redraw();
}

/** Look whether the catalog has changed. */
export async function follow() {
  const before = { ...server };
  try {
    const catalog = await request("catalog");
    keepToken(catalog.shared);
    Object.assign(server, { catalog, trouble: undefined });
  } catch (failure) {
    server.trouble = /** @type {Failure} */ (failure);
  }
  if (before.trouble && !server.trouble) retry();
  const isBusy = before.trouble || server.trouble || before.catalog?.work || server.catalog?.work;
  if (isBusy || before.catalog?.generation !== server.catalog?.generation) redraw();
}

export async function keepFollowing() {
  if (!document.hidden || !server.catalog) await follow();
  setTimeout(keepFollowing, server.catalog?.work ? BUSY_POLL_MILLISECONDS : POLL_MILLISECONDS);
}
