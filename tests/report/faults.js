// What a reader would trip over in a page, by kind. Each kind is a list that should be empty.
() => {
  const texts = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    const element = node.parentElement;
    if (!node.data.trim() || element.closest("style") || !element.checkVisibility()) continue;
    const range = new Range();
    range.selectNode(node);
    const matrix = element.getScreenCTM?.();
    const zoom = matrix ? Math.hypot(matrix.a, matrix.b) : 1;
    const size = zoom * parseFloat(getComputedStyle(element).fontSize);
    const frame = element.closest("svg")?.getBoundingClientRect();
    for (const box of range.getClientRects()) texts.push({ text: node.data, box, size, frame });
  }

  // A text's box has some room above and below its letters.
  const SLACK = 3;
  const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
  const collide = (a, b) => shared(a, b, "left", "right") > 0.5 && shared(a, b, "top", "bottom") > SLACK;
  const leaves = (box, frame) =>
    ["left", "top"].some((side) => box[side] < frame[side] - SLACK) ||
    ["right", "bottom"].some((side) => box[side] > frame[side] + SLACK);
  const screen = { left: 0, top: -Infinity, right: innerWidth, bottom: Infinity };
  const named = (some) => some.map(({ text }) => text);

  return {
    checked: texts.filter(({ frame }) => frame).length,
    small: named(texts.filter(({ size }) => size < 11)),
    cut: named(texts.filter(({ box, frame }) => leaves(box, frame ?? screen))),
    overlapping: texts.flatMap((a, index) =>
      texts.slice(index + 1).filter((b) => collide(a.box, b.box)).map((b) => [a.text, b.text]),
    ),
    scrolling: [...document.querySelectorAll("html, div")]
      .filter((element) => element.scrollWidth > element.clientWidth + 1)
      .map((element) => element.textContent.trim().slice(0, 60)),
  };
}
