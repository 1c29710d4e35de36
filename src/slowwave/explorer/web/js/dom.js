// Small tools for building the page and wording its numbers.

export const NAMES = ["A", "B", "C", "D"];
export const find = (selector) => document.querySelector(selector);
export const findAll = (selector) => [...document.querySelectorAll(selector)];
export const stillness = matchMedia("(prefers-reduced-motion: reduce)");

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat());
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const tone = (value) => (value < 0 ? "negative" : "positive");
export const count = (value) => value.toLocaleString("en");
export const list = (words) => new Intl.ListFormat("en-GB").format(words);
export const largest = (values) => values.reduce((most, v) => Math.max(most, Math.abs(v)), 1e-9);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function signed(value, decimals = 2) {
  const size = Math.abs(value).toFixed(decimals);
  return Number(size) ? (value < 0 ? "−" : "+") + size : size;
}

/** A large value gives up a decimal for each further digit, so that it takes no more room. */
const decimalsFor = (value, decimals) => Math.max(0, decimals + 1 - String(Math.trunc(Math.abs(value))).length);

/** A signed figure that fits a narrow column, however large it is. */
export function brief(value, decimals = 2) {
  if (Math.abs(value) < 1e4) return signed(value, decimalsFor(value, decimals));
  return (value < 0 ? "−" : "+") + Math.abs(value).toLocaleString("en", { notation: "compact" });
}

/** `first + second = total`, with a caption for each. The second takes up the rounding, so the figures add up. */
export function equation(first, total, captions, mostDecimals) {
  const decimals = decimalsFor(largest([first, total]), mostDecimals);
  const [from, to] = [first, total].map((value) => Number(value.toFixed(decimals)));
  const [left, middle, right] = [from, to - from, to].map((value, term) =>
    html("div", {},
      html("b", { class: `signed ${value ? tone(value) : "faint"}` }, signed(value, decimals)),
      html("small", {}, captions[term])));
  return [left, html("span", {}, "+"), middle, html("span", {}, "="), right];
}

/** Call `draw` with a share that runs from 0 to 1. Returns a function that stops it. */
export function animate(seconds, draw) {
  const start = performance.now();
  let request;
  function tick() {
    const share = stillness.matches ? 1 : Math.min(1, (performance.now() - start) / 1000 / seconds);
    if (share < 1) request = requestAnimationFrame(tick);
    draw(share);
  }
  tick();
  return () => cancelAnimationFrame(request);
}
