// Lossless compression of a frame's arrays and of its answer's. docs/protocol.md has the format.

/** The frame as it is sent. */
export async function compressed(frame) {
  const fields = { ...frame, compression: "deflate" };
  if (frame.depth) fields.depth = await deflate(depthResiduals(frame.depth, frame.camera.width));
  for (const name of ["confidence", "colors"]) {
    if (frame[name]) fields[name] = await deflate(frame[name]);
  }
  return fields;
}

/** The answer as it would be without compression, for a frame of this many readings. */
export async function decompressed({ compression, ...answer }, readings) {
  if (!compression) return answer;
  answer.labels = await inflate(answer.labels, readings);
  if (answer.confidence) {
    const values = (answer.confidence = await inflate(answer.confidence, readings));
    for (let index = 1; index < readings; index++) values[index] += values[index - 1];
  }
  return answer;
}

/** What each reading's neighbours do not predict: the low bytes, and then the high ones. */
export function depthResiduals({ buffer, byteOffset, byteLength }, width) {
  const depth = new Uint16Array(buffer, byteOffset, byteLength / 2);
  const planes = new Uint8Array(byteLength);
  let lastStep = 0;
  for (let index = 0; index < depth.length; index++) {
    const step = depth[index] - (index < width ? 0 : depth[index - width]);
    const residual = ((step - (index % width ? lastStep : 0)) << 16) >> 16;
    const folded = (residual << 1) ^ (residual >> 15);
    planes[index] = folded;
    planes[depth.length + index] = folded >> 8;
    lastStep = step;
  }
  return planes;
}

async function deflate(bytes) {
  const stream = new Response(bytes).body.pipeThrough(new CompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** More than `length` bytes are never held, since `set` throws. */
async function inflate(bytes, length) {
  const unpacked = new Uint8Array(length);
  let filled = 0;
  const write = (piece) => {
    unpacked.set(piece, filled);
    filled += piece.length;
  };
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  await stream.pipeTo(new WritableStream({ write }));
  if (filled !== length) throw new RangeError("an answer is shorter than its frame");
  return unpacked;
}
