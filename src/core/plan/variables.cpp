#include "plan/variables.hpp"

#include "base/lists.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// A runtime starts on device 0, or on the one that the user named before the mask changed.
std::string default_device(const char* name, const DeviceFacts& facts) {
    const bool is_needed = facts.is_masked && (facts.sees_others || facts.inherited.has(name));
    return is_needed ? facts.indices.substr(0, facts.indices.find(',')) : "";
}

/// Kokkos counts its device inside its own list, if there is one.
std::string kokkos_device(const char* name, const DeviceFacts& facts) {
    auto number = default_device(name, facts);
    return !number.empty() && facts.inherited.has("KOKKOS_VISIBLE_DEVICES") ? "0" : number;
}

std::string devices_if_inherited(const char* name, const DeviceFacts& facts) {
    return facts.is_masked && facts.inherited.has(name) ? facts.indices : "";
}

/// Unless told, JAX takes the device of the launcher's local rank.
std::string jax_devices(const char* name, const DeviceFacts& facts) {
    return facts.is_masked && (facts.has_peers || facts.sees_others) ? facts.indices
                                                                     : devices_if_inherited(name, facts);
}

template <int DeviceFacts::*count>
std::string where_shared(const char* /*name*/, const DeviceFacts& facts) {
    return facts.sharing > 1 ? std::to_string(facts.*count) : "";
}

BindingVariable pool(const char* name) {
    return {name, affects::threads, BindingVariable::Kind::tuning, {"num-threads"}};
}

BindingVariable derived(const char* name, decltype(BindingVariable::derive) derive) {
    return {.name = name, .subject = affects::devices, .kind = BindingVariable::Kind::result, .derive = derive};
}

}  // namespace

std::span<const BindingVariable> binding_variables() {
    using Kind = BindingVariable::Kind;
    using namespace affects;
    static const std::vector<BindingVariable> table{
        {variable::hierarchy, devices, Kind::mask, {"per=card"}, "FLAT"},
        {variable::ze_pci_order, devices, Kind::mask},
        {variable::ze_mask, devices, Kind::mask},
        {variable::slices, devices, Kind::mask, {"slices"}},
        {variable::cuda_order, devices, Kind::mask},
        {variable::cuda_mask, devices, Kind::mask},
        {variable::rocr_mask, devices, Kind::mask},
        {variable::hip_mask, devices, Kind::mask},
        {variable::selector, devices, Kind::mask},
        {variable::assigned_devices, devices, Kind::result},
        {variable::assigned_indices, devices, Kind::result},
        {variable::job_devices, devices, Kind::result},
        derived("TILEBIND_DEVICE_RANK", where_shared<&DeviceFacts::place>),
        derived("TILEBIND_DEVICE_RANKS", where_shared<&DeviceFacts::sharing>),
        derived("OMP_DEFAULT_DEVICE", default_device),
        derived("ACC_DEVICE_NUM", default_device),
        derived("KOKKOS_DEVICE_ID", kokkos_device),
        derived("KOKKOS_VISIBLE_DEVICES", devices_if_inherited),
        derived("JAX_LOCAL_DEVICE_IDS", jax_devices),
        pool("OMP_NUM_THREADS"),
        pool("OPENBLAS_NUM_THREADS"),
        pool("MKL_NUM_THREADS"),
        pool("BLIS_NUM_THREADS"),
        pool("NUMEXPR_NUM_THREADS"),
        pool("NUMEXPR_MAX_THREADS"),
        pool("NUMBA_NUM_THREADS"),
        pool("OPENCV_FOR_THREADS_NUM"),
        pool("RAYON_NUM_THREADS"),
        {"OMP_PLACES", threads, Kind::tuning, {"threads"}, "", "*'{'* | [0-9]*"},
        {"OMP_PROC_BIND", threads, Kind::tuning, {"threads"}},
        {"GOMP_CPU_AFFINITY", threads, Kind::tuning, {"threads"}, "", "*[0-9]*"},
        {"KMP_AFFINITY", threads, Kind::tuning, {"threads"}, "", "*[Pp][Rr][Oo][Cc][Ll]* | *[Nn][Oo][Rr][Ee][Ss]*"},
        {variable::most_mappings, memory, Kind::tuning, {"keep-heap"}},
        {variable::trim_threshold, memory, Kind::tuning, {"keep-heap"}},
        {variable::assigned_nic, network, Kind::result},
        {variable::assigned_nics, network, Kind::result},
        {"UCX_NET_DEVICES", network, Kind::tuning},
        {"FI_TCP_IFACE", network, Kind::tuning},
        {"FI_VERBS_DEVICE_NAME", network, Kind::tuning},
        {"FI_VERBS_IFACE", network, Kind::tuning},
        {"FI_CXI_DEVICE_NAME", network, Kind::tuning},
        {"FI_EFA_IFACE", network, Kind::tuning},
        {"FI_OPX_HFI_SELECT", network, Kind::tuning},
        {"MPICH_OFI_NIC_POLICY", network, Kind::tuning},
        {"MPICH_OFI_NIC_MAPPING", network, Kind::tuning},
        {"MPICH_OFI_NUM_NICS", network, Kind::tuning},
        {"MPIR_CVAR_CH4_OFI_PREF_NIC", network, Kind::tuning},
        {"MPIR_CVAR_CH4_OFI_MAX_NICS", network, Kind::tuning},
        {"CCL_WORKER_COUNT", cores, Kind::result, {"ccl-workers", "ccl-cpus"}},
        {"CCL_WORKER_AFFINITY", cores, Kind::result, {"ccl-workers", "ccl-cpus"}},
    };
    return table;
}

const BindingVariable* binding_variable(std::string_view name) {
    const auto rows = binding_variables();
    return first_where(rows, [&](const BindingVariable& row) { return row.name == name; });
}

bool sizes_a_pool(const BindingVariable& row) { return holds(row.replaced_by, "num-threads"); }

bool counts_threads(const BindingVariable& row) {
    // That one only caps numexpr's count, and numexpr fails if it is below that.
    return sizes_a_pool(row) && row.name != std::string_view("NUMEXPR_MAX_THREADS");
}

unsigned subject_of(std::string_view name) {
    const auto* row = binding_variable(name);
    return row != nullptr ? row->subject : 0;
}

std::string value_in(const Variables& variables, std::string_view name) {
    const auto* entry = first_where(variables, [&](const auto& one) { return one.first == name; });
    return entry != nullptr ? entry->second : "";
}

bool sets(const Variables& variables, std::string_view name) {
    return std::ranges::any_of(variables, [&](const auto& entry) { return entry.first == name; });
}

}  // namespace tilebind
