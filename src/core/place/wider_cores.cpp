#include "place/wider_cores.hpp"

#include "base/lists.hpp"
#include "node/locality.hpp"

namespace tilebind {
namespace {

/// Sockets whose cores go to the same ranks.
struct SocketClaims {
    Bitmap sockets;
    std::vector<CoreClaim> claims;  ///< Their ranks count along `ranks`.
    std::vector<int> ranks;
};

/// A claim that spans sockets joins them.
std::vector<SocketClaims> claims_by_socket(const Node& node, const std::vector<CoreClaim>& claims) {
    const auto sockets_of_claim =
        transformed(claims, [&](const CoreClaim& claim) { return node.sockets(claim.local); });
    std::vector<SocketClaims> groups;
    for (auto sockets : sockets_of_claim) {
        const auto overlaps = [&](const SocketClaims& group) { return group.sockets.intersects(sockets); };
        for (const auto& group : filtered(groups, overlaps)) sockets |= group.sockets;
        std::erase_if(groups, overlaps);
        groups.push_back({sockets, {}, {}});
    }
    for (auto& group : groups)
        for (std::size_t index = 0; index < claims.size(); ++index) {
            if (!group.sockets.intersects(sockets_of_claim[index])) continue;
            CoreClaim renumbered{claims[index].local, {}};
            for (const int rank : claims[index].ranks) {
                renumbered.ranks.push_back(count_of(group.ranks));
                group.ranks.push_back(rank);
            }
            group.claims.push_back(std::move(renumbered));
        }
    return groups;
}

CpuSet cpus_of_sockets(const Node& node, const Bitmap& sockets) {
    CpuSet cpus;
    for (const auto& core : node.cores)
        if (sockets.contains(core.socket)) cpus |= core.cpus;
    return cpus;
}

/// Dividing afresh keeps each rank's cores in a row. Where claims overlap, that can leave a rank without a local core,
/// and then the cores that it had are added to instead.
std::optional<CoreShares> widened(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims,
                                  const CoreShares& local, int each) {
    auto fresh = divide_cores(node, usable, claims, each);
    if (!fresh) return std::nullopt;
    for (const auto& claim : claims) {
        const auto is_near = [&](const CoreShares& shares, int rank) {
            return cpus_of_cores(node, shares.cores[rank]).intersects(claim.local);
        };
        for (const int rank : claim.ranks)
            if (!is_near(*fresh, rank) && is_near(local, rank))
                return CoreDivider(node, usable, claims).extended(local, each);
    }
    return fresh;
}

/// Where a socket has too few cores for the ranks of its GPUs, `even` spreads each of them over two sockets. One rank
/// that is far is the lesser harm, and it is what a scheduler's own blocks give. Empty unless that mends every rank.
std::optional<CoreShares> within_sockets(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims,
                                         const CoreShares& even) {
    const auto is_split = [&](const std::vector<int>& cores) {
        return node.sockets(cpus_of_cores(node, cores)).size() > 1;
    };
    if (even.unlike || std::ranges::count_if(even.cores, is_split) < 2) return std::nullopt;
    auto whole = CoreDivider(node, usable, claims).near_or_far(count_of(even.cores[0]));
    return whole && std::ranges::none_of(whole->cores, is_split) ? whole : std::nullopt;
}

}  // namespace

CoreShares over_all_cores(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims,
                          CoreShares local) {
    const int each = core_count(node, usable) / count_of(local.cores);
    if (local.shared || each <= count_of(local.cores[0])) return local;
    auto wider = widened(node, usable, claims, local, each);
    if (!wider) return local;
    if (auto whole = within_sockets(node, usable, claims, *wider)) return *whole;
    // A rank that has local cores too is not far.
    wider->far = local.far;
    return *wider;
}

CoreShares over_sockets(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims,
                        CoreShares local) {
    const int ranks = count_of(local.cores);
    const int each = count_of(local.cores[0]);
    if (local.shared || local.far || core_count(node, usable) < ranks * (each + 1)) return local;
    const auto groups = claims_by_socket(node, claims);
    const auto near = usable & cpus_of_sockets(node, union_of(groups, &SocketClaims::sockets));
    if (core_count(node, near) < ranks * (each + 1)) return local;

    auto wider = local;
    for (const auto& group : groups) {
        const auto own = usable & cpus_of_sockets(node, group.sockets);
        const int count = core_count(node, own) / count_of(group.ranks);
        const CoreShares had{transformed(group.ranks, [&](int rank) { return local.cores[rank]; })};
        const auto shares = widened(node, own, group.claims, had, count);
        if (!shares) return local;
        for (std::size_t index = 0; index < group.ranks.size(); ++index)
            wider.cores[group.ranks[index]] = shares->cores[index];
    }
    return wider;
}

}  // namespace tilebind
