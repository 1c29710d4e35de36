import { mountAddress } from "explorer/address.js";
import { mountDigits } from "explorer/digits.js";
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

// The store holds each key of the address, and what the engine has answered: `run` is the night
// for `query`, and `frame` is the step of it that the specialists' panel shows.
const store = createStore();
mountSettings(store);
mountStory(store);
mountVotes(store);
mountSpike(store);
mountPredict(store);
mountInspector(store);
mountMaps(store);
mountPlayhead(store);
mountDigits(store);
mountForward(store);
mountAddress(store); // Last, since reading the address sets the others going.
