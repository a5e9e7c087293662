#include "show/tables.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "plan/visibility.hpp"
#include "show/variables.hpp"
#include "tilebind/filter.hpp"
#include "tilebind/names.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string dash_if_empty(const std::string& text) { return text.empty() ? "-" : text; }

/// The first NIC, and how many more.
std::string nic_cell(const Share& share) {
    return share.nics.size() > 1 ? fmt::format("{}+{}", share.nic, share.nics.size() - 1) : dash_if_empty(share.nic);
}

/// How the view shows a device: its filter strings, its role, or what hides it.
std::string standing(const View& view, DeviceId id) {
    std::vector<std::string> roles;
    for (const auto& root : view.devices)
        if (root.id == id) roles.push_back(*filter_string(view, root));
    const auto* device = find_device(view, id);
    if (device != nullptr && roles.empty())
        roles.emplace_back(parent_device(view, *device) != nullptr ? "sub-device" : "composite device");
    if (device != nullptr && device->is_component) roles.emplace_back("component");
    for (const auto& hidden : view.hidden)
        if (hidden.id == id) roles.push_back("hidden by " + hidden.by);
    return joined(roles, ", ");
}

void add_slices(const View& view, DeviceId leaf, std::string_view indent, Rows& rows) {
    const auto* device = find_device(view, leaf);
    if (device == nullptr) return;
    for (const auto& part : device->sub_devices) rows.push_back({fmt::format("{}{}", indent, part.name), "sub-device"});
}

std::string findings_text(const std::vector<Finding>& findings) {
    std::string text;
    for (const auto& finding : findings) {
        text += fmt::format("{}: {}\n", finding.kind, finding.message);
        if (finding.ranks.size() > 1 || finding.hosts.size() > 1 ||
            (finding.kind == "missing_ranks" && !finding.ranks.empty())) {
            constexpr std::size_t most = 12;
            const std::vector first(finding.ranks.begin(),
                                    finding.ranks.begin() + static_cast<int>(std::min(most, finding.ranks.size())));
            text += "  affects";
            if (!first.empty())
                text += fmt::format(" {} ({}{})", counted(finding.ranks.size(), "rank"), fmt::join(first, ", "),
                                    finding.ranks.size() > most ? ", ..." : "");
            if (finding.hosts.size() > 1)
                text += fmt::format("{} {} nodes", first.empty() ? "" : " on", finding.hosts.size());
            text += '\n';
        }
        text += fmt::format("  fix: {}\n", finding.fix);
    }
    return text;
}

/// One line for each count of threads that some ranks have.
std::string thread_lines(const std::vector<Share>& shares) {
    std::map<std::string, Bitmap> ranks_with;
    for (const auto& share : shares)
        if (!share.keep_cpus || share.threads_by != ThreadsBy::cpus)
            ranks_with[describe_threads(share)].insert(share.rank);
    std::string text;
    for (const auto& [threads, ranks] : ranks_with) {
        const auto some = fmt::format("rank{} {}", ranks.size() > 1 ? "s" : "", ranks.list());
        text += fmt::format("{}: {}\n", shares.size() > 1 && ranks.size() == count_of(shares) ? "each rank" : some,
                            threads);
    }
    return text;
}

}  // namespace

std::string aligned(Rows rows) {
    std::vector<std::size_t> widths;
    for (auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i < row.size(); ++i) {
            row[i] = printable(row[i]);
            widths[i] = std::max(widths[i], row[i].size());
        }
    }
    std::string text;
    for (const auto& row : rows) {
        std::string line;
        for (std::size_t i = 0; i < row.size(); ++i)
            if (widths[i] > 0) line += fmt::format("{:{}}  ", row[i], widths[i]);
        text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    }
    return text;
}

std::string node_title(const Node& node) {
    return printable(node.name.empty() ? "node" : node.name) + (node.is_model ? " (a model)" : "");
}

std::string plan_table(const Node& node, const std::vector<Share>& shares) {
    const bool workers = !shares.front().ccl_cpus.empty();
    auto common = common_variables(shares);
    Rows rows{{"rank", "devices", "cpus", workers ? "ccl" : "", "memory", "nic", shares.size() > 1 ? "mask" : ""}};
    for (const auto& share : shares) {
        auto masks = own_variables(share, common);
        // The others repeat a column.
        std::erase_if(masks, [](const auto& entry) {
            return !is_mask(entry.first) && entry.first != variable::assigned_indices &&
                   (!entry.first.starts_with("OMP_") || entry.first == "OMP_DEFAULT_DEVICE");
        });
        rows.push_back({std::to_string(share.rank), dash_if_empty(joined_names(share.devices)),
                        share.keep_cpus ? "kept" : share.cpus.list(), share.ccl_cpus.list(),
                        dash_if_empty(share.memory.list()), nic_cell(share), shell_assignments(masks)});
    }
    auto text = fmt::format("{}\n{}", node_title(node), aligned(std::move(rows)));
    if (!common.empty()) text += shares.size() > 1 ? "every rank:\n" : "variables:\n";
    for (const auto& entry : common) text += fmt::format("  {}\n", printable(shell_assignments({entry})));
    return text + thread_lines(shares);
}

