// Marks and words on a canvas, in the style sheet's colours.

export const LINE = 19;
const GAP = 14;
const style = getComputedStyle(document.documentElement);
/** @type {Record<string, string>} */
const colours = {};

/** @param {string} name */
export function colourOf(name) {
  colours[name] ??= style.getPropertyValue(`--${name}`);
  return colours[name];
}

/** @param {Pen} pen @param {string} colour @param {Box} box */
export function fill(pen, colour, { x, y, w, h }) {
  pen.fillStyle = colourOf(colour);
  pen.fillRect(x, y, w, h);
}

/** @param {Pen} pen @param {Words} words */
function useFont(pen, { bold }) {
  pen.font = bold ? "700 13px system-ui, sans-serif" : "12px system-ui, sans-serif";
}

/** @param {Pen} pen @param {Words} words */
export function widthOf(pen, words) {
  useFont(pen, words);
  return pen.measureText(words.text).width;
}

/** @param {Pen} pen @param {Words} words @param {number} x @param {number} y @param {CanvasTextAlign} [textAlign] */
export function write(pen, words, x, y, textAlign = "left") {
  useFont(pen, words);
  Object.assign(pen, { textAlign, textBaseline: "middle", fillStyle: colourOf(words.colour ?? "text") });
  pen.fillText(words.text, x, y);
}

/** Phrases in lines of this width. @param {Pen} pen @param {Words[]} phrases @param {number} width */
export function wrap(pen, phrases, width) {
  /** @type {(Words & Point)[]} */
  const placed = [];
  let x = 0;
  let y = 0;
  for (const piece of phrases.flatMap((words) => cut(pen, words, width))) {
    const w = widthOf(pen, piece);
    if (x && x + w > width) {
      x = 0;
      y += LINE;
    }
    placed.push({ ...piece, x, y });
    x += w + GAP;
  }
  return { placed, height: y + LINE };
}

/** @param {Pen} pen @param {Words} words @param {number} width @returns {Words[]} */
function cut(pen, words, width) {
  const letters = [...words.text];
  if (letters.length < 2 || widthOf(pen, words) <= width) return [words];
  let end = letters.length - 1;
  while (end > 1 && widthOf(pen, { ...words, text: letters.slice(0, end).join("") }) > width) end--;
  const space = letters.lastIndexOf(" ", end - 1);
  if (space > 0) end = space + 1;
  const rest = cut(pen, { ...words, text: letters.slice(end).join("") }, width);
  return [{ ...words, text: letters.slice(0, end).join("") }, ...rest];
}

/** @param {Pen} pen @param {ReturnType<typeof wrap>} block @param {number} left @param {number} top */
export function writeBlock(pen, { placed }, left, top) {
  for (const words of placed) write(pen, words, left + words.x, top + words.y + LINE / 2);
}

/** Draws within a box only. @param {Pen} pen @param {Box} box @param {() => void} draw */
export function within(pen, { x, y, w, h }, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(x, y, w, h);
  pen.clip();
  draw();
  pen.restore();
}
