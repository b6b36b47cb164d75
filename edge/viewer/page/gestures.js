// Fingers, the mouse and its wheel on the picture.

import { dragFrom, paneAt } from "./drags.js";
import { layout, screen } from "./screen.js";
import { changed, state } from "./state.js";
import { zoomBy } from "./zoom.js";

const TREMOR = 4; // pixels that a tap may move
/** @type {Map<number, Point>} */
const fingers = new Map();
/** @type {import("./drags.js").Drag | null} */
let drag = null;
/** Where the finger landed, until it has moved on. @type {Point | null} */
let landed = null;
let undo = () => {};

/** @param {MouseEvent} event */
const pointOf = (event) => ({ x: event.offsetX, y: event.offsetY });

function pinch() {
  const [one, other] = fingers.values();
  const apart = Math.max(1, Math.hypot(one.x - other.x, one.y - other.y));
  return { x: (one.x + other.x) / 2, y: (one.y + other.y) / 2, apart };
}

/** @param {PointerEvent} event */
function down(event) {
  if (event.button) return;
  screen.setPointerCapture(event.pointerId);
  fingers.set(event.pointerId, pointOf(event));
  if (fingers.size === 1) {
    const { held, divider } = state;
    const calipers = structuredClone(held?.calipers);
    undo = () => {
      state.divider = divider;
      if (held && calipers) held.calipers = calipers;
    };
    landed = pointOf(event);
    drag = dragFrom(landed);
    drag?.(landed);
  } else if (drag) {
    undo(); // the first finger of a pinch meant nothing by itself
    drag = null;
  }
  changed();
}

/** @param {PointerEvent} event */
function move(event) {
  if (!fingers.has(event.pointerId)) return;
  const point = pointOf(event);
  const before = fingers.size === 2 && pinch();
  fingers.set(event.pointerId, point);
  if (before) {
    const now = pinch();
    zoomBy(now.apart / before.apart, paneAt(before) ?? layout.panes[0], before, now);
  } else if (!landed || Math.hypot(point.x - landed.x, point.y - landed.y) > TREMOR) {
    landed = null;
    drag?.(point);
    changed();
  }
}

/** @param {PointerEvent} event */
function up(event) {
  fingers.delete(event.pointerId);
  drag = null;
}

/** @param {WheelEvent} event */
function wheel(event) {
  event.preventDefault();
  const pane = paneAt(pointOf(event));
  if (pane) zoomBy(2 ** (-event.deltaY / 300), pane, pointOf(event));
}

export function followGestures() {
  Object.assign(screen, { onpointerdown: down, onpointermove: move, onpointerup: up, onpointercancel: up });
  screen.addEventListener("wheel", wheel, { passive: false });
}
