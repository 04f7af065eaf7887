// The entry of the light extension, which takes DuckDB's functions from its host.
//
// Python opens DuckDB's library with RTLD_LOCAL, so only a library that names it as a dependency sees its symbols, and
// its path is not known until now. This file therefore holds the operators' library as data, writes the host's path
// into a copy, and opens that. Opening the host again with RTLD_GLOBAL would break any other DuckDB in the process.

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <system_error>

asm(".pushsection .rodata\n"
    "operators_begin: .incbin \"" OPERATORS_FILE "\"\n"
    "operators_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char operators_begin[], operators_end[];

namespace {

using Entry = void (*)(void *loader);

Entry OpenOperators(const std::string &host) {
#ifdef __x86_64__
	if (!__builtin_cpu_supports("avx2")) {
		throw std::runtime_error("Merganser needs a processor with AVX2");
	}
#endif
	std::string library(operators_begin, operators_end);
	// scripts/build-extension gives the library a dependency of this name, which has room for any path.
	const std::string placeholder(4096, '@');
	library.replace(library.find(placeholder), host.size() + 1, host.c_str(), host.size() + 1);

	// The file stays open, because dlopen would take a later file with the same number for this one.
	const auto file = memfd_create("aggjoin", MFD_CLOEXEC);
	if (file < 0 || write(file, library.data(), library.size()) != static_cast<ssize_t>(library.size())) {
		throw std::system_error(errno, std::generic_category(), "Merganser could not unpack its operators");
	}
	const auto handle = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW | RTLD_LOCAL);
	if (!handle) {
		close(file);
		throw std::runtime_error("This build of the extension needs a host that exports DuckDB's C++ symbols, as the "
		                         "Python package does and the shell does not (" +
		                         std::string(dlerror()) + ")");
	}
	return reinterpret_cast<Entry>(dlsym(handle, "aggjoin_duckdb_cpp_init"));
}

Entry EntryFor(void *address_in_host) {
	static std::mutex lock;
	static std::map<std::string, Entry> entries;
	Dl_info symbol;
	link_map *host;
	dladdr1(address_in_host, &symbol, reinterpret_cast<void **>(&host), RTLD_DL_LINKMAP);
	std::lock_guard<std::mutex> guard(lock);
	auto &entry = entries[host->l_name];
	return entry ? entry : entry = OpenOperators(host->l_name);
}

} // namespace

extern "C" void aggjoin_duckdb_cpp_init(void *loader) {
	EntryFor(__builtin_return_address(0))(loader);
}
