#include "place/gpu_choice.hpp"

#include "base/text.hpp"
#include "options/request.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

int rank_count(const View& inherited, const Request& request) {
    return request.ranks == rank_per_device ? std::max(1, count_of(numbered_gpus(inherited))) : request.ranks;
}

/// Fewer ranks than GPUs may each use several.
bool is_choice_known(const View& inherited, const Request& request) {
    const int seen = count_of(numbered_gpus(inherited));
    return seen < 2 || (inherited.order_known && (request.gpu_choice || rank_count(inherited, request) >= seen));
}

}  // namespace

int chosen_number(const GpuRule& rule, int seen, int local_rank, int ranks) {
    const auto& numbers = rule.numbers.empty() && count_of(rule.order) == seen ? rule.order : rule.numbers;
    const int count = numbers.empty() ? seen : count_of(numbers);
    int place = rule.choice == GpuChoice::blocks ? local_rank / ((ranks + count - 1) / count) : local_rank % count;
    if (rule.choice == GpuChoice::reversed) place = count - 1 - place;
    return numbers.empty() ? place : numbers[place % count];
}

std::vector<const Device*> numbered_gpus(const View& seen) {
    std::vector<const Device*> gpus;
    for (const auto& root : seen.devices)
        if (root.id) gpus.push_back(&root);
    return gpus;
}

Request with_kept_gpus(Request request, const View& inherited) {
    if (!request.keep_gpus) return request;
    request.nic = request.nics.has_value();
    if (!is_choice_known(inherited, request) && !has_option(request, affects::cores) && !request.smt &&
        request.threads == Threads::none && request.num_threads != share_threads)
        request.keep_cpus = true;
    return request;
}

std::vector<DeviceId> chosen_leaves(const View& inherited, const Request& request, GpuRule rule, int local_rank) {
    const auto gpus = numbered_gpus(inherited);
    if (gpus.size() < 2 || !is_choice_known(inherited, request)) return granted_leaves(inherited);
    rule.choice = request.gpu_choice.value_or(GpuChoice::by_rank);
    const int number = chosen_number(rule, count_of(gpus), local_rank, rank_count(inherited, request));
    // The program itself will say that it lacks this GPU.
    return number < count_of(gpus) ? gpus[number]->leaves : granted_leaves(inherited);
}

std::vector<Grant> chosen_grants(const Node& node, const View& inherited, const Request& request, const GpuRule& rule) {
    std::vector<Grant> grants(rank_count(inherited, request));
    for (int rank = 0; rank < count_of(grants); ++rank)
        grants[rank] = {chosen_leaves(inherited, request, rule, rank), node.allowed_cpus};
    return grants;
}

}  // namespace tilebind
