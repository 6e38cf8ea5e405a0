// The WebXR client: starts a session, streams its depth, and draws the answers.

import { byId } from "../common/dom.js";
import { context } from "../common/gl.js";
import { signIn } from "../common/server.js";
import { Dots } from "./dots.js";
import { showAnswer, showStatus } from "./hud.js";
import { Sensor } from "./sensor.js";
import { Stream } from "./stream.js";

// Reading back a texture stalls the GPU, and a headset would offer 90 frames a second.
const FRAME_GAP_MS = 60;
const NO_DEPTH_MS = 2000;

const showProblem = ({ message }) => (byId("problem").textContent = message);

async function prepare() {
  if (!isSecureContext) {
    throw new Error("WebXR needs HTTPS. Open the link that roomsense serve --lan prints.");
  }
  if (!(await navigator.xr?.isSessionSupported("immersive-ar"))) {
    throw new Error("This browser has no WebXR AR. Use Chrome on Android, or a headset's browser.");
  }
  await signIn();
  byId("start").disabled = false;
}

async function requestSession() {
  try {
    return await navigator.xr.requestSession("immersive-ar", {
      requiredFeatures: ["depth-sensing"],
      optionalFeatures: ["dom-overlay", ...(byId("color").checked ? ["camera-access"] : [])],
      depthSensing: {
        usagePreference: ["cpu-optimized", "gpu-optimized"],
        dataFormatPreference: ["luminance-alpha", "float32", "unsigned-short"],
      },
      domOverlay: { root: byId("hud") },
    });
  } catch (cause) {
    const reason = "AR with depth did not start: the device has none, or permission was refused.";
    throw new Error(`${reason} The browser says: ${cause.message}`, { cause });
  }
}

/** Resolves when the session has ended, and rejects with what ended it, if not the user. */
async function streamFrom(session) {
  const gl = context(document.createElement("canvas"), { xrCompatible: true });
  session.updateRenderState({ baseLayer: new XRWebGLLayer(session, gl) });
  const space = await session.requestReferenceSpace("local");
  const [sensor, dots] = [new Sensor(session, gl), new Dots(gl)];
  const { promise: ended, resolve, reject } = Promise.withResolvers();
  const stream = new Stream({
    labelled(frame, answer, roundTripMs) {
      dots.show(frame, answer.labels, stream.ready.classes);
      showAnswer(frame.camera, answer, roundTripMs, stream.ready);
    },
    trouble: ({ message, final }) => (final ? reject(new Error(message)) : showStatus(message)),
  }, { confidence: false });
  let [lastRead, lastSent] = [-Infinity, performance.now()];

  function step(now, xrFrame) {
    const pose = xrFrame.getViewerPose(space);
    if (!pose || pose.emulatedPosition) {
      showStatus("Tracking is lost: look at something with detail, in good light");
      return;
    }
    if (now - lastRead >= FRAME_GAP_MS && stream.hasRoom()) {
      const frame = sensor.read(xrFrame, pose.views[0], stream.wantsImage);
      lastRead = now;
      if (frame) {
        stream.send({ ...frame, time: now / 1000 });
        lastSent = now;
      } else if (now - lastSent > NO_DEPTH_MS) {
        showStatus("No new depth: move slowly from side to side");
      }
    }
    dots.draw(session.renderState.baseLayer, pose.views);
  }

  session.requestAnimationFrame(function onFrame(now, xrFrame) {
    try {
      step(now, xrFrame);
      session.requestAnimationFrame(onFrame);
    } catch (error) {
      reject(error);
    }
  });
  space.addEventListener("reset", () => {
    stream.reset();
    dots.clear();
  });
  session.addEventListener("end", resolve);
  await ended.finally(() => stream.close());
}

function showSession(isRunning) {
  byId("hud").hidden = !isRunning;
  byId("door").hidden = isRunning;
}

byId("start").onclick = async () => {
  let session;
  byId("start").disabled = true;
  showProblem({ message: "" });
  showStatus("Starting", false);
  try {
    session = await requestSession();
    showSession(true);
    byId("stop").onclick = () => session.end();
    await streamFrom(session);
  } catch (error) {
    showProblem(error);
    await session?.end();
  } finally {
    showSession(false);
    prepare().catch(showProblem);
  }
};

prepare().catch(showProblem);
