// Each voxel is a small tile that lies in its surface. A second pass shades creases and draws the
// ground. Depth is the distance along the view's axis, over `far`.

/** The palette's alpha says how a class is shown. */
export const [HIDDEN, SOLID, SHELL] = [0, 128, 255];

const VIEW = `
uniform mat3 turn, walls;
uniform vec3 eye, middle, halves;
uniform vec2 viewport;
uniform float focal, far, size;
vec3 rayThrough(vec2 pixel) { return vec3((pixel - viewport / 2.0) / focal, -1); }
`;

export const TILE_VERTEX = `${VIEW}
uniform sampler2D palette;
uniform float top;
layout(location = 0) in vec3 position;
layout(location = 1) in vec4 look;
flat out vec4 tint;
flat out vec3 centre, facing, across;
flat out float reach;

// The way out of the room: through the side of its box if that is near, else along the normal.
vec2 outward(vec3 normal) {
  vec3 within = (position - middle) * walls, gap = halves - abs(within);
  int side = gap.x < gap.y ? 0 : 1;
  if (gap[side] < 0.3) return walls[side].xy * within[side];
  vec2 radial = position.xy - middle.xy;
  return length(normal.xy) > 0.6 ? normal.xy * dot(normal.xy, radial) : radial;
}

void main() {
  vec4 entry = texelFetch(palette, ivec2(look.w, 0), 0);
  vec3 normal = (look.xyz - 128.0) / 127.0, toEye = eye - position;
  bool isNearWall = entry.a > 0.75 && dot(outward(normal), toEye.xy) > 0.0;
  bool isSkirting = position.z < middle.z - halves.z + 0.12;
  if (entry.a == 0.0 || position.z > top || (isNearWall && !isSkirting)) {
    gl_Position = vec4(2, 2, 2, 1);
    gl_PointSize = 1.0;
    return;
  }

  // Sliding each tile along its surface to the middle of its voxel leaves no gaps between tiles.
  bool isFlat = normal != vec3(0);
  vec3 slide = round(position / size) * size - position;
  centre = ((isFlat ? slide - normal * dot(slide, normal) : vec3(0)) - toEye) * turn;
  normal = normalize(isFlat ? normal * dot(normal, toEye) : toEye);
  facing = normal * turn;
  across = normalize(cross(abs(normal.z) > 0.9 ? vec3(0, 1, 0) : vec3(0, 0, 1), normal)) * turn;
  float light = 0.66 + 0.06 * normal.z + 0.32 * max(dot(facing, normalize(vec3(-0.7, 0.45, 0.55))), 0.0);
  tint = vec4(mix(entry.rgb, vec3(1), 0.06) * light, look.w / 255.0);
  reach = max((isFlat ? 0.68 : 0.55) * size, -0.8 * centre.z / focal);
  gl_Position = vec4(centre.xy * focal * 2.0 / viewport, -centre.z - 0.2, -centre.z);
  gl_PointSize = 2.7 * reach * focal / -centre.z;
}`;

export const TILE_FRAGMENT = `${VIEW}
flat in vec4 tint;
flat in vec3 centre, facing, across;
flat in float reach;
out vec4 color;

void main() {
  vec3 ray = rayThrough(gl_FragCoord.xy);
  vec3 hit = ray * dot(centre, facing) / dot(ray, facing), offset = (hit - centre) / reach;
  vec2 within = vec2(dot(offset, across), dot(offset, cross(facing, across)));
  within *= within;
  if (dot(within, within) > 1.0) discard;
  // Curving the tile away from the eye lets the nearest centre win where tiles overlap.
  gl_FragDepth = (-hit.z + 0.15 * size * (within.x + within.y)) / far;
  color = tint;
}`;

export const FINISH_FRAGMENT = `${VIEW}
uniform sampler2D colors, depths;
in vec2 uv;
out vec4 color;

vec3 backdrop() {
  vec3 shade = mix(vec3(0.098, 0.12, 0.17), vec3(0.05, 0.062, 0.09), min(1.5 * length(uv - 0.5), 1.0));
  vec3 ray = turn * rayThrough(gl_FragCoord.xy);
  float along = (middle.z - halves.z - 0.03 - eye.z) / ray.z;
  vec2 place = eye.xy + along * ray.xy;
  vec2 toLine = abs(fract(place + 0.5) - 0.5) / fwidth(place);
  float line = 1.0 - min(min(toLine.x, toLine.y), 1.0);
  float fade = 1.0 - smoothstep(0.7, 1.9, distance(place, middle.xy) / length(halves));
  return along > 0.0 ? shade + line * fade * vec3(0.07, 0.08, 0.11) : shade;
}

// Opposite samples cancel on a plane, however steep, and add up in a crease.
float openness(float depth) {
  float closed = 0.0, span = 0.32 * focal / depth;
  for (float i = 0.5; i < 12.0; i++) {
    float share = i / 12.0;
    vec2 step = vec2(cos(2.4 * i), sin(2.4 * i)) * share * span / viewport;
    vec2 pair = far * vec2(textureLod(depths, uv + step, 0.0).r, textureLod(depths, uv - step, 0.0).r);
    float rise = depth - 2.0 / (1.0 / pair.x + 1.0 / pair.y);
    closed += clamp((rise - 0.2 * size) / (0.05 + 0.3 * share), 0.0, 1.0) / (1.0 + rise * rise);
  }
  return 1.0 - 0.62 * closed / 12.0;
}

void main() {
  vec3 behind = backdrop();
  float depth = texture(depths, uv).r;
  color = vec4(depth == 1.0 ? behind : texture(colors, uv).rgb * openness(depth * far), 1);
}`;
