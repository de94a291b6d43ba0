#include "sdk/backends/vulkan/buffer.hpp"

#include <algorithm>
#include <cstring>

namespace ingot::backends::vulkan {
namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
                                kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
constexpr VkMemoryPropertyFlags kMappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr auto kHostPointer = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
constexpr int64_t kStagingBytes = 16 << 20;

// Tries the memory types that have `preferred` too, and then the others: an APU's own heap may be small, and a board
// may have no cached memory. With `import`, the memory is those bytes.
Result<std::unique_ptr<Buffer>> create_buffer(Context& context, int64_t bytes, VkMemoryPropertyFlags required,
                                              VkMemoryPropertyFlags preferred,
                                              const VkImportMemoryHostPointerInfoEXT* import = nullptr,
                                              uint32_t types = ~0U) {
  const Instance& vk = *context.vk;
  auto buffer = std::make_unique<Buffer>();
  buffer->bytes = round_up(std::max<int64_t>(bytes, 1), kTensorAlignment);
  if (buffer->bytes > context.adapter.largest_allocation) {
    return error(Code::out_of_memory, "cannot allocate ", bytes, " bytes: this device stops at ",
                 context.adapter.largest_allocation, " at a time");
  }
  const VkExternalMemoryBufferCreateInfo external{.sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
                                                  .handleTypes = kHostPointer};
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .pNext = import != nullptr ? &external : nullptr,
                                .size = static_cast<VkDeviceSize>(buffer->bytes),
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  INGOT_TRY(check(buffer->handle.create(context, vk.CreateBuffer, vk.DestroyBuffer, info), "creating a buffer"));
  VkMemoryRequirements needs{};
  vk.GetBufferMemoryRequirements(context.device, *buffer->handle, &needs);
  if (import != nullptr && needs.size != info.size) return error(Code::unsupported, "the driver pads imported memory");

  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  for (const bool first_choice : {true, false}) {
    for (uint32_t type = 0; type < context.adapter.memory.memoryTypeCount && result != VK_SUCCESS; ++type) {
      const VkMemoryType& kind = context.adapter.memory.memoryTypes[type];
      const VkMemoryPropertyFlags flags = kind.propertyFlags;
      const bool ordinary = (flags & ~(kLocal | kCached | kMappable)) == 0;
      if ((needs.memoryTypeBits & types & 1U << type) == 0 || !ordinary || (flags & required) != required ||
          ((flags & preferred) == preferred) != first_choice ||
          needs.size > context.adapter.memory.memoryHeaps[kind.heapIndex].size) {
        continue;
      }
      const VkMemoryAllocateInfo allocation{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                            .pNext = import,
                                            .allocationSize = needs.size,
                                            .memoryTypeIndex = type};
      result = buffer->memory.create(context, vk.AllocateMemory, vk.FreeMemory, allocation);
    }
  }
  INGOT_TRY(check(result, "allocating").at("a buffer of ", bytes, " bytes"));
  INGOT_TRY(check(vk.BindBufferMemory(context.device, *buffer->handle, *buffer->memory, 0), "allocating"));
  void* host = import != nullptr ? import->pHostPointer : nullptr;
  if (required == kMappable)
    INGOT_TRY(check(vk.MapMemory(context.device, *buffer->memory, 0, VK_WHOLE_SIZE, 0, &host), "mapping memory"));
  buffer->host = static_cast<std::byte*>(host);
  return buffer;
}

Status run_once(Context& context, const std::function<void(VkCommandBuffer)>& write) {
  Commands commands(context);
  INGOT_TRY(commands.record(write));
  return commands.run(0);
}

// Many drivers refuse pages that are mapped from a file, or read-only.
Result<std::unique_ptr<Buffer>> use_in_place(Context& context, std::span<const std::byte> bytes) {
  const uint64_t alignment = context.adapter.import_alignment;
  const Status refused = error(Code::unsupported, "the driver can't use these bytes in place");
  if (alignment == 0 || reinterpret_cast<uintptr_t>(bytes.data()) % alignment != 0 || bytes.size() % alignment != 0)
    return refused;
  const auto query = reinterpret_cast<PFN_vkGetMemoryHostPointerPropertiesEXT>(
      context.vk->GetDeviceProcAddr(context.device, "vkGetMemoryHostPointerPropertiesEXT"));
  VkMemoryHostPointerPropertiesEXT properties{.sType = VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
  if (query == nullptr || query(context.device, kHostPointer, bytes.data(), &properties) != VK_SUCCESS) return refused;
  const VkImportMemoryHostPointerInfoEXT import{.sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
                                                .handleType = kHostPointer,
                                                .pHostPointer = const_cast<std::byte*>(bytes.data())};
  return create_buffer(context, std::ssize(bytes), 0, kLocal, &import, properties.memoryTypeBits);
}

Result<std::unique_ptr<Buffer>> upload(Context& context, std::span<const std::byte> bytes) {
  const int64_t size = std::ssize(bytes);
  INGOT_ASSIGN(auto buffer, create_buffer(context, size, 0, kLocal));
  INGOT_ASSIGN(const auto staging, create_buffer(context, std::min(size, kStagingBytes), kMappable, 0));
  for (int64_t done = 0; done < size; done += kStagingBytes) {
    const VkBufferCopy piece{0, static_cast<VkDeviceSize>(done),
                             static_cast<VkDeviceSize>(std::min(kStagingBytes, size - done))};
    std::memcpy(staging->host, bytes.data() + done, piece.size);
    INGOT_TRY(run_once(context, [&](VkCommandBuffer commands) {
      context.vk->CmdCopyBuffer(commands, *staging->handle, *buffer->handle, 1, &piece);
    }));
  }
  return buffer;
}

}  // namespace

Result<std::unique_ptr<kernels::Buffer>> allocate_buffer(Context& context, int64_t bytes, Memory memory) {
  INGOT_ASSIGN(auto buffer, create_buffer(context, bytes, is_for_host(memory) ? kMappable : 0,
                                          memory == Memory::readback ? kCached : kLocal));
  if (buffer->host != nullptr) {
    std::memset(buffer->host, 0, buffer->bytes);
  } else {
    INGOT_TRY(run_once(context, [&](VkCommandBuffer commands) {
      context.vk->CmdFillBuffer(commands, *buffer->handle, 0, VK_WHOLE_SIZE, 0);
    }));
  }
  return std::unique_ptr<kernels::Buffer>(std::move(buffer));
}

Result<std::unique_ptr<kernels::Buffer>> import_buffer(Context& context, std::span<const std::byte> bytes) {
  Result<std::unique_ptr<Buffer>> in_place = use_in_place(context, bytes);
  INGOT_ASSIGN(auto buffer, in_place.ok() ? std::move(in_place) : upload(context, bytes));
  return std::unique_ptr<kernels::Buffer>(std::move(buffer));
}

}  // namespace ingot::backends::vulkan
