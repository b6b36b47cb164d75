// Draws the scene. Every label is part of the canvas, so no saved or copied picture lacks them.

import { footing, heading, measurements } from "./captions.js";
import { Layer } from "./develop.js";
import { arrange, arrangeInFull, fullSize, GRIP, RULER } from "./layout.js";
import { DENOISED, dividerAt, drawBand, drawCalipers, drawRulers, drawWipe, RAW } from "./marks.js";
import { fill, LINE, widthOf, within, wrap, write, writeBlock } from "./pen.js";
import { shownEnFace, state, status } from "./state.js";

const MARGIN = 8;
const NARROWEST_SNAPSHOT = 720;
const layers = { raw: new Layer(), denoised: new Layer(), enFace: new Layer() };

/** @param {Pen} pen @param {Frame | null} frame @param {number} w @param {number} h @returns {Layout} */
export function paintScreen(pen, frame, w, h) {
  fill(pen, "ground", { x: 0, y: 0, w, h });
  if (!frame) {
    write(pen, { text: status().label, colour: "quiet", bold: true }, w / 2, h / 2, "center");
    return { panes: [], enFace: null };
  }
  const words = wordsFor(pen, frame, w);
  const layout = arrange(frame, { x: 0, y: words.above, w: w - MARGIN, h: h - words.above - words.below });
  paint(pen, frame, layout);
  words.write(h);
  return layout;
}

/** The whole frame with none of its pixels lost, whatever the screen and the zoom. @param {Frame} frame */
export function paintInFull(frame) {
  const sheet = document.createElement("canvas");
  const pen = /** @type {Pen} */ (sheet.getContext("2d", { alpha: false }));
  sheet.width = Math.max(fullSize(frame).w + RULER + GRIP, NARROWEST_SNAPSHOT);
  const words = wordsFor(pen, frame, sheet.width);
  const layout = arrangeInFull(frame, { x: 0, y: words.above });
  sheet.height = words.above + layout.height + words.below;
  pen.imageSmoothingEnabled = false;
  fill(pen, "ground", { x: 0, y: 0, w: sheet.width, h: sheet.height });
  paint(pen, frame, layout);
  words.write(sheet.height);
  return sheet;
}

/** @param {Pen} pen @param {Frame} frame @param {number} width */
function wordsFor(pen, frame, width) {
  const [head, lengths, foot] = [heading, measurements, footing].map((of) =>
    wrap(pen, of(frame), width - 2 * MARGIN),
  );
  // A held picture has a line for its lengths from the start, or it would move under the first caliper.
  const below = foot.height + (state.held ? lengths.height : 0) + 2;
  return {
    above: head.height + 4,
    below,
    write(/** @type {number} */ height) {
      writeBlock(pen, head, MARGIN, 3);
      writeBlock(pen, lengths, MARGIN, height - below);
      writeBlock(pen, foot, MARGIN, height - foot.height - 2);
    },
  };
}

/** @param {Pen} pen @param {Frame} frame @param {Layout} layout */
function paint(pen, frame, { panes, enFace }) {
  const stale = status().name === "stale";
  const wipe = state.comparison === "wipe";
  for (const [index, pane] of panes.entries()) {
    const { picture, seen } = pane;
    const isRaw = index < panes.length - 1;
    const split = wipe ? dividerAt(pane) - seen.x : isRaw ? seen.w : 0;
    const sides = { raw: { ...seen, w: split }, denoised: { ...seen, x: seen.x + split, w: seen.w - split } };
    for (const name of /** @type {const} */ (["raw", "denoised"])) {
      if (!sides[name].w) continue;
      const image = layers[name].develop(frame, frame, name === "denoised");
      within(pen, sides[name], () => pen.drawImage(image, picture.x, picture.y, picture.w, picture.h));
    }
    if (stale) fill(pen, "veil", seen);
    if (wipe) drawWipe(pen, pane);
    else write(pen, isRaw ? RAW : DENOISED, seen.x, seen.y - LINE / 2);
    drawRulers(pen, frame, pane);
    if (enFace && !isRaw) drawBand(pen, pane);
    drawCalipers(pen, frame, pane);
  }
  if (enFace) paintEnFace(pen, frame, enFace, stale);
}

/** @param {Pen} pen @param {Frame} frame @param {Box} box @param {boolean} stale */
function paintEnFace(pen, frame, box, stale) {
  const swept = /** @type {EnFace} */ (shownEnFace());
  fill(pen, "panel", box);
  pen.drawImage(
    layers.enFace.develop(swept, frame, true),
    box.x,
    box.y,
    box.w,
    (box.h * swept.span) / swept.room,
  );
  if (stale) fill(pen, "veil", box);
  const share = (frame.position - swept.low + 0.5) / swept.room;
  const y = Math.round(box.y + box.h * share);
  if (share > 0 && share < 1) {
    fill(pen, "band-line", { ...box, y, h: 1 });
    fill(pen, "band", { x: box.x - 7, y: y - 2, w: 6, h: 5 });
  }
  const title = { text: "EN FACE", colour: "band", bold: true };
  const note = { text: "denoised, not to scale", colour: "quiet" };
  write(pen, title, box.x, box.y - LINE / 2);
  if (widthOf(pen, title) + widthOf(pen, note) + 8 < box.w)
    write(pen, note, box.x + box.w, box.y - LINE / 2, "right");
}
