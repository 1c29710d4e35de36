/** State that several sections share. A watcher runs when one of its keys is set. */
export function createStore(state) {
  const watchers = [];
  return {
    state,
    watch: (keys, act) => watchers.push({ keys, act }),
    set(changes) {
      Object.assign(state, changes);
      if (!state.run) return;
      for (const { keys, act } of watchers) if (keys.some((key) => key in changes)) act(state);
    },
  };
}
