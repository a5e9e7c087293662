// The snapshot format, which docs/formats.md describes. Keys at their default value are left out.
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "node/site.hpp"
#include "tilebind/limits.hpp"
#include "tilebind/probe.hpp"

namespace tilebind {
namespace {

using Snapshot = nlohmann::ordered_json;
// An ordered object searches its keys one by one, so reading would be quadratic.
using Parsed = nlohmann::json;
constexpr std::string_view snapshot_format = "tilebind-node";

// Each record lists its keys once, for both directions.
void keys(Memory& memory, auto&& key) {
    key("id", memory.id, true);
    key("cpus", memory.cpus, true);
    key("kind", memory.kind);
    key("bytes", memory.bytes);
    key("distances", memory.distances);
}

void keys(PcieLink& link, auto&& key) {
    key("speed", link.speed);
    key("width", link.width);
    key("max_speed", link.max_speed);
    key("max_width", link.max_width);
    key("bandwidth", link.bandwidth);
    key("busy_width", link.busy_width);
}

void identity_keys(Identity& device, auto&& key) {
    key("uuid", device.uuid);
    key("aliases", device.aliases);
    key("access", device.access);
    key("runtime_order", device.runtime_order);
    key("shared_uuid", device.shared_uuid);
}

void keys(Part& part, auto&& key) {
    key("kind", part.kind);
    key("gpu_instance", part.gpu_instance);
    key("compute_instance", part.compute_instance);
    identity_keys(part, key);
}

void keys(Card& card, auto&& key) {
    key("vendor", card.vendor, true);
    key("pci", card.pci);
    key("device_id", card.device_id);
    key("model", card.model);
    key("memory_bytes", card.memory_bytes);
    key("aperture_bytes", card.aperture_bytes);
    key("integrated", card.integrated);
    key("cpus", card.cpus, true);
    identity_keys(card, key);
    key("obstacle", card.obstacle);
    key("parts", card.parts);
    key("bridges", card.bridges);
    key("pcie", card.pcie);
    key("has_local_cpus", card.has_local_cpus);
    key("driver_release", card.driver_release);
}

void keys(Nic& nic, auto&& key) {
    key("name", nic.name, true);
    key("device", nic.device);
    key("port", nic.port);
    key("fabric", nic.fabric);
    key("pci", nic.pci);
    key("cpus", nic.cpus, true);
    key("up", nic.up);
    key("rate", nic.rate);
    key("access", nic.access);
    key("device_file", nic.device_file);
    key("management", nic.management);
    key("subnet", nic.subnet);
    key("ip_network", nic.ip_network);
    key("bridges", nic.bridges);
    key("pcie", nic.pcie);
}

void keys(Link& link, auto&& key) {
    key("from", link.from, true);
    key("to", link.to, true);
    key("bandwidth", link.bandwidth);
}

void keys(SiteFact& fact, auto&& key) {
    key("key", fact.key, true);
    key("value", fact.value, true);
    key("source", fact.source);
}

/// Neighbouring cores of one cache: the nth `adjacent` members of all `threads` are the nth core.
struct CoreRun {
    int socket = 0;
    int cache = 0;
    int adjacent = 1;
    std::vector<CpuSet> threads;
    CoreKind kind = CoreKind::performance;
};

void keys(CoreRun& run, auto&& key) {
    key("socket", run.socket);
    key("cache", run.cache);
    key("adjacent", run.adjacent);
    key("threads", run.threads, true);
    key("kind", run.kind);
}

struct StoredNode {
    Node node;
    std::vector<CoreRun> runs;
};

void keys(StoredNode& stored, auto&& key) {
    key("name", stored.node.name);
    key("is_model", stored.node.is_model);
    key("caveat", stored.node.caveat);
    key("lacks_cpus", stored.node.lacks_cpus);
    key("cores", stored.runs, true);
    key("allowed_cpus", stored.node.allowed_cpus, true);
    key("offline_cpus", stored.node.offline_cpus);
    key("offline_siblings", stored.node.offline_siblings);
    key("memories", stored.node.memories);
    key("allowed_memory", stored.node.allowed_memory, true);
    key("cards", stored.node.cards);
    key("nics", stored.node.nics);
    key("tcp_interfaces", stored.node.tcp_interfaces);
    key("has_wsl_gpus", stored.node.has_wsl_gpus);
    key("links", stored.node.links);
    key("site", stored.node.site);
}

template <class Value>
constexpr bool is_list = false;
template <class Value>
constexpr bool is_list<std::vector<Value>> = true;

template <class Value>
Snapshot encode(Value& value) {
    if constexpr (std::is_enum_v<Value>) {
        return name_of(value);
    } else if constexpr (std::is_same_v<Value, Bitmap>) {
        return value.list();
    } else if constexpr (std::is_same_v<Value, DeviceId>) {
        return value.name();
    } else if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>) {
        return value;
    } else if constexpr (is_list<Value>) {
        auto list = Snapshot::array();
        for (auto& item : value) list.push_back(encode(item));
        return list;
    } else {
        auto defaults = Snapshot::object();
        Value blank;
        keys(blank, [&](const char* key, auto& member, bool required = false) {
            if (!required) defaults[key] = encode(member);
        });
        auto object = Snapshot::object();
        keys(value, [&](const char* key, auto& member, bool required = false) {
            auto encoded = encode(member);
            if (required || encoded != defaults[key]) object[key] = std::move(encoded);
        });
        return object;
    }
}

void require_type(bool matches, const Parsed& json, std::string_view key, std::string_view expected) {
    if (!matches) refuse("\"{}\" holds {}, not {}", key, shown(json.dump()), expected);
}

template <class Value>
void decode(const Parsed& json, std::string_view key, Value& value, int& cpu_lists) {
    if constexpr (std::is_same_v<Value, bool>) {
        require_type(json.is_boolean(), json, key, "true or false");
        value = json.get<bool>();
    } else if constexpr (std::is_arithmetic_v<Value>) {
        const bool fits = json.is_number_unsigned() &&
                          json.get<std::uint64_t>() <= static_cast<std::uint64_t>(std::numeric_limits<Value>::max());
        require_type(fits, json, key, "a whole number in range");
        value = json.get<Value>();
    } else if constexpr (is_list<Value>) {
        require_type(json.is_array(), json, key, "a list");
        constexpr std::size_t most = std::is_same_v<Value, std::vector<Link>> ? limits::links : limits::cpus;
        if (json.size() > most) refuse("\"{}\" has {} entries; the limit is {}", key, json.size(), most);
        for (const auto& item : json) decode(item, key, value.emplace_back(), cpu_lists);
    } else if constexpr (requires { keys(value, [](const char*, auto&, bool = false) {}); }) {
        require_type(json.is_object(), json, key, "an object");
        keys(value, [&](const char* name, auto& member, bool required = false) {
            const auto found = json.find(name);
            if (found != json.end()) decode(*found, name, member, cpu_lists);
            if (found == json.end() && required) refuse(R"(an entry of "{}" lacks "{}")", key, name);
        });
    } else {
        require_type(json.is_string(), json, key, "text");
        const auto& text = json.get_ref<const std::string&>();
        require_type(!holds(text, '\0'), json, key, "plain text");
        if constexpr (std::is_enum_v<Value>) {
            value = choice<Value>(text, key);
        } else if constexpr (std::is_same_v<Value, Bitmap>) {
            // Each can take kilobytes.
            if (++cpu_lists > limits::file_cpu_lists) refuse("it holds more than {} CPU lists", limits::file_cpu_lists);
            value = Bitmap::parse(text, key);
        } else if constexpr (std::is_same_v<Value, DeviceId>) {
            const auto device = parse_device_name(text);
            require_type(device.has_value(), json, key, "a name such as gpu0.1");
            value = *device;
        } else {
            value = text;
        }
    }
}

std::vector<CoreRun> runs_of(const std::vector<Core>& cores) {
    std::vector<CoreRun> runs;
    for (const auto& core : cores) {
        const auto cpus = core.cpus.members();
        const int adjacent = cpus.back() - cpus.front() + 1 == count_of(cpus) ? count_of(cpus) : 1;
        const auto lists = cpus.size() / adjacent;
        bool continues = !runs.empty() && runs.back().socket == core.socket && runs.back().cache == core.cache &&
                         runs.back().kind == core.kind && runs.back().adjacent == adjacent &&
                         runs.back().threads.size() == lists;
        for (std::size_t list = 0; continues && list < lists; ++list)
            continues = cpus[list] > runs.back().threads[list].last();
        if (!continues) runs.push_back({core.socket, core.cache, adjacent, std::vector<CpuSet>(lists), core.kind});
        for (std::size_t thread = 0; thread < cpus.size(); ++thread)
            runs.back().threads[thread / adjacent].insert(cpus[thread]);
    }
    return runs;
}

std::vector<Core> cores_of(const std::vector<CoreRun>& runs) {
    std::vector<Core> cores;
    int total = 0;
    for (const auto& run : runs) {
        if (run.threads.empty() || run.adjacent < 1) refuse("an entry of \"cores\" has no threads");
        const auto first = cores.size();
        const int length = run.threads.front().size();
        cores.resize(first + length / run.adjacent, {{}, run.socket, run.cache, run.kind});
        for (const auto& list : run.threads) {
            if (list.size() != length || length % run.adjacent != 0)
                refuse("the threads {} and {} do not make whole cores", run.threads.front().list(), list.list());
            if ((total += length) > limits::cpus) refuse("it has more CPUs than the limit of {}", limits::cpus);
            int place = 0;
            for (const int cpu : list.members()) cores[first + place++ / run.adjacent].cpus.insert(cpu);
        }
    }
    return cores;
}

/// Checks the syntax and the limits without building anything: a parsed value takes many times the room of its text.
class ValueCounter final : public Parsed::json_sax_t {
  public:
    bool null() override { return count(); }
    bool boolean(bool /*value*/) override { return count(); }
    bool number_integer(number_integer_t /*value*/) override { return count(); }
    bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
    bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
    bool string(string_t& /*value*/) override { return count(); }
    bool binary(binary_t& /*value*/) override { return count(); }
    bool key(string_t& /*name*/) override { return true; }
    bool start_object(std::size_t /*size*/) override { return descend(1) && count(); }
    bool start_array(std::size_t /*size*/) override { return descend(1) && count(); }
    bool end_object() override { return descend(-1); }
    bool end_array() override { return descend(-1); }
    bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Parsed::exception& error) override {
        const std::string_view cause = error.what();
        refuse("it is not valid JSON: {}", printable(cause.substr(cause.find(' ') + 1, 200)));
    }

