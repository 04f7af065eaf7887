#include "host/host_pool.hpp"

#include "host/headroom.hpp"
#include "host/settings.hpp"
#include "duckdb/main/client_context.hpp"
#include "duckdb/main/config.hpp"
#include "duckdb/main/settings.hpp"
#include "duckdb/parallel/task_scheduler.hpp"
#include "duckdb/storage/buffer/block_handle.hpp"
#include "duckdb/storage/buffer_manager.hpp"
#include "duckdb/storage/temporary_memory_manager.hpp"

namespace merganser {
using namespace duckdb;

// The kernels assume these, in text.rs and column.rs
static_assert(sizeof(string_t) == 16 && string_t::INLINE_LENGTH == 12 && string_t::PREFIX_LENGTH == 4 &&
              string_t::HEADER_SIZE == 8 && std::is_trivially_copyable_v<string_t>);
static_assert(STANDARD_VECTOR_SIZE == 2048 && sizeof(validity_t) == 8);

namespace {

constexpr const char *PANIC_SETTING = "debug_kernel_panic_at";
//! The kernels map a buffer of this size, so it cannot reuse the evicted blocks that the allocator keeps
constexpr idx_t MAPPED_BYTES = 2 << 20;

//! A limit can be larger than a 32-bit address space
size_t ClampToSize(idx_t bytes) {
	return static_cast<size_t>(MinValue<idx_t>(bytes, SIZE_MAX));
}

class ManagedBlock final : public HostBlock {
public:
	ManagedBlock(BufferManager &manager, shared_ptr<BlockHandle> block) : manager(manager), block(std::move(block)) {
	}

	void Read(size_t offset, rust::Slice<uint8_t> into) const override {
		MakeHeadroom(manager, 0);
		auto handle = block;
		memcpy(into.data(), manager.Pin(handle).Ptr() + offset, into.size());
	}

private:
	BufferManager &manager;
	const shared_ptr<BlockHandle> block;
};

class ManagedPool final : public HostPool {
public:
	ManagedPool(ClientContext &context, idx_t panic_at)
	    : context(context), manager(BufferManager::GetBufferManager(context)), panic_at(panic_at),
	      forces_spilling(IsEnabled(context, DebugForceExternalSetting::Name)) {
	}

	bool PanicIsDue() const override {
		return panic_at > 0 && ++reservations == panic_at;
	}

	void Reserve(size_t bytes) const override {
		const auto evicted = bytes >= BlockSize() && MakeHeadroom(manager, bytes);
		if (evicted && bytes >= MAPPED_BYTES && Allocator::SupportsFlush()) {
			Allocator::FlushAll();
		}
		manager.ReserveMemory(bytes);
	}

	void Release(size_t bytes) const override {
		manager.FreeReservedMemory(bytes);
	}

	void Poll() const override {
		context.InterruptCheck();
	}

	size_t Limit() const override {
		return ClampToSize(manager.GetMaxMemory());
	}

	size_t BlockSize() const override {
		return ClampToSize(manager.GetBlockSize());
	}

	std::unique_ptr<HostBlock> Store(rust::Slice<const uint8_t> bytes) const override {
		MakeHeadroom(manager, BlockSize());
		// Only blocks of the standard size share a temporary file
		auto pinned = manager.Allocate(MemoryTag::EXTENSION, BlockSize(), false);
		memcpy(pinned.GetDataMutable(), bytes.data(), bytes.size());
		return std::make_unique<ManagedBlock>(manager, pinned.GetBlockHandle());
	}

	size_t Threads() const override {
		return NumericCast<size_t>(TaskScheduler::GetScheduler(context).NumberOfThreads());
	}

	size_t Grant(size_t wanted) const override {
		lock_guard<mutex> guard(grant_lock);
		if (!grant) {
			grant = TemporaryMemoryManager::Get(context).Register(context);
		}
		wanted == 0 ? grant->SetZero() : grant->SetRemainingSizeAndUpdateReservation(context, wanted);
		return ClampToSize(grant->GetReservation());
	}

	bool ForcesSpilling() const override {
		return forces_spilling;
	}

	bool CanSpill() const override {
		return manager.HasTemporaryDirectory();
	}

	size_t OperatorLimit() const override {
		return ClampToSize(manager.GetOperatorMemoryLimit());
	}

private:
	ClientContext &context;
	BufferManager &manager;
	const idx_t panic_at;
	const bool forces_spilling;
	mutable atomic<idx_t> reservations {0};
	mutable mutex grant_lock;
	//! Registered on first use, because even an idle grant takes memory from other operators
	mutable unique_ptr<TemporaryMemoryState> grant;
};

} // namespace

std::shared_ptr<HostPool> HostPool::Create(ClientContext &context) {
	Value panic_at;
	context.TryGetCurrentSetting(PANIC_SETTING, panic_at);
	return std::make_shared<ManagedPool>(context, panic_at.IsNull() ? 0 : panic_at.GetValue<idx_t>());
}

void HostPool::RegisterSettings(DBConfig &config) {
	config.AddExtensionOption(PANIC_SETTING,
	                          "For tests: the kernels panic at an operator's nth allocation, or never if this is 0",
	                          LogicalType::UBIGINT, Value::UBIGINT(0));
}

} // namespace merganser
