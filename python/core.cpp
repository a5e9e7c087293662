// tilebind._core: the C++ API as it is. The package around it adds Python's conventions and no rule.
#include <nanobind/nanobind.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <cstring>

#include "apply/in_process.hpp"
#include "base/text.hpp"
#include "gather/node_plan.hpp"
#include "tilebind/tilebind.hpp"

// A portable build exports nothing from its static libraries, so this unit defines the shared record too.
#include "base/process_record.hpp"

namespace nb = nanobind;
using namespace tilebind;

namespace {

using Strings = std::map<std::string, std::string>;
using MaybeEnvironment = std::optional<Strings>;

Environment environment_of(const MaybeEnvironment& variables) {
    if (!variables) return Environment::current();
    return Environment().with({variables->begin(), variables->end()});
}

/// The site's defaults, and these options after them.
Settings settings_of(const Strings& options, const Environment& environment) {
    const auto typed = transformed(options, [](const auto& option) { return Setting{option.first, option.second}; });
    return Settings(environment, typed);
}

GrantLists grant_of(const Strings& fields) {
    GrantLists grant;
    for (const auto& [key, value] : fields) {
        if (key != "devices" && key != "cpus" && key != "pinned")
            refuse("a grant has no {}; it has devices, cpus and pinned", shown(key));
        (key == "devices" ? grant.devices : key == "cpus" ? grant.cpus : grant.pinned) = value;
    }
    return grant;
}

Strings dict_of(const Variables& variables) { return {variables.begin(), variables.end()}; }

std::optional<std::string> unless_empty(const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(text);
}

std::vector<std::string> names_of(const std::vector<DeviceId>& devices) {
    return transformed(devices, &DeviceId::name);
}

nb::dict descriptors_dict(const std::vector<IntelValue>& values) {
    nb::dict result;
    for (const auto& one : values) result[nb::cast(one.descriptor->key)] = nb::cast(one.value);
    return result;
}

void bind_errors() {
    nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
        try {
            std::rethrow_exception(thrown);
        } catch (const Error& error) {
            constexpr std::array classes{"BadInput", "NotFound", "Unavailable", "Failed"};
            const nb::object type =
                nb::module_::import_("tilebind._errors").attr(classes.at(static_cast<std::size_t>(error.kind())));
            const auto text = nb::steal(
                PyUnicode_DecodeUTF8(error.what(), static_cast<Py_ssize_t>(std::strlen(error.what())), "replace"));
            PyErr_SetObject(type.ptr(), text.ptr());
        }
    });
}

void bind_node(nb::module_& module) {
    nb::class_<Card>(module, "Card")
        .def_prop_ro("vendor", [](const Card& card) { return name_of(card.vendor); })
        .def_ro("pci", &Card::pci)
        .def_ro("model", &Card::model)
        .def_prop_ro("uuid", [](const Card& card) { return card.uuid; })
        .def_ro("integrated", &Card::integrated)
        .def_prop_ro("parts", [](const Card& card) { return card.parts.size(); })
        .def_prop_ro("cpus", [](const Card& card) { return card.cpus.members(); });
    nb::class_<Node>(module, "Node")
        .def_ro("name", &Node::name)
        .def_ro("is_model", &Node::is_model)
        .def_ro("cards", &Node::cards)
        .def_prop_ro("devices", [](const Node& node) { return names_of(node.leaves()); })
        .def_prop_ro("cpus", [](const Node& node) { return node.allowed_cpus.members(); })
        .def("snapshot", [](const Node& node) { return to_snapshot(node); })
        .def("__repr__", [](const Node& node) {
            return fmt::format("<tilebind.Node {}, {}>", node.name, counted(node.cards.size(), "card"));
        });
    module.def("load_node", [](const std::string& source) { return node_for(source, Environment::current()); });
}

