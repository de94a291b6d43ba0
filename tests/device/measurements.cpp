#include "tests/device/measurements.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

#include "sdk/converter/compile.hpp"
#include "sdk/converter/import/decoder_graph.hpp"
#include "sdk/runtime/executor.hpp"
#include "sdk/selftest/random.hpp"

namespace ingot::bench {
namespace {

constexpr int64_t kContext = 512;

std::vector<float> uniform_floats(int64_t count, double low, double high) {
  selftest::Random random(count);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random.uniform(low, high));
  return values;
}

// Bytes in the device's own memory. They begin and end on a page, as import() asks.
class Resident {
 public:
  static Result<Resident> of(backends::Device& device, std::span<const std::byte> bytes) {
    constexpr int64_t kPage = 65536;
    const int64_t size = round_up(std::ssize(bytes), kPage);
    Resident resident;
    resident.pages_.reset(static_cast<std::byte*>(std::aligned_alloc(kPage, size)));
    std::memcpy(resident.pages_.get(), bytes.data(), bytes.size());
    INGOT_ASSIGN(resident.buffer_, device.import({resident.pages_.get(), static_cast<size_t>(size)}));
    resident.region = {resident.buffer_.get(), 0, std::ssize(bytes)};
    return resident;
  }

  kernels::Region region;

 private:
  std::unique_ptr<std::byte, decltype(&std::free)> pages_{nullptr, std::free};
  std::unique_ptr<kernels::Buffer> buffer_;
};

converter::DecoderSpec decoder_spec(bool toy) {
  converter::DecoderSpec::Layer layer;
  for (int i = 0; i < 64; i += 2)
    layer.rotary.inverse_frequencies.push_back(std::pow(5e5F, static_cast<float>(-i) / 64));
  converter::DecoderSpec spec{.family = "generated",
                              .vocabulary = toy ? 512 : 128256,
                              .hidden = toy ? 128 : 2048,
                              .intermediate = toy ? 512 : 8192,
                              .heads = toy ? 2 : 32,
                              .kv_heads = toy ? 1 : 8,
                              .head_dim = 64,
                              .trained_context = kContext,
                              .norm_epsilon = 1e-5F,
                              .layers = std::vector(toy ? 1 : 16, layer)};
  spec.tied_embeddings = true;
  return spec;
}

Status feed(runtime::Executor& executor, int first, int count) {
  std::vector<int32_t> positions(count), slots(count);
  std::iota(positions.begin(), positions.end(), first);
  const int32_t last = count - 1;
  const int64_t shape[] = {count}, one[] = {1};
  INGOT_TRY(executor.set_input("tokens", ElementType::i32, shape, positions.data()));
  INGOT_TRY(executor.set_input("positions", ElementType::i32, shape, positions.data()));
  INGOT_TRY(executor.set_input("slots", ElementType::i32, shape, slots.data()));
  INGOT_TRY(executor.set_input("rows", ElementType::i32, one, &last));
  return executor.run();
}

}  // namespace

std::vector<std::byte> noise(int64_t bytes) {
  selftest::Random random(bytes);
  std::vector<std::byte> codes(bytes);
  for (std::byte& code : codes) code = static_cast<std::byte>(random.between(-127, 127));
  return codes;
}

Result<double> gemm_operations_per_s(backends::Device& device, Gemm gemm, int activation_block) {
  const int64_t elements = gemm.side * gemm.side;
  const std::vector<float> values = uniform_floats(elements, -1, 1);
  INGOT_ASSIGN(const Resident input, Resident::of(device, std::as_bytes(std::span(values))));
  INGOT_ASSIGN(const Resident weights, Resident::of(device, noise(elements)));
  INGOT_ASSIGN(const auto output, device.allocate(4 * elements, backends::Memory::device));
  const kernels::MatMulStep step{.rows = gemm.side,
                                 .depth = gemm.side,
                                 .width = gemm.side,
                                 .weight_type = ElementType::i8,
                                 .activation_block = activation_block,
                                 .input = input.region,
                                 .weights = weights.region,
                                 .scales = input.region.part(0, 4 * gemm.side),
                                 .output = {output.get(), 0, output->bytes}};
  INGOT_ASSIGN(const auto scratch, device.allocate(device.scratch_bytes(step), backends::Memory::device));
  INGOT_ASSIGN(const auto recording,
               device.record(std::vector<kernels::Step>(gemm.repeats, step), {scratch.get(), 0, scratch->bytes}));
  backends::RunReport report;
  INGOT_ASSIGN(const double seconds, seconds_for([&] { return recording->run(std::atomic<bool>(false), report); }));
  return gemm.operations() / seconds;
}

Status write_decoder(const std::string& path, bool toy) {
  using converter::ConstantData;
  // Every matrix is made of handles to this one run of values.
  const ConstantData values = ConstantData::copy_of("values", uniform_floats(1'000'003, -0.03, 0.03));
  const auto weight = [&](const std::string& name, const std::vector<int64_t>& shape) -> Result<ConstantData> {
    if (shape.size() == 1) return ConstantData::copy_of(name, std::vector(shape[0], 1.0F));
    ConstantData data;
    for (int64_t left = shape[0] * shape[1]; left > 0; left -= values.size()) {
      data.append(values, 0, std::min(left, values.size()));
    }
    return data;
  };
  INGOT_ASSIGN(const converter::Graph graph, converter::build_decoder(decoder_spec(toy), kContext, weight));
  return converter::compile(graph, path, {{ElementType::i8, converter::kActivationBlock, ElementType::i8}});
}

Result<DecoderSpeed> time_decoder(const std::string& path, const std::shared_ptr<backends::Device>& device, int prompt,
                                  int new_tokens) {
  INGOT_ASSIGN(auto file, format::ModelFile::open(path));
  DecoderSpeed speed{};
  for (const format::Tensor& tensor : file->schedule().tensors) {
    if (tensor.role != format::Role::weight) continue;
    INGOT_ASSIGN(const int64_t bytes, format::weight_bytes(file->schedule(), tensor));
    speed.weight_bytes += static_cast<double>(bytes);
  }
  runtime::Model model(std::move(file));
  const runtime::Bound bounds[] = {{"tokens", prompt}, {"rows", 1}};
  INGOT_ASSIGN(const auto executor, runtime::Executor::create(model, device, bounds));
  INGOT_ASSIGN(const double prefill, seconds_for([&] { return feed(*executor, 0, prompt); }));
  const auto decode_all = [&]() -> Status {
    for (int position = 0; position < new_tokens; ++position) INGOT_TRY(feed(*executor, position, 1));
    return {};
  };
  INGOT_ASSIGN(const double decode, seconds_for(decode_all));
  speed.prefill_tokens_per_s = prompt / prefill;
  speed.decode_tokens_per_s = new_tokens / decode;
  return speed;
}

}  // namespace ingot::bench
