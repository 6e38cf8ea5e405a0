// The viewer: shows a session, a saved room or a scan, as the user chooses.

import { byId, element } from "../common/dom.js";
import { signIn } from "../common/server.js";
import { Feed } from "./feed.js";
import { Latency } from "./latency.js";
import { labelScan } from "./scan.js";
import { Stage } from "./stage.js";

let stage, feed, latency;
let sources = [];
/** One of `sources`, which stays on show after it has ended; or a scan, with `file` and `upload`. */
let chosen;

function showProblem(error) {
  Object.assign(byId("problem"), { hidden: !error, textContent: error?.message });
}

const titleOf = ({ room, session, file }) => file?.name ?? room ?? `Session ${session}`;
const isListed = (source) => sources.some(({ id }) => id === source?.id);

function listSources() {
  // A room with one session in it would show just what that session does.
  const sessionsIn = (room) => sources.filter((each) => each.session && each.room === room).length;
  const isDouble = ({ id, session, room }) => !session && id !== chosen?.id && sessionsIn(room) === 1;
  const rows = sources.filter((source) => !isDouble(source)).map((source) => {
    const isLive = Boolean(source.session);
    const detail = isLive ? `live · ${source.model}` : "room";
    const button = element(
      "button",
      { className: isLive ? "live" : "", ariaPressed: source.id === chosen?.id },
      element("b", {}, titleOf(source)),
      element("small", { className: "quiet" }, detail),
    );
    button.onclick = () => choose({ ...source, isAskedFor: true });
    return element("li", {}, button);
  });
  byId("sources").replaceChildren(...rows);
  const fate = !chosen?.id || isListed(chosen) ? "" : chosen.session ? " (ended)" : " (deleted)";
  byId("title").textContent = chosen ? titleOf(chosen) + fate : "";
}

function choose(source) {
  chosen?.upload?.abort();
  chosen = source;
  feed.watch(source.id ?? null);
  stage.clear();
  latency.clear();
  showProblem(null);
  byId("about").textContent = "";
  URL.revokeObjectURL(byId("download").href);
  byId("download").hidden = byId("welcome").hidden = true;
  listSources();
}

async function chooseScan(file) {
  if (!file) return;
  const upload = new AbortController();
  choose({ file, upload });
  byId("facts").textContent = "Labelling…";
  try {
    const options = { up: byId("up").value, unit: byId("unit").value };
    const showProgress = (done) => (byId("facts").textContent = `Labelling… ${Math.round(100 * done)}%`);
    const { voxels, ply, about } = await labelScan(file, options, upload.signal, showProgress);
    stage.show({ voxels });
    byId("about").textContent = `Read with ${about}`;
    Object.assign(byId("download"), { hidden: false, href: URL.createObjectURL(ply) });
  } catch (error) {
    if (upload.signal.aborted) return;
    byId("facts").textContent = "";
    showProblem(error);
  }
}

const listener = {
  connected: () => (byId("link").textContent = "Connected"),
  async lost({ code, message, final }) {
    const waiting = code === "server_full" ? "Too many viewers" : "Reconnecting";
    byId("link").textContent = final ? "Refused" : waiting;
    if (!final) return;
    if (code !== "bad_token") return showProblem({ message });
    await signIn().then(() => feed.connect(), showProblem);
  },
  listed(listed) {
    const newcomer = listed.findLast((source) => source.session && !isListed(source));
    sources = listed;
    // A new session takes the stage, but not from a live one or from what the user asked for.
    const isHeld = chosen?.file || (isListed(chosen) && (chosen.session || chosen.isAskedFor));
    const next = newcomer ?? (chosen ? undefined : sources[0]);
    if (next && !isHeld) choose(next);
    listSources();
  },
  started(model) {
    stage.show(model);
    latency.clear();
  },
  updated({ frames, problem }) {
    if (frames) latency.add(frames);
    if (problem) showProblem({ message: problem });
    stage.refresh();
    byId("facts").textContent ||= "The room's memory is empty";
  },
};

function takeScans() {
  const showDropping = (isOver) => document.body.classList.toggle("dropping", isOver);
  byId("file").onchange = ({ target }) => {
    chooseScan(target.files[0]);
    target.value = "";
  };
  byId("up").onchange = byId("unit").onchange = () => chooseScan(chosen?.file);
  document.ondragleave = () => showDropping(false);
  document.ondragover = (event) => {
    event.preventDefault();
    showDropping(true);
  };
  document.ondrop = (event) => {
    event.preventDefault();
    showDropping(false);
    chooseScan(event.dataTransfer.files[0]);
  };
}

try {
  [stage, latency] = [new Stage(), new Latency()];
  await signIn();
  feed = new Feed(listener);
  takeScans();
} catch (error) {
  showProblem(error);
}
