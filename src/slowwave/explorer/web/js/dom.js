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

export function signed(value, decimals = 2) {
  const size = Math.abs(value).toFixed(decimals);
  return Number(size) ? (value < 0 ? "−" : "+") + size : size;
}

/** `first + second = total`, where each term is a value and its caption. */
export function equation(terms, decimals) {
  const [first, second, total] = terms.map(([value, caption]) =>
    html("div", {},
      html("b", { class: `signed ${tone(value)}` }, signed(value, decimals)),
      html("small", {}, caption)));
  return [first, html("span", {}, "+"), second, html("span", {}, "="), total];
}

export const radios = (name) => findAll(`input[name="${name}"]`);
export const chosen = (name) => radios(name).find((radio) => radio.checked)?.value;

export function choose(name, value) {
  for (const radio of radios(name)) radio.checked = radio.value === String(value);
}

export function onChoice(name, act) {
  for (const radio of radios(name)) radio.addEventListener("change", () => act(Number(radio.value)));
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
