// Requests to the admin routes. Paths are relative, so they hold under any prefix.

import { session } from "./session.js";

/** The server gives a source 20 s, and a request 30 s. */
const patience = 30_000;

/** An answer other than 200. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} name @param {string} rest */
export const taskPath = (name, rest) => `tasks/${encodeURIComponent(name)}/${rest}`;

/** @param {string} path @param {RequestInit} options */
export async function request(path, options) {
  const headers = session.token ? { Authorization: `Bearer ${session.token}` } : undefined;
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.message ?? `HTTP ${response.status}`);
}

/** @param {string} path @param {AbortSignal} unwanted */
export async function get(path, unwanted) {
  return (await request(path, { signal: AbortSignal.any([unwanted, AbortSignal.timeout(patience)]) })).json();
}

/** @param {string} path @param {object} [body] */
export async function post(path, body) {
  return (await request(path, { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(patience) })).json();
}
