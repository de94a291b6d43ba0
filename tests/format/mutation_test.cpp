// A description with a good checksum may still be wrong in any way. It must be refused, or run within its tensors.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "sdk/backends/backends.hpp"
#include "sdk/runtime/executor.hpp"
#include "sdk/selftest/random.hpp"
#include "tests/format/sample_model.hpp"
#include "tests/support/expect.hpp"
#include "tests/support/written_model.hpp"

namespace ingot::test {
namespace {

constexpr int64_t kMostWork = 1 << 20;  // bytes, or points that a step visits

// Lies against a page that can't be touched, at its start or at its end, so a step that leaves it ends the test.
class FencedBuffer : public kernels::Buffer {
 public:
  FencedBuffer(int64_t size, bool at_end) : page_(::sysconf(_SC_PAGESIZE)), room_(round_up(size, page_)) {
    start_ = static_cast<std::byte*>(::mmap(nullptr, room_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    ::mprotect(start_ + page_, room_, PROT_READ | PROT_WRITE);
    host = start_ + page_ + (at_end ? room_ - round_up(size, 4) : 0);
    bytes = size;
  }
  ~FencedBuffer() override { ::munmap(start_, room_ + 2 * page_); }

 private:
  int64_t page_, room_;
  std::byte* start_;
};

std::vector<int64_t> default_bounds(const format::Schedule& schedule) {
  return must(runtime::resolve_bounds(schedule, {}));
}

// Whether a step does far more work than its tensors' sizes suggest.
bool is_slow(const kernels::Step& step) {
  const auto exceeds = [](int64_t count, int64_t each) { return each > kMostWork / std::max<int64_t>(count, 1); };
  if (const auto* fused = std::get_if<kernels::FusedStep>(&step))
    return exceeds(fused->rows, std::max<int64_t>(fused->row_length, 1));
  if (const auto* window = std::get_if<kernels::WindowStep>(&step))
    return exceeds(window->output.bytes, window->geometry.taps());
  if (const auto* product = std::get_if<kernels::ProductStep>(&step))
    return exceeds(product->output.region.bytes, std::max(product->depth(), product->geometry.taps()));
  const auto* attention = std::get_if<kernels::DenseAttentionStep>(&step);
  return attention != nullptr && exceeds(attention->output.region.bytes, attention->length);
}

// Runs each step alone, so that one that faults doesn't shield the rest. Says whether all were small enough to run.
Result<bool> run_fenced(const format::ModelFile& file, backends::Device& device, bool at_end) {
  INGOT_ASSIGN(kernels::Binding binding, kernels::Binding::of(file.schedule(), default_bounds(file.schedule())));
  std::vector<std::unique_ptr<FencedBuffer>> buffers;
  for (kernels::BoundTensor& tensor : binding.tensors) {
    if (tensor.region.bytes > kMostWork) return false;
    tensor.region.buffer = buffers.emplace_back(std::make_unique<FencedBuffer>(tensor.region.bytes, at_end)).get();
    if (tensor.declared->role != format::Role::weight) continue;
    std::copy_n(file.segment(tensor.declared->segment).data() + tensor.declared->offset, tensor.region.bytes,
                tensor.region.as<std::byte>());
  }
  INGOT_ASSIGN(const std::vector<kernels::Step> steps, kernels::bind_steps(file.schedule().program.steps, binding));
  for (const kernels::Step& step : steps) {
    if (is_slow(step)) return false;
    const FencedBuffer scratch(round_up(device.scratch_bytes(step), kTensorAlignment), at_end);
    INGOT_ASSIGN(const auto recording, device.record({step}, {&scratch, 0, scratch.bytes}));
    backends::RunReport report;
    INGOT_TRY(recording->run(std::atomic<bool>(false), report));
  }
  return true;
}

Status run_as_a_user_would(const std::shared_ptr<const format::ModelFile>& file,
                           const std::shared_ptr<backends::Device>& device) {
  runtime::Model model(file);
  INGOT_ASSIGN(const auto executor, runtime::Executor::create(model, device, {}));
  INGOT_ASSIGN(const auto binding, kernels::Binding::of(file->schedule(), default_bounds(file->schedule())));
  const std::vector<std::byte> zeros(kMostWork);
  for (const format::TensorId id : file->schedule().program.inputs) {
    const kernels::BoundTensor& input = binding.tensors[id];
    INGOT_TRY(executor->set_input(input.declared->name, input.declared->type, input.shape, zeros.data()));
  }
  return executor->run();
}

// Most fields are small indices, so most changes are small too.
void mutate(std::span<char> description, selftest::Random& random) {
  constexpr int32_t kExtremes[] = {0, -1, -2, 255, 65536, INT32_MAX, INT32_MIN};
  char* place = &description[random.between(0, std::ssize(description) / 4 - 1) * 4];
  int32_t word = 0;
  std::memcpy(&word, place, 4);
  switch (random.between(0, 3)) {
    case 0: word = static_cast<int32_t>(word + random.between(-3, 3)); break;
    case 1: word = static_cast<int32_t>(random.between(0, 40)); break;
    case 2: word = kExtremes[random.between(0, std::ssize(kExtremes) - 1)]; break;
    default: word ^= static_cast<int32_t>(1U << random.between(0, 31));
  }
  std::memcpy(place, &word, 4);
}

// INGOT_TEST_MUTANTS sets their number, for a longer search.
void check_mutants(const SampleModel& sample) {
  const char* wanted = std::getenv("INGOT_TEST_MUTANTS");
  const int mutants = wanted != nullptr ? std::stoi(wanted) : 2000;
  const auto cpu = must(backends::open_device("cpu", {.threads = 1}));
  const auto reference = must(backends::open_device("reference", {}));
  must(run_as_a_user_would(sample.file, cpu));
  int unopened = 0, unbound = 0, ran = 0;
  for (int seed = 0; seed < mutants; ++seed) {
    CAPTURE(seed);
    selftest::Random random(seed);
    std::string mutant = sample.bytes;
    for (int64_t count = random.between(1, 2); count > 0; --count) {
      mutate(std::span(mutant).subspan(sizeof(format::Header), sample.header().description_bytes), random);
    }
    const auto opened = sample.open(std::move(mutant), true);
    const Result<bool> fenced =
        opened.ok() ? run_fenced(**opened, seed % 8 == 0 ? *reference : *cpu, random.coin()) : opened.status();
    if (!fenced.ok()) {
      const Code code = fenced.status().code();
      CHECK((code == Code::bad_model || code == Code::unsupported || code == Code::out_of_range));
      ++(opened.ok() ? unbound : unopened);
    } else if (*fenced) {
      CHECK(run_as_a_user_would(*opened, cpu).code() != Code::internal);
      ++ran;
    }
  }
  CHECK(unopened > mutants / 10);
  CHECK(unbound > mutants / 100);
  CHECK(ran > mutants / 10);
}

TEST_CASE("a mutated decoder is refused, or runs within bounds") { check_mutants(SampleModel()); }

TEST_CASE("a mutated model of every other step is refused, or runs within bounds") {
  WrittenModel model;
  add_every_step(model);
  model.write();
  check_mutants(SampleModel(model.folder.read("written.ingot")));
}

}  // namespace
}  // namespace ingot::test
