#pragma once

#include "duckdb/main/extension.hpp"

namespace merganser::shell {

//! What scripts expect of a database that the shell opened: `getenv`, and warnings that are shown
class ShellExtension : public duckdb::Extension {
public:
	void Load(duckdb::ExtensionLoader &loader) override;
	std::string Name() override {
		return "shell";
	}
};

} // namespace merganser::shell
