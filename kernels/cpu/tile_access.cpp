// The part of the Interpreter that loads a tile from a tensor, and stores one.
#include "kernels/cpu/interpreter.hpp"
#include "kernels/portable/portable.hpp"

namespace ingot::kernels::cpu {
namespace {

// An element type's storage, and its trips to and from a register.
template <class Stored>
struct Plain {
  using Type = Stored;
  static uint32_t widen(Stored value) { return static_cast<int32_t>(value); }
  static Stored narrow(uint32_t bits) { return static_cast<Stored>(bits); }
};

template <uint32_t (*kWiden)(uint32_t), uint32_t (*kNarrow)(uint32_t)>
struct SmallFloat {
  using Type = uint16_t;
  static uint32_t widen(uint16_t value) { return kWiden(value); }
  static uint16_t narrow(uint32_t bits) { return kNarrow(bits); }
};

template <class Visit>
void with_storage(ElementType type, Visit visit) {
  switch (type) {
    case ElementType::f16: return visit(SmallFloat<portable::widen_f16, portable::narrow_f16>());
    case ElementType::bf16: return visit(SmallFloat<portable::widen_bf16, portable::narrow_bf16>());
    case ElementType::i8: return visit(Plain<int8_t>());
    case ElementType::u8:
    case ElementType::boolean: return visit(Plain<uint8_t>());
    default: return visit(Plain<uint32_t>());
  }
}

// Returns the move that widens elements that are `stride` apart, if there is one.
std::optional<Move> move_from(ElementType type, int64_t stride) {
  if (element_bytes(type) == 4) {
    constexpr Move kMoves[] = {Move::reversed_words, Move::repeat_word, Move::bytes, Move::even_words};
    return stride >= -1 && stride <= 2 ? std::optional(kMoves[stride + 1]) : std::nullopt;
  }
  if (stride != 1 || type == ElementType::bf16) return std::nullopt;
  return type == ElementType::f16 ? Move::widen_f16 : type == ElementType::i8 ? Move::widen_i8 : Move::widen_u8;
}

std::optional<Move> move_to(ElementType type, int64_t stride) {
  if (stride != 1 || type == ElementType::bf16) return std::nullopt;
  return type == ElementType::f16   ? Move::narrow_to_f16
         : element_bytes(type) == 1 ? Move::narrow_to_bytes
                                    : Move::bytes;
}

template <class T>
auto* bytes_of(T* data) {
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>*>(data);
}

}  // namespace

Interpreter::Patch Interpreter::patch_of(const Operand& operand) const {
  const int minor = plan_.minor, major = plan_.major;
  if (operand.view->empty) return {};
  Patch patch{{0, height_}, {0, width_}, operand.view->offset};
  if (operand.guarded) {
    for (int axis = 0; axis < plan_.axes; ++axis) {
      const int64_t size = axis == minor ? width_ : axis == major ? height_ : 1;
      const Range inside{std::max<int64_t>(operand.begin[axis] - at_[axis], 0),
                         std::min(operand.end[axis] - at_[axis], size)};
      if (inside.size() <= 0) return {};
      if (axis == minor || axis == major) (axis == minor ? patch.points : patch.runs) = inside;
    }
  }
  for (int axis = 0; axis < plan_.axes; ++axis) patch.address += at_[axis] * operand.strides[axis];
  patch.dense = patch.runs.size() * patch.points.size() == count() && count() % kBlock == 0 &&
                operand.strides[minor] == 1 && (height_ == 1 || operand.strides[major] == width_);
  return patch;
}

// Calls visit(place in the tile, address).
template <class Visit>
void Interpreter::for_each_point(const Operand& operand, const Patch& patch, Visit visit) const {
  const int64_t across = operand.strides[plan_.major], along = operand.strides[plan_.minor], width = width_;
  const auto [runs, points, address, dense] = patch;
  if (points.size() < 8) {
    for (int64_t point = points.begin; point < points.end; ++point) {
      for (int64_t run = runs.begin; run < runs.end; ++run)
        visit(run * width + point, address + run * across + point * along);
    }
    return;
  }
  for (int64_t run = runs.begin; run < runs.end; ++run) {
    INGOT_INDEPENDENT
    for (int64_t point = points.begin; point < points.end; ++point)
      visit(run * width + point, address + run * across + point * along);
  }
}

// Moves the runs of a patch between a tensor and a tile. Returns false if no loop fits them.
bool Interpreter::move_patch(size_t view, const Patch& patch, uint32_t* tile, bool loads) const {
  const Operand& operand = plan_.operands[view];
  const ElementType type = operand.view->type;
  const int64_t along = operand.strides[plan_.minor], across = operand.strides[plan_.major], size = element_bytes(type);
  const std::optional<Move> move = loads ? move_from(type, along) : move_to(type, along);
  int64_t runs = patch.runs.size(), points = patch.points.size();
  if (points == width_ && across == along * width_) points *= std::exchange(runs, 1);
  if (move == Move::bytes) points *= 4;
  if (!move || points < kBlock) return false;
  std::byte* tensor = tensors_[view] + (patch.address + patch.runs.begin * across + patch.points.begin * along) * size;
  std::byte* registers = bytes_of(tile + patch.runs.begin * width_ + patch.points.begin);
  kernels_.move_runs(*move, loads ? Runs{tensor, registers, across * size, 4 * width_, runs, points}
                                  : Runs{registers, tensor, 4 * width_, across * size, runs, points});
  return true;
}

void Interpreter::transpose(const std::byte* from, int64_t from_pitch, std::byte* to, int64_t to_pitch,
                            int64_t ahead) const {
  kernels_.move_runs(Move::transposed_words, {from, to, from_pitch, to_pitch, height_, width_, nullptr, ahead});
}

// Returns how many bytes further on a later tile reads a tensor of words that is adjacent across the runs.
int64_t Interpreter::ahead_of(const Operand& operand) const {
  const bool goes_down = plan_.goes_down_first || plan_.width * 4 >= plan_.extents[plan_.minor];
  return 4 * (goes_down ? height_ : width_ * operand.strides[plan_.minor]);
}

// Loads a whole tile from a tensor that is adjacent across its runs. Returns false if the tensor or the tile isn't so.
bool Interpreter::load_transposed(size_t view, const Patch& patch, uint32_t* result) {
  const Operand& operand = plan_.operands[view];
  const int64_t along = operand.strides[plan_.minor], size = element_bytes(operand.view->type);
  if (operand.strides[plan_.major] != 1 || height_ < 4 || patch.runs.size() * patch.points.size() != count())
    return false;
  const std::byte* first = tensors_[view] + patch.address * size;
  if (size == 4) {
    transpose(first, 4 * along, bytes_of(result), 4 * width_, ahead_of(operand));
    return true;
  }
  const std::optional<Move> move = move_from(operand.view->type, 1);
  if (!move || height_ < kBlock || count() > FusedPlan::kLongestTile) return false;
  alignas(64) uint32_t widened[FusedPlan::kLongestTile];
  kernels_.move_runs(*move, {first, bytes_of(widened), along * size, 4 * height_, width_, height_});
  transpose(bytes_of(widened), 4 * height_, bytes_of(result), 4 * width_, 0);
  return true;
}

void Interpreter::load_patch(size_t view, const Patch& patch, uint32_t* result) {
  if (move_patch(view, patch, result, true) || load_transposed(view, patch, result)) return;
  const Operand& operand = plan_.operands[view];
  with_storage(operand.view->type, [&]<class Storage>(Storage) {
    const auto* data = reinterpret_cast<const typename Storage::Type*>(tensors_[view]);
    for_each_point(operand, patch, [&](int64_t at, int64_t address) { result[at] = Storage::widen(data[address]); });
  });
}

// Gathers a whole tile of words, in which each run picks from one line. Returns false if the tile isn't so, or if an
// index is out of range.
bool Interpreter::gather_words(const Value& value, const Patch& patch, uint32_t* result) const {
  const Operand& operand = plan_.operands[value.operand];
  const View& view = *operand.view;
  if (element_bytes(view.type) != 4 || view.panel_words != 0 || view.index_stride != 1 ||
      operand.strides[plan_.minor] != 0 || plan_.values[value.sources[0]].uniform ||
      patch.runs.size() * patch.points.size() != count())
    return false;
  const uint32_t* indices = places_[value.sources[0]];
  const auto limit = static_cast<uint32_t>(std::min<int64_t>(view.index_limit, INT32_MAX));
  uint32_t outside = 0;
  for (const uint32_t index : std::span(indices, count())) outside |= index | (limit - 1 - index);
  if (outside > INT32_MAX) return false;
  for (int64_t run = 0, width = width_; run < height_; ++run, indices += width, result += width) {
    const uint32_t* line =
        reinterpret_cast<const uint32_t*>(tensors_[value.operand]) + patch.address + run * operand.strides[plan_.major];
    INGOT_PRAGMA(GCC unroll 4)
    for (int64_t i = 0; i < width; ++i) result[i] = line[indices[i]];
  }
  return true;
}

void Interpreter::gather(const Value& value, const Patch& patch, uint32_t* result) {
  const Operand& operand = plan_.operands[value.operand];
  const View& view = *operand.view;
  const Value& source = plan_.values[value.sources[0]];
  const uint32_t* indices = places_[value.sources[0]];  // A negative one is read here as a large one.
  const int64_t index_step = source.uniform ? 0 : 1, limit = view.index_limit, stride = view.index_stride;
  if (source.level && !value.level && view.panel_words == 0) {
    const int64_t pitch = plan_.levels_by_run ? 1 : width_, across = operand.strides[plan_.major];
    const int64_t bytes = 4 * patch.points.size();
    const bool copies = move_from(view.type, operand.strides[plan_.minor]) == Move::bytes && bytes >= kBlock;
    for (int64_t run = patch.runs.begin; run < patch.runs.end; ++run) {
      const int64_t index = indices[run * pitch * index_step];
      if (index >= limit) {
        in_range_ = false;
        std::fill_n(result + run * width_, width_, 0);
      } else if (const int64_t address = patch.address + index * stride; copies) {
        kernels_.move_runs(Move::bytes, {tensors_[value.operand] + 4 * (address + run * across + patch.points.begin),
                                         bytes_of(result + run * width_ + patch.points.begin), 0, 0, 1, bytes});
      } else {
        load_patch(value.operand, {{run, run + 1}, patch.points, address}, result);
      }
    }
    return;
  }
  if (gather_words(value, patch, result)) return;
  with_storage(view.type, [&]<class Storage>(Storage) {
    const auto* data = reinterpret_cast<const typename Storage::Type*>(tensors_[value.operand]);
    const int64_t panel_words = view.panel_words;
    bool all_inside = true;
    for_each_point(operand, patch, [&](int64_t at, int64_t column) {
      const int64_t index = indices[at * index_step];
      if (index >= limit) [[unlikely]] {
        all_inside = false;
        result[at] = 0;
        return;
      }
      result[at] = Storage::widen(
          data[panel_words == 0 ? column + index * stride : panel_index(index, column, panel_words, 4 / sizeof *data)]);
    });
    in_range_ = in_range_ && all_inside;
  });
}

// Gives each point its address.
void Interpreter::count_along(const Operand& operand, const Patch& patch, uint32_t* result) const {
  const int64_t along = operand.strides[plan_.minor], first = patch.points.begin, points = patch.points.size();
  for (int64_t run = patch.runs.begin; run < patch.runs.end; ++run) {
    auto address = static_cast<uint32_t>(patch.address + run * operand.strides[plan_.major] + first * along);
    for (uint32_t& word : std::span(result + run * width_ + first, points))
      word = std::exchange(address, address + static_cast<uint32_t>(along));
  }
}

uint32_t Interpreter::load_one(size_t view, int64_t address) const {
  uint32_t word = 0;
  with_storage(plan_.operands[view].view->type, [&]<class Storage>(Storage) {
    word = Storage::widen(reinterpret_cast<const typename Storage::Type*>(tensors_[view])[address]);
  });
  return word;
}

void Interpreter::load(size_t id) {
  const Value& value = plan_.values[id];
  const Operand& operand = plan_.operands[value.operand];
  const View& view = *operand.view;
  Patch patch = patch_of(operand);
  if (value.steady) {
    const Held tile{patch.address, height_, width_};
    if (std::exchange(held_[value.operand], tile) == tile && holders_[value.operand] == id) return;
    holders_[value.operand] = static_cast<uint8_t>(id);
    reloaded_ = true;
  }
  uint32_t* result = buffer(id);
  places_[id] = result;
  if (value.uniform && patch.runs.size() > 0) {
    if (value.op == Opcode::load) return void(std::fill_n(result, kBlock, load_one(value.operand, patch.address)));
    patch = {{0, 1}, {0, 1}, patch.address};
  }

  bool indexed = value.op == Opcode::load_indexed;
  if (indexed && plan_.values[value.sources[0]].uniform && view.panel_words == 0 &&
      *places_[value.sources[0]] < view.index_limit) {
    patch.address += *places_[value.sources[0]] * view.index_stride;
    indexed = false;
  }
  if (value.meets_bytes) {
    bytes_[id] = patch.dense ? tensors_[value.operand] + patch.address : nullptr;
    if (patch.dense) return;
  }
  if (patch.dense && !indexed && value.op != Opcode::coordinate && element_bytes(view.type) == 4) {
    places_[id] = reinterpret_cast<const uint32_t*>(tensors_[value.operand]) + patch.address;
    const int64_t next_row = plan_.across_rows ? 2 * count() : operand.strides[plan_.outer_axes - 1];
    if (next_row != 0 && (ahead_ == pool_ || plan_.across_rows))
      ahead_ = reinterpret_cast<const uint32_t*>(reinterpret_cast<uintptr_t>(places_[id]) + 4 * next_row);
    return;
  }

  places_[id] = result = destination(id);
  // The rest of the last block is zeroed too: what was left there might be slow to compute with.
  const int size = value.uniform ? 1 : count();
  const int64_t inside = patch.runs.size() * patch.points.size();
  if (inside != size) {
    std::fill_n(result, whole_blocks(size), 0);
  } else if (size % kBlock != 0) {
    std::fill_n(result + size - size % kBlock, kBlock, 0);
  }
  if (inside == 0) return;
  if (value.op == Opcode::coordinate) {
    count_along(operand, patch, result);
  } else if (indexed) {
    gather(value, patch, result);
  } else {
    load_patch(value.operand, patch, result);
  }
  if (value.uniform) std::fill_n(result, kBlock, uint32_t{*result});
}

void Interpreter::copy(const Value& store) {
  const uint8_t view = plan_.values[store.sources[0]].operand;
  const Operand &from = plan_.operands[view], &to = plan_.operands[store.operand];
  const int64_t size = element_bytes(to.view->type);
  if (from.strides[plan_.minor] != 1) {
    return transpose(tensors_[view] + patch_of(from).address * 4, from.strides[plan_.minor] * 4,
                     tensors_[store.operand] + patch_of(to).address * 4, to.strides[plan_.major] * 4, ahead_of(from));
  }
  const Runs runs{tensors_[view] + patch_of(from).address * size,
                  tensors_[store.operand] + patch_of(to).address * size,
                  from.strides[plan_.major] * size,
                  to.strides[plan_.major] * size,
                  height_,
                  width_ * size};
  if (runs.points >= kBlock) return kernels_.move_runs(Move::bytes, runs);
  for (int64_t run = 0; run < runs.count; ++run)
    std::memmove(runs.to + run * runs.to_pitch, runs.from + run * runs.from_pitch, runs.points);
}

// The store before this one has left its words, which are the low halves, to be written with these.
void Interpreter::store_pairs(const Value& store) {
  const Operand& operand = plan_.operands[store.operand];
  uint32_t* const first = reinterpret_cast<uint32_t*>(tensors_[store.operand]) + patch_of(operand).address - 1;
  for (int64_t run = 0, width = width_; run < height_; ++run) {
    const uint32_t *high = places_[store.sources[0]] + run * width, *low = places_[store.sources[1]] + run * width;
    const auto apart = static_cast<int64_t>(reinterpret_cast<uintptr_t>(high) - reinterpret_cast<uintptr_t>(low));
    kernels_.move_runs(Move::transposed_words,
                       {bytes_of(low), bytes_of(first + run * operand.strides[plan_.major]), apart, 8, width, 2});
  }
}

void Interpreter::store(const Value& value) {
  if (value.method == FusedPlan::Method::pairs) return store_pairs(value);
  if (value.method == FusedPlan::Method::copy) return copy(value);
  if (value.meets_bytes && bytes_[value.sources[0]] != nullptr) return;
  const uint32_t* source = places_[value.sources[0]];
  const bool uniform = plan_.values[value.sources[0]].uniform;
  if (!value.meets_bytes && plan_.values[value.sources[0]].stored_by >= 0 && source != buffer(value.sources[0]) &&
      source == destination(value.sources[0]))
    return;
  const Operand& operand = plan_.operands[value.operand];
  Patch patch = patch_of(operand);
  if (patch.runs.size() == 0) return;
  if (operand.strides[plan_.major] == 0) patch.runs.begin = patch.runs.end - 1;  // Every run has the same addresses.
  if (!uniform && move_patch(value.operand, patch, const_cast<uint32_t*>(source), false)) return;
  with_storage(operand.view->type, [&]<class Storage>(Storage) {
    auto* data = reinterpret_cast<typename Storage::Type*>(tensors_[value.operand]);
    if (uniform)
      return for_each_point(operand, patch,
                            [&, same = Storage::narrow(*source)](int64_t, int64_t address) { data[address] = same; });
    for_each_point(operand, patch, [&](int64_t at, int64_t address) { data[address] = Storage::narrow(source[at]); });
  });
}

}  // namespace ingot::kernels::cpu
