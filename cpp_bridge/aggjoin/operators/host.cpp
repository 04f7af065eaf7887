#include "aggjoin/operators/host.hpp"

#include "duckdb/main/client_context.hpp"
#include "duckdb/main/settings.hpp"
#include "duckdb/parallel/task_scheduler.hpp"
#include "duckdb/storage/buffer_manager.hpp"
#include "duckdb/storage/temporary_memory_manager.hpp"

namespace merganser {
using namespace duckdb;

namespace {

class ClientHost final : public AggJoinHost {
public:
	explicit ClientHost(ClientContext &context)
	    : context(context), threads(NumericCast<size_t>(TaskScheduler::GetScheduler(context).NumberOfThreads())),
	      forces_spilling(Settings::Get<DebugForceExternalSetting>(context)),
	      memory(TemporaryMemoryManager::Get(context).Register(context)) {
	}

	size_t Threads() const override {
		return threads;
	}

	size_t Grant(size_t wanted) const override {
		memory->SetRemainingSizeAndUpdateReservation(context, wanted);
		return memory->GetReservation();
	}

	bool ForcesSpilling() const override {
		return forces_spilling;
	}

private:
	ClientContext &context;
	const size_t threads;
	const bool forces_spilling;
	const unique_ptr<TemporaryMemoryState> memory;
};

} // namespace

std::unique_ptr<AggJoinHost> AggJoinHost::Create(ClientContext &context) {
	return std::make_unique<ClientHost>(context);
}

} // namespace merganser
