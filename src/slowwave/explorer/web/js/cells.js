// Square grids of cells, and bars that grow from a middle line.

import { html, tone } from "explorer/dom.js";

export function grid(side, label, kind = "") {
  const cells = Array.from({ length: side * side }, () => html("i"));
  const attributes = { class: `cells ${kind}`, style: `--side: ${side}`, role: "img", "aria-label": label };
  return html("div", attributes, cells);
}

export const kindOf = (run, cell) => (run.shared.includes(cell) ? "shared" : "own");

/** A 10 x 10 grid in which the cells `lit` take the colour of their kind. */
export function picture(run, lit, label) {
  const node = grid(10, label);
  for (const cell of lit) node.children[cell].className = kindOf(run, cell);
  return node;
}

export const meter = (share) => html("span", { class: "meter", style: `--share: ${share}` });

export function gauge(name, ...more) {
  const [track, figure] = [html("span", { class: "track" }), html("span", { class: "figure" })];
  const node = html("div", { class: "gauge" }, html("span", {}, name), track, figure, ...more);
  /** `share` is the bar's length, from -1 to 1. */
  function show(share, text, isTop) {
    track.className = `track ${tone(share)}`;
    track.style.setProperty("--value", Math.max(-1, Math.min(1, share)));
    figure.textContent = text;
    node.classList.toggle("top", isTop);
  }
  return { node, show };
}
