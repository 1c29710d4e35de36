// The digits network: each digit's accuracy at each stage, and the dreams of its night.

import { grid } from "explorer/cells.js";
import { count, find, html, onChoice } from "explorer/dom.js";
import { ask, latestOnly } from "explorer/engine.js";

function image(pixels, label, kind = "") {
  const node = grid(8, label, `shaded ${kind}`);
  pixels.forEach((value, cell) => node.children[cell].style.setProperty("--size", value));
  return node;
}

function draw({ stages, real, dreams, memory_bytes: bytes }, stage) {
  const { digits, old, all } = stages[stage];
  const columns = digits.map((percent, digit) =>
    html("div", { class: "digit" },
      image(real[digit], `A real ${digit}`),
      html("span", { class: "meter", style: `--share: ${percent / 100}` }),
      html("b", {}, `${percent.toFixed(0)}%`),
      stage === 2 ? [html("small", {}, "dreams"), ...dreams[digit].map((dream) => image(dream, `A dreamt ${digit}`, "dream"))] : []));
  find("#digit-columns").replaceChildren(...columns);
  find("#digit-caption").textContent = [
    `It gets ${old.toFixed(0)}% of unseen digits 0 to 4 right.`,
    `On 0 to 4, it now gets ${old.toFixed(0)}% right.`,
    `It gets ${all.toFixed(0)}% of all ten right, from a memory of ${count(Math.round(bytes / 1000))} kB.`,
  ][stage];
}

export function mountDigits() {
  let run;
  onChoice("digit-stage", latestOnly(async () => {
    if (!run) find("#digit-caption").textContent = "Training. This takes a few seconds…";
    return (run ??= await ask("digits"));
  }, draw));
}
