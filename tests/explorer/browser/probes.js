// What the tests measure and arrange inside the page.
window.probes = (() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const isShown = (node) => node.checkVisibility({ visibilityProperty: true });
  const [realFetch, held] = [window.fetch.bind(window), []];

  /** Each line of text on show, with its box and the size at which it is painted. */
  function lines() {
    const [walker, found] = [document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), []];
    while (walker.nextNode()) {
      const [node, range] = [walker.currentNode.parentElement, document.createRange()];
      const text = walker.currentNode.data.trim();
      if (!text || !isShown(node) || node.closest("option, #theatre legend")) continue;
      const size = parseFloat(getComputedStyle(node).fontSize) * (node.getScreenCTM?.().a ?? 1);
      range.selectNodeContents(walker.currentNode);
      for (const box of range.getClientRects()) if (box.width > 1) found.push({ text, node, size, box });
    }
    return found;
  }

  function overlap(one, other) {
    const across = Math.min(one.right, other.right) - Math.max(one.left, other.left);
    const down = Math.min(one.bottom, other.bottom) - Math.max(one.top, other.top);
    // A line's box is a little taller than its letters.
    return across > 1 && down > Math.min(one.height, other.height) / 4;
  }

  return {
    /** A chart is drawn in the frame after the one that gives it a size. */
    async painted() {
      for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
    },

    /** What every control says, and all the figures and captions that follow from them. */
    view() {
      const controls = all("input, select").map((node) => (/radio|checkbox/.test(node.type) ? node.checked : node.value));
      const parts = all("#changed, #cards, #caption, #vote-sum, #spike-title, #step-label, #maps, .answer, [data-state=waiting]");
      return JSON.stringify([controls, all("details").map((node) => node.open), parts.filter(isShown).map((node) => node.textContent)]);
    },

    /** Text that is too small, prints over other text, or leaves its box; and a page that scrolls sideways. */
    layoutFaults(smallest) {
      const [texts, { scrollWidth, clientWidth }] = [lines(), document.documentElement];
      const faults = scrollWidth > clientWidth ? [`wide: the page is ${scrollWidth} px`] : [];
      const layerOf = ({ node }) => node.closest("#tray");
      texts.forEach((line, index) => {
        const { text, node, size, box } = line;
        if (size < smallest) faults.push(`small: ${text} is ${size.toFixed(1)} px`);
        if (node.closest("pre")) return; // It scrolls.
        const frame = node.closest("button, .verdict, .sum, .card, figure, .panel, body").getBoundingClientRect();
        if (box.left < frame.left - 1 || box.right > frame.right + 1) faults.push(`outside: ${text}`);
        for (const other of texts.slice(0, index)) {
          if (overlap(box, other.box) && layerOf(line) === layerOf(other)) faults.push(`overlap: ${other.text} and ${text}`);
        }
      });
      return faults;
    },

    /** The height of the smallest box around all of these. */
    span(selector) {
      const boxes = all(selector).map((node) => node.getBoundingClientRect());
      return Math.max(...boxes.map(({ bottom }) => bottom)) - Math.min(...boxes.map(({ top }) => top));
    },

    /** Keep back each request whose address contains `part`, until it is released. */
    hold(part) {
      window.fetch = (url) => (url.includes(part) ? new Promise((resolve) => held.push({ url, resolve })) : realFetch(url));
    },

    /** Answer the held requests, or fail them, and let the page act on that. Returns their number. */
    async release(succeeds = true) {
      const requests = held.splice(0);
      window.fetch = realFetch;
      for (const { url, resolve } of requests) {
        const body = await (await realFetch(url)).json();
        resolve({ ok: succeeds, json: async () => body });
      }
      await this.painted();
      return requests.length;
    },
  };
})();