std::string view_tree(const Node& node, const View& view) {
    Rows rows;
    for (int index = 0; index < count_of(node.cards); ++index) {
        const auto& card = node.cards[index];
        rows.push_back({DeviceId{index}.name(), standing(view, {index}), card.pci,
                        (card.model.empty() ? std::string(name_of(card.vendor)) : card.model) +
                            (card.integrated ? " (integrated)" : ""),
                        (card.has_local_cpus ? "CPUs " : "no local CPU; nearest CPUs ") + card.cpus.list()});
        if (card.parts.empty()) add_slices(view, {index}, "  ", rows);
        for (int part = 0; part < count_of(card.parts); ++part) {
            rows.push_back({"  " + DeviceId{index, part}.name(), standing(view, {index, part})});
            add_slices(view, {index, part}, "    ", rows);
        }
    }
    for (const auto& device : view.devices)
        if (!device.id) rows.push_back({device.name, *filter_string(view, device)});
    return fmt::format("{}: {}{}\n{}", node_title(node), counted(view.devices.size(), "device"),
                       view.hierarchy
                           ? fmt::format(", {} hierarchy", view.hierarchy_known ? name_of(*view.hierarchy) : "unknown")
                           : "",
                       aligned(std::move(rows)));
}

std::string name_table(const Node& node, const View& view, DeviceId device, const std::vector<Name>& spelled,
                       const Variables& isolating) {
    Rows rows;
    for (const auto& name : names(node, view, device)) {
        if (rows.empty() || rows.back()[0] != name.scheme)
            rows.push_back({name.scheme, name.text});
        else
            rows.back()[1] += "  " + name.text;
    }
    for (const auto& spelling : spelled) rows.push_back({spelling.scheme, spelling.text});
    if (device != device.whole_card())
        rows.push_back({"card", device.whole_card().name() + "  " + node.card(device).pci});
    const auto role = standing(view, device);
    rows.push_back({"shown as", role.empty() ? "no device of its own in this environment" : role});
    auto text = aligned(std::move(rows));
    if (!isolating.empty())
        text += fmt::format("\nTo see it alone:\nexport {}\n", printable(shell_assignments(isolating)));
    return text;
}

std::string explanation_text(const Explanation& explanation) {
    std::string text = explanation.variables.empty() ? "No GPU variable is set.\n" : "";
    for (const auto& one : explanation.variables)
        text += fmt::format("{}={}\n  {}\n", one.variable, printable(shell_word(one.value)), one.effect);
    return text + (explanation.findings.empty() ? "Nothing is wrong.\n" : '\n' + findings_text(explanation.findings));
}

std::string verdict_text(const JobVerdict& verdict) {
    auto outcome = verdict.findings.empty() ? "no findings" : counted(verdict.findings.size(), "finding");
    if (!verdict.not_judged.empty())
        outcome = fmt::format("{}; not judged: {}", verdict.findings.empty() ? "incomplete verdict" : outcome,
                              fmt::join(verdict.not_judged, ", "));
    return fmt::format("{}{} on {}: {}\n", findings_text(verdict.findings), counted(verdict.ranks, "rank"),
                       counted(verdict.hosts, "node"), outcome);
}

std::string info_table(const DeviceInfo& info) {
    Rows rows{{"name", info.name}, {"vendor", std::string(name_of(info.vendor))}};
    if (!info.model.empty()) rows.push_back({"model", info.model});
    if (info.memory_bytes) rows.push_back({"memory", fmt::format("{} bytes", *info.memory_bytes)});
    if (info.intel.empty() && !info.uuid.empty()) rows.push_back({"uuid", info.uuid});
    if (info.intel.empty() && !info.pci.empty()) rows.push_back({"pci", info.pci});
    for (const auto& entry : info.intel)
        rows.push_back(
            {std::string(entry.descriptor->key), fmt::format("{} {}", entry.text(), entry.descriptor->unit)});
    return aligned(std::move(rows));
}

}  // namespace tilebind
