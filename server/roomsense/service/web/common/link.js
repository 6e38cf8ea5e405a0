// A WebSocket that greets the server, carries msgpack maps, and comes back after a loss.

import { pack, unpack } from "./msgpack.js";
import { address, token } from "./server.js";

const GOING_AWAY = 1001;
const REFUSED = 1008;
const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 5000;

/**
 * `owner` has `greeting()`, the fields of `hello`; `receive(message)`; and `lost({ code, message,
 * final })`. After a final loss the link stays closed.
 */
export class Link {
  ready = false;
  #url;
  #owner;
  #socket;
  #timer;
  #wait = FIRST_WAIT_MS;
  #resting = false;

  constructor(path, owner) {
    this.#url = address(path).href.replace(/^http/, "ws");
    this.#owner = owner;
    this.#open();
  }

  send(message) {
    this.#socket.send(pack(message));
  }

  /** The server closes an idle link. It opens again only once there is something to send. */
  wake() {
    if (this.#resting) this.#open();
  }

  close() {
    clearTimeout(this.#timer);
    this.ready = this.#resting = false;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  /** A browser takes minutes to notice a dead network, and a page cannot send pings. */
  abandon(message) {
    this.#lose(null, { message });
  }

  #open() {
    let error;
    this.#resting = false;
    this.#socket = Object.assign(new WebSocket(this.#url), {
      binaryType: "arraybuffer",
      onopen: () => this.send({ type: "hello", token: token(), ...this.#owner.greeting() }),
      onmessage: ({ data }) => {
        const message = unpack(data);
        error = message.type === "error" ? message : undefined;
        if (message.type === "ready") [this.ready, this.#wait] = [true, FIRST_WAIT_MS];
        if (this.ready) this.#owner.receive(message);
      },
      onclose: ({ code }) => this.#lose(code, error ?? { message: "no connection to the server" }),
    });
  }

  #lose(closeCode, { code, message }) {
    this.close();
    const final = closeCode === REFUSED;
    this.#resting = closeCode === GOING_AWAY && code === "idle";
    if (!final && !this.#resting) {
      this.#timer = setTimeout(() => this.#open(), this.#wait * (0.5 + Math.random()));
      this.#wait = Math.min(2 * this.#wait, LONGEST_WAIT_MS);
    }
    this.#owner.lost({ code, message, final });
  }
}
