#include "tilebind/choice.hpp"

#include <atomic>
#include <deque>
#include <mutex>

#include "base/process_record.hpp"
#include "base/text.hpp"
#include "choice/own_device.hpp"
#include "choice/scaling.hpp"
#include "tilebind/names.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

bool is_live(const View& view) {
    return std::ranges::any_of(view.devices,
                               [](const Device& device) { return device.sycl_handle >= 0 || !device.uuid.empty(); });
}

/// A runtime that has started keeps its devices. One that has not will read the masks that the process has by then.
std::shared_ptr<const Scene> after_binding(const Scene& before) {
    auto after = std::make_shared<Scene>(before);
    after->environment = Environment::current();
    const auto differs = [&](const char* name) { return before.environment.get(name) != after->environment.get(name); };
    if (!is_live(before.view) && std::ranges::any_of(variable::read_by_runtimes, differs))
        after->view = view(after->node, after->environment);
    return after;
}

}  // namespace

class DeviceChoice::State {
  public:
    /// The devices between one binding and the next, and the choice among them.
    struct Counted {
        Counted(std::shared_ptr<const Scene> seen, Scaling scaling, DeviceType type) : scene(std::move(seen)) {
            require_parsed(scene->view);
            devices = type == DeviceType::gpu
                          ? scaled_gpus(*scene, scaling, bound_devices(*scene))
                          : filtered(scene->view.devices, [&](const Device& one) { return one.type == type; });
        }

        [[nodiscard]] int index_named(const std::string& name) const {
            const auto found = std::ranges::find(devices, name, &Device::name);
            return found != devices.end() ? static_cast<int>(found - devices.begin()) : -1;
        }

        std::shared_ptr<const Scene> scene;
        std::vector<Device> devices;
        std::atomic<int> set = -1;  ///< By the program.
        std::atomic<int> own = -1;  ///< Found at the first need, since it may take a plan.
    };

    State(std::shared_ptr<const Scene> scene, Scaling scaling, DeviceType type)
        : scaling_(scaling), type_(type), latest_(&history_.emplace_back(std::move(scene), scaling, type)) {}

    Counted& now() {
        auto* latest = latest_.load();
        return latest->scene->environment.is_outdated() ? count_again() : *latest;
    }

    int chosen_in(Counted& counted) const {
        if (const int set = counted.set; set >= 0) return set;
        if (counted.own < 0) counted.own = own_index(*counted.scene, counted.devices, type_);
        return counted.own;
    }

    [[nodiscard]] Scaling scaling() const { return scaling_; }

  private:
    [[gnu::cold]] Counted& count_again() {
        const std::scoped_lock lock(mutex_);
        auto& before = history_.back();
        if (!before.scene->environment.is_outdated()) return before;
        auto& after = history_.emplace_back(after_binding(*before.scene), scaling_, type_);
        if (const int set = before.set; set >= 0) after.set = after.index_named(before.devices[set].name);
        latest_ = &after;
        return after;
    }

    Scaling scaling_;
    DeviceType type_;
    std::mutex mutex_;
    std::deque<Counted> history_;  // Callers may still hold references into the earlier ones.
    std::atomic<Counted*> latest_;
};

DeviceChoice::DeviceChoice(const Node& node, const View& view, const Environment& environment, Scaling scaling,
                           DeviceType type)
    : DeviceChoice(std::make_shared<Scene>(Scene{{node, view}, environment}), scaling, type) {}

DeviceChoice::DeviceChoice(std::shared_ptr<const Scene> scene, Scaling scaling, DeviceType type)
    : state_(std::make_unique<State>(std::move(scene), scaling, type)) {
    const auto& seen = *state_->now().scene;
    if (type == DeviceType::gpu && seen.environment.is_this_process() && is_live(seen.view))
        tilebind_process_record.has_live_choice = true;
}

DeviceChoice::~DeviceChoice() = default;

const std::vector<Device>& DeviceChoice::devices() const { return state_->now().devices; }
int DeviceChoice::count() const { return count_of(devices()); }
const std::shared_ptr<const Scene>& DeviceChoice::scene() const { return state_->now().scene; }
int DeviceChoice::get() const { return state_->chosen_in(state_->now()); }

const Device& DeviceChoice::device() const {
    auto& now = state_->now();
    return now.devices[state_->chosen_in(now)];
}

void DeviceChoice::set(int index) {
    auto& now = state_->now();
    if (index < 0 || index >= count_of(now.devices))
        refuse("there is no device {}: the count is {}, and indices start at 0", index, now.devices.size());
    now.set = index;
}

void DeviceChoice::set(std::string_view name) { set(shown_device(scene()->node, scene()->view, name)); }

void DeviceChoice::set(const Device& device) {
    auto& now = state_->now();
    require_on_node(now.scene->node, device);
    const int index = now.index_named(device.name);
    if (index < 0)
        refuse("{} is not among the devices of {} scaling here; set one of those ({}), or use the other scaling",
               device.name, name_of(state_->scaling()), joined(now.devices, ", ", &Device::name));
    now.set = index;
}

}  // namespace tilebind
