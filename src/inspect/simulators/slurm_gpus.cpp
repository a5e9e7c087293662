// Which GPUs srun shows each task.
#include "base/text.hpp"
#include "simulators/binding_lists.hpp"
#include "simulators/slurm_step.hpp"

namespace tilebind {
namespace {

/// Hands out the step's GPUs to its tasks in their order.
class GpuDealer {
  public:
    GpuDealer(const SlurmStep& step, LineLayout& layout) : step_(step), layout_(layout), takers_(step.gpus.size()) {
        if (step.gpu_bind.starts_with("single:") || step.gpu_bind.starts_with("per_task:"))
            count_ = number_in(step.gpu_bind.substr(step.gpu_bind.find(':') + 1), 1, 1024, "--gpu-bind's count");
        else if (step.gpu_bind != "closest")
            listed_ = typed_gpus(step.gpu_bind, layout.notes);
    }

    std::vector<int> take(int task) {
        auto own = chosen(task);
        for (const int gpu : own) ++takers_[gpu];
        return own;
    }

  private:
    [[nodiscard]] std::vector<int> chosen(int task) const {
        if (!listed_.empty()) return listed(task);
        if (step_.gpu_bind == "closest") return nearest(task);
        return step_.gpu_bind.starts_with("single:") ? single(task) : per_task(task);
    }

    [[nodiscard]] std::vector<int> those(auto is_wanted) const { return indices_where(step_.gpus.size(), is_wanted); }

    [[nodiscard]] const CpuSet& cpus_of(int gpu) const { return step_.node.card(step_.gpus[gpu]).cpus; }

    [[nodiscard]] std::vector<int> listed(int task) const {
        const auto entries = Bitmap::parse(listed_[task % listed_.size()], "--gpu-bind");
        return those([&](int gpu) { return entries.last() < step_.gpus_of_node && entries.contains(gpu); });
    }

    [[nodiscard]] std::vector<int> nearest(int task) const {
        return those([&](int gpu) { return cpus_of(gpu).intersects(layout_.cpus[task]); });
    }

    [[nodiscard]] std::vector<int> single(int task) const {
        if (step_.release < slurm_release::fills_nearest_gpu) {
            const auto near = nearest(task);
            return near.empty() ? near : std::vector{near[task / count_ % near.size()]};
        }
        const auto& cpus = layout_.cpus[task];
        const auto open = those([&](int gpu) { return takers_[gpu] < count_; });
        const auto distance = [&](int gpu) {
            if (cpus_of(gpu).contains(cpus)) return 0;
            return cpus_of(gpu).intersects(cpus) ? 1 : 2;
        };
        return {open.empty() ? task % count_of(step_.gpus) : *std::ranges::min_element(open, {}, distance)};
    }

    [[nodiscard]] std::vector<int> per_task(int task) const {
        if (step_.release < slurm_release::nearest_gpus_per_task)
            return those([&](int gpu) { return gpu / count_ == task % std::max(1, count_of(step_.gpus) / count_); });
        auto open = those([&](int gpu) { return takers_[gpu] == 0; });
        std::stable_partition(open.begin(), open.end(),
                              [&](int gpu) { return cpus_of(gpu).intersects(layout_.cpus[task]); });
        open.resize(std::min(count_, count_of(open)));
        std::ranges::sort(open);
        return open;
    }

    const SlurmStep& step_;
    const LineLayout& layout_;
    std::vector<int> takers_;
    std::vector<std::string> listed_;
    int count_ = 1;
};

}  // namespace

void place_slurm_gpus(const SlurmStep& step, LineLayout& layout) {
    if (step.gpu_bind.empty() && !step.counts_gpus) return;
    const bool unbound = step.gpu_bind.empty() || step.gpu_bind == "none";
    // Only a job's directives show that nothing asks for GPUs.
    if (!unbound && !step.counts_gpus && step.line.has_directives()) {
        layout.gpus_known = false;
        return layout.note(
            "Slurm ignores --gpu-bind in a job that asks for no GPUs, unless the site adds a request; add "
            "--gpus-per-node");
    }
    auto dealer = unbound ? std::nullopt : std::optional<GpuDealer>(std::in_place, step, layout);
    const bool alone = layout.ranks == 1 && !step.line.is_typed && step.release < slurm_release::binds_lone_task;
    if (!unbound && alone) layout.notes.emplace_back("before 25.11 Slurm ignores --gpu-bind for a lone task on a node");
    if (step.gpus_of_node == 0 && unbound) return;
    if (!dealer || alone || step.gpus.empty()) {
        const auto all =
            step.gpus.empty() ? std::to_string(step.node.leaves().size()) : number_run(0, count_of(step.gpus));
        return layout.masks.assign(layout.ranks, mask_of(step.node, step.environment, all));
    }
    layout.gpus_known = !step.binds_gpus_by_cpus() || !layout.cpus.empty();
    layout.gpus_meant = step.gpu_bind != "closest";
    for (int rank = 0; rank < layout.ranks && layout.gpus_known; ++rank) {
        auto own = dealer->take(rank);
        const std::string fallback =
            "--gpu-bind names no GPU of the step for some tasks, and Slurm gives those the first";
        if (own.empty() && !holds(layout.notes, fallback)) layout.notes.push_back(fallback);
        if (own.empty()) own.push_back(0);
        layout.masks.push_back(mask_of(step.node, step.environment, joined(own, ",")));
    }
    if (layout.ranks > 1 && step.environment.get("MPICH_GPU_SUPPORT_ENABLED") == "1")
        layout.notes.emplace_back(
            "where Slurm confines each task to its GPUs by cgroups, transfers between GPUs of one node fail; "
            "--gpu-bind=none with `tilebind run` keeps them open");
}

}  // namespace tilebind
