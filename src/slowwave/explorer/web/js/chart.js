// A line chart that is drawn at the size of its box, so that its text stays legible on a phone.

import { html, svg } from "explorer/dom.js";

const [HEIGHT, LEFT, TOP, BOTTOM] = [210, 50, 8, 24];

function tickLabel(value) {
  const isExtreme = value && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e5);
  const style = { maximumSignificantDigits: 3, notation: isExtreme ? "scientific" : "standard" };
  return value.toLocaleString("en", style).replaceAll("-", "−");
}

/** Round values that reach from `low` to `high`, about `most` steps apart. */
function ticks(low, high, most) {
  const rough = (high - low || 1) / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / gap);
  const length = Math.max(2, Math.ceil(high / gap) - first + 1);
  return Array.from({ length }, (_, index) => (first + index) * gap);
}

/** A series is `{ name, kind, values }`, with one value for each of `xs`. */
export function chart(box, unit) {
  let [plot, cursor, toX, at] = [null, svg("line", { class: "cursor", y1: TOP, y2: HEIGHT - BOTTOM }), null, null];

  function moveCursor(x) {
    at = x;
    if (toX) for (const end of ["x1", "x2"]) cursor.setAttribute(end, toX(x));
  }

  function draw() {
    const width = box.clientWidth;
    if (!plot || !width) return;
    const { xs, series, range = series.flatMap(({ values }) => values) } = plot;
    const ys = ticks(Math.min(0, ...range), Math.max(...range), 5);
    toX = (x) => LEFT + ((width - LEFT - 20) * x) / xs.at(-1);
    const toY = (y) => TOP + ((HEIGHT - TOP - BOTTOM) * (ys.at(-1) - y)) / (ys.at(-1) - ys[0]);
    const rules = ys.flatMap((y) => [
      svg("line", { class: "grid", x1: LEFT, x2: toX(xs.at(-1)), y1: toY(y), y2: toY(y) }),
      svg("text", { class: "soft", x: LEFT - 8, y: toY(y) + 4, "text-anchor": "end" }, tickLabel(y)),
    ]);
    const marks = ticks(0, xs.at(-1), Math.min(6, width / 75)).filter((x) => x <= xs.at(-1)).map((x) =>
      svg("text", { class: "soft", x: toX(x), y: HEIGHT - 5, "text-anchor": "middle" }, x ? tickLabel(x) : unit));
    const lines = series.map(({ kind, values }) =>
      svg("polyline", { class: kind, points: values.map((y, index) => `${toX(xs[index])},${toY(y)}`).join(" ") }));
    const keys = series.map(({ name, kind }) => html("span", {}, html("span", { class: `line ${kind}` }), ` ${name}`));
    const label = series.map(({ name, values }) => `${name}: from ${tickLabel(values[0])} to ${tickLabel(values.at(-1))}`);
    box.replaceChildren(
      svg("svg", { role: "img", "aria-label": label.join(". ") }, rules, marks, lines, at === null ? [] : cursor),
      html("p", { class: "aside" }, keys));
    if (at !== null) moveCursor(at);
  }

  new ResizeObserver(() => requestAnimationFrame(draw)).observe(box);
  return {
    moveCursor,
    show(next) {
      plot = next;
      draw();
    },
  };
}