  private:
    bool count() {
        if (++values_ > limits::file_values) refuse("it holds more than {} values", limits::file_values);
        return true;
    }

    bool descend(int levels) {
        if ((depth_ += levels) > limits::nesting) refuse("it nests more than {} deep", limits::nesting);
        return true;
    }

    int values_ = 0;
    int depth_ = 0;
};

Parsed parse_snapshot(std::string_view text) {
    ValueCounter counter;
    Parsed::sax_parse(text, &counter);
    auto parsed = Parsed::parse(text);
    if (parsed.contains("format") && parsed["format"] == snapshot_format) return parsed;
    for (const auto& [key, command] : {std::pair("findings", "ls, explain or audit"), {"ranks", "plan"}})
        if (parsed.contains(key)) refuse("it is the output of tilebind {}, not a snapshot", command);
    refuse(R"(it is JSON, but lacks "format": "{}")", snapshot_format);
}

}  // namespace

std::string to_snapshot(const Node& node, bool one_line) {
    StoredNode stored{node, runs_of(node.cores)};
    Snapshot json{{"format", snapshot_format}, {"version", snapshot_version}};
    json.update(encode(stored));
    return json.dump(one_line ? -1 : 2, ' ', true, Snapshot::error_handler_t::replace);
}

Node from_snapshot(std::string_view json, std::string_view what) try {
    const auto parsed = parse_snapshot(json);
    const auto version = parsed.value("version", Parsed());
    if (version != snapshot_version)
        refuse("its format version is {}, and this release reads version {}; a later one needs a newer tilebind",
               shown(version.dump()), snapshot_version);
    StoredNode stored;
    int cpu_lists = 0;
    decode(parsed, "snapshot", stored, cpu_lists);
    stored.node.cores = cores_of(stored.runs);
    validate(stored.node);
    for (const auto& fact : stored.node.site) validate(fact);
    return std::move(stored.node);
} catch (const Error& error) {
    fail(error.kind(), "cannot use {}: {}. `tilebind snapshot` writes a fresh one", what, error.what());
}

}  // namespace tilebind