void bind_device(nb::module_& module) {
    nb::class_<Device>(module, "Device")
        .def_ro("name", &Device::name)
        .def_prop_ro("backend", [](const Device& device) { return name_of(device.backend); })
        .def_prop_ro("type", [](const Device& device) { return name_of(device.type); })
        .def_ro("platform", &Device::platform)
        .def_ro("position", &Device::position)
        .def_ro("is_component", &Device::is_component)
        .def_ro("is_composite", &Device::is_composite)
        .def_prop_ro("sub_devices", [](const Device& device) { return device.sub_devices; })
        .def_ro("_sycl_handle", &Device::sycl_handle)
        .def(
            "__eq__",
            [](const Device& a, const Device& b) {
                return a.name == b.name && a.backend == b.backend && a.position == b.position;
            },
            nb::is_operator())
        .def("__hash__", [](const Device& device) { return nb::hash(nb::cast(device.name)); })
        .def("__repr__", [](const Device& device) { return fmt::format("<tilebind.Device {}>", device.name); });
    module.def("default_score", default_score);
    module.def("sycl_attributes", [] {
        return transformed(sycl_attributes(), [](const SyclAttribute& one) { return std::pair(one.name, one.type); });
    });
    module.def("sycl_property", sycl_property);
    module.def("can_compile", can_compile);
    module.def("partition_equally", partition_equally);
    module.def("partition_by_counts", partition_by_counts);
    module.def("partition_by_affinity", partition_by_affinity);
    module.def("can_access_peer", can_access_peer);
    module.def("set_peer_access", set_peer_access);
    module.def("native_sycl_device",
               [](const Device& device) { return std::bit_cast<std::uintptr_t>(native_sycl_device(device)); });
    module.def("adopt_sycl_part", [](const Device& parent, std::uintptr_t native) {
        return adopt_sycl_part(parent, std::bit_cast<const void*>(native));
    });
    module.def("backend_mask", [](std::string_view name) {
        return enum_named<Backend>(name) ? mask_of(*enum_named<Backend>(name)) : name == "all" ? all_backends : 0;
    });
    module.def("type_mask", [](std::string_view name) {
        return enum_named<DeviceType>(name) ? mask_of(*enum_named<DeviceType>(name)) : name == "all" ? all_types : 0;
    });
}

void bind_view(nb::module_& module) {
    using namespace nb::literals;
    using Seen = const Scene&;
    nb::class_<Finding>(module, "Finding")
        .def_ro("kind", &Finding::kind)
        .def_ro("message", &Finding::message)
        .def_ro("fix", &Finding::fix)
        .def_ro("variable", &Finding::variable)
        .def("__repr__", [](const Finding& finding) {
            return fmt::format("<tilebind.Finding {}: {}>", finding.kind, finding.message);
        });
    nb::class_<Scene>(module, "View")
        .def_prop_ro("devices", [](Seen seen) { return seen.view.devices; })
        .def_prop_ro("composites", [](Seen seen) { return seen.view.composites; })
        .def_prop_ro(
            "hierarchy",
            [](Seen seen) { return seen.view.hierarchy ? std::optional(name_of(*seen.view.hierarchy)) : std::nullopt; })
        .def_prop_ro("hidden",
                     [](Seen seen) {
                         Strings hidden;
                         for (const auto& one : seen.view.hidden) hidden[one.id.name()] = one.by;
                         return hidden;
                     })
        .def_prop_ro("order_known", [](Seen seen) { return seen.view.order_known; })
        .def_prop_ro("notes", [](Seen seen) { return seen.view.notes; })
        .def(
            "find", [](Seen seen, std::string_view name) { return shown_device(seen.node, seen.view, name); }, "name"_a,
            "This view's device for any name of it, for a device of another view of this node, or for a rank's share.")
        .def(
            "find", [](Seen seen, const Device& device) { return shown_device(seen.node, seen.view, device); },
            "name"_a)
        .def(
            "find", [](Seen seen, const Share& share) { return device_of(seen, share); }, "name"_a)
        .def(
            "select", [](Seen seen, std::string_view filters) { return select_device(seen.view, filters); },
            "filters"_a)
        .def(
            "matching", [](Seen seen, DeviceMask mask) { return get_devices(seen.view, mask); }, "mask"_a)
        .def(
            "position",
            [](Seen seen, const Device& device, DeviceMask mask) {
                return position_in_devices(seen.view, device, mask);
            },
            "device"_a, "mask"_a)
        .def(
            "filter_string",
            [](Seen seen, const Device& device, bool backend, bool type) {
                return filter_string(seen.view, device, backend, type);
            },
            "device"_a, "with_backend"_a = true, "with_type"_a = true)
        .def(
            "components", [](Seen seen, const Device& device) { return component_devices(seen.view, device); },
            "device"_a)
        .def(
            "composite", [](Seen seen, const Device& device) { return composite_device(seen.view, device); },
            "device"_a)
        .def(
            "parent",
            [](Seen seen, const Device& device) {
                const auto* parent = parent_device(seen.view, device);
                return parent != nullptr ? std::optional(*parent) : std::nullopt;
            },
            "device"_a)
        .def(
            "names",
            [](Seen seen, std::string_view name) {
                std::map<std::string, std::vector<std::string>> all;
                for (const auto& one : names(seen.node, seen.view, resolve(seen.node, seen.view, name)))
                    all[one.scheme].push_back(one.text);
                return all;
            },
            "name"_a)
        .def(
            "isolate",
            [](Seen seen, std::string_view name) {
                return dict_of(isolate(seen.node, seen.environment, resolve(seen.node, seen.view, name)));
            },
            "name"_a)
        .def(
            "uuid", [](Seen seen, const Device& device) { return unless_empty(device_uuid(seen, device)); }, "device"_a)
        .def(
            "pci", [](Seen seen, const Device& device) { return unless_empty(device_pci(seen, device)); }, "device"_a)
        .def(
            "number",
            [](Seen seen, const Device& device) {
                const auto number = device_number(seen, seen.environment, device);
                return std::pair(number.device, number.sub_device);
            },
            "device"_a)
        .def(
            "level_zero",
            [](Seen /*seen*/, const Device& device) {
                return std::bit_cast<std::uintptr_t>(level_zero_handle(device));
            },
            "device"_a)
        .def(
            "intel_device_info",
            [](Seen seen, const Device& device) {
                return descriptors_dict(intel_device_info(seen.node, seen.environment, device));
            },
            "device"_a);

    module.def(
        "predict",
        [](const Node& node, const MaybeEnvironment& variables) {
            const auto environment = environment_of(variables);
            Scene seen{{node, view(node, environment)}, environment};
            require_parsed(seen.view);
            return seen;
        },
        "node"_a, "env"_a.none());
    module.def("ask", [](const Node& node, bool sycl_only) {
        const auto environment = Environment::current();
        require_parsed(view(node, environment));
        return Scene{sycl_only ? sycl_view(node, environment) : live_view(node, environment), environment};
    });
    module.def(
        "explain",
        [](const Node& node, const MaybeEnvironment& variables) {
            return explain(node, environment_of(variables)).findings;
        },
        "node"_a, "env"_a.none());
    module.def("info", [](const Node& node, std::string_view name) {
        const auto environment = Environment::current();
        const auto info = device_info(node, environment, resolve(node, view(node, environment), name));
        nb::dict result;
        for (const auto& [key, text] : {std::pair("name", info.name),
                                        {"vendor", std::string(name_of(info.vendor))},
                                        {"model", info.model},
                                        {"uuid", info.uuid},
                                        {"pci", info.pci}})
            if (!text.empty()) result[key] = text;
        if (info.memory_bytes) result["memory"] = *info.memory_bytes;
        result["intel"] = descriptors_dict(info.intel);
        result["notes"] = info.notes;
        return result;
    });
    module.def("sycl_platforms", [] {
        std::vector<Strings> platforms;
        for (const auto& one : sycl_platforms(Environment::current()))
            platforms.push_back({{"name", one.name},
                                 {"vendor", one.vendor},
                                 {"version", one.version},
                                 {"backend", std::string(name_of(one.backend))}});
        return platforms;
    });
    module.def("dpctl_descriptor_keys", [] {
        return transformed(filtered(intel_descriptors(), &IntelDescriptor::in_dpctl), &IntelDescriptor::key);
    });
}

