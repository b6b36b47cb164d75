// What one finger does, by where it lands: each gives the function that follows it from there.

import { showRow } from "./en-face.js";
import { clamp } from "./format.js";
import { bandAt, dividerAt, onScreen } from "./marks.js";
import { LINE } from "./pen.js";
import { layout } from "./screen.js";
import { shownCalipers, shownFrame, state } from "./state.js";
import { zoomBy } from "./zoom.js";

const REACH = 22; // half a fingertip
const THINNEST_BAND = 0.005;
const MOST_CALIPERS = 4;

/** @typedef {(point: Point) => void} Drag */

/** @param {Point} point @param {Box} box @param {number} [margin] */
const isIn = ({ x, y }, box, margin = 0) =>
  x >= box.x - margin && x <= box.x + box.w + margin && y >= box.y - margin && y <= box.y + box.h + margin;

/** @param {Point} point */
export const paneAt = (point) =>
  layout.panes.find(({ window }) => isIn(point, window)) ??
  layout.panes.find(({ window }) => isIn(point, window, LINE));

/** @param {Point} start @returns {Drag | null} */
export function dragFrom(start) {
  const { enFace, panes } = layout;
  if (enFace && isIn(start, enFace)) return ({ y }) => showRow((y - enFace.y) / enFace.h);
  const last = panes.at(-1);
  if (enFace && last && isIn(start, { ...last.seen, x: last.seen.x + last.seen.w + REACH, w: 0 }, REACH)) {
    const onWipe = state.comparison === "wipe" && start.y < last.seen.y && start.x < dividerAt(last) + REACH;
    if (!onWipe) return dragBand(start, last);
  }
  const pane = paneAt(start);
  if (!pane) return null;
  if (state.measuring && isIn(start, pane.seen)) return dragCaliper(start, pane);
  const onDivider = state.zoom.by === 1 || Math.abs(start.x - dividerAt(pane)) < REACH;
  return state.comparison === "wipe" && onDivider ? dragWipe(pane) : dragPicture(start, panes.indexOf(pane));
}

/** @param {Pane} pane @returns {Drag} */
function dragWipe({ seen }) {
  return ({ x }) => {
    const left = x - seen.x;
    state.divider = left < REACH / 2 ? 0 : seen.w - left < REACH / 2 ? 1 : left / seen.w;
  };
}

/** @param {Point} start @param {number} index @returns {Drag} */
function dragPicture(start, index) {
  let last = start;
  return (point) => {
    zoomBy(1, layout.panes[index], last, point);
    last = point;
  };
}

/** Its middle moves it. From above or below that, the nearer edge follows. @param {Point} start @param {Pane} pane @returns {Drag} */
function dragBand(start, pane) {
  const edges = bandAt(pane);
  const away = start.y - (edges.top + edges.bottom) / 2;
  const onMiddle = Math.abs(away) <= Math.max(REACH, (edges.bottom - edges.top) / 2 - REACH / 2);
  const { top, bottom } = state.band;
  return ({ y }) => {
    const moved = (y - start.y) / pane.picture.h;
    const both = clamp(moved, -top, 1 - bottom);
    if (onMiddle) state.band = { top: top + both, bottom: Math.min(bottom + both, 1) };
    else if (away < 0) state.band = { top: clamp(top + moved, 0, bottom - THINNEST_BAND), bottom };
    else state.band = { top, bottom: clamp(bottom + moved, top + THINNEST_BAND, 1) };
  };
}

/** Moves an end that is in reach, finishes a caliper that one tap began, or begins one. @param {Point} start @param {Pane} pane @returns {Drag | null} */
function dragCaliper(start, pane) {
  const frame = shownFrame();
  if (!frame || !state.held) return null;
  const [depth, alines] = frame.shape;
  const { picture } = pane;
  const inFrame = (/** @type {Point} */ { x, y }) => ({
    x: clamp((x - picture.x) / picture.w, 0, 1) * alines,
    y: clamp((y - picture.y) / picture.h, 0, 1) * depth,
  });
  const distance = (/** @type {Point} */ end) => {
    const { x, y } = onScreen(frame, pane, end);
    return Math.hypot(x - start.x, y - start.y);
  };
  const calipers = shownCalipers();
  const begun = calipers.find(([from, to]) => from.x === to.x && from.y === to.y);
  const [nearest] = calipers.flat().sort((one, other) => distance(one) - distance(other));
  if (!begun && nearest && distance(nearest) < REACH) {
    const was = onScreen(frame, pane, nearest); // it keeps its place beside the finger, where it can be seen
    return ({ x, y }) => Object.assign(nearest, inFrame({ x: was.x + x - start.x, y: was.y + y - start.y }));
  }
  /** @type {Caliper} */
  const caliper = begun ?? [inFrame(start), inFrame(start)];
  if (!begun) state.held.calipers.set(frame.sequence, [...calipers, caliper].slice(-MOST_CALIPERS));
  return (point) => Object.assign(caliper[1], inFrame(point));
}
