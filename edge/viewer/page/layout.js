// Where the pictures go. Each has margins of its own for its labels, so that none covers tissue.

import { clamp } from "./format.js";
import { frameSize, pixelSize } from "./measure.js";
import { LINE } from "./pen.js";
import { shownEnFace, state } from "./state.js";

export const RULER = 40;
export const GRIP = 30; // the band's, right of the B-frame
const EN_FACE_WIDTH = 0.27;
const EN_FACE_HEIGHT = 0.3;
const LARGEST_SIDE = 12_000; // two panes of it fit in a browser's largest canvas

const paneCount = () => (state.comparison === "both" ? 2 : 1);
const rightMargin = () => (shownEnFace() ? GRIP : 0);

/** The arrangement in which the B-frame is largest. @param {Frame} frame @param {Box} area @returns {Layout} */
export function arrange(frame, area) {
  const size = frameSize(frame);
  const upright = area.h > area.w; // as a phone is, where all is stacked
  const options = [];
  for (const beside of shownEnFace() && !upright ? [false, true] : [false]) {
    for (const columns of upright ? [1] : [1, paneCount()]) {
      const rows = paneCount() / columns;
      const w = beside ? area.w * (1 - EN_FACE_WIDTH) : area.w;
      const h = shownEnFace() && !beside ? area.h * (1 - EN_FACE_HEIGHT) : area.h;
      const scale = Math.min((w / columns - RULER - rightMargin()) / size.w, (h / rows - 2 * LINE) / size.h);
      options.push({ beside, columns, rows, w, h, scale: Math.max(scale, 1e-9) });
    }
  }
  const { beside, columns, rows, w, h, scale } = options.reduce((best, one) =>
    one.scale > best.scale ? one : best,
  );
  const fitted = { w: size.w * scale, h: size.h * scale };
  const cell = { w: w / columns, h: Math.min(h / rows, fitted.h * state.zoom.by + 2 * LINE) };
  const used = cell.h * rows;
  const below = shownEnFace() && !beside ? Math.min(area.h - used, fitted.w + LINE) : 0;
  const top = area.y + (area.h - used - below) / 2;
  const panes = Array.from({ length: paneCount() }, (_, index) => {
    const x = area.x + (index % columns) * cell.w + RULER;
    const y = top + Math.floor(index / columns) * cell.h + LINE;
    return zoomed(whole({ x, y, w: cell.w - RULER - rightMargin(), h: cell.h - 2 * LINE }), fitted);
  });
  if (!shownEnFace()) return { panes, enFace: null };
  const side = { w: area.w - w - 8, h: Math.min(area.h - 2 * LINE, Math.max(area.w - w, used - 2 * LINE)) };
  const underWidth = columns === 1 ? fitted.w : 2 * fitted.w;
  const underLeft = area.x + RULER + (area.w - RULER - GRIP - underWidth) / 2;
  const enFace = beside
    ? { ...side, x: area.x + w + 8, y: area.y + (area.h - side.h) / 2 }
    : { x: underLeft, y: top + used + LINE, w: underWidth, h: below - LINE - 4 };
  return { panes, enFace: whole(enFace) };
}

/** The size at which no pixel of the frame is lost, in true proportions. @param {Frame} frame */
export function fullSize(frame) {
  const pixel = pixelSize(frame);
  const size = frameSize(frame);
  const finest = Math.min(pixel.w, pixel.h);
  const side = (/** @type {number} */ length) => Math.min(Math.round(length / finest), LARGEST_SIDE);
  return { w: side(size.w), h: side(size.h) };
}

/** All of it at full size, stacked from this corner. @param {Frame} frame @param {Point} corner */
export function arrangeInFull(frame, corner) {
  const size = fullSize(frame);
  const x = corner.x + RULER;
  const panes = Array.from({ length: paneCount() }, (_, index) => {
    const box = { ...size, x, y: corner.y + LINE + index * (size.h + 2 * LINE) };
    return { window: box, picture: box, seen: box };
  });
  const used = panes.length * (size.h + 2 * LINE);
  const swept = shownEnFace();
  const rows = swept ? Math.round((swept.shape[0] * swept.room) / swept.span) : 0;
  const enFace = swept && { x, y: corner.y + used + LINE, w: size.w, h: rows * Math.ceil(256 / rows) };
  return { panes, enFace, height: used + (enFace ? enFace.h + LINE + 4 : 0) };
}

/** @param {Box} box */
function whole({ x, y, w, h }) {
  return { x: Math.round(x), y: Math.round(y), w: Math.max(1, Math.round(w)), h: Math.max(1, Math.round(h)) };
}

/** @param {Box} window @param {{w: number, h: number}} fitted @returns {Pane} */
function zoomed(window, fitted) {
  const w = fitted.w * state.zoom.by;
  const h = fitted.h * state.zoom.by;
  const x = window.x + offset(window.w, w, state.zoom.x);
  const picture = whole({ x, y: window.y + offset(window.h, h, state.zoom.y), w, h });
  const corner = { x: Math.max(picture.x, window.x), y: Math.max(picture.y, window.y) };
  return {
    window,
    picture,
    seen: { ...corner, w: Math.min(picture.w, window.w), h: Math.min(picture.h, window.h) },
  };
}

/** Centred if it fits, and else never leaving a gap. @param {number} room @param {number} size @param {number} share */
const offset = (room, size, share) =>
  size <= room ? (room - size) / 2 : clamp(room / 2 - share * size, room - size, 0);
