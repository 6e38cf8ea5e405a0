// The stream of frames: flow control, resuming and resetting. docs/protocol.md is its reference.

import { Link } from "../common/link.js";
import { compressed, decompressed } from "./compression.js";

const PATIENCE_MS = 10_000;

/**
 * `listener` has `labelled(frame, answer, roundTripMs)` and `trouble({ code, message, final })`.
 * `options` are the fields of `hello`.
 */
export class Stream {
  /** The server's latest `ready`. */
  ready;
  /** Whether the next frame should have an image. The server has no use for others. */
  wantsImage = true;
  #link;
  #listener;
  #options;
  #unanswered = new Map();
  #nextId = 0;
  #world = 0;
  #resetsUnanswered = 0;
  #resume;
  #window = 0;
  #lastAnswer;
  // Compression is asynchronous, and these keep each direction in order.
  #sending = Promise.resolve();
  #receiving = Promise.resolve();

  constructor(listener, options = {}) {
    [this.#listener, this.#options] = [listener, { compression: ["deflate"], ...options }];
    this.#link = new Link("v1/stream", this);
  }

  /** Whether a frame may be sent now. Ask only when there is one, and skip it if not. */
  hasRoom() {
    this.#link.wake();
    const [oldest] = this.#unanswered.values();
    if (performance.now() - oldest?.sent > PATIENCE_MS) {
      this.#link.abandon("the server stopped answering");
    }
    return this.#link.ready && this.#unanswered.size < this.#window;
  }

  /** `frame` has the protocol's fields, except `type` and `id`. */
  send(frame) {
    const id = this.#nextId++;
    this.#unanswered.set(id, { frame, world: this.#world, sent: performance.now() });
    if (frame.image && this.ready.asks_for_images) this.wantsImage = false;
    const last_answer = this.#lastAnswer;
    const fields = this.ready.compression ? compressed(frame) : frame;
    this.#sendInTurn({ type: "frame", id, last_answer }, fields);
  }

  /** The world's coordinates have changed, so the room's memory must start afresh. */
  reset() {
    this.#world++;
    this.#resetsUnanswered++;
    if (this.#link.ready) this.#sendInTurn({ type: "reset" });
  }

  close() {
    this.#link.close();
  }

  greeting() {
    // A reset that may not have arrived leaves the old session in the old coordinates.
    if (this.#resetsUnanswered) [this.#resume, this.#resetsUnanswered] = [undefined, 0];
    return { ...this.#options, resume: this.#resume };
  }

  receive(message) {
    const asked = this.#unanswered.get(message.id);
    this.#unanswered.delete(message.id);
    if (message.type === "ready") {
      [this.ready, this.#resume] = [message, message.session];
      [this.#window, this.#lastAnswer, this.wantsImage] = [message.window, undefined, true];
      if (this.#resetsUnanswered) {
        this.#resetsUnanswered = 0;
        this.reset();
      }
    } else if (message.type === "reset") {
      this.#resetsUnanswered--;
    } else if (message.type === "error") {
      this.#listener.trouble(message);
    } else if (message.type === "labels") {
      this.#takeLabels(asked, message);
    }
  }

  lost(loss) {
    this.#unanswered.clear();
    this.#listener.trouble(loss);
  }

  /** A message is meant for the present connection, so it is not sent on a later one. */
  #sendInTurn(message, fields) {
    const connection = this.ready;
    this.#sending = this.#sending.then(async () => {
      const whole = { ...message, ...(await fields) };
      if (this.#link.ready && this.ready === connection) this.#link.send(whole);
    }).catch(({ message }) => this.#listener.trouble({ code: "bad_frame", message, final: true }));
  }

  #takeLabels({ frame, world, sent }, message) {
    const roundTripMs = performance.now() - sent;
    this.#lastAnswer = { id: message.id, round_trip_ms: roundTripMs };
    this.#window = message.window ?? this.#window;
    if (message.wants_image) this.wantsImage = true;
    const readings = frame.depth ? frame.depth.byteLength / 2 : frame.points.byteLength / 12;
    this.#receiving = this.#receiving.then(async () => {
      const answer = await decompressed(message, readings);
      if (world === this.#world) this.#listener.labelled(frame, answer, roundTripMs);
    }).catch(({ message }) => this.#listener.trouble({ code: "bad_answer", message }));
  }
}
