// The only way in for numbers: the Python engine, live or as it was recorded.

import { find } from "explorer/dom.js";

const recorded = JSON.parse(find("#recorded").textContent);
export const isLive = recorded === null;
export const NOT_RECORDED = "is not recorded in this copy. It needs the engine: run slowwave explore.";

const ANSWERS_KEPT = 50;
const answers = new Map();

async function fetchAnswer(question) {
  if (!isLive) return JSON.parse(recorded[question]);
  const silence = () => Promise.reject(new Error("The engine does not answer. Is slowwave explore still running?"));
  const response = await fetch(`api/${question}`).catch(silence);
  if (response.status === 400) throw new Error((await response.json()).error);
  if (!response.ok) throw new Error("The engine failed. Its terminal says why.");
  return response.json().catch(silence);
}

/** A question is sent once while its answer is awaited or kept, and again after a failure. */
export function ask(topic, query = {}) {
  const question = `${topic}?${new URLSearchParams(query)}`;
  if (!answers.has(question)) {
    if (answers.size === ANSWERS_KEPT) answers.delete(answers.keys().next().value);
    answers.set(question, fetchAnswer(question));
    answers.get(question).catch(() => answers.delete(question));
  }
  return answers.get(question);
}

/** Ask for states of the four-pictures network, with each output's row in place of its number. */
export async function askStates(topic, query) {
  const { rows, frames, stages = [], ...rest } = await ask(topic, query);
  const withRows = (state) => ({ ...state, outputs: state.outputs.map((number) => rows[number]) });
  return { ...rest, rows, frames: frames.map(withRows), stages: stages.map(withRows) };
}
