// Heat maps, over pictures and behind words. Any of their switches turns them all on or off.
const heat = (() => {
  const { element } = report;
  const SIDE = 256;
  const OUTLINED = 0.6;
  const HOW = { exact: "This is exact", gradient: "This is estimated by gradients", occlusion: "This is estimated by hiding parts" };

  const maps = new Map();
  for (const line of document.getElementById("heat-maps").textContent.split("\n").slice(0, -1)) {
    const [model, feature, row, method, columns, bytes, pieces] = JSON.parse(line);
    const levels = Array.from(atob(bytes), (byte) => byte.charCodeAt() / 255);
    maps.set(`${model} ${row} ${feature}`, { feature, method, columns, levels, pieces });
  }

  function mapOf(button) {
    const { of, heat } = button.closest(".examples").dataset;
    return heat && maps.get(`${of} ${button.parentNode.dataset.row} ${heat}`);
  }

  const root = document.documentElement;
  const setOff = report.remember("heat-off", 0, (off) => {
    root.dataset.heatOff = off;
    for (const box of document.querySelectorAll(".heat-note input")) box.checked = !off;
  });

  function note({ feature, method, pieces }, more = "") {
    const box = element("input", { type: "checkbox", autocomplete: "off" });
    box.checked = root.dataset.heatOff !== "1";
    box.onchange = () => setOff(Number(!box.checked));
    const text = pieces.length
      ? `Without the marked words, ${feature} would be weaker.`
      : `The bright, outlined part is where ${feature} is strongest. ${HOW[method]}.`;
    return element("p", { class: "heat-note" }, element("label", {}, box, "Heat map"), ` ${text}${more}`);
  }

  // Each level lies at the centre of its cell, and others are interpolated between those.
  function smooth({ levels, columns }, width, height) {
    const rows = levels.length / columns;
    const between = (pixels, cells) => Array.from({ length: pixels }, (_, pixel) => {
      const at = Math.min(Math.max(((pixel + 0.5) * cells) / pixels - 0.5, 0), cells - 1);
      return [Math.floor(at), Math.ceil(at), at % 1];
    });
    const across = between(width, columns);
    const values = new Float32Array(width * height);
    between(height, rows).forEach(([above, below, down], y) => across.forEach(([left, right, over], x) => {
      const inRow = (row) => levels[row * columns + left] * (1 - over) + levels[row * columns + right] * over;
      values[y * width + x] = inRow(above) * (1 - down) + inRow(below) * down;
    }));
    return values;
  }

  // Colours would hide the very thing to be judged, so the rest is dimmed instead.
  function overlay(map, image) {
    const scale = SIDE / Math.max(image.naturalWidth, image.naturalHeight);
    const [width, height] = [image.naturalWidth, image.naturalHeight].map((side) => Math.ceil(side * scale));
    const values = smooth(map, width, height);
    const pixels = new ImageData(width, height);
    const outside = (at) => values[at] < OUTLINED;
    values.forEach((value, at) => {
      const x = at % width;
      const edge = !outside(at) && (outside(at - 3 * width) || outside(at + 3 * width) || (x > 2 && outside(at - 3)) || (x < width - 3 && outside(at + 3)));
      pixels.data.set(edge ? [255, 200, 0, 255] : [10, 15, 45, 150 * Math.max(0, 1 - value / OUTLINED)], 4 * at);
    });
    const canvas = element("canvas", { class: "heat", width, height, "aria-hidden": "true" });
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    return canvas;
  }

  function draw(map, example) {
    if (!map.pieces.length) return example.addEventListener("load", () => example.after(overlay(map, example)), { once: true });
    example.replaceChildren(...map.pieces.map((piece, at) => {
      const level = map.levels[at];
      return level < 0.15 ? piece : element("mark", { class: level < OUTLINED ? "heat" : "heat peak", style: `--level:${level}` }, piece);
    }));
  }

  function show(within) {
    for (const list of within.querySelectorAll(".examples[data-heat]")) {
      const buttons = [...list.querySelectorAll("button")];
      const mapped = buttons.filter(mapOf);
      for (const button of mapped) draw(mapOf(button), button.firstChild);
      const more = mapped.length < buttons.length ? ` Only ${mapped.length} of these ${buttons.length} got a map.` : "";
      if (mapped.length) list.after(note(mapOf(mapped[0]), more));
    }
  }

  // Draws a button's map on the copy of its example, and gives the note to go with it.
  function enlarged(button, copy) {
    const map = mapOf(button);
    if (map) draw(map, copy.firstChild);
    return map ? [note(map)] : [];
  }

  return { show, enlarged };
})();
