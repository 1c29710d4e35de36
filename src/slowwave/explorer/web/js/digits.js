// The digits network: each digit's accuracy at each stage, and the dreams of its night.

import { grid, meter } from "explorer/cells.js";
import { bind, controls } from "explorer/controls.js";
import { count, find, html } from "explorer/dom.js";
import { ask } from "explorer/engine.js";
import { loader } from "explorer/status.js";

function image(pixels, label, kind = "") {
  const node = grid(8, label, `shaded ${kind}`);
  pixels.forEach((value, cell) => node.children[cell].style.setProperty("--size", value));
  return node;
}

function draw({ stages, real, dreams, memory_bytes: bytes }, stage) {
  const { digits, old, all } = stages[stage];
  const columns = digits.map((percent, digit) =>
    html("div", { class: "digit" },
      html("h3", {}, digit),
      image(real[digit], `A real ${digit}`),
      meter(percent / 100),
      html("b", {}, `${percent.toFixed(0)}%`)));
  const dreamt = dreams.map((some, digit) =>
    html("div", { class: "digit" }, some.map((dream) => image(dream, `A dreamt ${digit}`, "dream"))));
  find("#digit-columns").replaceChildren(...columns, ...(stage === 2 ? [html("h3", {}, "Some of its dreams"), ...dreamt] : []));
  find("#digit-caption").textContent = [
    `It gets ${old.toFixed(0)}% of unseen digits 0 to 4 right. It has not been taught 5 to 9.`,
    `After the lesson on 5 to 9, it now gets ${old.toFixed(0)}% of 0 to 4 right.`,
    `It gets ${all.toFixed(0)}% of all ten right, from a memory of ${count(Math.round(bytes / 1000))} kB.`,
  ][stage];
}

export function mountDigits(store) {
  const load = loader("digits", (run) => draw(run, store.state.digits));
  const show = ({ digits }) => load(digits === null ? null : () => ask("digits"));
  bind(store, "digits");
  store.watch(["digits"], show);
  // After a failure, pressing the stage that is already chosen tries again.
  for (const radio of controls("digits")) radio.addEventListener("click", () => show(store.state));
}