void bind_choice(nb::module_& module) {
    using namespace nb::literals;
    nb::class_<DeviceChoice>(module, "DeviceChoice",
                             "Device count, set device and get device, over tiles or over cards. A choice on a view of "
                             "this process follows the process's later bindings.")
        .def(
            "__init__",
            [](DeviceChoice* made, const Scene& seen, std::string_view scaling) {
                new (made) DeviceChoice(std::make_shared<Scene>(seen), choice<Scaling>(scaling, "the scaling"));
            },
            "view"_a, "scaling"_a = "explicit", "The scaling is 'explicit' for tiles, or 'implicit' for cards.")
        .def_prop_ro(
            "devices", [](const DeviceChoice& made) { return made.devices(); }, "All that it counts, by index.")
        .def_prop_ro(
            "device", [](const DeviceChoice& made) { return made.device(); }, "The chosen one.")
        .def_prop_ro(
            "view", [](const DeviceChoice& made) { return *made.scene(); },
            "The view that they belong to. A predicted one is made anew after a binding that changes the masks.")
        .def("count", &DeviceChoice::count, "How many tiles or cards there are.")
        .def("set", nb::overload_cast<int>(&DeviceChoice::set), "index"_a,
             "Chooses a device by its index, by any name of it or as a Device. A failure keeps the earlier choice.")
        .def("set", nb::overload_cast<std::string_view>(&DeviceChoice::set), "index"_a)
        .def("set", nb::overload_cast<const Device&>(&DeviceChoice::set), "index"_a)
        .def("get", &DeviceChoice::get,
             "The index of what was set. Before that, it is the device that a binding gave this rank or, without one, "
             "that the plan gives it.");
}

