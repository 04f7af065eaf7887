#include "common/host_pool.hpp"

#include "duckdb/storage/buffer/block_handle.hpp"
#include "duckdb/storage/buffer_manager.hpp"

namespace merganser {
using namespace duckdb;

namespace {

class ManagedBlock final : public HostBlock {
public:
	ManagedBlock(BufferManager &manager, shared_ptr<BlockHandle> block) : manager(manager), block(std::move(block)) {
	}

	void Read(size_t offset, rust::Slice<uint8_t> into) const override {
		auto handle = block;
		memcpy(into.data(), manager.Pin(handle).Ptr() + offset, into.size());
	}

private:
	BufferManager &manager;
	const shared_ptr<BlockHandle> block;
};

class ManagedPool final : public HostPool {
public:
	explicit ManagedPool(BufferManager &manager) : manager(manager) {
	}

	void Reserve(size_t bytes) const override {
		manager.ReserveMemory(bytes);
	}

	void Release(size_t bytes) const override {
		manager.FreeReservedMemory(bytes);
	}

	size_t BlockSize() const override {
		return manager.GetBlockSize();
	}

	std::unique_ptr<HostBlock> Store(rust::Slice<const uint8_t> bytes) const override {
		// Only blocks of the standard size share a temporary file
		auto pinned = manager.Allocate(MemoryTag::EXTENSION, BlockSize(), false);
		memcpy(pinned.GetDataMutable(), bytes.data(), bytes.size());
		return std::make_unique<ManagedBlock>(manager, pinned.GetBlockHandle());
	}

private:
	BufferManager &manager;
};

} // namespace

std::shared_ptr<HostPool> HostPool::Create(ClientContext &context) {
	return std::make_shared<ManagedPool>(BufferManager::GetBufferManager(context));
}

} // namespace merganser
