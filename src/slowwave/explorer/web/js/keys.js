// The keys of the view, as view.py describes them: from text to value, and back.

import { find } from "explorer/dom.js";
import { NOT_RECORDED, isLive } from "explorer/engine.js";

const described = new Map(JSON.parse(find("#keys").textContent));
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

export const KEYS = [...described.keys()];
export const SETTINGS = KEYS.filter((key) => described.get(key).setting);
export const defaults = (keys) => Object.fromEntries(keys.map((key) => [key, described.get(key).default]));
export const valuesOf = (key) => described.get(key).options.map(([, value]) => value);

function readNumber(text, { low, high, above, whole }) {
  const value = DECIMAL.test(text) ? Number(text) : NaN;
  if ((above ? value > low : value >= low) && value <= high && (!whole || Number.isInteger(value))) return value;
}

const readOption = (text, options) => options.find(([word]) => word.toLowerCase() === text.toLowerCase())?.[1];

/** Either `{ value }`, or `{ fault }` with the end of a sentence that says why not. */
export function parse(key, text) {
  if (!described.has(key)) return { fault: "is not a setting of this page." };
  const { range, options, expects, recorded } = described.get(key);
  const value = range ? readNumber(text.trim(), range) : readOption(text.trim(), options);
  if (value === undefined) return { fault: `must be ${expects}.` };
  if (!isLive && recorded && !recorded.includes(value)) return { fault: NOT_RECORDED };
  return { value };
}

export const format = (key, value) =>
  described.get(key).options?.find(([, option]) => option === value)?.[0] ?? String(value);

/** Each of `keys` that is not at its default, with its text. */
export const changesIn = (state, keys) =>
  keys.filter((key) => state[key] !== described.get(key).default).map((key) => [key, format(key, state[key])]);

export const phrase = (state, keys) => changesIn(state, keys).map((change) => change.join("\u00a0=\u00a0")).join(", ");

/** The settings as the engine takes them. The overlap is always named, as it is in a recording. */
export const queryOf = (state) => ({ overlap: state.overlap, ...Object.fromEntries(changesIn(state, SETTINGS)) });
