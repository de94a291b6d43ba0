// Operations on the 16 columns of one panel, for the instruction sets that have no better way. A set that has one
// defines the macro in front of it.

#ifndef INGOT_OWN_COLUMNS
// Copies fewer than kMost bytes, a power of two at a time.
template <int kMost>
[[gnu::always_inline]] inline void copy_few(void* to, const void* from, int64_t bytes) {
  constexpr int kHalf = kMost / 2;
  const int64_t done = bytes & kHalf;
  if (done != 0) std::memcpy(to, from, kHalf);
  if constexpr (kHalf > 1)
    copy_few<kHalf>(static_cast<std::byte*>(to) + done, static_cast<const std::byte*>(from) + done, bytes);
}

// These take a Panel or PanelCodes, and fewer than kPanelRows of its columns. The others are loaded as zeros.
template <class T>
[[gnu::noinline]] void load_columns(T& to, const void* from, int64_t count) {
  to = T{};
  copy_few<sizeof to>(&to, from, count * (sizeof to / kPanelRows));
}
template <class T>
[[gnu::always_inline]] inline void store_columns(void* to, T from, int64_t count) {
  copy_few<sizeof from>(to, &from, count * (sizeof from / kPanelRows));
}
#endif

#ifndef INGOT_OWN_CODES
// Returns vector `v` of the panel's codes.
[[gnu::always_inline]] inline Ints widen_codes(PanelCodes codes, int v) {
  return load_bytes(reinterpret_cast<const std::byte*>(&codes) + v * kLanes);
}

[[gnu::always_inline]] inline PanelCodes low_bytes(const Ints (&values)[kPanelVectors]) {
  PanelCodes codes;
  INGOT_UNROLL
  for (int v = 0; v < kPanelVectors; ++v) store_bytes(reinterpret_cast<std::byte*>(&codes) + v * kLanes, values[v]);
  return codes;
}

// Returns the entries that the low bytes of `indices` pick.
inline PanelCodes look_up(const int8_t* table, const Ints (&indices)[kPanelVectors]) {
  PanelCodes codes;
  for (int i = 0; i < kPanelRows; ++i) codes[i] = table[indices[i / kLanes][i % kLanes] & 255];
  return codes;
}
#endif
