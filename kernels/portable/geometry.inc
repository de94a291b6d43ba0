// Where a window lies. Needs p.geometry. A place in front of the input has wrapped, and so is as large as one behind.

// The first tap of an output point: its place on each axis, and then its image.
INGOT_FUNCTION uvec4 origin_of(uint point) {
  uvec4 origin;
  INGOT_UNROLL
  for (uint i = 0u; i < 3u; ++i) {
    uint axis = 2u - i;
    origin[axis] = point % p.geometry.points[axis] * p.geometry.strides[axis] - p.geometry.before[axis];
    point /= p.geometry.points[axis];
  }
  origin[3] = point;
  return origin;
}

// How far a tap is from the first, on each axis.
INGOT_FUNCTION uvec4 reach_of(uint tap) {
  uvec4 reach;
  reach[3] = 0u;
  INGOT_UNROLL
  for (uint i = 0u; i < 3u; ++i) {
    uint axis = 2u - i;
    reach[axis] = tap % p.geometry.taps[axis] * p.geometry.dilations[axis];
    tap /= p.geometry.taps[axis];
  }
  return reach;
}

INGOT_FUNCTION uint pixel_at(uvec4 origin, uvec4 reach) {
  uint pixel = origin[3];
  bool inside = true;
  INGOT_UNROLL
  for (uint axis = 0u; axis < 3u; ++axis) {
    inside = inside && origin[axis] + reach[axis] < p.geometry.extents[axis];
    pixel = pixel * p.geometry.extents[axis] + origin[axis] + reach[axis];
  }
  return inside ? pixel : kOutside;
}

INGOT_FUNCTION uvec4 zero_quad() {
  uvec4 quad;
  quad[0] = quad[1] = quad[2] = quad[3] = 0u;
  return quad;
}
