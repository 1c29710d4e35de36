import { mountDigits } from "explorer/digits.js";
import { find } from "explorer/dom.js";
import { Refusal } from "explorer/engine.js";
import { mountForward } from "explorer/forward.js";
import { mountInspector } from "explorer/inspector.js";
import { mountMaps } from "explorer/maps.js";
import { mountPlayhead } from "explorer/playhead.js";
import { mountPredict } from "explorer/predict.js";
import { mountSettings } from "explorer/settings.js";
import { mountSpike } from "explorer/spike.js";
import { createStore } from "explorer/store.js";
import { mountStory } from "explorer/story.js";
import { mountVotes } from "explorer/votes.js";

const problem = find("#problem");
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  problem.hidden = false;
  problem.firstElementChild.textContent = event.reason.message;
});
find("#problem button").addEventListener("click", () => (problem.hidden = true));
addEventListener("change", () => (problem.hidden = true), { capture: true });

// A link to the folded section should unfold it.
const unfold = () => (find("#specialists").open ||= location.hash === "#specialists");
addEventListener("hashchange", unfold);
unfold();

// `run` is the night for `query`, and `frame` is the step of it that the specialists' panel shows.
const store = createStore({ run: null, query: null, frame: null, stage: 0, picture: 0, output: 2 });
mountStory(store);
mountVotes(store);
mountSpike(store);
mountPredict(store);
mountInspector(store);
mountMaps(store);
mountPlayhead(store);
mountDigits();
mountForward();
mountSettings(store);
