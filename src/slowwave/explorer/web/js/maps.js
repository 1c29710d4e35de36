// The four 10 x 10 weight maps, with a cell's value on hover or by the arrow keys.

import { grid } from "explorer/cells.js";
import { bind } from "explorer/controls.js";
import { NAMES, brief, find, html, largest, signed, tone } from "explorer/dom.js";

const ARROWS = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -10, ArrowDown: 10 };

export function mountMaps(store) {
  let [limit, pointed] = [1, null];

  function point(output, cell) {
    find("#maps .pointed")?.classList.remove("pointed");
    pointed = { output, cell };
    maps[output].cells[cell].classList.add("pointed");
    const weight = store.state.frame.outputs[output].weights[cell];
    const place = `Row ${Math.floor(cell / 10) + 1}, column ${(cell % 10) + 1}`;
    find("#map-readout").textContent = `${place} → output ${NAMES[output]}: ${signed(weight, 4)}`;
  }

  const maps = NAMES.map((name, output) => {
    const node = grid(10, `Weights into output ${name}. Arrow keys read them.`, "shaded");
    const [cells, score] = [[...node.children], html("span", { class: "figure" })];
    Object.assign(node, { tabIndex: 0, role: "application" });
    node.addEventListener("focus", () => point(output, pointed?.cell ?? 0));
    node.addEventListener("pointerover", ({ target }) => target !== node && point(output, cells.indexOf(target)));
    node.addEventListener("keydown", (event) => {
      if (!(event.key in ARROWS)) return;
      event.preventDefault();
      point(output, (pointed.cell + ARROWS[event.key] + 100) % 100);
    });
    find("#maps").append(html("figure", {}, html("figcaption", {}, html("b", {}, `Output ${name}`), score), node));
    return { cells, score, drawn: null };
  });

  function draw({ run, frame, picture }) {
    maps.forEach((map, output) => {
      const row = frame.outputs[output];
      const old = map.drawn?.run === run && map.drawn.picture === picture ? map.drawn.row.weights : [];
      map.drawn = { run, row, picture };
      map.score.textContent = `score ${brief(row.score[picture], 3)}`;
      map.cells.forEach((node, cell) => {
        if (old[cell] === row.weights[cell]) return;
        node.className = `${tone(row.weights[cell])} ${run.pictures[picture].includes(cell) ? "lit" : ""}`;
        // The square root keeps small weights visible beside large ones.
        node.style.setProperty("--size", Math.sqrt(Math.min(1, Math.abs(row.weights[cell]) / limit)).toFixed(2));
      });
    });
    if (pointed) point(pointed.output, pointed.cell);
  }

  store.watch(["run"], ({ run }) => (limit = largest(run.rows.map(({ weights }) => largest(weights)))));
  store.watch(["frame", "picture"], draw);
  bind(store, "picture", { name: "map-picture" });
}
