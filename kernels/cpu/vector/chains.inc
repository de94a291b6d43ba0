// The loop that ../chains.hpp declares.

template <Opcode kOp>
[[gnu::always_inline]] inline Floats linked(Floats x, Floats y) {
  const auto a = reinterpret_cast<Words>(x), b = reinterpret_cast<Words>(y);
  // NOLINTBEGIN(misc-redundant-expression): x != x finds NaN
  switch (kOp) {
    case Opcode::add: return x + y;
    case Opcode::subtract: return x - y;
    case Opcode::multiply: return x * y;
    case Opcode::divide: return x / y;
    case Opcode::maximum: return x != x ? x : x > y ? x : y;
    case Opcode::minimum: return x != x ? x : x < y ? x : y;
    case Opcode::less: return reinterpret_cast<Floats>((x < y) & 1);
    case Opcode::equal: return reinterpret_cast<Floats>((x == y) & 1);
    case Opcode::add_int: return reinterpret_cast<Floats>(a + b);
    case Opcode::subtract_int: return reinterpret_cast<Floats>(a - b);
    case Opcode::bit_and: return reinterpret_cast<Floats>(a & b);
    case Opcode::bit_xor: return reinterpret_cast<Floats>(a ^ b);
    case Opcode::bit_or: return reinterpret_cast<Floats>(a | b);
    case Opcode::nearest: {  // This is nearest_whole().
      const auto magnitude = reinterpret_cast<Floats>(a & 0x7fffffffU);
      const auto whole = reinterpret_cast<Words>(magnitude + 8388608.0F - 8388608.0F) | (a & 0x80000000U);
      return magnitude < 8388608.0F ? reinterpret_cast<Floats>(whole) : x;
    }
    default: return to_floats(reinterpret_cast<Ints>(x));
  }
  // NOLINTEND(misc-redundant-expression)
}

template <Opcode kOp, int kCount>
[[gnu::always_inline]] inline void apply_link(Floats (&x)[kCount], const uint32_t* operand, int64_t step) {
  if (kCount > 8 && step == 0) {
    const auto same = load<Floats>(operand);
    INGOT_UNROLL
    for (int i = 0; i < kCount; ++i) x[i] = linked<kOp>(x[i], same);
    return;
  }
  INGOT_UNROLL
  for (int i = 0; i < kCount; ++i) x[i] = linked<kOp>(x[i], load<Floats>(operand + i * step));
}

// Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
template <int kCount>
[[gnu::always_inline]] inline void apply_quantizer(Floats (&x)[kCount], const Link& link) {
  const Floats low = splat(link.low), high = splat(link.high);
  const Ints offset = Ints{} + (link.zero_point - 0x4b400000);
  INGOT_UNROLL
  for (int i = 0; i < kCount; ++i) {
    const Ints code = reinterpret_cast<Ints>(clamped(x[i], low, high) + 12582912.0F) + offset;
    x[i] = reinterpret_cast<Floats>(x[i] == x[i] ? code : Ints{});  // NOLINT(misc-redundant-expression): it finds NaN
  }
}

template <int kCount>
[[gnu::always_inline]] inline void run_links(const ChainCall& call, int64_t at) {
  Floats x[kCount];
  if (call.source_type == ElementType::i32) {
    INGOT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      x[i] = load<Floats>(static_cast<const uint32_t*>(call.source) + at + i * kLanes);
      if (i * kLanes % kBlock == 0) __builtin_prefetch(call.ahead + at + i * kLanes, 0, 2);
    }
  } else {
    const Ints kept = Ints{} + (call.source_type == ElementType::i8 ? -1 : 255);
    INGOT_UNROLL
    for (int i = 0; i < kCount; ++i)
      x[i] = reinterpret_cast<Floats>(load_bytes(static_cast<const std::byte*>(call.source) + at + i * kLanes) & kept);
  }
  for (const Link& link : call.links) {
    const uint32_t* y = call.places[link.operand] + at * link.step;
    const int64_t step = link.step * kLanes;
    switch (link.op) {
      case Opcode::add: apply_link<Opcode::add>(x, y, step); break;
      case Opcode::subtract: apply_link<Opcode::subtract>(x, y, step); break;
      case Opcode::multiply: apply_link<Opcode::multiply>(x, y, step); break;
      case Opcode::divide: apply_link<Opcode::divide>(x, y, step); break;
      case Opcode::maximum: apply_link<Opcode::maximum>(x, y, step); break;
      case Opcode::minimum: apply_link<Opcode::minimum>(x, y, step); break;
      case Opcode::less: apply_link<Opcode::less>(x, y, step); break;
      case Opcode::equal: apply_link<Opcode::equal>(x, y, step); break;
      case Opcode::add_int: apply_link<Opcode::add_int>(x, y, step); break;
      case Opcode::subtract_int: apply_link<Opcode::subtract_int>(x, y, step); break;
      case Opcode::bit_and: apply_link<Opcode::bit_and>(x, y, step); break;
      case Opcode::bit_xor: apply_link<Opcode::bit_xor>(x, y, step); break;
      case Opcode::bit_or: apply_link<Opcode::bit_or>(x, y, step); break;
      case Opcode::nearest: apply_link<Opcode::nearest>(x, y, 0); break;
      case Opcode::int_to_float: apply_link<Opcode::int_to_float>(x, y, 0); break;
      default: apply_quantizer(x, link);
    }
  }
  if (call.gives_bytes) {
    std::byte* const bytes = static_cast<std::byte*>(call.result) + at;
    INGOT_UNROLL
    for (int i = 0; i < kCount; ++i) store_bytes(bytes + i * kLanes, reinterpret_cast<Ints>(x[i]));
    return;
  }
  uint32_t* const result = static_cast<uint32_t*>(call.result) + at;
  if (call.streaming) {
    INGOT_UNROLL
    for (int i = 0; i < kCount; ++i) stream(result + i * kLanes, x[i]);
  } else {
    INGOT_UNROLL
    for (int i = 0; i < kCount; ++i) store(result + i * kLanes, x[i]);
  }
}

inline void run_chain(const ChainCall& call) {
  constexpr int kVectors = 8, kGroup = kVectors * kLanes;
  // More than one block that is left over goes faster as a group that overlaps the last.
  const int64_t end = call.apart && call.count > kGroup ? call.count - kBlock : call.count - kGroup + 1;
  int64_t at = 0;
  if constexpr (kAccumulators >= 2 * kVectors) {
    for (; at + 2 * kGroup <= call.count; at += 2 * kGroup) run_links<2 * kVectors>(call, at);
  }
  for (; at < end; at += kGroup) run_links<kVectors>(call, std::min<int64_t>(at, call.count - kGroup));
  for (; at < call.count; at += kBlock) run_links<kBlock / kLanes>(call, at);
}
