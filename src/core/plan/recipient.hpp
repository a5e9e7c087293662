#pragma once

#include "tilebind/plan.hpp"

namespace tilebind {

/// A client of NVIDIA's MPS counts its GPUs among the daemon's.
struct MpsClient {
    std::vector<DeviceId> offered;  ///< Empty if the daemon has all.
    bool needs_mask = false;        ///< Even where the binding would write none.
};

/// Whom the shares are written for, and what that process can still take. By default it is all ranks, before they
/// start.
struct Recipient {
    std::optional<int> slot =
        {};  ///< The one rank whose environment is known. The others get no variables of their own.
    /// Its local rank, if nothing is known of the others. The plan then holds it alone.
    std::optional<int> lone_rank = {};
    bool takes_device_variables = true;
    bool takes_masks = true;               ///< No GPU runtime has read them yet.
    bool takes_local_rank = true;          ///< LOCAL_RANK, under `--see by-rank`.
    bool has_users_thread_count = true;    ///< If OMP_NUM_THREADS is set, neither a launcher nor a binding did that.
    bool is_on_first_node = true;          ///< Of its job. Some notes are for that node alone.
    std::optional<int> most_threads = {};  ///< For a count that is lowered unasked.
    std::optional<MpsClient> mps = {};
    std::string far_cores_note = {};  ///< In place of the usual one, where the user's own pins are the cause.

    [[nodiscard]] bool includes(int other_slot) const { return slot.value_or(other_slot) == other_slot; }
};

}  // namespace tilebind
