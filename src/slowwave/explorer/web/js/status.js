// What the page says when it waits for the engine, when the engine fails, and when it refuses a value.

import { find, findAll, html } from "explorer/dom.js";

const problem = find("#problem");
find("#problem button").addEventListener("click", () => refuse([]));

export function refuse(reasons) {
  problem.hidden = !reasons.length;
  problem.firstElementChild.replaceChildren(...reasons.map((reason) => html("p", {}, reason)));
}

/**
 * Returns `load(request)`, which hands the request's answer to `use`. Only the latest call counts,
 * and `load(null)` withdraws it. Meanwhile `#<name>-status` says how things stand, and whatever has
 * `data-needs="<name>"` is dimmed. Of those, an `.answer` is hidden when there is none to show,
 * and one that is `inert` comes alive with the first.
 */
export function loader(name, use) {
  const status = find(`#${name}-status`);
  const [words, retry] = status.children;
  const dependents = findAll(`[data-needs="${name}"]`);
  let latest;

  function report(state, text = "") {
    words.textContent = text;
    retry.hidden = state !== "failed";
    for (const node of [status, ...dependents]) node.dataset.state = state;
    for (const node of dependents) {
      node.ariaBusy = state === "waiting";
      if (state === "ready") node.inert = node.hidden = false;
      else if (state !== "waiting") node.hidden = node.matches(".answer");
    }
  }

  async function load(request) {
    const turn = (latest = { request });
    if (!request) return report("idle");
    report("waiting", status.dataset.waiting);
    const [{ value, reason }] = await Promise.allSettled([request(() => turn === latest)]);
    if (turn !== latest) return;
    if (reason) return report("failed", `${status.dataset.failed} ${reason.message}`);
    report("ready");
    use(value);
  }

  retry.addEventListener("click", () => load(latest.request));
  return load;
}
