// Magnifying and moving the B-frame. Both panes move as one.

import { clamp } from "./format.js";
import { layout } from "./screen.js";
import { changed, state } from "./state.js";

const MOST_ZOOM = 32;

/** @param {Box} box */
const centreOf = ({ x, y, w, h }) => ({ x: x + w / 2, y: y + h / 2 });

/**
 * Magnifies, and brings the tissue that was at one place on the screen to another.
 * @param {number} factor @param {Pane} [pane] @param {Point} [from] @param {Point} [to]
 */
export function zoomBy(factor, pane = layout.panes[0], from = pane && centreOf(pane.window), to = from) {
  if (!pane) return;
  const { picture } = pane;
  const by = clamp(state.zoom.by * factor, 1, MOST_ZOOM);
  const growth = by / state.zoom.by;
  const centre = centreOf(pane.window);
  const x = (from.x - picture.x) / picture.w + (centre.x - to.x) / (picture.w * growth);
  const y = (from.y - picture.y) / picture.h + (centre.y - to.y) / (picture.h * growth);
  state.zoom = { by, x: clamp(x, 0, 1), y: clamp(y, 0, 1) };
  changed();
}