void bind_plan(nb::module_& module) {
    using namespace nb::literals;
    nb::class_<Share>(module, "Share")
        .def_ro("rank", &Share::rank)
        .def_prop_ro("devices", [](const Share& share) { return names_of(share.devices); })
        .def_prop_ro("device_indices",
                     [](const Share& share) {
                         const auto list = dict_of(share.env)["TILEBIND_DEVICE_INDEX"];
                         return transformed(split(list, ','), [](std::string_view index) {
                             return number_in(index, 0, limits::devices, "TILEBIND_DEVICE_INDEX");
                         });
                     })
        .def_prop_ro("cpus", [](const Share& share) { return share.cpus.members(); })
        .def_prop_ro("ccl_cpus", [](const Share& share) { return share.ccl_cpus.members(); })
        .def_prop_ro("memory", [](const Share& share) { return share.memory.members(); })
        .def_ro("threads", &Share::threads)
        .def_prop_ro("nic", [](const Share& share) { return unless_empty(share.nic); })
        .def_prop_ro("memory_policy", [](const Share& share) { return name_of(share.memory_policy); })
        .def_ro("nics", &Share::nics)
        .def_ro("unset", &Share::unset)
        .def_prop_ro("env", [](const Share& share) { return dict_of(share.env); })
        .def("__repr__", [](const Share& share) {
            return fmt::format("<tilebind.Share rank {}: [{}], CPUs {}>", share.rank,
                               fmt::join(names_of(share.devices), ", "), share.cpus.list());
        });
    nb::class_<Plan>(module, "Plan").def_ro("ranks", &Plan::ranks).def_ro("notes", &Plan::notes);

    module.def(
        "plan",
        [](const Node& node, const MaybeEnvironment& variables, std::optional<std::string> ranks,
           const Strings& options, const std::optional<std::vector<Strings>>& grants) {
            const auto environment = environment_of(variables);
            auto asked = options_of(settings_of(options, environment));
            auto& request = asked.request;
            request.ranks = ranks ? number_in(*ranks, 1, limits::ranks_per_node, "ranks") : rank_per_device;
            if (grants && ranks && request.ranks != count_of(*grants))
                refuse("there are {} for {}; give one for each", counted(grants->size(), "grant"),
                       counted(request.ranks, "rank"));
            if (!grants) return plan_node(node, environment, asked);
            return plan_node(node, environment, asked, transformed(*grants, grant_of));
        },
        "node"_a, "env"_a.none(), "ranks"_a.none(), "options"_a, "grants"_a.none() = nb::none());
}

/// Lets Ctrl-C end a wait.
void check_signals() {
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// Other threads run while this one waits for a part or a peer. They may use the environment, so it is read before
/// that and written after.
template <class Prepare>
nb::tuple bound_by(const Strings& options, Prepare prepare) {
    const auto environment = Environment::current();
    const auto settings = settings_of(options, environment);
    const auto prepared = [&] {
        const nb::gil_scoped_release released;
        return prepare(options_of(settings), environment);
    }();
    const auto bound = apply_prepared(prepared);
    return nb::make_tuple(bound.share, dict_of(prepared.binding.set), prepared.binding.unset,
                          settings.quiet() ? std::vector<std::string>{} : bound.notes,
                          settings.request().verbose ? describe(bound) : "");
}

void bind_binding(nb::module_& module) {
    using namespace nb::literals;
    module.def(
        "bind",
        [](std::string_view node, std::optional<int> rank, std::optional<int> ranks, const Strings& options) {
            return bound_by(options, [&](const Options& asked, const Environment& environment) {
                return prepare_binding(asked, environment, {rank, ranks}, node, check_signals);
            });
        },
        "node"_a, "rank"_a.none(), "ranks"_a.none(), "options"_a);
    module.def("bind_near", [](std::string_view node, std::string_view device, const Strings& options) {
        return bound_by(options, [&](const Options& asked, const Environment& environment) {
            return prepare_binding_near(asked, environment, device, node);
        });
    });
    module.def("bind_among", [](std::string_view node, int rank, int ranks, bool spans_job, const Exchange& exchange,
                                const Strings& options) {
        const NodeRanks peers{rank, ranks, spans_job, exchange};
        return bound_by(options, [&](const Options& asked, const Environment& environment) {
            return prepare_binding_among(asked, environment, peers, node);
        });
    });
}

}  // namespace

NB_MODULE(_core, module) {
    // tilebind.sycl keeps its view until the process ends.
    nb::set_leak_warnings(false);
    module.attr("version") = TILEBIND_VERSION;
    bind_errors();
    bind_node(module);
    bind_device(module);
    bind_view(module);
    bind_choice(module);
    bind_plan(module);
    bind_binding(module);
}
