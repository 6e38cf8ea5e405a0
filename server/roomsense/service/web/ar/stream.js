// The stream of frames: flow control, resuming and resetting. docs/protocol.md is its reference.

import { Link } from "../common/link.js";

const PATIENCE_MS = 10_000;

/**
 * `listener` has `labelled(frame, answer, roundTripMs)` and `trouble({ code, message, final })`.
 * `options` are the fields of `hello`.
 */
export class Stream {
  /** The server's latest `ready`. */
  ready;
  #link;
  #listener;
  #options;
  #unanswered = new Map();
  #nextId = 0;
  #world = 0;
  #resetsUnanswered = 0;
  #resume;

  constructor(listener, options = {}) {
    [this.#listener, this.#options] = [listener, options];
    this.#link = new Link("v1/stream", this);
  }

  /** Whether a frame may be sent now. Ask only when there is one, and skip it if not. */
  hasRoom() {
    this.#link.wake();
    const [oldest] = this.#unanswered.values();
    if (performance.now() - oldest?.sent > PATIENCE_MS) {
      this.#link.abandon("the server stopped answering");
    }
    return this.#link.ready && this.#unanswered.size < this.ready.window;
  }

  /** `frame` has the protocol's fields, except `type` and `id`. */
  send(frame) {
    const id = this.#nextId++;
    this.#unanswered.set(id, { frame, world: this.#world, sent: performance.now() });
    this.#link.send({ type: "frame", id, ...frame });
  }

  /** The world's coordinates have changed, so the room's memory must start afresh. */
  reset() {
    this.#world++;
    this.#resetsUnanswered++;
    if (this.#link.ready) this.#link.send({ type: "reset" });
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
      if (this.#resetsUnanswered) {
        this.#resetsUnanswered = 0;
        this.reset();
      }
    } else if (message.type === "reset") {
      this.#resetsUnanswered--;
    } else if (message.type === "error") {
      this.#listener.trouble(message);
    } else if (message.type === "labels" && asked.world === this.#world) {
      this.#listener.labelled(asked.frame, message, performance.now() - asked.sent);
    }
  }

  lost(loss) {
    this.#unanswered.clear();
    this.#listener.trouble(loss);
  }
}
