// What the server sends (edge/viewer/routes.py), and the shapes that the page's modules share.

/** The raw picture and then the denoised one, as grey bytes. */
interface Pair {
  shape: [rows: number, columns: number];
  pixels: Uint8Array;
}

interface Frame extends Pair {
  subject: string;
  site: string;
  pixel_um: [depth: number, aline: number] | null;
  simulated: boolean;
  replayed: boolean;
  model_id: string;
  grain: number | null;
  compound: number;
  sequence: string;
  position: number;
  sweep: number;
  time_ms: number;
  acquisition?: string;
  // A frame from the disk has none of the following.
  scene?: string;
  serial?: number;
  exam?: string | null;
  kind?: string;
  age_s?: number;
  outside?: Record<string, string>;
}

/** Its rows cover `span` positions from `low`, and are drawn in a box that has `room` for more. */
interface EnFace extends Pair {
  low: number;
  span: number;
  room: number;
  indices: number[];
  sweep: number;
  scene: string | null;
}

interface Recorder {
  state: "starting" | "recording" | "stopped" | "interrupted" | "failed" | "stalled" | "dead";
  exam: { id: string; subject: string; site: string } | null;
  running: boolean;
  interruption: "" | "restart" | "sender";
  acquisitions: Record<string, string>;
  earlier: string[];
  frames: number;
  missing: number;
  minutes_left: number | null;
  error: string;
  folder: string;
  sealed: boolean;
}

interface Stream {
  fps: number;
  dropped: number;
  p50_ms: number | null;
  p99_ms: number | null;
  refusal?: string;
  second_sender?: boolean;
  dropping?: boolean;
}

interface News {
  run: string;
  exam: string;
  server: { model_id: string; engine: string; signal_range: object; advice: string };
  hangs: boolean;
  pause_ms: number;
  waited_s: number | null;
  lost_clip?: string;
  stream?: Stream;
  recorder?: Recorder | null;
  frame?: Frame;
}

interface Clip {
  name: string;
  index: number;
  count: number;
  first: number;
  fps: number;
}

/** An acquisition on the disk. One that cannot be read has only its number and the error. */
interface Entry {
  number: string;
  error?: string;
  subject: string;
  site: string;
  frames: number;
  time_ms: number;
  seconds: number;
  bytes: number;
}

type Point = { x: number; y: number };
type Box = Point & { w: number; h: number };
/** Its ends are in a frame's own pixels. */
type Caliper = [Point, Point];
type Words = { text: string; colour?: string; bold?: boolean };
type Pen = CanvasRenderingContext2D;

/** What is shown in place of the live picture. */
interface Held {
  kind: "frozen" | "review";
  frame: Frame;
  wasStale: boolean;
  /** Null until the server has answered, and once it has lost the frames. */
  clip: Clip | null;
  index: number;
  wanted: number;
  calipers: Map<string, Caliper[]>;
}

interface Status {
  name: "waiting" | "live" | "delayed" | "stale" | "frozen" | "review";
  label: string;
}

/** A B-frame's place: all of `picture` at this zoom, of which `seen` lies in the `window`. */
interface Pane {
  window: Box;
  picture: Box;
  seen: Box;
}

interface Layout {
  panes: Pane[];
  enFace: Box | null;
}
