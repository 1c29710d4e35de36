// The only way in for numbers: the Python engine, live or as it was recorded.

import { find } from "explorer/dom.js";

const recorded = JSON.parse(find("#recorded").textContent);
export const isLive = recorded === null;

/** A failure whose message is meant for the reader. */
export class Refusal extends Error {}

export async function ask(topic, query = {}) {
  const question = `${topic}?${new URLSearchParams(query)}`;
  if (!isLive) {
    if (question in recorded) return JSON.parse(recorded[question]);
    throw new Refusal("That was not recorded in this copy. It needs the engine: run slowwave explore.");
  }
  const response = await fetch(`api/${question}`).catch(() => {
    throw new Refusal("The engine does not answer. Is slowwave explore still running?");
  });
  if (response.status === 400) throw new Refusal((await response.json()).error);
  if (!response.ok) throw new Refusal("The engine failed. Its terminal says why.");
  return response.json();
}

/** Ask for states of the four-pictures network, and put each output's row in place of its number. */
export async function askStates(topic, query) {
  const reel = await ask(topic, query);
  for (const state of [...reel.frames, ...(reel.stages ?? [])]) {
    state.outputs = state.outputs.map((number) => reel.rows[number]);
  }
  return reel;
}

/** Wrap `request` so that an answer overtaken by a later call is dropped. */
export function latestOnly(request, use) {
  let latest = 0;
  return async (...values) => {
    const turn = ++latest;
    const answer = await request(...values);
    if (turn === latest) use(answer, ...values);
  };
}
