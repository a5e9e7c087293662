#include "c_api/status.hpp"

// A portable build exports nothing from its static libraries, so this unit defines the shared record too.
#include "base/process_record.hpp"

namespace tilebind::c_api {
namespace {

// A fixed buffer, so that recording an error cannot fail.
thread_local std::array<char, 2048> last_error{};

void record(std::string_view text) { last_error.at(text.copy(last_error.data(), last_error.size() - 1)) = '\0'; }

}  // namespace

tilebind_status caught() noexcept {
    try {
        throw;
    } catch (const Error& error) {
        record(error.what());
        constexpr std::array statuses{TILEBIND_BAD_INPUT, TILEBIND_NOT_FOUND, TILEBIND_UNAVAILABLE, TILEBIND_FAILED};
        return statuses.at(static_cast<std::size_t>(error.kind()));
    } catch (const std::exception& error) {
        record(error.what());
    } catch (...) {
        record("a runtime threw something that is no exception");
    }
    return TILEBIND_FAILED;
}

}  // namespace tilebind::c_api

const char* tilebind_last_error() { return tilebind::c_api::last_error.data(); }
const char* tilebind_version() { return TILEBIND_VERSION; }
