"""GLSL. The camera's axes are right, down and forward, so the framebuffer's first row is the picture's top."""

_COMMON = """#version 330
uniform mat3 to_camera;
uniform vec3 eye, haze;
uniform vec2 lens;  // focal length over half the width and half the height
uniform float far, night, clock;
uniform sampler2DArray materials;
vec4 project(vec3 p) { return vec4(p.xy * lens, (p.z * (far + 0.1) - 0.2 * far) / (far - 0.1), p.z); }
"""

SCREEN = """#version 330
out vec2 ndc;
void main() {
    ndc = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4 - 1;
    gl_Position = vec4(ndc, 0.9999999, 1);
}"""

SOLID = (
    _COMMON
    + """
uniform mat3 turn;
uniform vec3 shift;
in vec3 position, uvw, tint;
out vec3 seen, texel, colour;
out vec2 ground;
void main() {
    vec3 world = turn * position + shift;
    seen = to_camera * (world - eye);
    texel = uvw; colour = tint; ground = position.xy;
    gl_Position = project(seen);
}""",
    _COMMON
    + """
uniform vec2 bends;
uniform float attached, roads;
in vec3 seen, texel, colour;
in vec2 ground;
layout(location = 0) out vec4 picture;  // alpha marks what travels with the camera
layout(location = 1) out float depth;
void main() {
    vec3 tint = colour;
    float x = ground.x * 0.02454369, range = length(seen);
    float off = abs(mod(ground.y - bends.x * sin(x) - bends.y * sin(3 * x) + 128, 256) - 128);
    if (roads > 0 && off < 5) tint = vec3(off < 0.15 && fract(ground.x / 8) < 0.4 || off > 4.7 ? 1.3 : 0.5);
    float torch = smoothstep(0.8, 0.97, seen.z / range) * 0.45 / (1 + range * range / 120);
    vec3 lit = tint * texture(materials, texel).r * mix(vec3(1), vec3(0.08, 0.1, 0.15) + torch, night);
    picture = vec4(mix(lit, haze, 0.85 * min(range * range / (far * far), 1)), attached);
    depth = seen.z;
}""",
)

SKY = (
    SCREEN,
    _COMMON
    + """
in vec2 ndc;
layout(location = 0) out vec4 picture;
layout(location = 1) out float depth;
void main() {
    vec3 ray = normalize(vec3(ndc / lens, 1) * to_camera);
    float up = max(ray.z, 0), light = mix(1, 0.09, night);
    float cloud = texture(materials, vec3(ray.xy / (up + 0.2) * 0.12 + clock * 0.002, 7)).r;
    vec3 sky = mix(vec3(0.3, 0.5, 0.88), vec3(0.95), cloud) * light;
    picture = vec4(mix(haze, sky, smoothstep(0, 0.3, up)), 0);
    depth = 0;
}""",
)

# Blur is centred on the frame and history is reprojected, as in engines, so neither delays the picture.
SMEAR = (
    SCREEN,
    """#version 330
uniform sampler2D scene, depths, history;
uniform mat3 back_turn;
uniform vec3 back_shift;
uniform vec2 lens, back_lens;
uniform float shutter, ghost;
in vec2 ndc;
out vec4 picture;
void main() {
    vec2 uv = ndc / 2 + 0.5;
    vec4 here = texture(scene, uv);
    float z = texture(depths, uv).r;
    vec3 before = back_turn * vec3(ndc / lens, 1) * (z > 0 ? z : 1e4) + back_shift;
    vec2 moved = (ndc - before.xy / max(before.z, 0.01) * back_lens) / 2 * (1 - here.a);
    vec3 sum = here.rgb;
    if (shutter > 0) {
        for (int i = 1; i <= 3; i++) {
            vec2 reach = clamp(moved * shutter, -0.08, 0.08) * i / 6;
            sum += texture(scene, uv + reach).rgb + texture(scene, uv - reach).rgb;
        }
        sum /= 7;
    }
    vec2 was = uv - moved;
    if (ghost > 0 && was == clamp(was, 0, 1)) sum = mix(sum, texture(history, was).rgb, ghost);
    picture = vec4(sum, 1);
}""",
)

RAIN = (
    _COMMON
    + """
in vec4 drop;  // a place in the unit cube, and which end of the streak
void main() {
    vec3 fall = vec3(1.5, 0.5, -9);
    vec3 around = mod(drop.xyz * 16 + fall * clock - eye, 16) - 8 + fall * 0.04 * drop.w;
    gl_Position = project(to_camera * around);
}""",
    _COMMON
    + """
out vec4 picture;
void main() { picture = vec4(vec3(0.85, 0.88, 0.95) * mix(1, 0.4, night), 0.35); }""",
)
